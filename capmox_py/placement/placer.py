"""The one answer to "where would this machine go?", for the controller, the drain and `plan`."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from capmox_py.api.placement import Placement
from capmox_py.api.zones import address_problem
from capmox_py.placement.line import Line
from capmox_py.placement.requests import NO_CLUSTER
from capmox_py.placement.vmids import NO_FREE_VMID, Vmids, all_taken, span_of
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.decision import INVALID_CONFIGURATION, Cure, Decision
from capmox_py.scheduler.request import Request
from capmox_py.scheduler.schedule import schedule
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import agent_problem


@dataclass(frozen=True)
class Placer:
    """It only reads the line and the VMIDs, so a caller can try anything on it and throw the result away."""

    snapshot: Snapshot
    line: Line
    vmids: Vmids

    def with_machine(self, machine: PlacedMachine) -> "Placer":
        return replace(self, snapshot=self.snapshot.with_machine(machine))

    def without_machine(self, member_id: Hashable) -> "Placer":
        return replace(self, snapshot=self.snapshot.without_machine(member_id))

    def decide(self, request: Request) -> Decision:
        """Decides where the machine goes, after those ahead of it in line have taken what they can."""
        placer = self
        for other in self.line.ahead_of(request):
            if not placer.snapshot.machine(other.member.id) and (placement := placer._decide(other).placement):
                placer = placer.with_machine(PlacedMachine(other.member, placement))
        return placer._decide(request)

    def _decide(self, request: Request) -> Decision:
        decision = schedule(request, self.snapshot)
        if decision.placement and (obstacle := self._obstacle(request, decision.placement)):
            reason, message, cures = obstacle
            return Decision(None, decision.verdicts, reason, message, (), decision.remarks, cures, decision.placement)
        return decision

    def _obstacle(self, request: Request, placement: Placement) -> tuple[str, str, Cure] | None:
        """Returns why the machine would get no working VM, although a host has room for it."""
        assert placement.source
        spec, inventory = request.machine, self.snapshot.inventory
        problem = address_problem(spec.network, request.cluster, placement.failure_domain)
        if problem and request.cluster is not NO_CLUSTER:
            return INVALID_CONFIGURATION, problem, Cure.NOTHING_ELSE
        if problem := agent_problem(spec, placement.source.vmid, inventory):
            return INVALID_CONFIGURATION, problem, Cure.CONFIG_EDITED
        if spec.vm_id_range and not self.vmids.unused(request.member.id, span_of(spec.vm_id_range), inventory.listing):
            return NO_FREE_VMID, all_taken(spec.vm_id_range), Cure.MACHINE_CHANGED
        return None
