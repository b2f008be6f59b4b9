"""The balloon, which decides how much of its memory a running VM really has."""

from collections.abc import Iterable

from capmox_py.lab.pve import guests
from capmox_py.lab.pve.guests import Guest

_STEP_MIB = 100
_TARGET_SHARE = 0.8


def floor_mib(guest: Guest) -> int:
    """Returns the size at which the VM starts, and below which it never shrinks."""
    return (guest.type == "qemu" and int(guest.config.get("balloon", 0))) or guests.memory_mib(guest.config)


def adjust(on_host: Iterable[Guest], used_share: float) -> None:
    """Makes one pass of pvestatd: each VM grows a step while the host has room, and shrinks one otherwise."""
    for guest in on_host:
        if not guest.is_running:
            continue
        step_mib = _STEP_MIB if used_share < _TARGET_SHARE else -_STEP_MIB
        # With shares=0 the balloon follows the option alone.
        wanted_mib = 0 if guest.config.get("shares") == 0 else guest.actual_mib + step_mib
        guest.actual_mib = min(max(wanted_mib, floor_mib(guest)), guests.memory_mib(guest.config))
