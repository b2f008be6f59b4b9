"""Reads from Proxmox what one decision needs, for the controller and for `plan` alike."""

from collections.abc import Callable

from capmox_py.datacenter.inventory import Inventory, Needs
from capmox_py.proxmox.survey import Survey


def gather(survey: Survey, needs_given: Callable[[Inventory], Needs]) -> None:
    """It takes rounds, since one fact can call for more: a template's config may name a PCI mapping."""
    gathered = None
    while (needs := needs_given(survey.inventory)) != gathered:
        survey.gather(needs)
        gathered = needs
