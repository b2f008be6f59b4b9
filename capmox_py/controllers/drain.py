"""One pass over a cluster's machines: which one under a `NoExecute` taint is replaced now, and why the rest wait."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import LabelSelector
from capmox_py.controllers.cache import is_paused
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.status import Condition, write_status
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, labels_of, owners_of
from capmox_py.placement.requests import member_of, own_record
from capmox_py.scheduler.eviction import toleration_seconds
from capmox_py.scheduler.request import Request

EVICTING = "Evicting"
OUR_REQUEST = "capmox-py"  # the annotation's value, by which we tell our requests from those of others
REQUESTED = "ReplacementRequested"
_UNDER_WAY = ("Tolerating", "WaitingForTurn", REQUESTED)  # any other reason needs an admin


@dataclass(frozen=True)
class Resident:
    obj: Object
    machine: Object

    @property
    def name(self) -> str:
        return key_of(self.obj).name

    @property
    def host(self) -> str | None:
        return str(host) if (host := dig(self.obj, "status", "proxmoxNode")) else None

    @property
    def failure_domain(self) -> str | None:
        return str(domain) if (domain := dig(self.machine, "spec", "failureDomain")) else None

    @property
    def group(self) -> tuple[bool, str | None]:
        return self.is_control_plane, labels_of(self.machine).get(names.DEPLOYMENT_NAME_LABEL)

    @property
    def request(self) -> str | None:
        return annotations_of(self.machine).get(names.REMEDIATE_ANNOTATION)

    @property
    def is_going(self) -> bool:
        return is_deleting(self.obj) or is_deleting(self.machine)

    @property
    def has_joined(self) -> bool:
        return bool(dig(self.machine, "status", "nodeRef"))

    @property
    def is_control_plane(self) -> bool:
        return names.CONTROL_PLANE_LABEL in labels_of(self.machine)


@dataclass
class Drain:
    context: Context
    cluster: Key
    session: Session
    proxmox_cluster: Object
    residents: list[Resident]
    promised: list[Request]  # the replacements that other clusters have asked for, and that have no host yet
    replacement: Request | None = None  # the one that this pass asks for

    def in_motion(self) -> list[Resident]:
        return [each for each in self.residents if each.is_going or not each.has_joined]

    def run(self, *, is_short: bool) -> list[Condition]:
        """Returns one for each machine that is under a taint."""
        busy = [each for each in self.residents if each.request is not None] + self.in_motion()
        conditions = []
        for resident in self.residents:
            if resident.is_going or is_paused(resident.obj, None):
                continue
            condition = self._judge(resident, busy, is_short=is_short)
            requested = condition is not None and condition.reason == REQUESTED
            self._set_request(resident, condition if requested else None)
            self._report(resident, condition)
            busy += [resident] if requested else []
            conditions += [condition] if condition else []
        return conditions

    def _judge(self, resident: Resident, busy: list[Resident], *, is_short: bool) -> Condition | None:
        host = resident.host
        if not host or not own_record(resident.obj) or not has_evicting_taints(self.context):
            return None
        request = self._request(resident)
        seconds = self._seconds_allowed(request, host)
        if seconds is None:
            return None

        def verdict(reason: str, detail: str) -> Condition:
            return Condition(EVICTING, True, reason, f"{host} has a NoExecute taint; {detail}")

        # The condition is True from the moment we notice the taint, so it keeps the clock through a restart.
        since = dig(find_condition(resident.obj, EVICTING), "lastTransitionTime")
        if (datetime.now(UTC) - datetime.fromisoformat(since)).total_seconds() < seconds if since else seconds:
            return verdict("Tolerating", f"the machine tolerates it for {seconds} s")
        if obstacle := self._obstacle(resident, request):
            return verdict(*obstacle)
        if resident.request is None:
            if blocker := next((each for each in busy if self._holds_up(each, resident)), None):
                return verdict("WaitingForTurn", f"{blocker.name} is being replaced, or has not joined yet")
            if is_short:
                return verdict("WaitingForTurn", "the machine that went last has not been replaced yet")
        # Under a name of its own, so that the ledger can charge it beside the machine that it replaces.
        self.replacement = replace(request, member=replace(request.member, name=f"{resident.name} replacement"))
        return verdict(REQUESTED, "Cluster API has been asked to replace the Machine")

    def _holds_up(self, other: Resident, resident: Resident) -> bool:
        """One that waits for room may do so for ever, so it holds up only its own group."""
        is_stuck = self.session.datacenter.is_waiting(key_of(other.obj))
        return other is not resident and (not is_stuck or other.group == resident.group)

    def _obstacle(self, resident: Resident, request: Request) -> tuple[str, str] | None:
        if resident.is_control_plane and sum(each.is_control_plane for each in self.residents) == 1:
            return "LoneControlPlane", "a control plane of one cannot be replaced; scale it up, or migrate the VM"
        if not any(owner.get("controller") and owner["kind"] != "Cluster" for owner in owners_of(resident.machine)):
            return "NoOwner", "no MachineSet or control plane would replace this Machine; migrate the VM"
        if not any(selector.matches(labels_of(resident.machine)) for selector in self._health_checks):
            return (
                "NoMachineHealthCheck",
                "create a MachineHealthCheck that selects the Machine, or nothing replaces it",
            )
        self.session.datacenter.gather(request, self.session.inventory_cache)
        for domain in self._next_domains(resident):
            if problem := self._lack_of_room(replace(request, failure_domain=domain)):
                return "NoRoomForReplacement", problem
        return None

    def _lack_of_room(self, request: Request) -> str | None:
        decision = self.session.datacenter.try_out(request, self.session.inventory, after=self.promised)
        if decision.placement is None:
            return f"its replacement would have nowhere to go: {decision.message}"
        if self._seconds_allowed(request, host := decision.placement.host) is not None:
            return f"its replacement would go to {host} and be evicted in turn; mark that host unschedulable"
        return None

    def _next_domains(self, resident: Resident) -> list[str | None]:
        """A worker keeps its failure domain. A control plane takes any that has the fewest of its machines."""
        if not resident.is_control_plane:
            return [resident.failure_domain]
        published = dig(self.proxmox_cluster, "status", "failureDomains", default=[])
        taken = Counter(
            each.failure_domain for each in self.residents if each.is_control_plane and each is not resident
        )
        counts = {each["name"]: taken[each["name"]] for each in published if each.get("controlPlane")}
        return [name for name, count in counts.items() if count == min(counts.values())] or [None]

    def _seconds_allowed(self, request: Request, host: str) -> int | None:
        with self.session.datacenter.ledger(self.session.inventory) as ledger:
            taints = next((view.taints for view in ledger.hosts() if view.name == host), ())
        return toleration_seconds(taints, request.tolerations)

    def _request(self, resident: Resident) -> Request:
        return Request(
            member_of(resident.obj, resident.machine),
            ProxmoxMachineSpec.model_validate(resident.obj["spec"]),
            ProxmoxClusterSpec.model_validate(self.proxmox_cluster["spec"]),
            failure_domain=self._next_domains(resident)[0],
            root_login=self.session.client.credentials.is_root,
        )

    @cached_property
    def _health_checks(self) -> list[LabelSelector]:
        checks = self.context.kube.list(capi.MACHINE_HEALTH_CHECK, self.cluster.namespace)
        ours = (check for check in checks if dig(check, "spec", "clusterName") == self.cluster.name)
        return [LabelSelector.model_validate(dig(check, "spec", "selector", default={})) for check in ours]

    def _set_request(self, resident: Resident, wanted: Condition | None) -> None:
        if resident.request == (None if wanted else OUR_REQUEST):
            patch = {"metadata": {"annotations": {names.REMEDIATE_ANNOTATION: OUR_REQUEST if wanted else None}}}
            self.context.cache.machines.patch(resident.machine, patch, precondition=True)
            event = (wanted.reason, wanted.message) if wanted else ("ReplacementWithdrawn", "the machine stays")
            self.context.events.normal(resident.obj, *event)

    def _report(self, resident: Resident, condition: Condition | None) -> None:
        informer, before = self.context.cache.proxmox_machines, dig(find_condition(resident.obj, EVICTING), "reason")
        if condition and condition.reason not in (before, *_UNDER_WAY):
            self.context.events.warning(resident.obj, condition.reason, condition.message)
        write_status(informer, resident.obj, [condition] if condition else [], without=[] if condition else [EVICTING])


def has_evicting_taints(context: Context) -> bool:
    return any(taint.effect == "NoExecute" for host in context.fleet.host_objects for taint in host.spec.taints or [])
