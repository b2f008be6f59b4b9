"""`cpuAdjustment`, and Proxmox's own rule that no VM starts with more vCPUs than its host has threads."""

from capmox_py.scheduler.amounts import MILLI, cores
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class Cpu(Rule):
    name = "cpu"
    cured_by = Cure.NOTHING_ELSE

    def filter(self, host: HostView) -> Refusal | None:
        vm = self.cycle.vm(host)
        if (excess_milli := vm.size.vcpus * MILLI - host.capacity.cpu_milli) > 0:
            return self.refuse(f"needs {vm.size.vcpus} vCPUs; has {host.row.threads} threads", excess_milli)
        budget = host.budget(cpu_adjustment=self.request.cpu_adjustment)
        if budget.cpu_milli is None:
            return None
        left_milli = budget.cpu_milli - host.charged(self.request.count_stopped_guests).cpu_milli
        if vm.charge.cpu_milli <= left_milli:
            return None
        return self.refuse(
            f"needs {cores(vm.charge.cpu_milli)} CPUs; {cores(max(left_milli, 0))} of {cores(budget.cpu_milli)} left "
            f"at {budget.cpu_adjustment}%",
            vm.charge.cpu_milli - left_milli,
        )
