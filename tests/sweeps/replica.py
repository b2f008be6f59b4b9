"""`capmox-py run` as a process of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.waiting import eventually

QUICK = {"settle_seconds": 1, "poll_seconds": 0.3, "max_backoff_seconds": 1, "shutdown_seconds": 1}


class Replica:
    """It logs in to Proxmox with a token of its own, so that the simulator can tell whose a call is."""

    def __init__(self, rig, kubeconfig, log_file, settings, program):
        self.login = f"{log_file.stem}@pve!test"
        self._pve, self._log_file = rig.pve, log_file
        login = rig.pve.add_token(self.login)
        self.secret = login["PROXMOX_SECRET"]
        settings = {"kubeconfig": kubeconfig, "namespace": rig.namespace, "log_level": "debug"} | QUICK | settings
        variables = {f"CAPMOX_PY_{name.upper()}": str(value) for name, value in settings.items()}
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [*program, "run"],
                env={"PATH": os.defpath} | login | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def resident_mib(self):
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def calls(self):
        return [call for call in self._pve.calls if call.caller == self.login]

    def says(self, text):
        def check():
            assert text in self.log
            return True

        eventually(check, timeout=60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Replicas(list):
    def __init__(self, kubeconfig, folder):
        self._kubeconfig, self._folder = kubeconfig, folder

    def start(self, rig, mutation=None, program=(sys.executable, "-m", "capmox_py"), **settings):
        """`settings` are the flags of `run`, with underscores. `mutation` names a guard that mutant.py takes out."""
        if mutation:
            program = sys.executable, str(Path(__file__).with_name("mutant.py")), mutation
        self.append(Replica(rig, self._kubeconfig, self._folder / f"replica{len(self)}.log", settings, program))
        return self[-1]

    @property
    def log(self):
        return "".join(replica.log for replica in self)


@pytest.fixture
def replicas(controller_kubeconfig, tmp_path):
    """Starts controllers, none of which may log a crash."""
    started = Replicas(controller_kubeconfig, tmp_path)
    yield started
    for replica in started:
        replica.kill()
    assert [line for line in started.log.splitlines() if "Traceback" in line] == []


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"
