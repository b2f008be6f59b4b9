"""Bootstrap data of each format, and what the controller makes of a guest's answers."""

import gzip
import json

import pytest

from tests.controllers.rig import JOIN_TOKEN, a_lab, a_template
from tests.waiting import eventually

SENTINEL = "/run/cluster-api/bootstrap-success.complete"
KUBEADM = f"## template: jinja\n#cloud-config\nruncmd: [kubeadm join --token {JOIN_TOKEN} && touch {SENTINEL}, sed]\n"
FLATCAR = json.dumps({"ignition": {"version": "3.4.0"}, "systemd": {"units": [{"name": "k", "contents": SENTINEL}]}})


def start_with(rig, **behaviour):
    rig.start(a_lab(guests=[a_template() | {"behaviour": behaviour}]))
    rig.cluster()


def start_images(rig, images, **timing):
    """Makes a machine that runs kubeadm for each image, which is a name and a behaviour."""
    rig.start(a_lab(guests=[a_template(9000 + n) | {"behaviour": each} for n, each in enumerate(images.values())]))
    rig.cluster()
    rig.pve.set_timing(**timing)
    rig.secret("linux", value=KUBEADM, format="cloud-config")
    rig.secret("flatcar", value=FLATCAR, format="ignition")
    for n, (name, behaviour) in enumerate(images.items()):
        rig.machine(name, templateID=9000 + n, bootstrap=behaviour.get("system", "linux"))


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


def test_talos_is_provisioned_with_a_warning_and_with_the_flag_nothing_is_run(rig):
    start_with(rig, system="talos")
    rig.secret("talos", value="version: v1alpha1\nmachine: {type: worker}\n")
    rig.provisioned(rig.machine("unchecked", bootstrap="talos", checks={"skipQemuGuestAgent": True}))
    assert agent_calls(rig) == set()
    rig.provisioned(rig.machine("pinged", bootstrap="talos", checks={"skipCloudInitStatus": True}))
    assert agent_calls(rig) == {"ping"}

    vrfs = [{"name": "blue", "table": 7}]
    rig.provisioned(rig.machine(bootstrap="talos", network={"networkDevices": [{"name": "net0"}], "vrfs": vrfs}))
    assert "checks.skipCloudInitStatus" in eventually(lambda: dict(rig.events("m"))["CloudInitUnavailable"])
    assert dict(rig.events("m"))["NetworkFieldsIgnored"].startswith("Talos does not carry out vrfs")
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


def test_a_bootstrap_that_failed_is_not_ready_whatever_cloud_init_says(rig):
    cases = {
        "kubeadm": ({"kubeadm": "fails"}, "[ERROR CRI]: container runtime is not running"),
        "flatcar": ({"kubeadm": "fails", "system": "flatcar"}, "kubeadm.service failed; `journalctl -u kubeadm` says"),
        "dropped": ({"cloudInit": "dropsUserData"}, "dropped the user data: Ignoring jinja template"),
        "old": ({"cloudInit": "dropsUserData", "cloudInitVersion": "22.1"}, "Missing end of comment tag"),
        "no-seed": ({"cloudInit": "noDatasource"}, "the datasource None"),
    }
    start_images(rig, {name: behaviour for name, (behaviour, _) in cases.items()})
    for name, (_, cause) in cases.items():
        rig.reaches("BootstrapFailed", name, saying=cause)
        assert not rig.get(name)["status"].get("initialization")

    rig.pve.set_behaviour(rig.vm("kubeadm").vmid, kubeadm="succeeds")
    rig.provisioned("kubeadm")


def test_only_a_guest_that_cannot_answer_gets_a_warning_and_none_is_held_up(rig):
    answering = {"new": {}, "old": {"cloudInitVersion": "22.1"}, "flatcar": {"system": "flatcar"}}
    mute = {"rocky": {"agent": "noExec"}, "half": {"agent": "noExecStatus"}, "bare": {"cloudInit": "absent"}}
    start_images(rig, answering | mute)
    rig.all_provisioned(6)

    eventually(lambda: all("Provisioned" in dict(rig.events(name)) for name in answering | mute))
    assert [name for name in answering | mute if "CloudInitUnavailable" in dict(rig.events(name))] == list(mute)


def test_flatcar_is_waited_for_and_a_reboot_before_the_check_is_no_failure(rig):
    start_images(rig, {"linux": {}, "flatcar": {"system": "flatcar"}}, cloud_init=600)
    rig.reaches("WaitingForCloudInit", "flatcar", saying="to bootstrap")
    rig.reaches("WaitingForCloudInit", "linux")
    rig.pve.reboot_guest(rig.vm("linux").vmid)
    rig.pve.set_timing(cloud_init=0)

    rig.all_provisioned(2)
    assert "a reboot removes" in eventually(lambda: dict(rig.events("linux"))["CloudInitUnavailable"])


def test_a_node_with_a_dot_in_its_name_keeps_its_address_through_a_reboot(rig):
    start_with(rig, onlyNoCloud=True)
    machine = rig.joined(rig.machine("prod.eu-0"))
    rig.pve.reboot_guest(100)

    assert list(rig.pve.guest(100).boot.addresses.values()) == [["192.0.2.20/24"]]
    assert machine["status"]["addresses"][0] == {"type": "Hostname", "address": "prod-eu-0"}


def test_an_iso_whose_eject_failed_is_kept_until_the_running_vm_has_let_go_of_it(rig):
    start_with(rig, ejectFails=True)
    rig.provisioned(rig.machine())
    eventually(lambda: len(rig.pve.calls.matching("PUT", "*/config")) > 2)
    assert "hotplug problem" in eventually(lambda: dict(rig.events("m"))["IsoNotRemoved"])
    assert len(rig.pve.isos()) == 1

    rig.pve.set_behaviour(100, ejectFails=False)
    rig.joined()
    assert (rig.vm().config["ide0"], rig.pve.isos()) == ("none,media=cdrom", [])


def test_a_hibernated_vm_is_deleted_and_ha_in_error_names_the_cure(rig):
    start_with(rig)
    sleeping, stuck = (rig.joined(rig.machine(name))["spec"]["virtualMachineID"] for name in ("sleeping", "stuck"))
    rig.pve.hibernate_guest(sleeping)
    rig.pve.set_ha(stuck, state="error")
    rig.delete("sleeping")
    rig.delete("stuck")

    rig.gone("sleeping")
    rig.reaches("DeletionFailed", "stuck", saying=f"`ha-manager set vm:{stuck} --state disabled`")
    rig.pve.stop_guest(stuck)
    rig.gone("stuck")
    rig.assert_nothing_left()


def test_the_failure_domain_follows_a_vm_that_is_migrated(rig):
    rig.start(a_lab(hosts=2))
    for host in ("pve1", "pve2"):
        rig.host(host, {"rack": f"rack-{host}"})
    rig.cluster(failureDomainKey="rack")
    assert rig.joined(rig.machine(failure_domain="rack-pve1"))["status"]["failureDomain"] == "rack-pve1"

    rig.pve.migrate_guest(100, "pve2")
    eventually(lambda: rig.get()["status"]["failureDomain"] == "rack-pve2")
    assert rig.record()["placement"]["failureDomain"] == "rack-pve1"


def test_a_vm_that_cannot_start_gives_the_cause_and_starts_once_that_is_mended(rig):
    rig.start(a_lab(bridges=["vmbr1"]))
    rig.cluster()
    rig.reaches("PoweringOnFailed", rig.machine(), saying="bridge 'vmbr0' does not exist")

    rig.pve.set_bridges(None)
    rig.provisioned()
    eventually(lambda: "PoweringOnFailed" in dict(rig.events("m")))
    assert len(rig.writes("clone")) == 1
