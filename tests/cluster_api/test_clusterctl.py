"""`clusterctl generate provider`, `init`, `upgrade` and `move`."""

import re
import shlex

import yaml

from capmox_py.kube import capi
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, key_of
from capmox_py.kube.resources import SECRET
from capmox_py.onboarding.settings import CONFIG_MAP, CREDENTIALS, SETTINGS
from tests.cluster_api.clusterctl import LATER_VERSIONS, VERSION
from tests.cluster_api.management import OURS, Management
from tests.cluster_api.pods import DEPLOYMENT
from tests.cluster_api.workload import PROXMOX_MACHINE
from tests.release.files import IMAGE, NAMESPACE, PROJECT, the

PROVIDER = ["--infrastructure", f"proxmox-py:{VERSION}"]


def test_the_provider_can_be_described_and_printed_without_its_variables(clusterctl):
    description = clusterctl("generate", "provider", *PROVIDER, "--describe")
    assert ("PROXMOX_URL" in description, IMAGE in description) == (True, True)
    assert "${PROXMOX_URL" in clusterctl("generate", "provider", *PROVIDER, "--raw")


def test_the_scheduling_variables_reach_the_deployment(clusterctl):
    def spec(**variables):
        printed = clusterctl("generate", "provider", *PROVIDER, **variables)
        spec = the(list(yaml.safe_load_all(printed)), "Deployment")["spec"]
        return spec["replicas"], spec["template"]["spec"]["tolerations"], spec["template"]["spec"].get("nodeSelector")

    assert spec() == (1, [{"key": "node-role.kubernetes.io/control-plane"}], None)
    chosen = spec(CAPMOX_PY_REPLICAS="2", CAPMOX_PY_TOLERATIONS="[{key: a}]", CAPMOX_PY_NODE_SELECTOR="{b: c}")
    assert chosen == (2, [{"key": "a"}], {"b": "c"})


def test_init_lists_the_image_and_hands_the_variables_to_the_controller(management):
    assert IMAGE in management.run("init", "list-images", *PROVIDER).split()
    variables = management.pods[OURS].env
    assert variables["PROXMOX_SECRET"] == management.pve.env()["PROXMOX_SECRET"]
    assert variables["CAPMOX_PY_ALLOW_CROSS_NAMESPACE_CREDENTIALS"] == "true"


def test_an_upgrade_without_variables_keeps_the_credentials_the_settings_and_the_vms(management, launch):
    cluster, kube = launch(workers=0), management.kube
    vms = cluster.vms()
    kube.patch(CONFIG_MAP, Key(NAMESPACE, SETTINGS), {"data": {"CAPMOX_PY_CONCURRENCY": "7"}})
    variables = management.pods[OURS].env | {"CAPMOX_PY_CONCURRENCY": "7"}
    [deployment] = kube.list(DEPLOYMENT, NAMESPACE)

    management.upgrade(LATER_VERSIONS[0])
    assert kube.get(DEPLOYMENT, key_of(deployment))["metadata"]["uid"] != deployment["metadata"]["uid"]
    assert management.pods[OURS].env == variables

    # Release 0.1.0 shipped both objects as components, so clusterctl labelled them as it did the Deployment.
    for resource, name in ((SECRET, CREDENTIALS), (CONFIG_MAP, SETTINGS)):
        kube.patch(resource, Key(NAMESPACE, name), {"metadata": {"labels": deployment["metadata"]["labels"]}})
    step = re.search(r"### From 0\.1\.0.*?```sh\nkubectl (.*?)```", (PROJECT / "docs/install.md").read_text(), re.S)
    cluster.kubectl(*shlex.split(step[1].replace("\\\n", "")))
    management.upgrade(LATER_VERSIONS[1], CAPMOX_PY_LOG_LEVEL="warning")
    assert management.pods[OURS].env == variables | {"CAPMOX_PY_LOG_LEVEL": "warning"}

    cluster.patch(capi.MACHINE_DEPLOYMENT, {"spec": {"replicas": 1}})
    assert vms.keys() < cluster.running(2).keys()


def test_a_move_leaves_the_vms_alone_and_the_new_controller_can_delete_them(management, launch, pve, tmp_path):
    with Management(tmp_path / "target", management.clusterctl, pve) as target:
        target.start(LATER_VERSIONS[-1])  # clusterctl refuses a target that is older than the source
        cluster = launch()
        cluster.until(lambda: not [iso for iso in pve.isos() if "capmox-py" in iso.volid])
        before = {key_of(each): each["status"]["addresses"] for each in cluster.list(PROXMOX_MACHINE)}
        vmids = {vm.vmid for vm in cluster.vms().values()}
        pve.calls.clear()

        management.run("move", "-n", cluster.name, "--to-kubeconfig", target.server.kubeconfig)
        cluster.until(lambda: not cluster.list(PROXMOX_MACHINE))
        cluster.server = target.server
        try:
            cluster.running(2)
            machines = cluster.list(PROXMOX_MACHINE)
            assert {key_of(each): each["status"]["addresses"] for each in machines} == before
            assert {find_condition(each, "Ready")["reason"] for each in machines} == {"Provisioned"}
            assert [write for write in cluster.writes() if write.vmid in vmids] == []
            assert {vm.vmid for vm in cluster.vms().values()} == vmids

            cluster.delete()
            cluster.until(lambda: not cluster.vms())
        finally:
            cluster.server = management.server
