"""A network namespace with only loopback, since Cluster API's managers listen on every address."""

import ctypes
import fcntl
import os
import socket
import struct
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
_libc = ctypes.CDLL(None, use_errno=True)


class Network:
    """A namespace belongs to a thread, and passes to the threads and processes that it starts."""

    def __init__(self):
        with _returning():
            _call(_libc.unshare, CLONE_NEWNET)
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            self._descriptor = _current()

    @contextmanager
    def entered(self):
        with _returning():
            _call(_libc.setns, self._descriptor, CLONE_NEWNET)
            yield


@contextmanager
def _returning():
    before = _current()
    try:
        yield
    finally:
        _call(_libc.setns, before, CLONE_NEWNET)
        os.close(before)


def _current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _call(function, *arguments):
    if function(*arguments):
        raise OSError(ctypes.get_errno(), "cannot change the network namespace; this suite needs root")
