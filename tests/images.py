"""Disk images for tests, and a web server on loopback that offers them."""

import hashlib
import struct
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def a_qcow2(disk_gib=4, padding=b"", backing_file=0):
    """Returns a header that says how large the disk is, which is all that the simulator reads."""
    return struct.pack(">4sIQIIQ", b"QFI\xfb", 3, backing_file, 0, 16, disk_gib << 30) + padding


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """Yields the folder's URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
