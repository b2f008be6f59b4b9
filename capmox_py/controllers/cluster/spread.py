"""The condition that tells whether one host or one failure domain holds most of a control plane."""

from collections.abc import Collection, Mapping, Sequence

from capmox_py.controllers.status import Condition
from capmox_py.kube.objects import Object, dig
from capmox_py.scheduler.control_plane import FEWEST_TO_SPREAD, crowding

CONTROL_PLANE_SPREAD = "ControlPlaneSpread"


def spread_condition(
    machines: Sequence[Object], domain_of: Mapping[str, str], domains: Collection[str]
) -> Condition | None:
    """Returns the condition for a control plane of these ProxmoxMachines, or None if they are too few to spread."""
    if len(machines) < FEWEST_TO_SPREAD:
        return None
    found = crowding([dig(machine, "status", "proxmoxNode") for machine in machines], domain_of, domains)
    if found is None:
        return Condition(CONTROL_PLANE_SPREAD, True, "Spread")
    message = (
        f"{'host' if found.reason == 'SameHost' else 'failure domain'} {found.place} holds {found.machines} of the "
        f"{len(machines)} control-plane machines, so its loss would cost the cluster its quorum; "
        "make room elsewhere, then move or replace one of them"
    )
    return Condition(CONTROL_PLANE_SPREAD, False, found.reason, message)
