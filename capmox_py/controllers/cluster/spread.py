"""A cluster's failure domains, and whether one of them or one host holds most of its control plane."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from pydantic import ValidationError

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.groups import next_spec
from capmox_py.controllers.status import Condition
from capmox_py.kube.objects import Key, Object, dig
from capmox_py.scheduler.control_plane import FEWEST_TO_SPREAD, crowding
from capmox_py.scheduler.domains import failure_domains

CONTROL_PLANE_SPREAD = "ControlPlaneSpread"


def domains_of(context: Context, cluster: ProxmoxCluster, owner: Key, session: Session) -> dict[str, bool]:
    """Returns each failure domain, and whether the control plane may use it."""
    if not cluster.spec.failure_domain_key:
        return {}
    cache, group = context.cache, dig(context.cache.clusters.get(owner), "spec", "controlPlaneRef")
    spec = next_spec(context.kube, cache.templates.get, owner.namespace, group)
    # If the control plane's template cannot be read, its newest machine stands for it.
    machines = [] if spec else cache.proxmox_machines.by_index("control plane", owner)
    if newest := max(machines, key=lambda obj: obj["metadata"]["creationTimestamp"], default=None):
        with suppress(ValidationError):  # the machine's own condition tells of it
            spec = ProxmoxMachineSpec.model_validate(newest["spec"])
    return failure_domains(cluster.spec, spec, session.snapshot())


def spread_condition(
    machines: Sequence[Object], cluster: ProxmoxCluster, domains: Collection[str], session: Session
) -> Condition | None:
    """Returns the condition for a control plane of these ProxmoxMachines, or None if they are too few to spread."""
    if len(machines) < FEWEST_TO_SPREAD:
        return None
    key = cluster.spec.failure_domain_key or ""
    domain_of = {host.name: host.labels[key] for host in session.snapshot().hosts() if key in host.labels}
    found = crowding([dig(machine, "status", "proxmoxNode") for machine in machines], domain_of, domains)
    if found is None:
        return Condition(CONTROL_PLANE_SPREAD, True, "Spread")
    message = f"{found}; make room elsewhere, then move or replace one of them"
    return Condition(CONTROL_PLANE_SPREAD, False, found.reason, message)
