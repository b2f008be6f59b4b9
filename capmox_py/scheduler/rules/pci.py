"""Refuses a host without a free device for each PCI mapping that the VM names.

Proxmox hands out devices only at start. So a stopped guest keeps its claim, or it could never start again.
"""

from collections import Counter

from capmox_py.api.placement import Placement
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.decision import Cure, Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule


class Pci(Rule):
    name = "pci"
    cured_by = Cure.CONFIG_EDITED

    def needs(self, hosts: list[HostView]) -> Needs:
        inventory, snapshot = self.cycle.inventory, self.request.machine.snap_name
        configs = (inventory.source_config(template.vmid, snapshot) for template in self.cycle.templates)
        if not (self.request.machine.pci_devices or any(config and config.pci_mappings for config in configs)):
            return Needs()
        return Needs(configs=self.cycle.snapshot.foreign_vms(hosts), pci_devices=True)

    def filter(self, host: HostView) -> Refusal | None:
        for mapping, wanted in Counter(self.cycle.vm(host).pci_mappings).items():
            by_host = self.cycle.inventory.pci_devices.get(mapping)
            if by_host is None:
                message = (
                    f"there is no PCI mapping {mapping}; create it, or grant Mapping.Use on /mapping/pci/{mapping}"
                )
                return self.refuse(message)
            devices = by_host.get(host.name, 0)
            if not devices:
                return self.refuse(f"has no device of the mapping {mapping}", wanted + 1)
            if wanted > (free := max(devices - host.tally.pci_mappings[mapping], 0)):
                return self.refuse(f"needs {wanted} of the mapping {mapping}; {free} of {devices} free", wanted - free)
        return None

    def complete(self, placement: Placement, host: HostView) -> Placement:
        return placement.model_copy(update={"pci_mappings": self.cycle.vm(host).pci_mappings})
