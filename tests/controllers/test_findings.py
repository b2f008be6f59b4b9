"""The controller's warnings before a clone, and that `plan` and `doctor` use the same words."""

import json

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from capmox_py.kube.resources import EVENT
from tests.cli.builders import an_object, plan, run
from tests.controllers.commands import management_cluster
from tests.controllers.rig import a_lab, a_machine_spec, a_template
from tests.waiting import eventually

ONE_ADDRESS = {"addresses": ["192.0.2.20"], "prefix": 24, "gateway": "198.51.100.1"}
STRAY = {"network": {"networkDevices": [{"name": "net0", "bridge": "vmbr9"}]}, "allowedNodes": ["pve1"]}


def test_two_clusters_with_one_range_are_both_warned_and_still_get_their_machines(rig):
    rig.start()
    rig.cluster()
    rig.provisioned(rig.machine())
    rig.cluster("d", controlPlaneEndpoint={"host": "192.0.2.11", "port": 6443})

    for name, other in ("cd", "dc"):
        message = eventually(lambda name=name: dict(rig.events(name))["AddressConflict"])
        assert f"shares 192.0.2.20-192.0.2.250 with the ProxmoxCluster {rig.namespace}/{other}" in message
    rig.provisioned(rig.machine("n", "d"))


def test_a_sound_cluster_gets_no_warning_and_disks_that_outgrow_their_storage_do(rig):
    rig.start(a_lab(bridges=["vmbr0"]))
    rig.cluster()
    rig.joined(rig.machine())
    rig.polls(10)
    assert [event["reason"] for event in rig.list(EVENT) if event["type"] == "Warning"] == []

    rig.provisioned(rig.machine("large", disks={"bootVolume": {"disk": "scsi0", "sizeGb": 70000}}))
    assert "storage ceph can grow to 70040 GiB" in eventually(lambda: dict(rig.events("c"))["StorageOvercommitted"])


def test_plan_doctor_and_the_controller_use_the_same_words(rig):
    rig.start(a_lab(bridges=["vmbr0"], guests=[a_template(tags="v1.33")]))
    rig.pve.set_timing(clone=600)
    rig.host("pve01")
    rig.cluster(ipv4Config=ONE_ADDRESS, failureDomainKey="rack", allowedNodes=["pve1", "pev2"])
    rig.machine("m", **STRAY)
    rig.machine("other")
    on_cluster = {"GatewayOutsideSubnet", "TooFewAddresses", "HostNotFound", "FailureDomainLabelMissing"}
    wanted = {"c": on_cluster, "m": {"BridgeNotFound", "ImageVersionDiffers"}}

    told = eventually(lambda: [dict(rig.events(name))[reason] for name in wanted for reason in wanted[name]])

    place = {"namespace": rig.namespace, "labels": {names.CLUSTER_NAME_LABEL: "c"}}
    files = [rig.get("c", PROXMOX_CLUSTER), rig.get("m", capi.MACHINE)]
    files += [
        an_object("ProxmoxMachine", name, a_machine_spec(**spec), **place)
        for name, spec in (("m", STRAY), ("other", {}))
    ]
    planned = plan(rig.pve.env(), files).stderr
    with management_cluster(rig) as live:
        checks = json.loads(run(rig.pve.env(), "doctor", "-o", "json", *live).stdout)["checks"]
    examined = "\n".join(each["message"] for each in checks)
    assert [message for message in told if message not in planned or message not in examined] == []
    assert "ProxmoxHost pve01: Proxmox lists no host pve01" in examined
    assert [each["message"] for each in checks if each["check"] == "differences"] == [
        "there is no sign of CAPMOX in this management cluster"
    ]


@pytest.mark.parametrize("resource", [capi.IN_CLUSTER_IP_POOL, capi.GLOBAL_IN_CLUSTER_IP_POOL], ids=str)
def test_a_pool_that_a_nic_names_is_examined_too(rig, resource):
    rig.start()
    rig.cluster()
    rig.create(resource, name := f"edge-{rig.namespace}", spec=ONE_ADDRESS)
    nic = {"name": "net0", "ipPoolRef": [{"apiGroup": capi.IPAM_GROUP, "kind": resource.kind, "name": name}]}
    rig.machine(network={"networkDevices": [nic]})

    assert f"of the {resource.kind} {name} is outside" in eventually(
        lambda: dict(rig.events("c"))["GatewayOutsideSubnet"]
    )
