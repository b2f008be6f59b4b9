"""The machines that wait for room in one datacenter: who goes before whom, and who is woken by what."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from capmox_py.scheduler.decision import Cure, Decision
from capmox_py.scheduler.request import Member, Request


@dataclass(frozen=True)
class Waiter:
    request: Request
    rules: frozenset[str]  # those that refused it
    cures: Cure


@dataclass
class Line:
    wake_one: Callable[[Member], None] = lambda _: None
    waiters: dict[Hashable, Waiter] = field(default_factory=dict)  # by the machine's ID

    def join(self, request: Request, decision: Decision) -> None:
        self.waiters[request.member.id] = Waiter(request, decision.rules, decision.cures)

    def leave(self, member_id: Hashable) -> None:
        if waiter := self.waiters.pop(member_id, None):
            self._wake(lambda other: _tier(other.request) > _tier(waiter.request))  # room was kept for it

    def ahead_of(self, request: Request) -> list[Request]:
        """Returns the waiting machines that are offered room before this one, in their order."""
        return self._in_order(lambda waiter: _tier(waiter.request) < _tier(request))

    def wake(self, cure: Cure | None = None) -> None:
        """Wakes the waiting machines in their order: all of them, or those whom this change may help."""
        self._wake(lambda waiter: cure is None or cure in waiter.cures)

    def _wake(self, is_meant: Callable[[Waiter], bool]) -> None:
        for request in self._in_order(is_meant):
            self.wake_one(request.member)

    def _in_order(self, is_meant: Callable[[Waiter], bool]) -> list[Request]:
        requests = (waiter.request for waiter in self.waiters.values() if is_meant(waiter))
        return sorted(requests, key=lambda request: (_tier(request), request.member.created))


def _tier(request: Request) -> int:
    """Returns a machine's rank. It cannot take room that a waiting machine of a lower number could use."""
    return 0 if request.member.is_control_plane else 1
