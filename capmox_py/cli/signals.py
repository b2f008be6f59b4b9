"""Turns Ctrl-C and SIGTERM into an orderly end."""

import signal
import threading

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in _SIGNALS:
        # On a thread: the main one may be inside `stop.wait`, holding the lock that `set` takes.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def interrupt_on_signal() -> None:
    """Each of them raises KeyboardInterrupt, for a command that cleans up as its stack unwinds."""
    for number in _SIGNALS:
        signal.signal(number, signal.default_int_handler)
