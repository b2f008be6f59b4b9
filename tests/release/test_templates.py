"""Our cluster templates and samples, against the real CRDs under strict validation."""

import re
import subprocess

import pytest
import yaml

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.validation import check_cluster, check_machine
from capmox_py.bootstrap.cloud_init import meta_data
from capmox_py.kube.objects import dig
from tests import upstream
from tests.bootstrap.builders import an_identity
from tests.cli.builders import a_simulator, placed, plan
from tests.release.cluster_class import patched_templates
from tests.release.files import PROJECT, dry_run, of_kind, read, rendered, the

REQUIRED = {
    "CLUSTER_NAME": "first",
    "KUBERNETES_VERSION": "v1.34.3",
    "CONTROL_PLANE_MACHINE_COUNT": "3",
    "WORKER_MACHINE_COUNT": "0",
    "PROXMOX_SOURCENODE": "pve1",
    "TEMPLATE_VMID": "9000",
    "BRIDGE": "vmbr0",
    "CONTROL_PLANE_ENDPOINT_IP": "192.0.2.77",
    "NODE_IP_RANGES": "[192.0.2.20-192.0.2.50, 192.0.2.60]",
    "IP_PREFIX": "24",
    "GATEWAY": "192.0.2.1",
    "DNS_SERVERS": "[192.0.2.53,192.0.2.54]",
    "TALOS_VERSION": "v1.11",
    "VM_SSH_KEYS": "ssh-ed25519 AAAA/+= a@example.com, ssh-ed25519 BBBB",
}
AWKWARD = REQUIRED | {
    "CLUSTER_NAME": "1e3",
    "PROXMOX_SOURCENODE": "no",
    "BRIDGE": "007",
    "ALLOWED_NODES": "[pve1,pve2]",
    "MEMORY_ADJUSTMENT": "0",
    "NUMA_POLICY": "restricted",
    "VIP_NETWORK_INTERFACE": "ens18",
}

WITH_AN_ADDRESS = ["", "-flatcar", "-topology"]  # kubeadm's flavors in which the user picks the address and template
with_kubeadm = pytest.mark.parametrize("flavor", [*WITH_AN_ADDRESS, "-auto"])
every_flavor = pytest.mark.parametrize("flavor", [*WITH_AN_ADDRESS, "-auto", "-talos"])


@pytest.fixture(scope="module")
def with_cluster_api(kube):
    """The shared API server has Cluster API's real CRDs, if they are at hand."""
    upstream.folder()
    return kube


def generate(release, flavor, variables):
    """What `clusterctl generate cluster` would print, but with a ClusterClass's templates already patched."""
    objects = read(release / f"cluster-template{flavor}.yaml", **variables)
    if name := dig(the(objects, "Cluster"), "spec", "topology", "classRef", "name"):
        class_objects = read(release / f"clusterclass-{name}.yaml")
        objects += [the(class_objects, "ClusterClass"), *patched_templates(class_objects, objects[0])]
    return objects


def spec_of(objects, kind):
    """The spec of the one object of this kind, or of its template."""
    if direct := of_kind(objects, kind):
        return direct[0]["spec"]
    return the(objects, f"{kind}Template")["spec"]["template"]["spec"]


@every_flavor
@pytest.mark.parametrize("variables", [REQUIRED, AWKWARD], ids=["defaults", "awkward"])
def test_the_real_crds_accept_the_template(flavor, variables, release, with_cluster_api):
    objects = [obj for obj in generate(release, flavor, variables) if "Talos" not in obj["kind"]]  # no CRDs at hand
    stored = [dry_run(with_cluster_api, obj, "default") for obj in objects]
    assert the(stored, "Cluster")["metadata"]["name"] == variables["CLUSTER_NAME"]


def test_the_real_crds_accept_the_unpatched_class(release, with_cluster_api):
    objects = read(release / "clusterclass-proxmox-py.yaml")
    assert len([dry_run(with_cluster_api, obj, "default") for obj in objects]) == 5


@pytest.mark.parametrize("path", sorted(PROJECT.glob("config/samples/*")), ids=lambda path: path.stem)
def test_our_crds_accept_the_sample(path, strict):
    assert [dry_run(strict, obj) for obj in read(path)]


@pytest.mark.parametrize("flavor", WITH_AN_ADDRESS)
@pytest.mark.parametrize(
    ("variables", "hosts", "hints"),
    [
        (REQUIRED, [], {"memoryAdjustment": 100, "numa": {"policy": "none"}}),
        (AWKWARD, ["pve1", "pve2"], {"memoryAdjustment": 0, "numa": {"policy": "restricted"}}),
    ],
)
def test_variables_reach_the_proxmox_objects(flavor, variables, hosts, hints, release):
    objects = generate(release, flavor, variables)
    assert spec_of(objects, "ProxmoxCluster") == {
        "controlPlaneEndpoint": {"host": "192.0.2.77", "port": 6443},
        "ipv4Config": {"addresses": ["192.0.2.20-192.0.2.50", "192.0.2.60"], "prefix": 24, "gateway": "192.0.2.1"},
        "dnsServers": ["192.0.2.53", "192.0.2.54"],
        "allowedNodes": hosts,
        "schedulerHints": hints,
    }
    for template in of_kind(objects, "ProxmoxMachineTemplate"):
        assert template["spec"]["template"]["spec"] == {
            "sourceNode": variables["PROXMOX_SOURCENODE"],
            "templateID": 9000,
            "numSockets": 2,
            "numCores": 4,
            "memoryMiB": 16384,
            "disks": {"bootVolume": {"disk": "scsi0", "sizeGb": 100}},
            "network": {"networkDevices": [{"name": "net0", "bridge": variables["BRIDGE"]}]},
        } | ({"checks": {"skipCloudInitStatus": True}} if flavor == "-flatcar" else {})


def test_auto_is_the_default_flavor_without_an_address_or_a_vmid(release):
    chosen = {"CONTROL_PLANE_ENDPOINT_IP", "PROXMOX_SOURCENODE", "TEMPLATE_VMID"}
    expected = generate(release, "", AWKWARD | {"CONTROL_PLANE_ENDPOINT_IP": "{{ ds.meta_data.control_plane_host }}"})
    cluster = spec_of(expected, "ProxmoxCluster")
    del cluster["controlPlaneEndpoint"]
    cluster["controlPlaneEndpointFrom"] = cluster["schedulerHints"]["hostSelector"] = {}
    for template in of_kind(expected, "ProxmoxMachineTemplate"):
        machine = template["spec"]["template"]["spec"]
        del machine["sourceNode"], machine["templateID"]
        machine["templateSelector"] = {"matchTags": ["k8s"], "useMachineVersion": True}

    assert generate(release, "-auto", {name: AWKWARD[name] for name in AWKWARD.keys() - chosen}) == expected


@every_flavor
def test_admission_has_no_objection(flavor, release):
    objects = generate(release, flavor, REQUIRED)
    assert check_cluster(ProxmoxClusterSpec.model_validate(spec_of(objects, "ProxmoxCluster"))) == []
    for template in of_kind(objects, "ProxmoxMachineTemplate"):
        assert check_machine(ProxmoxMachineSpec.model_validate(template["spec"]["template"]["spec"])) == []


@every_flavor
def test_every_reference_finds_its_object(flavor, release):
    objects = generate(release, flavor, REQUIRED)
    references = re.findall(r"kind: (\w+)\n +name: (\S+)", yaml.safe_dump([obj["spec"] for obj in objects]))
    others = {(obj["kind"], obj["metadata"]["name"]) for obj in objects}
    assert set(references) == {key for key in others if key[0].startswith(("Proxmox", "Kubeadm", "Talos"))}


@with_kubeadm
def test_kube_vip_is_a_valid_pod_for_the_endpoint(flavor, release, strict):
    (file,) = spec_of(generate(release, flavor, AWKWARD), "KubeadmControlPlane")["kubeadmConfigSpec"]["files"]
    metadata = meta_data(an_identity(control_plane_host="192.0.2.77" if flavor == "-auto" else None))
    pod = dry_run(strict, yaml.safe_load(rendered(file["content"], metadata)), "kube-system")
    settings = {entry["name"]: entry["value"] for entry in pod["spec"]["containers"][0]["env"]}
    assert (settings["address"], settings["vip_interface"]) == ("192.0.2.77", "ens18")


@with_kubeadm
@pytest.mark.parametrize(("command", "borrowed"), [("Init", "super-admin.conf"), ("Join", "admin.conf")])
def test_kube_vip_borrows_rights_only_during_init(flavor, command, borrowed, release, tmp_path):
    """Runs the template's commands on files under tmp_path, laid out as the bootstrap provider leaves them."""
    config = spec_of(generate(release, flavor, REQUIRED), "KubeadmControlPlane")["kubeadmConfigSpec"]
    manifest = tmp_path / "etc/kubernetes/manifests/kube-vip.yaml"
    manifest.parent.mkdir(parents=True)
    manifest.write_text(config["files"][0]["content"])
    (tmp_path / "etc/kubeadm.yml").write_text(f"kind: {command}Configuration\n")
    (tmp_path / "run/kubeadm").mkdir(parents=True)
    (tmp_path / "run/kubeadm" / ("kubeadm.yaml" if command == "Init" else "kubeadm-join-config.yaml")).touch()

    def kubeconfig_after(commands):
        subprocess.run(["sh", "-ec", re.sub(" /(etc|run)/", r" \1/", "\n".join(commands))], cwd=tmp_path, check=True)
        pod = yaml.safe_load(manifest.read_text())["spec"]
        assert pod["containers"][0]["volumeMounts"][0]["mountPath"] == "/etc/kubernetes/admin.conf"
        return pod["volumes"][0]["hostPath"]["path"].removeprefix("/etc/kubernetes/")

    assert kubeconfig_after(config["preKubeadmCommands"]) == borrowed
    (tmp_path / "run/cluster-api").mkdir()
    (tmp_path / "run/cluster-api/bootstrap-success.complete").touch()
    assert kubeconfig_after(config["postKubeadmCommands"]) == "admin.conf"


@pytest.mark.parametrize("flavor", ["", "-auto", "-topology"])
def test_no_later_command_hides_a_failure_of_kubeadm(flavor, release, tmp_path):
    """cloud-init joins the commands into one script without `set -e`. Ignition's script has it."""
    objects = generate(release, flavor, REQUIRED)
    (tmp_path / "etc/kubernetes/manifests").mkdir(parents=True)
    (tmp_path / "etc/kubernetes/manifests/kube-vip.yaml").touch()
    for config in (spec_of(objects, "KubeadmControlPlane")["kubeadmConfigSpec"], spec_of(objects, "KubeadmConfig")):
        script = re.sub(" /(etc|run)/", r" \1/", "\n".join(["false", *config.get("postKubeadmCommands", [])]))
        assert subprocess.run(["sh", "-c", script], cwd=tmp_path).returncode == 1


def test_talos_answers_at_the_endpoint_and_its_nodes_get_their_provider_id(release):
    objects = generate(release, "-talos", REQUIRED)
    control_plane = spec_of(objects, "TalosControlPlane")["controlPlaneConfig"]["controlplane"]
    address, cloud = map(yaml.safe_load, control_plane["strategicPatches"])
    (worker,) = map(yaml.safe_load, spec_of(objects, "TalosConfig")["strategicPatches"])

    (interface,) = address["machine"]["network"]["interfaces"]
    assert interface["vip"]["ip"] == spec_of(objects, "ProxmoxCluster")["controlPlaneEndpoint"]["host"] == "192.0.2.77"
    assert cloud["cluster"]["externalCloudProvider"]["enabled"]
    assert worker["machine"]["kubelet"]["extraArgs"] == {"cloud-provider": "external"}
    for template in of_kind(objects, "ProxmoxMachineTemplate"):
        spec = ProxmoxMachineSpec.model_validate(template["spec"]["template"]["spec"])
        assert (spec.metadata_settings.provider_id_injection, spec.checks.skip_cloud_init_status) == (True, True)


@pytest.mark.parametrize(("flavor", "tags"), [("-auto", "k8s;v1.34.3"), ("-talos", "talos")])
def test_plan_places_a_flavor_that_finds_its_template_by_tags(flavor, tags, release):
    sizes = {"WORKER_MACHINE_COUNT": "1", "MEMORY_MIB": "4096", "NUM_SOCKETS": "1", "ALLOWED_NODES": "[oak, elm, ash]"}
    with a_simulator() as pve:
        pve.edit_guest(800, tags=tags)
        pve.refresh_listing()
        result = plan(pve.env(), generate(release, flavor, REQUIRED | sizes))
    hosts = list(placed(result).values())
    assert (result.exit_code, sorted(hosts[:3]), len(hosts)) == (0, ["ash", "elm", "oak"], 4)


@pytest.mark.parametrize(("flavor", "tags"), [("-auto", "k8s;v1.34.3"), ("-talos", "talos")])
def test_one_template_on_shared_storage_serves_every_host_without_a_list_of_them(flavor, tags, release):
    """That is what `template import` makes there."""
    with a_simulator() as pve:
        pve.edit_guest(800, tags=tags)
        pve.refresh_listing()
        result = plan(pve.env(), generate(release, flavor, REQUIRED | {"MEMORY_MIB": "4096", "NUM_SOCKETS": "1"}))
    assert sorted(placed(result).values()) == ["ash", "elm", "oak"]


def test_the_manual_names_every_variable(release):
    used = {name for path in release.iterdir() for name in re.findall(r"\$\{(\w+)", path.read_text())}
    from_clusterctl = {"CLUSTER_NAME", "KUBERNETES_VERSION", "CONTROL_PLANE_MACHINE_COUNT", "WORKER_MACHINE_COUNT"}
    manual = (PROJECT / "docs/configuration.md").read_text()
    assert used - set(re.findall(r"\w+", manual)) == from_clusterctl
