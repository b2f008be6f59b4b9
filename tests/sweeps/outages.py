"""A stepped chaos run: whole clusters live through hosts that die, split off, return and are removed."""

import random
from types import SimpleNamespace

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_LEFTOVER, PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import annotations_of, dig, is_deleting, key_of, labels_of
from capmox_py.placement.requests import own_record
from tests.controllers.losses import check_health, taint, untaint
from tests.controllers.rig import a_lab, a_template
from tests.sweeps import budget, invariants, mischief
from tests.sweeps.invariants import OWN_ADDRESS, Witness, booted_addresses
from tests.sweeps.mischief import Mischief
from tests.waiting import let_pass, now

WORD_OF_QUORUM = "no VM destroyed on the word of a host without quorum"
CONTROL_PLANE_QUORUM = "no control plane loses its quorum through us"

HOSTS = [f"pve{n}" for n in range(1, 7)]
SETTINGS = {"settle_seconds": 10, "poll_seconds": 5, "max_backoff_seconds": 10, "shutdown_seconds": 5}
CLUSTERS = {"timed": {"lostHostTimeoutSeconds": 15}, "tainted": {}}
SPEC = {"sourceNode": None, "templateID": None, "templateSelector": {"matchTags": ["k8s"]}}
WORKERS = 3


class Outages(Mischief):
    """The faults of the real chaos run, with longer outages, of several hosts at once."""

    seconds_between_mishaps = 12

    def __init__(self, rig, witness, plan):
        self._rig, self.off, self.apart, self.removed = rig, set(), set(), set()
        super().__init__(rig.pve, witness, plan)

    def is_out(self, host):
        """Returns whether a side with quorum, if there is one, lacks that host."""
        return host in self.off | self.removed or not self._pve._datacenter.has_quorum_on(host)

    def calm_down(self):
        self._mishaps = lambda: {lambda: None: 1}
        self._pve.faults.clear()

    def _mishaps(self):
        hosts = {self._cut_power: 4, self._split: 2, self._taint: 4, self._remove_host: 0.5}
        return hosts | {self._recover_by_hand: 1, self._delete_machine: 1, self._restart_controller: 1.5}

    def _cut_power(self):
        host = self._random.choice(self._hosts)
        if host not in self.off and len(self.off) < 2:
            self._put_under_ha(host)
            self._switch(host, "offline")
            self._happened("power cuts", 120, lambda: host in self.off and self._switch(host, "online"))

    def _switch(self, host, state):
        self.off = self.off | {host} if state == "offline" else self.off - {host}
        self._pve.set_host(host, state)

    def _split(self):
        def rejoin():
            self.apart = set()
            self._pve.rejoin()

        if not self.apart:
            # The controller prefers the first host, which is therefore often on the wrong side.
            self.apart = set(self._random.sample(self._hosts[:4], self._random.randint(1, 3)))
            for host in sorted(self.apart):
                self._put_under_ha(host)
            self._pve.cut_off(*sorted(self.apart))
            self._happened("splits", 90, rejoin)

    def _taint(self):
        """Mostly the right host. On one that is up, NoExecute is a drain, and NoSchedule waits for a loss."""
        host = self._random.choice([*sorted(self.off | self.apart) * 4, *self._hosts])
        taint(self._rig, host, self._random.choice(["NoExecute", "NoSchedule"]))
        self._happened("taints", 90, lambda: host in self.removed or untaint(self._rig, host))

    def _remove_host(self):
        if self.off and not (self.removed or self.apart):
            self.removed.add(host := self._random.choice(sorted(self.off)))
            self.off.remove(host)
            self._hosts.remove(host)
            self._pve.remove_host(host)
            taint(self._rig, host)
            self._counts["removed hosts"] += 1

    def _recover_by_hand(self):
        vms = [vm for vm in self._pve.guests().values() if vm.host in self.off and vm.boot and vm.drives]
        vms = [vm for vm in vms if not (vm.lock or vm.ha_state or "local:iso" in str(vm.config))]
        if vms and (hosts := [host for host in self._hosts if not self.is_out(host)]):
            vm = self._random.choice(vms)
            self._witness.migrate(vm, self._random.choice(hosts))
            self._pve.start_guest(vm.vmid)
            self._counts["VMs started elsewhere by hand"] += 1

    def _delete_machine(self):
        if workers := [each for each in self._rig.list(capi.MACHINE) if not _is_control_plane(each)]:
            self._rig.delete(key_of(self._random.choice(workers)).name)

    def _restart_controller(self):
        self._rig.restart_controller()
        self._counts["restarts"] += 1

    def _is_idle(self, vm):
        return not self.is_out(vm.host) and super()._is_idle(vm)


class OutageRun:
    def __init__(self, rig, patch, seed):
        self._rig, self._seed = rig, seed
        self._asked, self._leftovers = set(), set()
        for module in (budget, invariants, mischief):
            patch.setattr(module, "time", SimpleNamespace(monotonic=rig.clock.monotonic, sleep=let_pass))
        store = rig.world.api._store
        patch.setattr(rig.world.api, "_store", lambda *arguments: self._judge_write(arguments[0], store(*arguments)))

    def run(self, seconds):
        """Returns the violations, and what has happened."""
        self._set_up()
        rig, end = self._rig, now() + seconds
        while now() < end and not self._witness.violations_so_far():
            self._tick()
        if not self._witness.violations_so_far():
            self._outages.calm_down()
            self._until(self._is_whole, "the clusters to be whole")
            for name in CLUSTERS:
                rig.delete(name, capi.CLUSTER)
            self._until(lambda: not rig.list(PROXMOX_CLUSTER), "the clusters to go")
            self._clear_removed_hosts()
            self._witness.violations("")
        return self._witness.violations_so_far(), self._outages.counts()

    def _set_up(self):
        rig = self._rig
        random.seed(self._seed)
        templates = [a_template(9000 + n, host, tags="k8s") for n, host in enumerate(HOSTS)]
        hosts = [{"name": name, "memoryGiB": 21, "cpus": 32} for name in HOSTS]
        simulate = rig.simulate
        rig.simulate = lambda lab: simulate(lab, seed=self._seed, history=None)
        rig.start(a_lab(hosts, guests=templates), controller=False, **SETTINGS)
        rig.settings["environment"]["PROXMOX_URL"] = ",".join(map(rig.pve.url_of, HOSTS))
        self._witness, self._outages = Witness(rig), None
        rig.start_controller()
        for index, (name, fields) in enumerate(CLUSTERS.items()):
            pool = {
                "addresses": [f"198.18.{index}.20-198.18.{index}.250"],
                "prefix": 24,
                "gateway": f"198.18.{index}.1",
            }
            rig.cluster(name, control_plane=f"{name}-cp", ipv4Config=pool, **fields)
            check_health(rig, name)
            rig.control_plane(f"{name}-cp", 3, **SPEC)
            rig.deployment(f"{name}-workers", WORKERS, name, **SPEC)
        rig.all_provisioned(len(CLUSTERS) * (3 + WORKERS))
        rig.pve.set_timing(clone=3, task=1, boot=3, stats_lag=5, ha_fence=40, ha_delay=2)
        plan = SimpleNamespace(seed=self._seed, settle_seconds=SETTINGS["settle_seconds"], fault_share=0.05)
        self._outages = Outages(rig, self._witness, plan)

    def _tick(self):
        let_pass(random.uniform(0, 4))
        self._outages.tick()
        self._witness.check_addresses()
        self._check_addresses_are_held()
        for obj in (*self._witness.machines.list(), *self._witness.leftovers.list()):
            self._outages.follow_advice(dig(find_condition(obj, "Ready"), "message", default=""))

    def _until(self, check, what):
        end = now() + 900
        while not check():
            self._tick()
            objects = (*self._witness.machines.list(), *self._witness.leftovers.list())
            assert now() < end, (
                what,
                [(key_of(o).name, dig(o, "status", "conditions")) for o in objects if not _is_well(o)],
            )

    def _is_whole(self):
        """Deletes what a MachineHealthCheck on Nodes would: a machine whose VM has stopped for good."""
        machines = self._witness.machines.list()
        for obj in machines:
            reason = dig(find_condition(obj, "Ready"), "reason")
            is_stranded = dig(find_condition(obj, "Evicting"), "reason") == "QuorumAtRisk" and reason == "HostOffline"
            if not is_deleting(obj) and (reason == "VMNotRunning" or (is_stranded and not self._outages.off)):
                self._rig.delete(key_of(obj).name)
        is_calm = not (self._outages.off or self._outages.apart or self._witness.leftovers.keys())
        return is_calm and len(machines) == len(CLUSTERS) * (3 + WORKERS) and all(map(_is_well, machines))

    def _clear_removed_hosts(self):
        for vm in self._rig.vms().values():
            if vm.host in self._outages.removed:
                self._outages.destroy(vm, with_unreferenced_disks=True)
        self._witness._foreign_isos = {
            iso for iso in self._witness._foreign_isos if iso[0] not in self._outages.removed
        }

    # Judging

    def _check_addresses_are_held(self):
        """Stricter than that no two share one: a VM that could still be started has its address to itself."""
        claims = {key_of(claim).name for claim in self._rig.list(capi.IP_ADDRESS_CLAIM) if not is_deleting(claim)}
        held = {each["spec"]["address"] for each in self._rig.list(capi.IP_ADDRESS) if key_of(each).name in claims}
        for vm in self._rig.vms().values():
            if vm.boot and vm.drives and vm.host not in self._outages.removed and booted_addresses(vm) - held:
                self._witness.note(OWN_ADDRESS, f"VM {vm.vmid} on {vm.host} has an address that is free")

    def _judge_write(self, resource, obj):
        name, uid = key_of(obj).name, obj["metadata"]["uid"]
        if resource in (capi.MACHINE, PROXMOX_MACHINE) and is_deleting(obj) and name not in self._witness._deleted_at:
            self._witness.note_deletion(name)
        elif resource == PROXMOX_LEFTOVER and uid not in self._leftovers:
            self._leftovers.add(uid)
            self._judge_leftover(obj)
        elif resource == capi.MACHINE and names.REMEDIATE_ANNOTATION not in annotations_of(obj):
            self._asked.discard(uid)
        elif resource == capi.MACHINE and uid not in self._asked:
            self._asked.add(uid)
            self._judge_request(obj)
        return obj

    def _judge_leftover(self, leftover):
        record, outages = own_record(leftover), self._outages
        outages.count("leftovers")
        vm = self._rig.pve.guests().get(record.vmid)
        hosts = [vm and vm.host, record.iso and record.iso.host, record.placement.host, record.placement.source.host]
        self._check_quorum_misses(filter(None, hosts), f"the leftover {record.name}")

    def _judge_request(self, machine):
        rig, name = self._rig, key_of(machine).name
        record = own_record(rig.get(name))
        vm = rig.pve.guests().get(record.vmid)
        hosts = {record.placement.host, dig(rig.get(name), "status", "proxmoxNode"), *([vm.host] if vm else [])}
        taints = {key_of(each).name: dig(each, "spec", "taints", default=[]) for each in rig.list(PROXMOX_HOST)}
        self._outages.count("replacements of control planes" if _is_control_plane(machine) else "replacements")
        if not any(each["effect"] == "NoExecute" for host in hosts for each in taints.get(host, ())):
            self._check_quorum_misses(hosts, f"the request for {name}")
        if _is_control_plane(machine) and _is_member(machine):
            self._check_control_plane(machine)

    def _check_quorum_misses(self, hosts, what):
        has_quorum = not all(map(self._outages.is_out, HOSTS))
        if not (has_quorum and any(map(self._outages.is_out, hosts))):
            self._witness.note(
                WORD_OF_QUORUM, f"{what}, with {self._outages.apart} cut off and {self._outages.off} off"
            )

    def _check_control_plane(self, leaving):
        cluster, name = leaving["spec"]["clusterName"], key_of(leaving).name
        machines = [each for each in self._rig.list(capi.MACHINE) if each["spec"]["clusterName"] == cluster]
        members = {key_of(each).name for each in machines if _is_control_plane(each) and _is_member(each)}
        up = {
            vm.name
            for vm in self._rig.vms().values()
            if vm.drives and vm.is_running and not self._outages.is_out(vm.host)
        }
        if any(2 * len(each & up) <= len(each) for each in (members, members - {name})):
            self._witness.note(
                CONTROL_PLANE_QUORUM, f"{name} was asked for, and of {members} only {members & up} are up"
            )


def _is_control_plane(machine):
    return names.CONTROL_PLANE_LABEL in labels_of(machine)


def _is_member(machine):
    return dig(machine, "status", "nodeRef") and not is_deleting(machine)


def _is_well(obj):
    return dig(find_condition(obj, "Ready"), "status") == "True" and not find_condition(obj, "Evicting")
