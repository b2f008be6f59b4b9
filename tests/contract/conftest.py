"""The Proxmox that the contract is tried on: the simulator, unless CAPMOX_PY_CONTRACT_VMIDS opts in to a real one."""

import os
import re
from contextlib import closing

import pytest

from capmox_py.lab.pve import Simulator
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import from_environment
from tests.contract.ground import Ground
from tests.contract.schema import check_calls
from tests.controllers.rig import a_lab

OPT_IN = os.environ.get("CAPMOX_PY_CONTRACT_VMIDS")


@pytest.fixture(scope="module", params=["real"] if OPT_IN else [8, 9])
def setting(request):
    """An environment, a template's VMID, and the VMIDs that may be used."""
    if OPT_IN:
        vmids, template = re.fullmatch(r"(\d+)-(\d+)", OPT_IN), os.environ.get("TEMPLATE_VMID", "")
        if not (vmids and template.isdecimal() and from_environment(os.environ)):
            pytest.exit("set CAPMOX_PY_CONTRACT_VMIDS to a range such as 990-999, TEMPLATE_VMID, and PROXMOX_URL", 2)
        yield os.environ, int(template), range(int(vmids[1]), int(vmids[2]) + 1)
        return
    with Simulator(a_lab(version=request.param)) as pve:
        pve.hurry()
        yield pve.env(), 9000, range(990, 1000)
        check_calls(pve)


@pytest.fixture
def _no_system_cas():
    """A real Proxmox may have a certificate from one of them."""


@pytest.fixture
def ground(setting):
    environment, template, vmids = setting
    client = Client(from_environment(environment))
    with closing(client.transport), closing(Ground(client, template, vmids)) as ground:
        yield ground
