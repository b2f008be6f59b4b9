"""Conversion and admission as a user meets them, through a real API server."""

import re

import pytest

from capmox_py.api import names
from capmox_py.api.crd import crds
from capmox_py.api.kinds import MODELS
from capmox_py.api.v1alpha1.conversion import convert
from capmox_py.kube.errors import KubeError
from capmox_py.kube.objects import key_of
from tests import upstream
from tests.api.builders import NEW, OLD, POOL, a_cluster, a_host, a_machine, as_template, nics, numa_nodes
from tests.webhooks.serving import resource_of, with_metadata


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def read(api, obj, version):
    return api.client.get(resource_of(obj | {"apiVersion": version}), key_of(obj))


def test_the_manifests_of_capmox_and_its_users_apply_unchanged(api):
    found = upstream.proxmox_objects()
    assert {obj["apiVersion"] for _, obj in found} == {OLD, NEW}
    for index, (file, obj) in enumerate(found):
        first = api.apply(obj, f"upstream-{index}")
        assert contains(first["spec"], obj["spec"]), file
        assert api.apply(obj, f"upstream-{index}")["metadata"]["generation"] == 1, file

        MODELS[obj["apiVersion"]][obj["kind"]].model_validate(obj, extra="forbid", by_name=False)
        model = MODELS[NEW][obj["kind"]]
        stored = model.model_validate(read(api, first, NEW), extra="forbid", by_name=False)
        assert stored.spec == model.model_validate(convert(obj, NEW)).spec, file


def test_an_edit_in_v1alpha1_keeps_our_own_fields(api):
    machine = api.apply(a_machine(network=nics({"dhcp4": True}, {"dhcp6": True}), isoStorage="isos"), "edited")
    api.client.patch(resource_of(a_machine(OLD)), key_of(machine), {"spec": {"numCores": 8}})
    stored = read(api, machine, NEW)
    assert stored["spec"] == machine["spec"] | {"numCores": 8}
    assert "annotations" not in stored["metadata"]


def test_clone_spec_outlives_the_controllers_writes(api):
    clone_spec = {"machineSpec": {"workers": {"full": True, "numCores": 2}}, "sshAuthorizedKeys": ["key"]}
    cluster = api.apply(a_cluster(OLD, cloneSpec=clone_spec), "clone-spec")
    resource, key = resource_of(a_cluster()), key_of(cluster)
    api.client.patch(resource, key, {"spec": {"allowedNodes": ["pve1"]}})
    api.client.patch(resource, key, {"status": {"initialization": {"provisioned": True}}}, subresource="status")
    old = read(api, cluster, OLD)
    assert (old["spec"], old["status"]) == (cluster["spec"] | {"allowedNodes": ["pve1"]}, {"ready": True})


REFUSED = {
    "endpoint in the pool": (a_cluster(ipv4Config=POOL | {"addresses": ["192.0.2.10"]}), "controlPlaneEndpoint.host"),
    "gap in the NICs": (a_machine(network=nics({"name": "net1"})), "spec.network.networkDevices"),
    "v1alpha1 that the controller could not read": (a_machine(OLD, providerID="mine"), "spec.providerID"),
    "overlap that CEL cannot see": (a_host(numaNodes=numa_nodes("0-3,8-11", "4-7,11-15")), "numaNodes[1].cpus: CPU 11"),
    "backward CPU range": (a_host(numaNodes=numa_nodes("7-0")), "numaNodes[0].cpus"),
}


@pytest.mark.parametrize(("obj", "field"), REFUSED.values(), ids=REFUSED)
def test_admission_refuses_and_names_the_field(api, obj, field):
    with pytest.raises(KubeError, match=f"denied the request.*{re.escape(field)}"):
        api.try_out(obj)


def test_a_mistake_in_a_template_is_a_warning(api):
    template = as_template(a_machine(network=nics({"mtu": 1000})))
    result = api.kubectl("create", "--dry-run=server", "-f-", stdin=template)
    assert result.returncode == 0
    assert "Warning: spec.template.spec.network.networkDevices[0].mtu: must be" in result.stderr


@pytest.mark.parametrize(("dry_run", "annotated"), [(True, True), (True, False), (False, True)])
def test_a_template_changes_only_in_the_topology_controllers_dry_run(api, dry_run, annotated):
    api.apply(as_template(a_machine()), "immutable")
    annotations = {names.DRY_RUN_ANNOTATION: ""} if annotated else {}
    changed = with_metadata(as_template(a_machine(numCores=8)), name="immutable", annotations=annotations)
    result = api.kubectl("apply", "--server-side", f"--dry-run={'server' if dry_run else 'none'}", "-f-", stdin=changed)
    allowed = dry_run and annotated
    assert (result.returncode == 0, "spec: cannot be changed" in result.stderr) == (allowed, not allowed)


def with_boot_disk(version, size_gb):
    return a_machine(version, disks={"bootVolume": {"disk": "scsi0", "sizeGb": size_gb}})


@pytest.mark.parametrize("version", [OLD, NEW])
def test_a_topology_may_try_another_boot_disk_on_a_template_but_a_machine_keeps_its_own(api, version):
    name = f"disk-{version[-1]}"
    for make, allowed in ((as_template, True), (dict, False)):
        api.apply(make(with_boot_disk(version, 50)), name)
        changed = with_metadata(
            make(with_boot_disk(version, 60)), name=name, annotations={names.DRY_RUN_ANNOTATION: ""}
        )
        result = api.kubectl("apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f-", stdin=changed)
        assert (result.returncode == 0, "cannot be changed" in result.stderr) == (allowed, not allowed)


def test_no_template_has_a_rule_that_would_refuse_a_topologys_dry_run():
    templates = [
        crd for crd in crds({"url": "https://127.0.0.1/convert"}) if crd["spec"]["names"]["kind"].endswith("Template")
    ]
    assert {version["name"] for crd in templates for version in crd["spec"]["versions"]} == {"v1alpha1", "v1alpha2"}
    assert "oldSelf" not in str(templates)


def test_kubectl_shows_a_machines_story(api):
    machine = api.apply(a_machine(virtualMachineID=123), "story")
    ready = {"type": "Ready", "status": "False", "reason": "Cloning", "message": ""}
    status = {
        "conditions": [ready | {"lastTransitionTime": "2026-01-01T00:00:00Z"}],
        "proxmoxNode": "pve2",
        "numaNodes": [1],
        "addresses": [
            {"type": "Hostname", "address": "story"},
            *({"type": "InternalIP", "address": address} for address in ("192.0.2.20", "192.0.2.21")),
        ],
    }
    api.client.patch(resource_of(machine), key_of(machine), {"status": status}, subresource="status")
    row = api.kubectl("get", "moxm", "story", "--no-headers").stdout.split()
    assert row[:-1] == ["story", "False", "pve2", "123", "[1]", "Cloning", "192.0.2.20"]
