"""What a VM's config says about the layout of its memory."""

from dataclasses import dataclass

from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.scheduler.amounts import MILLI, Amount

MAX_ENTRIES = 8  # numa0 to numa7


@dataclass(frozen=True)
class NumaEntry:
    """One `numaN` option."""

    vcpus: list[int]
    memory_mib: int
    host_nodes: str

    @property
    def amount(self) -> Amount:
        return Amount(self.memory_mib, len(self.vcpus) * MILLI)


def numa_entries(config: VmConfig) -> list[NumaEntry]:
    """Returns the entries in force. Proxmox ignores them all without `numa=1`."""
    if "numa" not in config.options or not config.is_on("numa"):
        return []
    found = (config.options.get(f"numa{index}") for index in range(MAX_ENTRIES))
    return [
        NumaEntry(
            properties.parse_ranges(entry.get("cpus", "")),
            int(float(entry.get("memory", 0))),
            entry.get("hostnodes", ""),
        )
        for entry in (properties.parse(text) for text in found if text)
    ]


def page_mib(config: VmConfig) -> int:
    """Returns the unit in which the VM's memory comes. With `hugepages: any`, Proxmox falls back on 2 MiB."""
    return {"1024": 1024, "2": 2, "any": 2}.get(config.options.get("hugepages", ""), 1)
