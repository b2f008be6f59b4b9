"""Other people's guests are never written to, whatever VMID, name or notes they have."""

import pytest

from capmox_py.api import names
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE
from tests.controllers.rig import a_lab
from tests.waiting import eventually

STRANGER = {"name": "stranger", "memory": 512, "smbios1": "uuid=11111111-2222-3333-4444-555555555555"}


@pytest.mark.parametrize(
    ("host", "keys"),
    [
        pytest.param("pve1", {"config": STRANGER}, id="on the template's host, which refuses the clone"),
        pytest.param("pve2", {"config": STRANGER}, id="on another host, which fails its task"),
        pytest.param("pve2", {"config": STRANGER | {"name": "m"}}, id="under our name"),
        pytest.param("pve1", {"type": "lxc"}, id="as a container"),
    ],
)
def test_a_vmid_that_is_taken_just_before_our_clone_is_given_up(rig, host, keys):
    rig.start()
    rig.pve.faults.before("POST", "*/clone", lambda call: rig.pve.add_guest(int(call.params["newid"]), host, **keys))
    rig.cluster()

    assert rig.provisioned(rig.machine())["spec"]["virtualMachineID"] == 101
    rig.delete()
    rig.gone()
    rig.assert_nothing_left(but=[100])
    assert rig.writes(vmid=100) == []


def test_three_clusters_share_one_range_of_vmids(rig):
    rig.start(controller=False)
    rig.pve.add_guest(202, "pve1", STRANGER)
    for cluster in "abc":
        rig.cluster(cluster)
        for index in range(2):
            rig.machine(f"{cluster}{index}", cluster, vmIDRange={"start": 200, "end": 206})
    rig.start_controller()

    assert sorted(m["spec"]["virtualMachineID"] for m in rig.all_provisioned(6)) == [200, 201, 203, 204, 205, 206]
    assert len(rig.pve.calls.matching("POST", "*/clone")) == 6

    rig.reaches("NoFreeVMID", rig.machine("late", "a", vmIDRange={"start": 200, "end": 206}), saying="200 to 206")
    rig.pve.remove_guest(202)
    assert rig.provisioned("late")["spec"]["virtualMachineID"] == 202


def test_two_tokens_and_urls_to_one_datacenter_share_one_ledger(rig):
    rig.start(a_lab(hosts=2), controller=False)
    rig.pve.set_timing(stats_lag=600)
    other = rig.pve.add_token("other@pve!ctl") | {"PROXMOX_URL": rig.pve.url_of("pve2")}
    rig.cluster("a", allowedNodes=["pve1"])
    rig.cluster("b", allowedNodes=["pve1"], credentialsRef=rig.credentials("other", other))
    machines = [rig.machine(f"{cluster}{n}", cluster, memoryMiB=20480) for cluster in "ab" for n in range(3)]
    rig.start_controller()

    expected = ["Provisioned"] * 3 + ["WaitingForHost"] * 3
    eventually(lambda: sorted(rig.condition(name).get("reason", "") for name in machines) == expected)
    assert len(rig.pve.calls.matching("POST", "*/clone")) == 3


def test_two_datacenters_with_the_same_names_are_kept_apart(rig):
    rig.start(a_lab(hosts=1))
    second = rig.simulate(a_lab(hosts=1))
    rig.cluster("a")
    rig.cluster("b", credentialsRef=rig.credentials("second", second.env()))
    for name in "ab":
        assert rig.provisioned(rig.machine(name, name, memoryMiB=65536))["spec"]["virtualMachineID"] == 100
    rig.joined("a")

    # Cluster a is pointed at the wrong one by mistake, and its machine is then deleted.
    rig.patch("a", {"spec": {"credentialsRef": {"name": "second"}}}, PROXMOX_CLUSTER)
    rig.reaches("WrongDatacenter", "a")
    assert rig.condition("a")["status"] == "Unknown"
    rig.delete("a")
    rig.polls(5, second)
    assert (list(rig.vms()), list(rig.vms(second))) == ([100], [100])

    rig.patch("a", {"spec": {"credentialsRef": None}}, PROXMOX_CLUSTER)
    rig.gone("a")
    assert (rig.vms(), second.guest(100).status) == ({}, "running")


def test_a_stranger_with_our_vmid_and_name_survives_our_deletion(rig):
    rig.start()
    rig.core.hold_nodes()
    rig.cluster()
    rig.provisioned(rig.machine())
    rig.polls()
    notes = rig.vm().config["description"]
    rig.pve.remove_guest(100)
    rig.reaches("VMNotFound")
    rig.pve.add_guest(100, "pve1", STRANGER | {"name": "m", "description": notes})
    rig.pve.calls.clear()

    rig.reaches("VMNotFound", saying="belongs to another guest")
    rig.delete()
    rig.gone()
    rig.assert_nothing_left(but=[100])
    assert rig.writes() == []


def test_a_copy_of_our_vm_with_our_notes_is_not_ours_and_ours_without_them_is(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine())
    rig.pve.clone_guest(100, 101, name="m")
    rig.pve.edit_guest(100, description="do not touch", name="renamed")
    rig.polls()
    assert rig.condition()["reason"] == "Provisioned"

    rig.delete()
    rig.gone()
    rig.assert_nothing_left(but=[101])
    assert rig.writes(vmid=101) == []


def test_a_clone_whose_notes_are_edited_before_we_see_it_waits_for_an_admin(rig):
    rig.start()
    rig.pve.faults.before("GET", "*/qemu/100/config", lambda _: rig.pve.edit_guest(100, description="mine"))
    rig.cluster()
    rig.machine()

    message = rig.reaches("OwnershipUnproven")
    assert rig.record()["token"] in message
    rig.pve.edit_guest(100, description=f"mine {rig.record()['token']}")
    rig.provisioned()
    assert len(rig.writes("clone")) == 1


@pytest.mark.parametrize(("keeps_record", "reason"), [(True, "CopiedRecord"), (False, "NotAdopted")])
def test_deleting_a_copy_of_a_proxmox_machine_leaves_the_vm(rig, keeps_record, reason):
    rig.start()
    rig.cluster()
    original = rig.joined(rig.machine())
    rig.pve.calls.clear()
    annotations = {RECORD_ANNOTATION: original["metadata"]["annotations"][RECORD_ANNOTATION]} if keeps_record else {}
    metadata = {"annotations": annotations, "finalizers": [names.MACHINE_FINALIZER]}
    rig.create(PROXMOX_MACHINE, "copy", metadata, spec=original["spec"])
    rig.owner_for("copy")
    eventually(lambda: rig.get("copy")["metadata"]["ownerReferences"])  # or the Machine would go without it

    rig.reaches(reason, "copy", saying="/m")
    rig.delete("copy")
    rig.gone("copy")
    assert rig.pve.calls.matching("WRITE") == []
    assert rig.vm().status == "running"


def test_a_record_that_cannot_be_read_stops_that_machine_alone(rig):
    rig.start()
    rig.cluster()
    record = rig.joined(rig.machine())["metadata"]["annotations"][RECORD_ANNOTATION]
    rig.patch("m", {"metadata": {"annotations": {RECORD_ANNOTATION: record.replace('"version":1', '"version":2')}}})
    rig.reaches("UnreadableRecord", saying="newer release")
    rig.delete()

    rig.provisioned(rig.machine("other"))
    assert rig.vm().status == "running"
    rig.patch("m", {"metadata": {"annotations": {RECORD_ANNOTATION: record}}})
    rig.gone()
    assert list(rig.vms()) == [101]
