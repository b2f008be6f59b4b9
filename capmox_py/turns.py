"""Lets clusters take turns at whatever they share, so that one with 500 machines does not keep the others waiting."""

import itertools
from collections.abc import Collection, Hashable
from contextvars import ContextVar
from typing import NamedTuple

# Whom the calling thread works for. During a reconcile that is the object's cluster.
PARTY: ContextVar[Hashable] = ContextVar("party", default=None)

_arrivals = itertools.count()


class Turn(NamedTuple):
    """The lowest goes first."""

    round: int
    arrival: int
    party: Hashable


def next_turn(waiting: Collection[Turn]) -> Turn:
    """Returns the caller's turn: in the round after its party's last, or else in the round after the current one."""
    party, current = PARTY.get(), min(waiting).round if waiting else 0
    return Turn(
        1 + max((turn.round for turn in waiting if turn.party == party), default=current), next(_arrivals), party
    )
