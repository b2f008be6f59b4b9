"""`capmox-py lab` as a process of its own, and a shell that has sourced its env file."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from capmox_py.cli.labs.board import step_of
from tests.waiting import eventually

CAPMOX_PY = [sys.executable, "-m", "capmox_py"]


def clean_env(**variables):
    """Without the developer's own Proxmox or cluster."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PROXMOX_", "KUBECONFIG"))}
    return kept | variables


def processes_in(folder):
    """The Kubernetes programs run in the lab's folder."""
    return [
        link.parent.name for link in Path("/proc").glob("[0-9]*/cwd") if os.path.realpath(link).startswith(str(folder))
    ]


class RunningLab:
    def __init__(self, process, folder, log):
        self.process, self.folder, self._log = process, folder, log

    @property
    def output(self):
        return self._log.read_text()

    def shell(self, *command, stdin=None):
        script = ["sh", "-c", '. "$0/env" && exec "$@"', self.folder, *command]
        result = subprocess.run(script, input=stdin, env=clean_env(), capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def kubectl(self, *arguments, stdin=None):
        return self.shell("kubectl", f"--cache-dir={self.folder}/kubectl", *arguments, stdin=stdin)

    def variables(self):
        return dict(line.split("=", 1) for line in self.shell("env", "-0").split("\0") if line)

    def machines(self):
        return json.loads(self.kubectl("get", "proxmoxmachines", "-o", "json"))["items"]

    def until_provisioned(self, count, waiting=0):
        def check():
            machines = self.machines()
            assert sorted(map(step_of, machines)) == ["Provisioned"] * count + ["WaitingForHost"] * waiting, self.output
            return machines

        return eventually(check, timeout=90, interval=0.5)

    def interrupt(self):
        """As Ctrl-C does, which reaches the whole foreground group."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)


@contextmanager
def running_lab(folder, *arguments, **variables):
    log = folder.with_suffix(".log")
    with log.open("w") as file:
        command = [*CAPMOX_PY, "lab", "--state-dir", folder, *arguments]
        process = subprocess.Popen(command, env=clean_env(**variables), stdout=file, stderr=file, process_group=0)
    lab = RunningLab(process, folder, log)
    try:
        eventually(lambda: "The lab is ready" in lab.output or process.poll() is not None, timeout=300)
        assert process.poll() is None, lab.output
        yield lab
    finally:
        process.terminate()
        process.wait(60)
    assert "Traceback" not in lab.output
