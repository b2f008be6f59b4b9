"""What this process remembers of a machine. Losing it costs time and calls, never safety: the record has the rest."""

from dataclasses import dataclass, field

from capmox_py.controllers.machine.dhcp import LeaseWatch
from capmox_py.controllers.machine.guest import GuestCheck
from capmox_py.controllers.machine.health import Health
from capmox_py.controllers.machine.move import Moving
from capmox_py.controllers.machine.report import StepTimer
from capmox_py.controllers.vm.delete import Shutdown
from capmox_py.controllers.vm.managed import Sighting
from capmox_py.controllers.vm.retries import Retries
from capmox_py.controllers.vm.store import History
from capmox_py.controllers.vm.writes import Writes


@dataclass(slots=True)
class Memory:
    """Only the reconciler sees all of it. Each step is handed its own part."""

    uid: str
    writes: Writes
    retries: Retries
    history: History = field(default_factory=History)
    unrecorded_at: float | None = None  # when a reconcile last found the machine without its finalizer
    sighting: Sighting = field(default_factory=Sighting)
    guest: GuestCheck = field(default_factory=GuestCheck)
    health: Health = field(default_factory=Health)
    leases: LeaseWatch = field(default_factory=LeaseWatch)
    moving: Moving = field(default_factory=Moving)
    shutdown: Shutdown = field(default_factory=Shutdown)
    step: StepTimer = field(default_factory=StepTimer)

    def stop_asking_guest(self) -> None:
        for probe in filter(None, (self.guest.probe, self.leases.probe)):
            probe.cancel()
        self.guest.probe = self.leases.probe = None
