"""Locks and protection, which keep the controller from changing a VM that it has proven its own."""

from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Seen
from capmox_py.controllers.wait import Trouble, at_once


def require_unlocked(seen: Seen) -> None:
    if lock := seen.config.lock:
        vmid, host = seen.vm.vmid, seen.vm.host
        advice = f"if no task is at work on it, run `qm unlock {vmid}` as root on {host}"
        advice = "it is hibernated, so resume it" if seen.config.is_hibernated else advice
        raise Trouble("VMLocked", f"VM {vmid} is locked ({lock}); {advice}")


def is_protected_by_admin(vm: ManagedVm, seen: Seen) -> bool:
    """Returns whether an admin has protected the VM. The template's protection is off before the ISO is attached."""
    is_configured = vm.record.provisioned or bool(vm.record.iso and seen.config.drive_holding(vm.record.iso.volume))
    return is_configured and seen.config.is_on("protection")


def ensure_unprotected(vm: ManagedVm, seen: Seen) -> None:
    """Lifts the template's protection, which would refuse every change of drives, and the VM's removal."""
    if seen.config.is_on("protection") and not is_protected_by_admin(vm, seen):
        seen.configure(vm.writes, {"protection": None})
        raise at_once()
