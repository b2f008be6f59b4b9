"""The question of where a machine's VM can migrate to, and that VM as the rules see it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from capmox_py.api.placement import Placement, Size
from capmox_py.datacenter.inventory import Guest
from capmox_py.datacenter.mobility import Mobility
from capmox_py.scheduler.amounts import MILLI
from capmox_py.scheduler.request import PLAIN_MACHINE, Request
from capmox_py.scheduler.vm_plan import VmPlan

CANNOT_MIGRATE = "CannotMigrate"  # hosts have room, and the VM can be moved to none of them
MIGRATION_BLOCKED = "MigrationBlocked"  # no host was asked: the VM is locked, out of reach, or not ours to move


@dataclass(frozen=True, kw_only=True)
class Move(Request):
    """A request for a machine that has its VM already. It is decided like any other, but from that VM."""

    vmid: int
    placement: Placement  # as recorded
    to: str | None = None  # the only host to consider
    avoid: frozenset[str] = frozenset()  # hosts to which its migration has failed, which are taken last

    @property
    def is_drain(self) -> bool:
        return self.to is None


@dataclass(frozen=True, eq=False)
class MovingVm(VmPlan):
    """Its `template` is the VM's own row, and its `config` the one that it runs with."""

    mobility: Mobility

    @cached_property
    def storages(self) -> set[str]:
        """All that it uses, local or shared."""
        return {drive.storage for drive in self.config.drives.values() if drive.storage} | self.disk_bytes.keys()

    @cached_property
    def disk_bytes(self) -> Counter[str]:
        """By storage, the local disks, which are copied along."""
        sizes: Counter[str] = Counter()
        for drive in self.mobility.local_volumes:
            if drive.storage and not drive.is_cdrom:
                sizes[drive.storage] += drive.size_bytes
        return sizes


def moving_vm(move: Move, row: Guest, mobility: Mobility) -> MovingVm:
    return MovingVm(PLAIN_MACHINE, row, mobility.config, _size_now(move.placement.size, mobility), mobility)


def _size_now(size: Size, mobility: Mobility) -> Size:
    """Returns the VM's size. What an admin has added since its placement is charged in full, as on its source."""
    config = mobility.config
    added_vcpus = int(config.options.get("vcpus", config.sockets * config.cores)) - size.vcpus
    return size.model_copy(
        update={
            "memory_mib": config.memory_mib,
            "sockets": config.sockets,
            "cores": config.cores,
            "memory_request_mib": size.memory_request_mib + max(config.memory_mib - size.memory_mib, 0),
            "cpu_request_milli": size.cpu_request_milli + max(added_vcpus, 0) * MILLI,
        }
    )
