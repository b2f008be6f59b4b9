"""A story is a generator that the chaos run resumes at each tick, so many can be under way on one thread."""

import itertools
import time

STUCK_SECONDS = 300


def pause(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


def until(check, what):
    """Waits until `check` returns something true, and returns that."""
    end = time.monotonic() + STUCK_SECONDS
    while not (result := check()):
        assert time.monotonic() < end, f"still waiting for {what}"
        yield
    return result


def deck(random, cards):
    """Yields the cards without end, shuffled anew for each round, so that even a short run draws every one."""
    return itertools.chain.from_iterable(random.sample(cards, len(cards)) for _ in itertools.count())
