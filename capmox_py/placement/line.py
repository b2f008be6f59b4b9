"""The machines that wait for room in one datacenter: who goes before whom, and who is woken by what."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import NamedTuple

from capmox_py.placement.answer import Answer
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.scheduler.decision import WAITING_FOR_HOST, Cure
from capmox_py.scheduler.request import Member, Request

_UNBORN = "~"  # sorts after every timestamp


class Rank(NamedTuple):
    """The lower goes first."""

    tier: tuple[int, bool]
    since: str  # when the machine was created, or the one whose place it has
    number: float  # in the order of joining, since timestamps are whole seconds


@dataclass(eq=False)
class Waiter:
    """Whatever changes what it would be offered makes a new Waiter, so that offers can be cached by identity."""

    request: Request
    rank: Rank
    answer: Answer
    login: InventoryCache | None = None
    lapses_at: float | None = None  # set while its machine does not ask: it is in error, or has been deleted
    is_vacant: bool = False  # it is only the place of a deleted Machine, kept for the successor

    @property
    def may_preempt(self) -> bool:
        """False while nobody is there to take the room."""
        return self.lapses_at is None and not self.request.member.deleting


@dataclass
class Line:
    wake_one: Callable[[Member], None] = lambda _: None
    waiters: dict[Hashable, Waiter] = field(default_factory=dict)  # by the machine's ID
    _order: list[Waiter] = field(default_factory=list)
    _absent: set[Waiter] = field(default_factory=set)
    _numbers: "count[int]" = field(default_factory=count)

    def in_order(self) -> Sequence[Waiter]:
        return self._order

    def ahead_of(self, member: Member) -> list[Waiter]:
        """Returns the waiters that are offered room before this machine, in their order."""
        if not self._order:
            return []
        ahead = self._order[: bisect_left(self._order, self._rank(member), key=_rank_of)]
        own = self.waiters.get(member.id)  # ahead of itself, if its priority has just been lowered
        return [each for each in ahead if each is not own] if own and own.rank < self._rank(member) else ahead

    def join(self, request: Request, answer: Answer, login: InventoryCache | None = None) -> None:
        """Lines the machine up, or notes its latest answer. The request is one that its quota has capped."""
        old, rank = self.waiters.get(request.member.id), self._rank(request.member)
        has_moved = old and (old.rank != rank or old.request != request or _held(old.answer) != _held(answer))
        if old and not has_moved and old.login is login and old.lapses_at is None:
            old.answer = answer
            return
        number = old.rank.number if old else next(self._numbers)
        self._put(old, Waiter(request, rank._replace(number=number), answer, login))
        if old and has_moved:
            self._wake_behind(old)
        elif not old and answer.reason == WAITING_FOR_HOST:  # those whom it outranks now have someone to name
            self.wake_if(
                lambda it: it.rank.tier > rank.tier and it.answer.reason == answer.reason and not it.answer.behind
            )

    def leave(self, member_id: Hashable) -> None:
        if waiter := self.waiters.get(member_id):
            self._put(waiter, None)
            self._wake_behind(waiter)

    def keep_place(self, member_id: Hashable, until: float) -> None:
        """Keeps a machine's place and hold while an error stops it from asking."""
        if (waiter := self.waiters.get(member_id)) and waiter.lapses_at is None:
            self._put(waiter, replace(waiter, lapses_at=until))

    def vacate(self, member_id: Hashable, until: float) -> None:
        """Keeps a deleted machine's place and hold for the next machine of its group."""
        if waiter := self.waiters.get(member_id):
            member = replace(waiter.request.member, supposed=("vacant", waiter.rank.number))
            request = replace(waiter.request, member=member)
            self._put(waiter, replace(waiter, request=request, lapses_at=until, is_vacant=True))

    def inherit_place(self, request: Request) -> None:
        """Gives the machine the place of a deleted machine of its group.

        A machine that is in line already gets it only if it is younger than the deleted one.
        """
        member, own = request.member, self.waiters.get(request.member.id)
        vacant = [each for each in self._absent if each.is_vacant and each.request.member.group == member.group]
        if own:
            is_heir = own.rank.since != member.created
            vacant = [each for each in vacant if not is_heir and each.request.member.created < member.created]
        if place := min(vacant, key=_rank_of, default=None):
            self._put(place, None)
            self._put(own, replace(place, request=request, rank=place.rank._replace(tier=member.tier), is_vacant=False))
            self._wake_behind(place)

    def lapse(self, now: float) -> None:
        for waiter in [each for each in self._absent if each.lapses_at and each.lapses_at <= now]:
            self.leave(waiter.request.member.id)

    def wake(self, cure: Cure | None = None) -> None:
        """Wakes the waiting machines in their order: all of them, or those whom this change may help."""
        self.wake_if(lambda waiter: cure is None or cure in waiter.answer.cures)

    def wake_if(self, is_meant: Callable[[Waiter], bool]) -> None:
        for waiter in self._order:
            if is_meant(waiter) and not waiter.is_vacant:
                self.wake_one(waiter.request.member)

    def _wake_behind(self, waiter: Waiter) -> None:
        """Wakes those who may have left room to it, or whose message names it."""
        name = str(waiter.request.member)
        self.wake_if(lambda it: it.rank > waiter.rank and (it.answer.gave_way or str(it.answer.behind) == name))

    def _rank(self, member: Member) -> Rank:
        if own := self.waiters.get(member.id):
            return own.rank._replace(tier=member.tier)
        return Rank(member.tier, member.created or _UNBORN, float("inf"))

    def _put(self, old: Waiter | None, new: Waiter | None) -> None:
        if old:
            del self.waiters[old.request.member.id]
            self._order.remove(old)
            self._absent.discard(old)
        if new:
            self.waiters[new.request.member.id] = new
            insort(self._order, new, key=_rank_of)
            if new.lapses_at is not None:
                self._absent.add(new)


def waiter_to_mention(ahead: Sequence[Waiter], member: Member) -> Member | None:
    """Returns the last machine ahead that outranks this one, or else the last older one of another group.

    Few messages change when such a machine leaves, and none depends on the order in which equals have joined.
    """
    outranking = bisect_left(ahead, member.tier, key=lambda waiter: waiter.rank.tier)
    older = (each for each in reversed(ahead[outranking:]) if each.rank.since < (member.created or _UNBORN))
    strangers = (each for each in older if each.request.member.group != member.group)
    rivals = chain(reversed(ahead[:outranking]), strangers)
    return next((each.request.member for each in rivals if each.answer.reason == WAITING_FOR_HOST), None)


def _rank_of(waiter: Waiter) -> Rank:
    return waiter.rank


def _held(answer: Answer) -> str | None:
    return answer.hold.host if answer.hold else None
