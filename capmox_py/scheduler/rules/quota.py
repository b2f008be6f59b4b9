"""Refuses a machine that would take its ProxmoxQuota past `hard`."""

from capmox_py.api.quota import as_quantity
from capmox_py.scheduler.decision import Cure, Refusal, Unplaceable
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import OVER_QUOTA, Allowance
from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.shares import share_of
from capmox_py.scheduler.vm_plan import VmPlan


class Quota(Rule):
    name = "quota"
    sees_charges = False  # what the quota has left comes with the request
    decides_moves = False  # the VM is counted already
    cured_by = Cure.NOTHING_ELSE

    def check(self) -> None:
        """Reports the quota even if no host has room, so that such a machine holds no host and preempts nobody."""
        allowance = self.request.allowance
        self._excesses = {vm: _excess(vm, allowance) for vm in self.cycle.routes.vms} if allowance else {}
        if self._excesses and all(self._excesses.values()):
            raise Unplaceable(OVER_QUOTA, next(iter(self._excesses.values())))

    def depends_on(self) -> object:
        return [excess for excess in self._excesses.items() if excess[1]]

    def filter(self, host: HostView) -> Refusal | None:
        """Copies of a template can differ in size, so that only some hosts' VMs fit the quota."""
        return self.refuse(excess) if self._excesses and (excess := self._excesses[self.cycle.vm(host)]) else None


def _excess(vm: VmPlan, allowance: Allowance) -> str:
    """Says what the VM needs more of than is left. A resource that it does not use never stops it."""
    wanted = share_of(vm.size, vm.disk_bytes, vm.pci_mappings)
    problems = []
    for resource, limit in sorted(allowance.hard.items()):
        figures = wanted.get(resource, 0), allowance.used.get(resource, 0), limit
        if figures[0] and figures[0] + figures[1] > limit:
            needed, used, hard = (as_quantity(resource, figure) for figure in figures)
            problems.append(f"{resource}: needs {needed}, and {used} of {hard} is used")
    return f"would exceed the ProxmoxQuota {allowance.quota}. {'; '.join(problems)}" if problems else ""
