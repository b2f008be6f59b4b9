"""`maxMemoryUsePercent`. Budgets count what is configured, so an overcommitted host can be really full and pass."""

from collections.abc import Iterator

from capmox_py.api.placement import Placement
from capmox_py.datacenter.inventory import Guest
from capmox_py.scheduler.charges import WARM_UP_SECONDS, PlacedMachine
from capmox_py.scheduler.decision import Cure, Refusal, Warning
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class Usage(Rule):
    name = "usage"
    cured_by = Cure.USE_CHANGED | Cure.CONFIG_EDITED  # the timer notices a fall that is too small to be announced

    def filter(self, host: HostView) -> Refusal | None:
        """Refuses without naming the use itself, or the machine's condition would be rewritten at every reading."""
        if not (percent := self._limit(host)):
            return None
        excess_mib = self._expected_mib(host) - host.capacity.memory_mib * percent // 100
        if excess_mib <= 0:
            return None
        wanted_mib = self.cycle.vm(host).charge.memory_mib
        message = f"{wanted_mib} MiB more would take its real memory use past {percent}%; see `capmox-py hosts`"
        return self.refuse(message, excess_mib)

    def warn(self, placement: Placement, host: HostView) -> Iterator[Warning]:
        at_most_mib = (host.row.used_memory_mib or 0) + host.charged().memory_mib + placement.size.memory_request_mib
        if at_most_mib <= host.capacity.memory_mib or self._limit(host):
            return
        if (expected_mib := self._expected_mib(host)) > host.capacity.memory_mib:
            yield Warning(
                "HostMemoryLow",
                f"{host.name} really uses {host.row.used_memory_mib} of its {host.capacity.memory_mib} MiB, and may "
                f"need {expected_mib} with its new machines; set maxMemoryUsePercent to refuse such a host",
            )

    def _limit(self, host: HostView) -> int:
        return host.max_memory_use_percent(self.request.max_memory_use_percent)

    def _expected_mib(self, host: HostView) -> int:
        """Returns 0 if Proxmox does not show the use.

        Machines that a preemption would remove still count, because nobody knows how much they would free.
        """
        if host.row.used_memory_mib is None:
            return 0
        present, snapshot = self.cycle.present, self.cycle.snapshot
        machines = snapshot.machines_on(host.name)
        if present is not snapshot:
            by_id = {each.member.id: each for each in (*present.machines_on(host.name), *machines)}
            machines = (each for member_id, each in by_id.items() if member_id != self.request.member.id)
        guests = self.cycle.inventory.listing.guests
        cold = [
            each.placement.size.memory_request_mib
            for each in machines
            if not (row := guests.get(each.vmid or 0)) or _is_warming_up(each, row, host)
        ]
        return host.row.used_memory_mib + sum(cold) + self.cycle.vm(host).charge.memory_mib


def _is_warming_up(machine: PlacedMachine, row: Guest, host: HostView) -> bool:
    is_arriving = machine.migration is not None and machine.migration.target.host == host.name
    return is_arriving or row.uptime_seconds < WARM_UP_SECONDS
