"""Bootstrap data of each format, and what the controller makes of a guest's answers."""

import gzip
import json

import pytest

from tests.controllers.rig import JOIN_TOKEN, a_lab, a_template
from tests.waiting import eventually


def start_with(rig, **behaviour):
    rig.start(a_lab(guests=[a_template() | {"behaviour": behaviour}]))
    rig.cluster()


def agent_calls(rig):
    return {call.route.rpartition("/")[2] for call in rig.pve.calls.matching("*", "*/agent/*")}


def test_user_data_arrives_byte_for_byte_with_the_host_and_zone_in_the_metadata(rig):
    start_with(rig, cloudInit="warnings")
    data = gzip.compress("#cloud-config\r\nbootcmd: [echo é]".encode())
    rig.secret("packed", value=data)
    rig.provisioned(rig.machine(bootstrap="packed", metadataSettings={"providerIDInjection": True}))

    assert rig.vm().boot.files["user-data"] == data
    assert rig.seed(file="meta-data") == {
        "instance-id": rig.vm().uuid,
        "local-hostname": "m",
        "hostname": "m",
        "provider-id": f"proxmox://{rig.vm().uuid}",
        "kubernetes-version": "v1.34.3",
        "proxmox_node": "pve1",
        "zone": "default",
    }


@pytest.mark.parametrize("version", ["2.3.0", "3.4.0"])
def test_ignition_gets_its_network_and_needs_no_cloud_init(rig, version):
    start_with(rig, cloudInit="absent")
    rig.secret("flatcar", value=json.dumps({"ignition": {"version": version}}), format="ignition")
    rig.provisioned(rig.machine(bootstrap="flatcar"))

    assert json.loads(rig.vm().boot.files["user-data"])["ignition"]["version"] == version
    assert list(rig.vm().boot.addresses.values()) == [["192.0.2.20/24"]]


def test_talos_is_told_which_flag_to_set_and_with_it_nothing_is_run(rig):
    start_with(rig, agent="noExec")
    rig.secret("talos", value="version: v1alpha1\nmachine: {type: worker}\n")
    rig.provisioned(rig.machine("unchecked", bootstrap="talos", checks={"skipQemuGuestAgent": True}))
    assert agent_calls(rig) == set()
    rig.provisioned(rig.machine("pinged", bootstrap="talos", checks={"skipCloudInitStatus": True}))
    assert agent_calls(rig) == {"ping"}

    rig.reaches("CloudInitUnavailable", rig.machine(bootstrap="talos"), saying="checks.skipCloudInitStatus")
    rig.patch("m", {"spec": {"checks": {"skipCloudInitStatus": True}}})
    rig.provisioned()
    assert len(rig.writes("start")) == 3


def test_a_guest_without_an_agent_is_told_which_flag_to_set(rig):
    start_with(rig, agent="absent")
    rig.reaches("WaitingForGuestAgent", rig.machine(), saying="checks.skipQemuGuestAgent")
    rig.patch("m", {"spec": {"checks": {"skipQemuGuestAgent": True}}})
    rig.provisioned()


def test_an_unknown_format_is_an_error_and_makes_no_vm(rig):
    start_with(rig)
    rig.secret("odd", value="data", format="kickstart")
    rig.reaches("InvalidBootstrapData", rig.machine(bootstrap="odd"), saying="'kickstart'")
    assert rig.writes() == []


def test_a_failed_cloud_init_is_reported_with_its_message(rig):
    start_with(rig, cloudInit="error")
    message = rig.reaches("CloudInitFailed", rig.machine(), saying="Runparts: 1 failures")
    assert JOIN_TOKEN not in message
    assert not rig.get()["status"].get("initialization")


def test_a_vm_that_cannot_start_gives_the_cause_and_starts_once_that_is_mended(rig):
    rig.start(a_lab(bridges=["vmbr1"]))
    rig.cluster()
    rig.reaches("PoweringOnFailed", rig.machine(), saying="bridge 'vmbr0' does not exist")

    rig.pve.set_bridges(None)
    rig.provisioned()
    eventually(lambda: "PoweringOnFailed" in dict(rig.events("m")))
    assert len(rig.writes("clone")) == 1
