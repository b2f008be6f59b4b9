import threading

import pytest
from structlog.testing import capture_logs

from capmox_py.kube.controller import Again, Backoff, Controller
from capmox_py.kube.errors import Conflict, Unavailable
from capmox_py.kube.objects import Key
from capmox_py.kube.queue import WorkQueue
from tests.waiting import eventually

A, B, C = (Key("ns", name) for name in "abc")


def test_keys_wait_once_and_urgent_ones_go_first():
    queue = WorkQueue()
    for key in (A, B, A, C):
        queue.add(key)
    queue.add(C, urgent=True)
    queue.add(C)
    assert [queue.take() for _ in range(len(queue))] == [C, A, B]


def test_a_key_in_hand_waits_until_it_is_done():
    queue = WorkQueue()
    queue.add(A)
    queue.take()
    queue.add(A)
    queue.add(B)
    assert queue.take() == B
    queue.done(A)
    assert queue.take() == A


def test_the_earliest_timer_wins():
    queue = WorkQueue()
    for seconds in (3600, 0.01, 3600):
        queue.add_after(A, seconds)
    assert (queue.take(), len(queue)) == (A, 0)


def test_back_off_doubles_up_to_its_limit_until_forgotten():
    queue = WorkQueue(max_backoff_seconds=3)
    assert [queue.back_off(A) for _ in range(5)] == pytest.approx([0.5, 1, 2, 3, 3], rel=0.11)
    queue.forget(A)
    assert queue.back_off(A) <= 0.5


def test_every_ending_but_none_is_tried_again():
    script = iter([Again(0), Backoff(), Conflict(409, "stale"), Unavailable(0, "down"), ValueError(), None])
    endings = []

    def reconcile(key):
        if isinstance(outcome := next(script), Exception):
            raise outcome
        return outcome

    controller = Controller("test", reconcile, 2, max_backoff_seconds=0.01, observe=lambda how, _: endings.append(how))
    with capture_logs() as logs:
        controller.queue.add(A)
        controller.start()
        eventually(lambda: len(endings) == 6)
        assert controller.stop()
    assert sorted(endings) == ["again", "backoff", "conflict", "done", "error", "error"]
    assert [bool(line.get("exc_info")) for line in logs] == [False, True]


def test_stopping_takes_no_new_key_and_waits_a_bounded_time():
    taken, finish = [], threading.Event()
    controller = Controller("test", lambda key: (taken.append(key), finish.wait())[0], workers=1)
    controller.queue.add(A)
    controller.queue.add(B)
    controller.start()
    eventually(lambda: taken)
    assert not controller.stop(timeout_seconds=0.01)
    finish.set()
    assert controller.stop()
    assert taken == [A]
