"""Drains hosts. For a machine under a `NoExecute` taint, asks Cluster API for a replacement, and never deletes one.

It works on a whole cluster at once, because only one of its machines may be replaced at a time.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import LabelSelector
from capmox_py.controllers.cache import is_paused, is_selected
from capmox_py.controllers.connection import Link
from capmox_py.controllers.context import Context
from capmox_py.controllers.placing.tenants import member_of, own_record
from capmox_py.controllers.status import Condition, write_status
from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, labels_of, owners_of
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.scheduler.eviction import toleration_seconds
from capmox_py.scheduler.request import Request

EVICTING = "Evicting"
OUR_REQUEST = "capmox-py"  # the annotation's value, by which we tell our requests from those of others
_REQUESTED = "ReplacementRequested"
_REPLACEMENT_SECONDS = 60  # a cluster that stays a machine short for longer has been scaled down


@dataclass(frozen=True)
class _Resident:
    obj: Object
    machine: Object

    @property
    def name(self) -> str:
        return key_of(self.obj).name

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


class EvictionReconciler:
    """Its keys are those of Clusters."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._strength: dict[Key, tuple[int, float]] = {}  # how many machines it had during a replacement, and when
        self._clear: set[Key] = set()  # clusters with no request or condition of ours left to take back

    def __call__(self, key: Key) -> Outcome:
        cache, context = self._context.cache, self._context
        cluster = cache.clusters.get(key)
        if key in self._clear and cluster and not _has_evicting_taints(context):
            return None
        self._clear.discard(key)
        objects = cache.proxmox_machines.by_index("cluster", key)
        proxmox_cluster = cache.proxmox_cluster_of(objects[0]) if objects else None
        if not cluster or not proxmox_cluster or is_paused(cluster, cluster) or is_deleting(cluster):
            self._strength.pop(key, None)
            return None
        if not is_selected(proxmox_cluster, context.settings.watch_filter):
            return None
        try:
            link = context.connections.link(key_of(proxmox_cluster))
            if link is None:
                return None
            residents = [_Resident(obj, machine) for obj in objects if (machine := cache.machine_of(obj))]
            return self._drain(key, _Drain(context, key, link, proxmox_cluster, residents))
        except (ProxmoxError, ValidationError):
            return Again(context.settings.poll_seconds)  # the cluster's own condition tells of both

    def _drain(self, key: Key, drain: "_Drain") -> Outcome:
        # Between one machine's end and its replacement's beginning, only the count shows that core is still at work.
        count, counted_at = self._strength.get(key, (0, 0))
        is_short = len(drain.residents) < count and time.monotonic() - counted_at < _REPLACEMENT_SECONDS
        conditions = drain.run(is_short=is_short)
        if not is_short and (drain.in_motion() or any(condition.reason == _REQUESTED for condition in conditions)):
            self._strength[key] = len(drain.residents), time.monotonic()
        if conditions:
            return Again(self._context.settings.poll_seconds)
        self._strength.pop(key, None)
        self._clear.add(key)
        return None


@dataclass
class _Drain:
    context: Context
    cluster: Key
    link: Link
    proxmox_cluster: Object
    residents: list[_Resident]

    def in_motion(self) -> _Resident | None:
        return next((each for each in self.residents if each.is_going or not each.has_joined), None)

    def run(self, *, is_short: bool) -> list[Condition]:
        """Returns one for each machine that is under a taint."""
        blocker = next((each for each in self.residents if each.request is not None), None) or self.in_motion()
        conditions = []
        for resident in self.residents:
            if resident.is_going or is_paused(resident.obj, None):
                continue
            condition = self._judge(resident, blocker, is_short=is_short)
            requested = condition is not None and condition.reason == _REQUESTED
            self._set_request(resident, condition if requested else None)
            self._report(resident, condition)
            blocker = blocker or (resident if requested else None)
            conditions += [condition] if condition else []
        return conditions

    def _judge(self, resident: _Resident, blocker: _Resident | None, *, is_short: bool) -> Condition | None:
        host = dig(resident.obj, "status", "proxmoxNode")
        if not host or not own_record(resident.obj) or not _has_evicting_taints(self.context):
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
        if resident.request is None and (is_short or (blocker and blocker is not resident)):
            return verdict("WaitingForTurn", "another machine of the cluster is being replaced, or has not joined yet")
        return verdict(_REQUESTED, "Cluster API has been asked to replace the Machine")

    def _obstacle(self, resident: _Resident, request: Request) -> tuple[str, str] | None:
        if resident.is_control_plane and sum(each.is_control_plane for each in self.residents) == 1:
            return "LoneControlPlane", "a control plane of one cannot be replaced; scale it up, or migrate the VM"
        if not any(owner.get("controller") and owner["kind"] != "Cluster" for owner in owners_of(resident.machine)):
            return "NoOwner", "no MachineSet or control plane would replace this Machine; migrate the VM"
        if not any(selector.matches(labels_of(resident.machine)) for selector in self._health_checks):
            return "NoMachineHealthCheck", "Cluster API replaces only a Machine that a MachineHealthCheck selects"
        self.link.datacenter.gather(request, self.link.survey)
        decision = self.link.datacenter.try_out(request, self.link.survey.inventory)
        if decision.placement is None:
            return "NoRoomForReplacement", f"its replacement would have nowhere to go: {decision.message}"
        if self._seconds_allowed(request, decision.placement.host) is not None:
            detail = f"its replacement would go to {decision.placement.host} and be evicted in turn"
            return "NoRoomForReplacement", f"{detail}; mark that host unschedulable"
        return None

    def _seconds_allowed(self, request: Request, host: str) -> int | None:
        with self.link.datacenter.ledger(self.link.survey.inventory) as ledger:
            taints = next((view.taints for view in ledger.hosts() if view.name == host), ())
        return toleration_seconds(taints, request.tolerations)

    def _request(self, resident: _Resident) -> Request:
        """A control plane chooses anew among the failure domains that are left, once its own is gone."""
        domain = dig(resident.machine, "spec", "failureDomain")
        domains = [each["name"] for each in dig(self.proxmox_cluster, "status", "failureDomains", default=[])]
        return Request(
            member_of(resident.obj, resident.machine),
            ProxmoxMachineSpec.model_validate(resident.obj["spec"]),
            ProxmoxClusterSpec.model_validate(self.proxmox_cluster["spec"]),
            failure_domain=None if resident.is_control_plane and domain not in domains else domain,
            root_login=self.link.client.credentials.is_root,
        )

    @cached_property
    def _health_checks(self) -> list[LabelSelector]:
        checks = self.context.kube.list(capi.MACHINE_HEALTH_CHECK, self.cluster.namespace)
        ours = (check for check in checks if dig(check, "spec", "clusterName") == self.cluster.name)
        return [LabelSelector.model_validate(dig(check, "spec", "selector", default={})) for check in ours]

    def _set_request(self, resident: _Resident, wanted: Condition | None) -> None:
        if resident.request == (None if wanted else OUR_REQUEST):
            patch = {"metadata": {"annotations": {names.REMEDIATE_ANNOTATION: OUR_REQUEST if wanted else None}}}
            self.context.cache.machines.patch(resident.machine, patch, precondition=True)
            event = (wanted.reason, wanted.message) if wanted else ("ReplacementWithdrawn", "the machine stays")
            self.context.events.normal(resident.obj, *event)

    def _report(self, resident: _Resident, condition: Condition | None) -> None:
        informer = self.context.cache.proxmox_machines
        write_status(informer, resident.obj, [condition] if condition else [], without=[] if condition else [EVICTING])


def _has_evicting_taints(context: Context) -> bool:
    return any(taint.effect == "NoExecute" for host in context.fleet.host_objects for taint in host.spec.taints or [])
