"""The manual's first commands, from a Proxmox without a role, token or template to a provisioned cluster.

The lab stands in for Cluster API, and this file for clusterctl. tests/cluster_api has the same on the real ones.
"""

import base64
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from capmox_py.cli.labs import assembly
from capmox_py.kube import capi
from capmox_py.kube.objects import dig
from capmox_py.onboarding.account import TOKEN
from tests import quick_start
from tests.e2e.test_install import install
from tests.onboarding.bare import HOSTS, a_bare_proxmox
from tests.release.files import PROJECT, read
from tests.waiting import eventually


@pytest.fixture(params=["checkout", "wheel"])
def program(request, tmp_path):
    """The wheel is installed without the lab extra, in an environment of its own."""
    if request.param == "checkout":
        return Path(sys.executable).with_name("capmox-py")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, PROJECT], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install(tmp_path, next(tmp_path.glob("*.whl")))
    return tmp_path / "venv/bin/capmox-py"


class Clusterctl(ExitStack):
    """Fills in the release's files from the shell's variables. In place of the pod, it starts `capmox-py run`."""

    def __init__(self, program, kubeconfig, folder):
        super().__init__()
        self._command, self._folder = [program, "run", "--kubeconfig", kubeconfig, "--poll-seconds=1"], folder

    def __call__(self, arguments, variables):
        flags = dict(pairwise(arguments))
        assert flags["--infrastructure"] == "proxmox-py"
        return self._init(variables) if arguments[0] == "init" else self._generate(flags, variables)

    def _init(self, variables):
        [secret] = read(PROJECT / "config/clusterctl/variables.yaml", **variables)
        (ca_file := self._folder / "root_ca").write_bytes(base64.b64decode(secret["data"]["root_ca"]))
        self.env = {f"PROXMOX_{key.upper()}": value for key, value in secret["stringData"].items() if key.islower()}
        self.env["PROXMOX_CA_FILE"] = str(ca_file)
        controller = self.enter_context(subprocess.Popen(self._command, cwd=self._folder, env=self.env))
        self.callback(controller.terminate)
        return ""

    def _generate(self, flags, variables):
        for flag in ("--kubernetes-version", "--control-plane-machine-count", "--worker-machine-count"):
            variables[flag[2:].replace("-", "_").upper()] = flags[flag]
        name = "-".join(filter(None, ["cluster-template", flags.get("--flavor")]))
        return yaml.safe_dump_all(
            read(PROJECT / f"config/templates/{name}.yaml", CLUSTER_NAME=flags["cluster"], **variables)
        )


def test_the_commands_as_written_lead_to_a_provisioned_cluster(program, tmp_path):
    assert len(quick_start.commands()) <= 6
    with (
        a_bare_proxmox() as pve,
        assembly.management_cluster(tmp_path / "lab") as server,
        Clusterctl(program, server.kubeconfig, tmp_path) as clusterctl,
    ):
        programs = [program.parent, server.bin_dir]
        screen = quick_start.follow(tmp_path / "home", pve, programs, server.kubeconfig, clusterctl)

        def phases():
            return [dig(machine, "status", "phase") for machine in server.client.list(capi.MACHINE)]

        eventually(lambda: phases() == ["Running"] * 5, timeout=180, interval=0.5)
        vms = [guest for guest in pve.guests().values() if not guest.is_template]
        assert [vm.is_running for vm in vms] == [True] * 5
        assert sorted(vm.host for vm in vms if "control-plane" in vm.name) == HOSTS
        assert {write.caller for write in pve.calls.journal()} == {TOKEN}
        assert pve.root_password not in screen + str(clusterctl.env)
        assert clusterctl.env["PROXMOX_SECRET"] not in screen
        assert "100%" in screen

        trial = subprocess.run([program, "doctor", "--trial"], cwd=tmp_path, env=clusterctl.env, capture_output=True)
        assert (trial.returncode, b"ok    migrate" in trial.stdout) == (0, True), trial.stdout
