"""The manual's first commands on the real clusterctl and Cluster API, up to the first machine of the control plane."""

import base64
import sys
from pathlib import Path
from types import SimpleNamespace

from capmox_py.kube import capi
from capmox_py.kube.objects import dig
from capmox_py.lab.kubernetes.binaries import find_binaries
from tests import quick_start
from tests.cluster_api.management import Management
from tests.onboarding.bare import a_bare_proxmox
from tests.waiting import eventually


def test_the_commands_as_written_lead_to_a_provisioned_control_plane(clusterctl, tmp_path):
    login = {"PROXMOX_CA_FILE": str(tmp_path / "ca.pem")}

    def run_clusterctl(arguments, variables):
        """`init` is the suite's own, since its repository has no IPAM provider. It gets the login that `setup` gave."""
        if arguments[0] == "init":
            login.update({name: variables[name] for name in ("PROXMOX_URL", "PROXMOX_TOKEN", "PROXMOX_SECRET")})
            Path(login["PROXMOX_CA_FILE"]).write_bytes(base64.b64decode(variables["PROXMOX_CA_B64"]))
            management.start()
            return ""
        del variables["HOME"]
        return management.run(*arguments, **variables)

    with (
        a_bare_proxmox() as pve,
        Management(tmp_path / "management", clusterctl, SimpleNamespace(env=login.copy)) as management,
    ):
        programs = [Path(sys.executable).parent, find_binaries()]
        quick_start.follow(tmp_path / "home", pve, programs, management.server.kubeconfig, run_clusterctl)

        def phases():
            return [dig(machine, "status", "phase") for machine in management.kube.list(capi.MACHINE)]

        eventually(lambda: "Provisioned" in phases(), timeout=120, interval=0.5)
        [vm] = [guest for guest in pve.guests().values() if guest.boot]
        assert b"kubeadm init" in vm.boot.files["user-data"]
        assert quick_start.SSH_KEY.encode() in vm.boot.files["user-data"]
