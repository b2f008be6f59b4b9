"""With --kubeconfig, against an API server of its own, since the commands read every namespace.

As beside CAPMOX, it has no ProxmoxHost and no webhooks, and its Cluster API CRDs are missing too.
"""

import json

import pytest

from capmox_py.api.placement import Placement, Size
from capmox_py.api.record import RECORD_ANNOTATION, Record, iso_volume
from capmox_py.kube import capi
from capmox_py.kube.resources import NAMESPACE, SECRET
from capmox_py.lab.kubernetes import ApiServer
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import from_environment
from tests.cli.builders import a_cluster, a_deployment, a_simulator, a_spec, a_template, an_object, placed, plan, run

KINDS = ("ProxmoxCluster", "ProxmoxMachine", "ProxmoxMachineTemplate")
LABELS = {"cluster.x-k8s.io/cluster-name": "shop", "cluster.x-k8s.io/deployment-name": "workers"}
CLONED = {"cluster.x-k8s.io/cloned-from-name": "nodes"}
POOL = {"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": "storage"}
IPV4 = {"addresses": ["198.51.100.50"], "prefix": 24, "gateway": "198.51.100.1"}


def a_crd(resource):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": resource.version, "served": True, "storage": True, "schema": schema}]
    names = {"kind": resource.kind, "plural": resource.plural}
    spec = {"group": resource.group, "names": names, "scope": "Namespaced", "versions": versions}
    return {"metadata": {"name": str(resource)}, "spec": spec}


def a_machine(name, spec, annotations=None, labels=LABELS):
    return an_object("ProxmoxMachine", name, spec, labels=labels, annotations=CLONED | (annotations or {}))


def a_record(pve, name, vmid, host, token):
    size = Size(memory_mib=30720, sockets=1, cores=2, memory_request_mib=30720, cpu_request_milli=2000)
    fingerprint = Client(from_environment(pve.env())).transport.fingerprint()
    placement = Placement(host=host, size=size)
    return Record(datacenter=fingerprint, namespace="default", name=name, token=token, vmid=vmid, placement=placement)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """The deployment `workers` has a machine of CAPMOX's on elm, and one of ours that is being cloned to oak."""
    server = ApiServer(tmp_path_factory.mktemp("capmox"))
    server.start([a_crd(capi.infrastructure(kind)) for kind in KINDS])
    try:
        with a_simulator() as pve:
            ours, lost = a_record(pve, "ours", 300, "oak", "aa11"), a_record(pve, "lost", 301, "yew", "bb22")
            for vmid, record in ((300, ours), (301, lost), (302, ours)):
                pve.add_guest(vmid, "yew", {"name": f"vm{vmid}", "description": record.mark}, status="stopped")
            for record in (ours, lost):
                pve.add_iso("oak", iso_volume("local", record.vmid, record.token))
            pve.add_iso("oak", "local:iso/debian.iso")
            pve.refresh_listing()
            populate(server.client, ours)
            yield pve.env(), ["--kubeconfig", server.kubeconfig]
            assert not pve.calls.matching("WRITE", "*")
    finally:
        server.stop()


def populate(kube, record):
    failure = {"reason": "VMProvisionFailed", "message": "cannot reserve 8B of memory on node oak"}
    zone = {"zone": "b", "ipv4Config": IPV4, "dnsServers": ["198.51.100.2"]}
    old = {"cluster.x-k8s.io/cluster-name": "old"}
    two_pools = a_template("two-pools", network={"networkDevices": [{"bridge": "vmbr0", "ipPoolRef": [POOL]}]})
    two_pools["metadata"]["labels"], (nodes := a_template())["metadata"]["labels"] = old, LABELS
    for obj in (
        a_cluster(credentialsRef={"name": "same"}),
        a_cluster(
            "zoned",
            allowedNodes=["eml"],
            dnsServers=["ns.example.com"],
            zoneConfig=[zone],
            credentialsRef={"name": "same"},
        ),
        a_cluster(
            "old", allowedNodes=None, ipv4Config=IPV4, credentialsRef={"name": "other", "namespace": "capmox-system"}
        ),
        nodes,
        two_pools,
        a_machine("search", a_spec(virtualMachineID=202)),
        a_machine("ours", a_spec(), {RECORD_ANNOTATION: record.encode()}),
        a_machine("failed", a_spec(), labels=old) | {"status": {"conditions": [failure]}},
    ):
        obj["metadata"]["namespace"] = "default"
        kube.create(capi.infrastructure(obj["kind"]), obj)
    kube.create(NAMESPACE, {"metadata": {"name": "capmox-system"}})
    login = {"url": "u", "token": "t", "secret": "s"}
    for namespace, name, data in (
        ("capmox-system", "capmox-manager-credentials", login),
        ("capmox-system", "other", login | {"token": "other"}),
        ("default", "same", login | {"insecure": "false"}),
    ):
        kube.create(SECRET, {"metadata": {"namespace": namespace, "name": name}, "stringData": data})


def test_only_further_replicas_are_planned_and_they_spread_away_from_the_live_ones(live):
    env, arguments = live
    result = plan(env, [a_deployment(replicas=3)], *arguments)
    assert placed(result) == {"workers-2": "ash"}
    assert "has 2 machines already" in result.stderr


def test_a_machine_that_exists_is_not_placed_again(live):
    env, arguments = live
    result = plan(env, [a_machine("ours", a_spec())], *arguments)
    assert (result.exit_code, placed(result)) == (0, {})


def test_it_explains_the_live_machines_that_wait_if_the_files_leave_none_to_place(live):
    env, arguments = live
    assert placed(run(env, "plan", "-o", "json", *arguments)) == {"failed": "oak"}
    assert placed(plan(env, [a_machine("ours", a_spec())], "--explain", *arguments)) == {"failed": "oak"}


def test_each_live_machine_is_charged_once(live):
    env, arguments = live
    hosts = json.loads(run(env, "hosts", "-o", "json", *arguments).stdout)["hosts"]
    found = {host["name"]: (host["memoryMiB"]["charged"], host["machines"]) for host in hosts}
    assert (found["oak"], found["elm"]) == ((51200 + 30720, 1), (16384, 1))


def test_orphans_are_told_only_when_the_owners_are_known(live):
    env, arguments = live
    assert "there are 3 VMs and 2 ISOs of capmox-py; --kubeconfig tells" in run(env, "doctor").stdout
    checks = json.loads(run(env, "doctor", "-o", "json", *arguments).stdout)["checks"]
    assert [each["objects"] for each in checks if each["check"] == "orphans"] == [
        ["VM 301 (vm301) on yew", "VM 302 (vm302) on yew", "ISO local:iso/capmox-py-301-bb22.iso on oak"]
    ]


def test_each_difference_from_capmox_names_its_objects(live):
    env, arguments = live
    checks = json.loads(run(env, "doctor", "-o", "json", *arguments).stdout)["checks"]
    found = {each["message"].partition(":")[0]: each["objects"] for each in checks if each["check"] == "differences"}
    cluster, template = ["ProxmoxCluster default/old"], ["ProxmoxMachineTemplate default/two-pools"]
    assert found == {
        **dict.fromkeys(["TLS", "credentialsRef", "namespace"], cluster),
        **{subject: ["ProxmoxCluster default/zoned"] for subject in ("zone dnsServers", "stricter checks")},
        "adoption": ["ProxmoxMachine default/search"],
        "no room": ["ProxmoxMachine default/failed"],
        **dict.fromkeys(["no allowedNodes", "first NIC", "status.addresses"], template),
        "onboot": ["ProxmoxMachineTemplate default/nodes", *template],
    }


def test_doctor_names_a_misspelt_host(live):
    env, arguments = live
    checks = json.loads(run(env, "doctor", "-o", "json", *arguments).stdout)["checks"]

    message = "ProxmoxCluster default/zoned: allowedNodes has eml, which Proxmox does not list"
    assert message in [each["message"] for each in checks]
