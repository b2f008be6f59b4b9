"""Has the controller carry out one proposed migration, through the annotation `move-to`."""

from typing import Literal, NamedTuple

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_MACHINE
from capmox_py.controllers.drain import MOST_FAILURES
from capmox_py.kube.client import Client
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, annotations_of, dig, is_deleting
from capmox_py.maintenance.progress import NOTICE_SECONDS
from capmox_py.placement.moves import MIGRATING
from capmox_py.placement.requests import own_record
from capmox_py.planning.rebalance import Proposal


class MoveProgress(NamedTuple):
    state: Literal["waiting", "moved", "failed"]
    detail: str = ""


def ask_for(kube: Client, proposal: Proposal) -> MoveProgress:
    """Asks for the move, unless the machine has changed in a way that the proposal did not reckon with."""
    machine = kube.find(PROXMOX_MACHINE, _key(proposal))
    if machine is None or is_deleting(machine):
        return MoveProgress("failed", "the machine has been deleted")
    if (host := dig(machine, "status", "proxmoxNode")) != proposal.source:
        return MoveProgress("failed", f"the machine is on {host} by now")
    if (asked := annotations_of(machine).get(names.MOVE_TO_ANNOTATION)) not in (None, proposal.target):
        return MoveProgress("failed", f"somebody else has asked for its move to {asked}")
    _annotate(kube, proposal, proposal.target)
    return MoveProgress("waiting")


def follow(kube: Client, proposal: Proposal, seconds: float) -> MoveProgress:
    """Says how far the move has got after that long. One that keeps failing is withdrawn, or it would never end."""
    machine = kube.find(PROXMOX_MACHINE, _key(proposal))
    if machine is None or is_deleting(machine):
        return MoveProgress("failed", "the machine has been deleted")
    record, told = own_record(machine), dig(find_condition(machine, MIGRATING), "message", default="")
    if annotations_of(machine).get(names.MOVE_TO_ANNOTATION) != proposal.target:
        if dig(machine, "status", "proxmoxNode") == proposal.target:
            return MoveProgress("moved")
        return MoveProgress("failed", told or "somebody has withdrawn the request")
    if record and (failed := record.failed_migrations) and failed.count >= MOST_FAILURES and not record.migration:
        _annotate(kube, proposal, None)
        return MoveProgress("failed", f"{failed.cause} (attempt {failed.count})")
    if not told and seconds >= NOTICE_SECONDS and dig(machine, "status", "proxmoxNode") != proposal.target:
        return MoveProgress("waiting", "the controller has not answered; check that it runs")
    return MoveProgress("waiting", told)


def _annotate(kube: Client, proposal: Proposal, host: str | None) -> None:
    kube.patch(PROXMOX_MACHINE, _key(proposal), {"metadata": {"annotations": {names.MOVE_TO_ANNOTATION: host}}})


def _key(proposal: Proposal) -> Key:
    return Key(proposal.member.namespace, proposal.member.name)
