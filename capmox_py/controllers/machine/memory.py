"""What this process remembers of a machine, besides its VM."""

from dataclasses import dataclass, field

from capmox_py.controllers.machine.dhcp import LeaseWatch
from capmox_py.controllers.machine.guest import GuestCheck
from capmox_py.controllers.machine.health import Health
from capmox_py.controllers.machine.move import Moving
from capmox_py.controllers.machine.report import StepTimer
from capmox_py.controllers.vm.memory import VmMemory


@dataclass(slots=True)
class MachineMemory(VmMemory):
    """Only the reconciler sees all of it. Each step is handed its own part."""

    unrecorded_at: float | None = None  # when a reconcile last found the machine without its finalizer
    guest: GuestCheck = field(default_factory=GuestCheck)
    health: Health = field(default_factory=Health)
    leases: LeaseWatch = field(default_factory=LeaseWatch)
    moving: Moving = field(default_factory=Moving)
    step: StepTimer = field(default_factory=StepTimer)

    def stop_asking_guest(self) -> None:
        for probe in filter(None, (self.guest.probe, self.leases.probe)):
            probe.cancel()
        self.guest.probe = self.leases.probe = None
