"""What a scheduling rule can do. To add one, subclass Rule in a file under rules/ and list it in `rules.RULES`."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

from capmox_py.api.placement import Placement
from capmox_py.datacenter.inventory import Needs
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Cure, Refusal, Warning
from capmox_py.scheduler.hosts import HostView

MAX_SCORE = 100

T = TypeVar("T", bound=Hashable)


class Rule:
    """An instance serves one decision, so it may cache what it counts. The steps are optional and run in this order."""

    name: ClassVar[str]
    weight: ClassVar[int] = 0  # of its score; 0 for a rule that has none
    needs_vm: ClassVar[bool] = True  # False if its filter looks at the host and the hints alone
    sees_charges: bool = True  # False if no machine or guest that comes or goes can change its filter's answer
    is_users_choice: ClassVar[bool] = False  # True if it refuses only hosts that the user has ruled out
    decides_new_machines: ClassVar[bool] = True
    decides_moves: ClassVar[bool] = True
    reason: ClassVar[str | None] = None  # for a decision without a host, if this rule refused one
    cured_by: ClassVar[Cure] = ~Cure.NOTHING_ELSE  # by default, any change wakes the machines that it refused

    def __init__(self, cycle: CycleState) -> None:
        self.cycle = cycle
        self.request = cycle.request

    def needs(self, hosts: list[HostView]) -> Needs:
        """Returns what must be read from Proxmox first, given the hosts that admit the machine."""
        return Needs()

    def check(self) -> None:
        """Raises Unplaceable for a request that no host can cure."""

    def depends_on(self) -> object:
        """Returns what `filter` and `measure` read besides their host, the inventory and the request's signature.

        A host is asked again only if its charges have changed, or this value has.
        """
        return None

    def filter(self, host: HostView) -> Refusal | None:
        """Returns why the host cannot take the machine. A rule that `needs_vm` sees only hosts that have a VM plan."""
        return None

    def links_hosts(self) -> bool:
        """Returns whether a machine on one host can make this rule accept another host. Then it needs `count`."""
        return False

    def count(self, host: HostView) -> None:
        """Makes `filter` count one more such machine on the host, which is cheaper than a fork and a new decision."""
        raise NotImplementedError

    def excesses(self, *, hard: bool) -> list[int]:
        """Returns how far the existing machines break each hard, or each soft, demand that a migration could mend."""
        return []

    def measure(self, host: HostView) -> Any:
        """Returns what `score` must know of a feasible host."""
        raise NotImplementedError

    def score(self, measures: Sequence[Any]) -> Iterable[int]:
        """Returns 0 to 100 for each feasible host, given all their measures."""
        return measures

    def shortlist(self, hosts: list[HostView]) -> list[HostView]:
        """Returns the feasible hosts among which the highest total is to win: at least one, and in their order."""
        return hosts

    def contribution(self, host: HostView) -> dict[str, Any]:
        """Returns the fields that the rule sets in the winner's placement."""
        return {}

    def warn(self, placement: Placement, host: HostView) -> Iterable[Warning]:
        return ()

    def remark(self) -> str | None:
        """Points out what looks like a mistake in the request."""
        return None

    def holders(self, host: HostView) -> str | None:
        """Says who holds what a host that this rule refused is short of."""
        return None

    def refuse(self, message: str, shortfall: int = 0, *, is_lasting: bool = False) -> Refusal:
        return Refusal(self.name, message, shortfall, is_lasting)


def for_each(values: Sequence[T], work_out: Callable[[T], int]) -> list[int]:
    """Returns `map(work_out, values)`, but works each value out once. Hundreds of hosts share a few."""
    return list(map({value: work_out(value) for value in set(values)}.__getitem__, values))
