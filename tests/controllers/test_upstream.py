"""Every complete machine template that CAPMOX ships or that its users wrote becomes a running VM."""

from dataclasses import replace

import pytest

from capmox_py.api import names
from capmox_py.api.v1alpha1.conversion import convert
from capmox_py.controllers.cache import PROXMOX_MACHINE
from capmox_py.kube import capi
from tests import upstream
from tests.controllers.rig import a_lab, a_template

POOL_KINDS = {pool.kind: pool for pool in (capi.IN_CLUSTER_IP_POOL, capi.GLOBAL_IN_CLUSTER_IP_POOL)}


def spec_of(template):
    return template["spec"]["template"]["spec"]


def a_lab_for(specs):
    """With every host, template VM, pool and storage that they name."""
    hosts = {host for spec in specs for host in [spec.get("sourceNode", "pve1"), *spec.get("allowedNodes", [])]}
    by_vmid = {spec["templateID"]: spec["sourceNode"] for spec in specs if "templateID" in spec}
    tags = {";".join(spec["templateSelector"]["matchTags"]) for spec in specs if "templateSelector" in spec}
    storages = {spec.get("storage", "local") for spec in specs} | {"local"}
    return a_lab(
        [{"name": host, "memoryGiB": 1024, "cpus": 64} for host in hosts],
        pools=list({spec["pool"] for spec in specs if "pool" in spec}),
        storages=[{"name": "ceph", "type": "rbd", "shared": True, "content": ["images"], "sizeGiB": 65536}]
        + [{"name": name, "type": "dir", "content": ["images", "iso"]} for name in storages],
        guests=[a_template(vmid, host) for vmid, host in by_vmid.items()]
        + [a_template(80000 + n, tags=each) for n, each in enumerate(tags)],
    )


@pytest.mark.slow
def test_each_is_provisioned_as_it_was_written(rig):
    templates = [obj for _, obj in upstream.proxmox_objects() if obj["kind"] == "ProxmoxMachineTemplate"]
    templates = [obj for obj in templates if spec_of(obj).keys() & {"templateID", "templateSelector"}]
    specs = [spec_of(convert(obj, names.API_VERSION)) for obj in templates]
    rig.start(a_lab_for(specs))
    rig.cluster()
    nics = [nic for spec in specs for nic in spec["network"]["networkDevices"]]
    for n, (kind, name) in enumerate({(ref["kind"], ref["name"]) for nic in nics for ref in nic.get("ipPoolRef", [])}):
        pool = {"addresses": [f"198.18.{n}.10-198.18.{n}.99"], "prefix": 24, "gateway": f"198.18.{n}.1"}
        rig.create(POOL_KINDS[kind], name, spec=pool)

    for n, template in enumerate(templates):
        version = template["apiVersion"].partition("/")[2]
        rig.create(replace(PROXMOX_MACHINE, version=version), f"m{n}", spec=spec_of(template))
        rig.owner_for(f"m{n}")

    rig.all_provisioned(len(templates))
    assert len(templates) > 20
    for n, spec in enumerate(specs):
        vm = rig.vm(f"m{n}")
        assert (vm.status, int(vm.config["memory"])) == ("running", spec.get("memoryMiB", 2048))
        assert all(vm.boot.addresses.values())
