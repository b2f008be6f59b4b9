"""A background thread is restarted when it fails, and fails the probe when it blocks."""

import io
import os
import threading

import pytest
import structlog
from structlog.testing import capture_logs

from capmox_py.cli.logs import LogFormat, LogLevel, configure_logging
from capmox_py.controllers.probes import health_app
from capmox_py.threads import BLOCKED_SECONDS, Threads
from tests.clock import ManualClock


def test_a_step_that_fails_is_logged_and_called_again():
    script = [False, SystemExit(), True, ValueError()]

    def step():
        if isinstance(outcome := script.pop(), BaseException):
            raise outcome
        return outcome

    with capture_logs() as logs:
        Threads(ManualClock(), pause_seconds=0).start("watcher", step).join(30)
    assert (script, [line["thread"] for line in logs]) == ([], ["watcher"] * 2)


@pytest.mark.parametrize("fails", [False, True], ids=["blocked", "fails every time"])
def test_healthz_names_a_thread_that_makes_no_progress(fails):
    clock, entered, finish = ManualClock(), threading.Event(), threading.Event()

    def step():
        entered.set()
        if fails and not finish.is_set():
            raise ValueError
        return not finish.wait()

    threads = Threads(clock, pause_seconds=0.01)
    probe = health_app(threads).test_client()
    with capture_logs():
        thread = threads.start("events", step)
        entered.wait()
        assert probe.get("/healthz").text == "ok\n"
        clock.advance(BLOCKED_SECONDS + 1)
        answer = probe.get("/healthz")
        finish.set()
        thread.join()
    assert (answer.status_code, answer.text) == (500, "the thread events has made no progress for 301 s\n")
    assert probe.get("/healthz").status_code == 200


@pytest.mark.parametrize("dies", [False, True], ids=["is stopped", "dies"])
def test_healthz_fails_only_for_a_server_that_dies(dies):
    threads = Threads(ManualClock())
    with capture_logs() as logs:
        threads.serve("webhooks", lambda: dies and 1 / 0).join(30)
    answer = health_app(threads).test_client().get("/healthz")
    assert (answer.status_code, answer.text) == ((500, "the thread webhooks has died\n") if dies else (200, "ok\n"))
    assert len(logs) == dies


def test_a_closed_log_loses_lines_and_raises_nothing():
    reading, writing = os.pipe()
    before = structlog.get_config()
    with io.TextIOWrapper(io.FileIO(writing, "w"), write_through=True) as stream:
        try:
            configure_logging(LogFormat.JSON, LogLevel.INFO, stream)
            structlog.get_logger().info("heard")
            assert b"heard" in os.read(reading, 1000)
            os.close(reading)
            structlog.get_logger().exception("lost")
        finally:
            structlog.configure(**before)
