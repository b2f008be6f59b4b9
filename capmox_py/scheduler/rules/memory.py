"""`memoryAdjustment`. Proxmox itself starts any VM, whatever is left, so this is the only admission control."""

from collections.abc import Iterator

from capmox_py.api.placement import Placement
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.charges import Charge
from capmox_py.scheduler.decision import Cure, Refusal, Warning
from capmox_py.scheduler.explain import largest_holders
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class Memory(Rule):
    name = "memory"
    cured_by = Cure.NOTHING_ELSE

    def needs(self, hosts: list[HostView]) -> Needs:
        """Asks for the configs of VMs that are too new for the listing to show their size. Usually there are none."""
        return Needs(configs=self.cycle.snapshot.foreign_vms(hosts, only_unsized=True))

    def filter(self, host: HostView) -> Refusal | None:
        budget = host.budget(memory_adjustment=self.request.memory_adjustment)
        if budget.memory_mib is None:
            return None
        wanted_mib = self.cycle.vm(host).charge.memory_mib
        left_mib = budget.memory_mib - self._charged_mib(host)
        if wanted_mib <= left_mib:
            return None
        room = f"{left_mib} MiB of {budget.memory_mib} left"
        if left_mib < 0:
            room = f"already {-left_mib} MiB over its {budget.memory_mib}"
        return self.refuse(f"needs {wanted_mib} MiB; {room} at {budget.memory_adjustment}%", wanted_mib - left_mib)

    def holders(self, host: HostView) -> str | None:
        def share(charge: Charge) -> int:
            return charge.counted(self.request.count_stopped_guests).memory_mib

        return largest_holders(self.cycle, host, "memory", share, "{} MiB".format)

    def warn(self, placement: Placement, host: HostView) -> Iterator[Warning]:
        vm = self.cycle.vm(host)
        charged_mib = self._charged_mib(host) + vm.charge.memory_mib
        if (
            charged_mib > host.capacity.memory_mib
            and vm.config.options.get("balloon") == "0"
            and not vm.size.balloon_mib
        ):
            yield Warning(
                "NoBalloonDevice",
                f"{host.name} is now charged {charged_mib} of its {host.capacity.memory_mib} MiB, and cannot take "
                f"memory back from this VM: template {vm.template.vmid} has balloon=0",
            )

    def _charged_mib(self, host: HostView) -> int:
        return host.charged(self.request.count_stopped_guests).memory_mib
