"""Teams on one fleet, without servers: each team is a namespace with one cluster, and the controllers are one loop."""

from dataclasses import replace

from capmox_py.api.quota import ProxmoxQuota
from capmox_py.kube.objects import Key, timestamp
from capmox_py.placement.datacenter import Datacenter
from capmox_py.placement.preemptions import has_led_to, new_preemption, preemption_key
from capmox_py.placement.quotas import Quotas
from capmox_py.placement.shared_state import SharedState
from capmox_py.scheduler.charges import PlacedMachine
from tests.placement.builders import Live, request
from tests.scheduler.builders import host_of

VICTIM = {"preemptible": True, "removable": True}


def a_quota(name="dev", namespaces=("dev",), created=None, **spec):
    metadata = {"name": name, "creationTimestamp": created}
    return ProxmoxQuota.model_validate({"metadata": metadata, "spec": {"namespaces": [*namespaces], **spec}})


def key_of(member):
    return Key(member.namespace, member.name)


class Shared(Live):
    """It reconciles only the machines that are woken, so a wake that is missing shows as a machine that waits."""

    def __init__(self, lab, *quotas, beside=None):
        super().__init__(lab)
        self.shared = beside.shared if beside else SharedState(quotas=Quotas(quotas))
        self.peers = beside.peers if beside else []
        self.waiting, self.answers, self.placed, self.preempted = {}, {}, {}, []
        self._start()

    def machine(self, name, gib=16, priority=0, member=None, **fields):
        """Returns the request of a new machine. `name` is team/name, and a name up to its dash is its group."""
        team, _, name = name.partition("/")
        self.clock.advance(1)
        own = {"namespace": team, "cluster": team, "deployment": name.partition("-")[0], "priority": priority}
        return request(name, own | {"created": timestamp(self.clock.now())} | (member or {}), gib=gib, **fields)

    def ask(self, *arguments, **fields):
        """Creates a machine, and returns its host."""
        return self.reconcile(self.machine(*arguments, **fields))

    def reconcile(self, asked):
        key = key_of(asked.member)
        answer = self.answers[str(key)] = self.reserve(asked)
        self.waiting[key] = asked
        if answer.placement:
            del self.waiting[key]
            self._enter(PlacedMachine(asked.member, answer.placement))
            self.datacenter.stop_waiting(key)
        return host_of(answer)

    def settle(self):
        """Reconciles those who are woken, the last first, so that only the line decides who gets room."""
        while self.woken:
            key = self.woken.pop()
            self.woken = [each for each in self.woken if each != key]
            if key in self.waiting:
                self.reconcile(self.waiting[key])

    def preempt(self, at_most=None):
        """Carries out the next preemption, or the part of it before a crash. Returns the victims' names."""
        if (found := self.datacenter.next_preemption()) is None:
            return []
        member, hold = found
        if preemption_key(member) not in self.shared.preemptions:
            members = ([each.member for each in some.values()] for some in (self.waiting, self.placed))
            self._note({**self.shared.preemptions, preemption_key(member): new_preemption(member, hold, *members)})
        for victim in hold.victims[:at_most]:
            self.preempted.append((member, victim))
            self.delete(str(victim))
        return [str(victim) for victim in hold.victims[:at_most]]

    def provision(self, name):
        machine = self.placed[_key(name)]
        pending = self.shared.preemptions.get(group := preemption_key(machine.member))
        if pending and has_led_to(pending, machine.member, machine.placement.host):
            self._note({key: each for key, each in self.shared.preemptions.items() if key != group})

    def delete(self, name):
        machine = self.placed[_key(name)]
        self._enter(replace(machine, member=replace(machine.member, deleting=True)))

    def finish(self, *names):
        """The machines are gone: those named, or all that are being deleted."""
        for key in [*map(_key, names)] or [key for key, each in self.placed.items() if each.member.deleting]:
            del self.placed[key]
            self.datacenter.charge(key, None, None)

    def replace_waiting(self, name):
        """Deletes a waiting machine, as a MachineHealthCheck does."""
        del self.waiting[_key(name)]
        self.datacenter.pass_on_place(_key(name))

    def restart(self):
        """Loses all but the records and the pending preemptions. Those who wait ask again, by tier."""
        self.peers.remove(self.datacenter)
        self._start()
        for machine in list(self.placed.values()):
            self._enter(machine)
        for asked in sorted(self.waiting.values(), key=lambda each: self.shared.quotas.standing(each.member).tier):
            self.reconcile(asked)

    def host(self, name):
        return machine.placement.host if (machine := self.placed.get(_key(name))) else None

    def _start(self):
        hosts = lambda: self.lab.host_objects  # noqa: E731
        self.datacenter = Datacenter("ca", 1, hosts, self._wake, self.clock, self.shared, self.peers)
        self.peers.append(self.datacenter)

    def _enter(self, machine):
        self.placed[key_of(machine.member)] = machine
        self.datacenter.charge(key_of(machine.member), machine, None)

    def _note(self, preemptions):
        self.shared.preemptions = preemptions
        self.datacenter.wake_waiters()

    def _wake(self, key, _):
        self.woken.append(key)


def _key(name):
    return Key(*name.split("/"))
