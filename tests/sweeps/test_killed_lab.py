"""A lab that is killed while its API server is frozen."""

import fcntl
import subprocess
import sys

from capmox_py.kube.objects import Key
from capmox_py.kube.resources import NAMESPACE
from capmox_py.lab.kubernetes import ApiServer
from tests.waiting import eventually

LAB = """
import pathlib, sys
from capmox_py.kube.resources import NAMESPACE
from capmox_py.lab.kubernetes import ApiServer
server = ApiServer(pathlib.Path(sys.argv[1]), keep=True)
server.start()
server.client.create(NAMESPACE, {"metadata": {"name": "kept"}})
server.freeze()
print(server.url, flush=True)
input()
"""


def is_unlocked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_killed_lab_leaves_its_state_and_no_process(tmp_path):
    with subprocess.Popen([sys.executable, "-c", LAB, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lab:
        assert lab.stdout.readline().startswith(b"https://127.0.0.1:")
        lab.kill()
    eventually(lambda: is_unlocked(tmp_path / "kubernetes" / "lock"))
    server = ApiServer(tmp_path, keep=True)
    server.start()  # a surviving etcd would still hold its data
    try:
        assert server.client.find(NAMESPACE, Key("", "kept"))
    finally:
        server.stop()
