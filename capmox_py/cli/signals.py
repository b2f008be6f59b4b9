"""Turns Ctrl-C and SIGTERM into an orderly end."""

import signal
import threading


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # On a thread: the main one may be inside `stop.wait`, holding the lock that `set` takes.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
