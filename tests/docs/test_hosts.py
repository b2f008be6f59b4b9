"""The manual's ways to change a ProxmoxHost keep its other settings."""

import shlex
import subprocess

import pytest
import yaml

from capmox_py.controllers.cache import PROXMOX_HOST
from capmox_py.kube.objects import Key
from capmox_py.lab.kubernetes.binaries import find_binaries
from tests.cli.builders import SAMPLES, a_host, run
from tests.docs.pages import PROJECT, blocks

GPU = {"key": "gpu", "effect": "NoSchedule"}


@pytest.fixture
def pve3(api_server, kube, tmp_path):
    """Applies a host with settings. Gives a function that runs a kubectl command and returns the host's spec."""

    def after(command, file=""):
        (tmp_path / "FILE").write_text(file)
        kubectl = [find_binaries() / "kubectl", f"--cache-dir={tmp_path}", f"--kubeconfig={api_server.kubeconfig}"]
        subprocess.run([*kubectl, *shlex.split(command)[1:]], cwd=tmp_path, capture_output=True, check=True)
        host = kube.get(PROXMOX_HOST, Key("", "pve3"))
        assert (host["metadata"]["labels"], host["spec"]["reservedMemoryMiB"]) == ({"zone": "a"}, 8192)
        return host["spec"]

    after("kubectl apply -f FILE", yaml.safe_dump(a_host("pve3", "a", reservedMemoryMiB=8192, taints=[GPU])))
    yield after
    kube.delete(PROXMOX_HOST, Key("", "pve3"))


def test_a_drain(pve3):
    [command] = [each for page in PROJECT.glob("docs/*.md") for each in blocks(page, "sh") if "/spec/taints/-" in each]

    spec = pve3(command)

    assert (spec["unschedulable"], spec["taints"]) == (True, [GPU, {"key": "maintenance", "effect": "NoExecute"}])


def test_the_topology_from_discover(pve3):
    output = run({}, "discover", "pve3", "--numactl", SAMPLES / "numactl.txt").stdout

    spec = pve3(output.splitlines()[1].partition(": ")[2].replace("NAME", "pve3"), output)

    assert ([node["memoryMiB"] for node in spec["numaNodes"]], spec["taints"]) == ([31900, 16120, 8192], [GPU])
