"""The patch night on real servers, with each command as a process of its own."""

import subprocess

from tests.lab.running import CAPMOX_PY, clean_env
from tests.sweeps.patch_night import play


def test_a_patch_night_restarts_and_replaces_no_vm(rig, api_server):
    def run(*arguments):
        command = [*CAPMOX_PY, *arguments, "--kubeconfig", str(api_server.kubeconfig)]
        result = subprocess.run(command, env=clean_env(**rig.pve.env()), capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    play(rig, run, stats_lag=0.5)
