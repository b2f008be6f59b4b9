"""`capmox-py lab`, as a user drives it with kubectl."""

import json
import os
import stat

import yaml

from capmox_py.cli.labs.files import sample_cluster
from capmox_py.lab.core.contract import machine_template_of
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import from_environment
from tests import upstream
from tests.lab.running import CAPMOX_PY, processes_in, running_lab
from tests.waiting import eventually

SAMPLE_GUESTS = {110, 120, 121, 130, 9000}


def six_machines():
    """CAPMOX's own template if it is at hand. Returns the manifests, and the name of their MachineDeployment."""
    if not os.environ.get("CAPMOX_UPSTREAM"):
        return sample_cluster().replace("replicas: 5", "replicas: 3"), "workers"
    text = (upstream.folder() / "capmox-templates/cluster-template.yaml").read_text()
    return upstream.fill(text, PROXMOX_SOURCENODE="pve1", TEMPLATE_VMID=9000), "sample-workers"


def test_a_cluster_is_applied_scaled_and_deleted_and_ctrl_c_leaves_nothing(tmp_path):
    manifests, workers = six_machines()
    with running_lab(tmp_path / "lab", PROXMOX_URL="https://127.0.0.1:1", PROXMOX_INSECURE="true") as lab:
        assert stat.S_IMODE((lab.folder / "env").stat().st_mode) == 0o600
        proxmox = Client(from_environment(lab.variables()))
        assert not proxmox.credentials.insecure

        def states():
            guests = proxmox.listing().guests
            return [proxmox.vm(guests[vmid].host, vmid).power().state for vmid in guests.keys() - SAMPLE_GUESTS]

        lab.kubectl("apply", "-f", "-", stdin=manifests)
        lab.until_provisioned(6)
        assert states() == ["running"] * 6
        assert len(json.loads(lab.shell(*CAPMOX_PY, "hosts", "-o", "json"))["hosts"]) == 4

        lab.kubectl("scale", "machinedeployment", workers, "--replicas=4")
        lab.until_provisioned(7)
        lab.kubectl("delete", "cluster", "sample")
        assert (lab.machines(), states()) == ([], [])

        assert processes_in(lab.folder)
        assert lab.interrupt() == 0
        eventually(lambda: not processes_in(lab.folder))
        assert not (lab.folder / "env").exists()


def test_a_file_with_other_providers_kinds_applies_and_the_lab_says_what_it_ignores(tmp_path):
    objects = list(yaml.safe_load_all(sample_cluster().replace("replicas: 5", "replicas: 1")))
    kinds = {obj["kind"]: obj for obj in objects}
    kinds["Cluster"]["spec"]["controlPlaneRef"]["kind"] = "TalosControlPlane"
    template = machine_template_of(kinds["KubeadmControlPlane"])["spec"]["infrastructureRef"]
    kinds["KubeadmControlPlane"] |= {
        "apiVersion": "controlplane.cluster.x-k8s.io/v1alpha3",
        "kind": "TalosControlPlane",
        "spec": {"replicas": 2, "version": "v1.34.3", "infrastructureTemplate": template},
    }
    others = {"addons.cluster.x-k8s.io/v1alpha1": "HelmChartProxy", "bootstrap.cluster.x-k8s.io/v1beta1": "RKE2Config"}
    objects += [{"apiVersion": group, "kind": kind, "metadata": {"name": "x"}} for group, kind in others.items()]
    with running_lab(tmp_path / "lab") as lab:
        said = lab.shell(
            "sh", "-c", f"kubectl --cache-dir={tmp_path} apply -f- 2>&1", stdin=yaml.safe_dump_all(objects)
        )
        assert "Warning: the lab stores a HelmChartProxy, and does not act on it" in said
        assert "Warning: the lab makes the Machines of a TalosControlPlane" in said
        lab.until_provisioned(3)
