"""Drains hosts. For a machine under a `NoExecute` taint, orders its migration or asks Cluster API for a replacement.

It works on a whole cluster at once, because only one of its machines may be replaced at a time. It never deletes one.
The machines of a lost host are all replaced at once.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.drain import (
    EVICTING,
    UNDER_WAY,
    ClusterMachine,
    Drain,
    Eviction,
    EvictionStep,
    seconds_allowed,
)
from capmox_py.controllers.groups import health_checks, next_spec
from capmox_py.controllers.lost_hosts import Loss, LostHosts, can_lose_hosts, has_machines_offline
from capmox_py.controllers.status import Condition, write_status
from capmox_py.controllers.wait import Trouble, require_parsed
from capmox_py.datacenter.inventory import Listing
from capmox_py.kube.capi import is_paused
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of
from capmox_py.placement.moves import is_ready_to_move
from capmox_py.placement.requests import move_for, request_for
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.scheduler.request import Request

_OUR_REQUEST = "capmox-py"  # the annotation's value, which tells the controller's requests from those of others
_REPLACEMENT_SECONDS = 60  # a cluster that stays a machine short for longer has been scaled down


class EvictionReconciler:
    """Reconciles the evictions of one Cluster at a time."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._machine_counts: dict[Key, tuple[int, float]] = {}  # as of the last replacement, and when that was
        self._clear: set[Key] = set()  # clusters with no request, condition or reservation left to take back
        self._resumed: set[Key] = set()  # clusters whose promised room this process knows

    def __call__(self, key: Key) -> Outcome:
        context, hosts = self._context, self._context.fleet.host_objects
        cluster = context.cache.clusters.get(key)
        name = dig(cluster, "spec", "infrastructureRef", "name", default="")
        proxmox_cluster = context.cache.proxmox_clusters.get(Key(key.namespace, name))
        session = context.usable_session(Key(key.namespace, name)) if can_lose_hosts(proxmox_cluster, hosts) else None
        fears_loss = session is not None and has_machines_offline(session)  # that host may be lost by now, or later
        may_evict = fears_loss or any(taint.effect == "NoExecute" for host in hosts for taint in host.spec.taints or [])
        if key in self._clear and cluster and not may_evict:
            return None
        self._clear.discard(key)
        is_active = cluster and not is_paused(cluster, cluster) and not is_deleting(cluster)
        steps = None
        try:
            if is_active and proxmox_cluster and context.is_selected(proxmox_cluster):
                steps = self._drain(key, proxmox_cluster, may_evict)
        except (ProxmoxError, ValidationError):
            return Again(context.settings.poll_seconds)  # the cluster's own condition tells of both
        if steps is None:
            self._withdraw(key)
        with_room = [datacenter.keep_for_replacements({}) for datacenter in context.fleet.datacenters()]
        if steps or fears_loss or any(key in clusters for clusters in with_room):
            return Again(context.settings.poll_seconds)
        self._machine_counts.pop(key, None)
        if steps is not None:
            self._clear.add(key)
        return None

    def _withdraw(self, cluster: Key) -> None:
        """Gives up the room, the places in line and the migrations that the cluster's evictions have asked for."""
        self._resumed.discard(cluster)
        keys = self._context.cache.proxmox_machines.keys_by_index("cluster", cluster)
        for datacenter in self._context.fleet.datacenters():
            datacenter.keep_for_replacements(dict.fromkeys(keys, ()))
            datacenter.line_up_drain(cluster, [])
            datacenter.order_moves(dict.fromkeys(keys))

    def _drain(self, key: Key, proxmox_cluster: Object, may_evict: bool) -> dict[Key, EvictionStep] | None:
        """Takes the next step for each machine that must leave. Returns None until the cluster has a connection."""
        context = self._context
        if (session := context.connections.session(key_of(proxmox_cluster))) is None:
            return None
        machines, bystanders = self._machines(key, session)
        present = len(machines) + len(bystanders)
        staying = [each for each in machines if not each.member.deleting and not is_paused(each.obj, None)]
        # Room is promised only in memory. After a restart or a pause, those that are being replaced ask for it again.
        replaced = [each for each in machines if each.member.deleting and each.remediation == _OUR_REQUEST]
        asking = staying if key in self._resumed else [*replaced, *staying]
        evictions = list(self._evictions(asking, proxmox_cluster, session)) if may_evict else []
        # Between one machine's end and its replacement's beginning, only the count shows that core is still at work.
        count, counted_at = self._machine_counts.get(key, (0, 0))
        awaits_replacement = present < count and context.clock.monotonic() - counted_at < _REPLACEMENT_SECONDS
        published = dig(proxmox_cluster, "status", "failureDomains", default=[])
        domains = [each["name"] for each in published if each.get("controlPlane")]
        checks = health_checks(context.kube, key) if evictions else []
        down = _down(session, machines, evictions)
        drain = Drain(machines, checks, domains, awaits_replacement, context.clock.now(), down)

        evicted = {each.machine.key for each in evictions}
        _check_fallbacks_afresh(session, drain, evictions)
        with session.datacenter.placer(session.inventory_cache, releasing=evicted) as placer:
            steps = drain.decide(evictions, placer)
            leaving = {key for key, step in steps.items() if step.migrates}
            moves = {each.key: each.host if each.key in leaving else None for each in machines}
            session.datacenter.order_moves(dict.fromkeys(bystanders) | moves)
            rooms = {each.key: steps[each.key].room if each.key in steps else () for each in asking}
            session.datacenter.keep_for_replacements(dict.fromkeys(bystanders, ()) | rooms)
            session.datacenter.line_up_drain(key, [(placer, *it) for step in steps.values() for it in step.in_line])
        self._resumed.add(key)
        for each in machines:  # one that is to migrate answers for itself, once it has asked for its target
            if each.key not in leaving or (each.record and each.record.migration):
                context.fleet.roll_call.answer(each.key)
        if not awaits_replacement and (any(rooms.values()) or any(each.is_in_motion for each in machines)):
            self._machine_counts[key] = present, context.clock.monotonic()
        losses = {each.machine.key: each.loss for each in evictions}
        for each in staying:
            self._carry_out(each, steps.get(each.key), losses.get(each.key) or f"{each.host} has a NoExecute taint")
        return steps

    def _machines(self, cluster: Key, session: Session) -> tuple[list[ClusterMachine], list[Key]]:
        """Returns the machines that have a part in a drain, and only the keys of the others, who can be thousands."""
        cache, hosts = self._context.cache, session.snapshot().hosts()
        evicting = {host.name for host in hosts if any(taint.effect == "NoExecute" for taint in host.taints)}
        offline = session.listing.offline_hosts
        machines, bystanders = [], []
        for obj in cache.proxmox_machines_of(cluster):
            if machine := cache.machine_of(obj):
                each = ClusterMachine(obj, machine)
                is_offline = offline and (row := each.row_in(session.listing)) and row.host in offline
                if each.host in evicting or is_offline or _affects_drain(each):
                    machines.append(each)
                else:
                    bystanders.append(each.key)
        return machines, bystanders

    def _evictions(self, machines: list[ClusterMachine], cluster: Object, session: Session) -> Iterator[Eviction]:
        context, namespace, snapshot = self._context, key_of(cluster).namespace, session.snapshot()
        cluster_spec = ProxmoxClusterSpec.model_validate(cluster["spec"])
        templates: dict[str | None, ProxmoxMachineSpec | None] = {}  # by the UID of a MachineSet or control plane
        lost = LostHosts(session, context.fleet.host_objects, cluster)
        for each in (each for each in machines if each.host and each.record):
            try:
                spec = require_parsed(ProxmoxMachineSpec, each.obj["spec"], "this machine is not evicted: ")
            except Trouble as trouble:  # it must not hold up the others, least of all on a lost host
                context.events.warning(each.obj, trouble.reason, trouble.message)
                continue
            request = request_for(each.obj, each.machine, spec, cluster_spec, session.client.credentials)
            loss = lost.loss_of(row.host) if (row := each.row_in(session.listing)) else None
            limits = [seconds_allowed(request, each.host, snapshot)]
            limits += [loss.tolerated_seconds(request.tolerations)] if loss else []
            if (seconds := min((limit for limit in limits if limit is not None), default=None)) is not None:
                if (group := dig(each.owner, "uid")) not in templates:
                    templates[group] = next_spec(context.kube, context.cache.templates.get, namespace, each.owner)
                yield eviction_of(each, seconds, request, templates[group], loss, session.gather_for)

    def _carry_out(self, each: ClusterMachine, step: EvictionStep | None, cause: str) -> None:
        """Makes or withdraws the request for a replacement, and reports the step."""
        cache, events = self._context.cache, self._context.events
        message = f"{cause}; {step.detail}" if step else ""
        wanted = step if step and step.room else None
        if each.remediation == (None if wanted else _OUR_REQUEST):
            patch = {"metadata": {"annotations": {names.REMEDIATE_ANNOTATION: _OUR_REQUEST if wanted else None}}}
            cache.machines.patch(each.machine, patch, precondition=True)
            event = (wanted.reason, message) if wanted else ("ReplacementWithdrawn", "the machine stays")
            events.normal(each.obj, *event)
        if step and step.reason not in (dig(find_condition(each.obj, EVICTING), "reason"), *UNDER_WAY):
            events.warning(each.obj, step.reason, message)
        conditions = [Condition(EVICTING, True, step.reason, message)] if step else []
        write_status(self._context, each.obj, conditions, without=[EVICTING])


def _affects_drain(each: ClusterMachine) -> bool:
    """Returns whether, on whichever host, it can hold up an eviction or has one to take back."""
    was_evicted = each.remediation is not None or find_condition(each.obj, EVICTING) is not None
    return was_evicted or each.member.is_control_plane or each.is_in_motion or is_paused(each.obj, None)


def eviction_of(
    old: ClusterMachine,
    seconds: int,
    request: Request,
    spec: ProxmoxMachineSpec | None,
    loss: Loss | None,
    gather: Callable[[Request], object],
) -> Eviction:
    """Returns an eviction that begins after `seconds`. `gather` reads the facts that a decision needs."""
    replacement = replace(request, machine=spec or request.machine)
    gather(replacement)
    if loss or old.record is None or request.eviction_strategy == "Replace":
        return Eviction(old, seconds, replacement, None, str(loss) if loss else None)
    move = move_for(request, old.record)
    if is_ready_to_move(old.record) and not old.record.migration:
        gather(move)
    return Eviction(old, seconds, replacement, move)


def _down(session: Session, machines: list[ClusterMachine], evictions: list[Eviction]) -> set[Key]:
    """Returns the control planes that are down, if one is to leave. A host may have died since the last poll."""
    if not any(each.machine.member.is_control_plane for each in evictions):
        return set()
    return control_planes_down(machines, session.inventory_cache.refresh())


def control_planes_down(machines: list[ClusterMachine], listing: Listing) -> set[Key]:
    """Returns the control-plane machines whose VMs do not run, or are on a host that is offline."""

    def is_down(machine: ClusterMachine) -> bool:
        record, row = machine.record, machine.row_in(listing)
        is_ready = dig(find_condition(machine.obj, "Ready"), "status")
        if is_ready == "False" or (row and row.host in listing.offline_hosts):
            return True
        # The condition lags, as after a restart. A VM is paused for a moment in every migration.
        is_due_to_run = record is not None and record.provisioned and not record.migration
        return is_due_to_run and (row is None or row.status not in ("running", "unknown"))

    return {each.key for each in machines if each.member.is_control_plane and is_down(each)}


def _check_fallbacks_afresh(session: Session, drain: Drain, evictions: list[Eviction]) -> None:
    """Reads the obstacles again for a machine that is about to be replaced for them, since that loses its disks."""
    datacenter, login = session.datacenter, session.inventory_cache
    moves = {each.machine.key: each.move for each in evictions if each.move and each.machine.remediation is None}
    if any(move.eviction_strategy == "LiveMigrateIfPossible" for move in moves.values()):
        with datacenter.placer(login, releasing={each.machine.key for each in evictions}) as placer:
            steps = drain.decide(evictions, placer)
        for move in (move for key, move in moves.items() if steps[key].room):
            login.forget_mobility(move.vmid, of_hosts=True)
            session.gather_for(move)
