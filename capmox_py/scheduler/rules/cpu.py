"""`cpuAdjustment`, and Proxmox's own rule that no VM starts with more vCPUs than its host has threads."""

from capmox_py.scheduler.amounts import MILLI, cores
from capmox_py.scheduler.charges import Charge
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.explain import largest_holders
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class Cpu(Rule):
    name = "cpu"
    cured_by = Cure.NOTHING_ELSE

    def filter(self, host: HostView) -> Refusal | None:
        vm = self.cycle.vm(host)
        if (excess_milli := vm.size.vcpus * MILLI - host.capacity.cpu_milli) > 0:
            message = f"needs {vm.size.vcpus} vCPUs; has {host.row.threads} threads"
            return self.refuse(message, excess_milli, is_lasting=True)
        budget = host.budget(cpu_adjustment=self.request.cpu_adjustment)
        if budget.cpu_milli is None:
            return None
        left_milli = budget.cpu_milli - host.charged(self.request.count_stopped_guests).cpu_milli
        if vm.charge.cpu_milli <= left_milli:
            return None
        room = f"{cores(left_milli)} of {cores(budget.cpu_milli)} left"
        if left_milli < 0:
            room = f"already {cores(-left_milli)} over its {cores(budget.cpu_milli)}"
        message = f"needs {cores(vm.charge.cpu_milli)} CPUs; {room} at {budget.cpu_adjustment}%"
        return self.refuse(message, vm.charge.cpu_milli - left_milli)

    def holders(self, host: HostView) -> str | None:
        def share(charge: Charge) -> int:
            return charge.counted(self.request.count_stopped_guests).cpu_milli

        is_too_small = self.cycle.vm(host).size.vcpus * MILLI > host.capacity.cpu_milli
        return None if is_too_small else largest_holders(self.cycle, host, "CPUs", share, cores)
