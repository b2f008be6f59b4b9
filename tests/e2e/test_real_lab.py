"""What is meant for real hardware, pointed at a simulator."""

import re
import subprocess
import sys

import pytest

from capmox_py.cli.labs.files import sample_cluster
from capmox_py.lab.pve import Simulator, sample_lab
from tests.e2e.image import PROJECT
from tests.lab.running import clean_env, running_lab


@pytest.fixture
def pve():
    with Simulator(sample_lab()) as simulator:
        simulator.hurry()
        yield simulator


def test_a_real_lab_keeps_its_state_and_lists_the_vms_that_it_leaves(pve, tmp_path):
    before, folder = pve.guests().keys(), tmp_path / "lab"
    with running_lab(folder, "--real", **pve.env()) as lab:
        assert "placeholder bootstrap data" in lab.output
        lab.kubectl("apply", "-f", "-", stdin=sample_cluster().replace("replicas: 5", "replicas: 1"))
        machines = lab.until_provisioned(4)
        assert lab.interrupt() == 0
    listed = re.findall(r"^(\d+) +(\S+) +default/", lab.output, re.MULTILINE)
    assert sorted(listed) == [(str(vmid), vm.host) for vmid, vm in sorted(pve.guests().items()) if vmid not in before]
    assert len(listed) == len(machines)

    pve.calls.clear()
    with running_lab(folder, **pve.env()) as simulated:
        assert simulated.machines() == []
    assert pve.calls.total == 0

    with running_lab(folder, "--real", **pve.env()) as lab:
        assert [m["spec"] for m in lab.until_provisioned(4)] == [m["spec"] for m in machines]
        assert pve.calls.journal("clone") == []


def test_the_contract_tests_use_only_the_vmids_that_they_are_given(pve):
    pve.add_guest(990, "pve1")
    before = pve.guests().keys()
    environment = clean_env(**pve.env(), CAPMOX_PY_CONTRACT_VMIDS="990-992", TEMPLATE_VMID="9000")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/contract"], cwd=PROJECT, env=environment, check=True)

    assert {write.vmid for write in pve.calls.journal() if write.caller != "admin"} == {991}
    assert (pve.guests().keys(), pve.isos()) == (before, [])
