import contextvars
import threading

import pytest
from structlog.testing import capture_logs

from capmox_py.kube.controller import Again, Backoff, Controller
from capmox_py.kube.errors import Conflict, Unavailable
from capmox_py.kube.events import Recorder
from capmox_py.kube.objects import Key
from capmox_py.kube.queue import SLOW_PER_PARTY, SLOW_SECONDS, WorkQueue
from capmox_py.turns import PARTY
from tests.clock import ManualClock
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
    queue = WorkQueue(clock=(clock := ManualClock()))
    for seconds in (3600, 1, 3600):
        queue.add_after(A, seconds)
    assert queue.take() is None
    clock.advance(1)
    assert (queue.take(), len(queue)) == (A, 0)


def test_back_off_doubles_up_to_its_limit_until_forgotten():
    queue = WorkQueue(max_backoff_seconds=3)
    assert [queue.back_off(A) for _ in range(5)] == pytest.approx([0.5, 1, 2, 3, 3], rel=0.11)
    queue.forget(A)
    assert queue.back_off(A) <= 0.5


def by_namespace(key):
    return key.namespace


def crowded(queue):
    for index in range(500):
        queue.add(Key("crowd", str(index)), urgent=True)
    return queue


def test_a_party_with_many_keys_does_not_go_before_one_with_none_in_hand():
    queue = crowded(WorkQueue(party_of=by_namespace))
    queue.add(A)
    assert [queue.take(), queue.take()] == [Key("crowd", "0"), A]


def test_parties_take_turns():
    queue, served = WorkQueue(party_of=by_namespace), ""
    for party in "aaabbc":
        queue.add(Key(party, str(len(queue))))
    while key := queue.take():
        served += key.namespace
        queue.done(key)
    assert served == "abcaba"


def test_slow_keys_make_way_and_one_party_cannot_take_all_that_room():
    queue = crowded(WorkQueue(concurrency=2, party_of=by_namespace, clock=(clock := ManualClock())))
    taken = []
    for _ in range(20):
        taken.append(len(list(iter(queue.take, None))))
        clock.advance(SLOW_SECONDS)
    assert (taken[:2], sum(taken)) == ([2, 2], 2 + SLOW_PER_PARTY)
    queue.add(A)
    assert queue.take() == A


def test_a_controller_can_be_stepped_by_hand_and_says_whom_it_works_for():
    parties, clock = [], ManualClock()
    controller = Controller("test", lambda _: parties.append(PARTY.get()) or Again(5), 1, party_of=str, clock=clock)
    controller.queue.add(A)
    assert [controller.step(), controller.step(), clock.advance(5), controller.step()] == [True, False, None, True]
    assert (parties, PARTY.get()) == ([str(A)] * 2, None)


def test_a_key_is_not_lost_with_a_worker_that_fails():
    def reconcile(_):
        raise SystemExit

    controller = Controller("test", reconcile, 1, clock=(clock := ManualClock()))
    controller.queue.add(A)
    with pytest.raises(SystemExit):
        controller.step()
    clock.advance(1)
    assert controller.queue.take() == A


def test_a_spare_worker_stands_in_for_one_that_hangs():
    taken, finish = [], threading.Event()
    controller = Controller("test", lambda key: (taken.append(key), finish.wait())[0], 1, spare_workers=1)
    for key in (A, B, C):
        controller.queue.add(key)
    controller.start()
    eventually(lambda: taken == [A, B])
    finish.set()
    assert controller.stop()


def test_one_clusters_events_do_not_wait_for_all_of_anothers():
    class Server(list):
        def with_timeout(self, _):
            return self

        def create(self, _, event):
            self.append(event["involvedObject"]["name"])

    def tell(party, count):
        PARTY.set(party)
        for index in range(count):
            metadata = {"namespace": "ns", "name": party, "uid": f"{party}{index}"}
            recorder.normal({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}, "Placed", "")

    recorder = Recorder(sent := Server(), "test", ManualClock())
    contextvars.copy_context().run(tell, "crowd", 500)
    contextvars.copy_context().run(tell, "small", 1)
    while recorder.step():
        pass
    assert (sent.index("small"), len(sent)) == (2, 501)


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
