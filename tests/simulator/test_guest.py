"""What a booted guest knows, and what its agent tells."""

import json
from urllib.parse import quote

import pytest

from tests.simulator.lab import VM, Api, an_iso, eventually

MAC = "BC:24:11:00:00:01"
UNIT = f"[Match]\nMACAddress={MAC}\n[Address]\nAddress=10.0.0.5/24\n"


def netplan(**nic):
    return {"network-config": json.dumps({"network": {"ethernets": {"eth0": {"match": {"macaddress": MAC}, **nic}}}})}


def ignition(**sections):
    return {"user-data": json.dumps(sections), "network-config": "version: 1\nconfig: []"}


def cloud_init(api, *flags):
    pid = api.ok("POST", f"{VM}/agent/exec", command=["cloud-init", "status", *flags])["pid"]
    return pid, api.get(f"{VM}/agent/exec-status", pid=pid)


def test_addresses_come_from_the_iso(pve, api):
    pve.edit_guest(101, ide0="local:iso/seed.iso,media=cdrom")
    for files, expected in [
        (netplan(addresses=["10.0.0.5/24", "2001:db8::5/64"]), ["10.0.0.5", "2001:db8::5"]),
        (netplan(dhcp4=True, dhcp6=True), ["198.18.0.10", "2001:db8:d::a"]),
        (netplan(), []),
        (ignition(networkd={"units": [{"contents": UNIT}]}), ["10.0.0.5"]),
        (
            ignition(storage={"files": [{"path": "/a.network", "contents": {"source": f"data:,{quote(UNIT)}"}}]}),
            ["10.0.0.5"],
        ),
        ({"network-config": "{broken"}, ["198.18.0.10"]),
    ]:
        pve.add_iso("a", "local:iso/seed.iso", an_iso(files))
        pve.start_guest(101)
        loopback, nic = api.get(f"{VM}/agent/network-get-interfaces")["result"]
        assert (loopback["name"], nic["hardware-address"]) == ("lo", MAC.lower())
        assert [row["ip-address"] for row in nic["ip-addresses"]] == [*expected, "fe80::be24:11ff:fe00:1"]
        assert pve.guest(101).boot.files == {name: text.encode() for name, text in files.items()}


def test_every_cidata_source_is_noted(pve, api):
    pve.add_iso("a", "local:iso/seed.iso", an_iso({"user-data": "x"}))
    pve.add_iso("a", "local:iso/setup.iso", an_iso({}, label="setup"))
    drives = {
        "ide0": "local:iso/seed.iso,media=cdrom",
        "ide1": "local:iso/setup.iso,media=cdrom",
        "ide2": "ceph:cloudinit",
    }
    api.ok("PUT", f"{VM}/config", **drives)
    api.run("POST", f"{VM}/status/start")
    assert pve.guest(101).boot.cidata_sources == ["local:iso/seed.iso", "ceph:vm-101-cloudinit"]


def test_a_silent_agent(pve, api):
    assert api.error("POST", "/nodes/b/qemu/102/agent/ping") == (500, "No QEMU guest agent configured")
    assert api.error("POST", f"{VM}/agent/ping") == (500, "VM 101 is not running")
    pve.set_timing(boot=600)
    pve.start_guest(101)
    assert api.error("GET", f"{VM}/agent/get-osinfo") == (500, "QEMU guest agent is not running")
    pve.set_timing(boot=0)
    assert api.ok("POST", f"{VM}/agent/ping") == {"result": {}}
    assert "No such file" in api.error("POST", f"{VM}/agent/exec", command="cloud-init status")[1]
    pve.set_behaviour(101, agent="noExec")
    assert api.error("POST", f"{VM}/agent/exec", command="x")[1] == "Agent error: Command guest-exec has been disabled"


def test_cloud_init_status(pve, api):
    pve.set_timing(cloudInit=600)
    pve.start_guest(101)
    assert {"exitcode": 0, "out-data": "status: running\n"}.items() <= cloud_init(api)[1].items()
    pid, waiting = cloud_init(api, "--wait")
    assert waiting == {"exited": 0}
    pve.set_timing(cloudInit=0)
    assert api.get(f"{VM}/agent/exec-status", pid=pid)["out-data"] == "status: done\n"
    assert api.error("GET", f"{VM}/agent/exec-status", pid=pid)[1].startswith("Agent error: ")
    for behaviour, status, exit_code in [
        ("warnings", "done", 2),
        ("notStarted", "not started", 0),
        ("error", "error", 1),
    ]:
        pve.set_behaviour(101, cloudInit=behaviour)
        result = cloud_init(api, "--format", "json")[1]
        assert (json.loads(result["out-data"])["status"], result["exitcode"]) == (status, exit_code)
    assert "Runparts" in cloud_init(api, "--long")[1]["out-data"]


@pytest.mark.parametrize(
    ("pve", "privilege"),
    [({"version": 8}, "VM.Monitor"), ({"version": 9}, "VM.GuestAgent.Unrestricted")],
    indirect=["pve"],
)
def test_the_privilege_to_run_commands_differs_by_version(pve, privilege):
    refusal = Api(pve.add_token("u@pve!t", {})).error("POST", f"{VM}/agent/exec")
    assert refusal == (403, f"Permission check failed (/vms/101, {privilege})")


def run(api, script):
    pid = api.ok("POST", f"{VM}/agent/exec", command=["sh", "-c", script])["pid"]
    return api.get(f"{VM}/agent/exec-status", pid=pid)


def boot_from(pve, files, **behaviour):
    pve.add_iso("a", "local:iso/seed.iso", an_iso(files))
    pve.edit_guest(101, ide0="local:iso/seed.iso,media=cdrom", machine="q35")
    pve.set_behaviour(101, **behaviour)
    pve.start_guest(101)


def test_old_cloud_init_has_no_json_and_tells_of_no_warnings(pve, api):
    boot_from(pve, {}, cloudInitVersion=22.1, cloudInit="warnings")
    assert "unrecognized arguments" in cloud_init(api, "--format", "json")[1]["err-data"]
    assert cloud_init(api, "--long")[1]["out-data"] == "status: done\ndetail:\nDataSourceNoCloud [seed=/dev/sr0]\n"


@pytest.mark.parametrize("behaviour", [{}, {"kubeadm": "fails"}, {"cloudInit": "dropsUserData"}])
def test_cloud_init_is_done_either_way_and_only_the_sentinel_tells_until_a_reboot(pve, api, behaviour):
    sentinel = "/run/cluster-api/bootstrap-success.complete"
    boot_from(pve, {"user-data": f"runcmd: [kubeadm join && touch {sentinel}]"}, **behaviour)
    found = "" if behaviour else f"{sentinel}\n"
    assert run(api, f"cloud-init status; LC_ALL=C ls {sentinel}")["out-data"] == f"status: done\n{found}"
    pve.reboot_guest(101)
    assert "No such file" in run(api, f"ls {sentinel}")["err-data"]


def test_talos_has_no_program_to_run_and_flatcar_no_cloud_init(pve, api):
    boot_from(pve, {}, system="talos")
    assert "No such file" in api.error("POST", f"{VM}/agent/exec", command=["sh", "-c", "ls"])[1]
    pve.set_behaviour(101, system="flatcar")
    assert run(api, "cloud-init status")["exitcode"] == 127


def test_an_agents_error_to_a_question_comes_as_the_answer(pve, api):
    boot_from(pve, {}, agent="noInterfaces")
    assert "disabled" in api.get(f"{VM}/agent/network-get-interfaces")["result"]["error"]["desc"]


def test_a_kernel_without_ahci_misses_a_seed_on_q35s_ide(pve, api):
    boot_from(pve, netplan(addresses=["10.0.0.5/24"]), lacksAhci=True)
    assert (pve.guest(101).boot.files, cloud_init(api)[1]["out-data"]) == ({}, "status: disabled\n")


@pytest.mark.parametrize(
    ("only_no_cloud", "more", "address"),
    [
        (False, {}, "10.0.0.5/24"),
        (True, {}, "198.18.0.10/15"),
        (True, {"vendor-data": "#cloud-config\nmanual_cache_clean: true"}, "10.0.0.5/24"),
    ],
)
def test_the_boot_after_the_seed_is_gone(pve, only_no_cloud, more, address):
    boot_from(pve, netplan(addresses=["10.0.0.5/24"]) | more, onlyNoCloud=only_no_cloud)
    pve.edit_guest(101, ide0="none,media=cdrom")
    pve.reboot_guest(101)
    assert pve.guest(101).boot.addresses == {MAC: [address]}


def test_leases_can_change(pve):
    boot_from(pve, netplan(dhcp4=True))
    pve.set_behaviour(101, leaseSeconds=0.01)
    pve.renew_leases(101)
    seen = {"198.18.0.10/15"}
    eventually(lambda: seen.update(pve.guest(101).boot.addresses[MAC]) or len(seen) > 2)
