"""Refuses a host without a free device for each PCI mapping that the VM names.

Proxmox hands out devices only at start. So a stopped guest keeps its claim, or it could never start again.
"""

from typing import Any

from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.explain import largest_holders
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class Pci(Rule):
    name = "pci"
    cured_by = Cure.CONFIG_EDITED

    def needs(self, hosts: list[HostView]) -> Needs:
        inventory, configs = self.cycle.inventory, self.cycle.template_configs
        if not (self.request.machine.pci_devices or any(config.pci_mappings for config in configs)):
            return Needs()
        mediated = frozenset(
            (host.name, mapping)
            for config in configs
            for mapping in config.mediated_types
            for host in hosts
            if host.name in inventory.pci_devices.get(mapping, ())
        )
        return Needs(configs=self.cycle.snapshot.foreign_vms(hosts), pci_devices=True, mediated=mediated)

    def filter(self, host: HostView) -> Refusal | None:
        wanted = self.cycle.vm(host).pci_mappings
        return next(filter(None, (self._shortage(host, each, wanted.count(each)) for each in wanted)), None)

    def holders(self, host: HostView) -> str | None:
        wanted = self.cycle.vm(host).pci_mappings
        short = next(each for each in wanted if self._shortage(host, each, wanted.count(each)))
        return largest_holders(self.cycle, host, f"the mapping {short}", lambda each: each.pci_mappings.count(short))

    def contribution(self, host: HostView) -> dict[str, Any]:
        return {"pci_mappings": self.cycle.vm(host).pci_mappings}

    def _shortage(self, host: HostView, mapping: str, wanted: int) -> Refusal | None:
        by_host = self.cycle.inventory.pci_devices.get(mapping)
        if by_host is None:
            message = f"there is no PCI mapping {mapping}; create it, or grant Mapping.Use on /mapping/pci/{mapping}"
            return self.refuse(message)
        if not (devices := by_host.get(host.name, 0)):
            return self.refuse(f"has no device of the mapping {mapping}", wanted + 1, is_lasting=True)
        kind = self.cycle.vm(host).config.mediated_types.get(mapping)
        if kind and (host.name, mapping) in self.cycle.inventory.mediated:
            return self._mediated_shortage(host, mapping, kind, wanted)
        if wanted <= (free := max(devices - host.charges.pci_mappings.get(mapping, 0), 0)):
            return None
        hint = ", at one VM a card; grant Sys.Audit on / to count mediated devices" if kind else ""
        return self.refuse(f"needs {wanted} of the mapping {mapping}; {free} of {devices} free{hint}", wanted - free)

    def _mediated_shortage(self, host: HostView, mapping: str, kind: str, wanted: int) -> Refusal | None:
        """Refuses a host whose cards have too few mediated devices left.

        Proxmox's count leaves out the guests that ran when it was read. The others have yet to take theirs.
        """
        cards = self.cycle.inventory.mediated[host.name, mapping]
        if kind not in cards.available:
            return self.refuse(
                f"the mapping {mapping} offers no mediated type {kind} here", wanted + 1, is_lasting=True
            )
        to_come = (each for each in host.charges.each if each.vmid not in cards.running)
        free = max(cards.available[kind] - sum(each.pci_mappings.count(mapping) for each in to_come), 0)
        message = f"needs {wanted} of the type {kind} of the mapping {mapping}; {free} free"
        return self.refuse(message, wanted - free) if wanted > free else None
