"""A ProxmoxLeftover, from the hand-over until its VM is gone."""

import json

import pytest

from capmox_py.api import names
from capmox_py.api.crd import crds
from capmox_py.api.leftover import LEFTOVER, LEFTOVER_FINALIZER
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_LEFTOVER, PROXMOX_MACHINE, PROXMOX_QUOTA
from capmox_py.kube import capi
from capmox_py.kube.objects import finalizers_of, key_of, owners_of
from tests.cli.builders import run
from tests.controllers import backup
from tests.controllers.losses import ONE_ADDRESS, claim_owners, leave_behind, leftover_reaches, lose, metric
from tests.controllers.moves import arrives, charged_gib, move_to
from tests.controllers.rig import a_lab, a_template
from tests.controllers.test_move import move
from tests.waiting import eventually, let_pass, now

CLAIM = "m-net0-00-inet"
ON_PVE2 = {"allowedNodes": ["pve2"]}


def start(rig, lab=None, *, joins=True, **cluster):
    """Makes the machine m on pve2. One that does not join keeps its ISO."""
    rig.start(lab)
    if not joins:
        rig.core.hold_nodes()
    rig.cluster(**cluster)
    return (rig.joined if joins else rig.provisioned)(rig.machine(**ON_PVE2))


def ends_with_its_vm(rig, name="m", but=()):
    rig.pve.set_host("pve2", "online")
    rig.gone(name, PROXMOX_LEFTOVER)
    rig.assert_nothing_left(but=but)


def address_of(rig, name="m"):
    return rig.record(name)["addresses"]["net0"]


def test_it_takes_over_the_record_the_iso_and_the_claims(rig):
    machine = start(rig, joins=False)
    leave_behind(rig)

    leftover = rig.get("m", PROXMOX_LEFTOVER)
    record = machine["metadata"]["annotations"][RECORD_ANNOTATION]
    assert (leftover["metadata"]["annotations"][RECORD_ANNOTATION], '"iso"' in record) == (record, True)
    assert [(owner["kind"], owner["name"]) for owner in owners_of(leftover)] == [("ProxmoxCluster", "c")]
    assert (leftover["status"]["proxmoxNode"], leftover["status"]["addresses"]) == ("pve2", ["192.0.2.20"])
    assert claim_owners(rig) == {CLAIM: [LEFTOVER]}
    leftover_reaches(rig, "HostOffline", saying="set spec.abandon: true")
    labels = {"cluster": f"{rig.namespace}/c", "host": "pve2", "reason": "HostOffline"}
    assert metric(rig, "capmox_py_leftovers") == [(labels, 1)]

    ends_with_its_vm(rig)
    assert metric(rig, "capmox_py_leftovers") == []


def test_it_waits_at_no_cost_and_its_vm_is_stopped_and_destroyed_within_a_poll(stepped):
    rig = stepped
    start(rig)
    vm = leave_behind(rig)
    rig.polls(1)
    rig.pve.calls.clear()
    writes = rig.count_kubernetes_writes()
    let_pass(60)
    assert (set(rig.pve.calls.counts), writes) == ({"GET /cluster/resources"}, [])

    began = now()
    ends_with_its_vm(rig)
    assert [write.action for write in rig.writes(vmid=vm.vmid)] == ["stop", "destroy"]
    assert now() - began < 12


def test_its_address_goes_to_no_other_machine_until_its_vm_is_gone(stepped):
    rig = stepped
    start(rig, ipv4Config=ONE_ADDRESS)
    leave_behind(rig)
    rig.machine("next")
    let_pass(300)
    rig.reaches("AddressPoolExhausted", "next")

    rig.pve.set_host("pve2", "online")
    rig.provisioned("next")
    assert [vm.name for vm in rig.vms().values()] == ["next"]


@pytest.mark.parametrize("mover", ["HA", "an admin"])
def test_it_follows_its_vm_to_another_host(rig, mover):
    start(rig)
    rig.pve.set_timing(ha_fence=5)
    rig.pve.set_ha(100, managed=mover == "HA")
    leave_behind(rig)
    if mover == "an admin":
        rig.pve.migrate_guest(100, "pve3")
        rig.pve.start_guest(100)

    rig.gone("m", PROXMOX_LEFTOVER)
    assert len(rig.pve.calls.journal("start", 100)) == 2
    rig.assert_nothing_left()


def test_a_vm_that_is_elsewhere_is_destroyed_and_its_iso_is_waited_for(rig):
    start(rig, joins=False)
    lose(rig, "pve2")
    rig.pve.migrate_guest(100, "pve3")
    rig.polls()
    rig.delete()

    leftover_reaches(rig, "HostOffline", saying="pve2, which is offline, may still have the ISO")
    assert (rig.vms(), len(rig.pve.isos())) == ({}, 1)
    ends_with_its_vm(rig)


def test_a_clone_that_died_with_its_host_is_handed_over_too(rig):
    rig.start(a_lab(guests=[a_template(host="pve2")]))
    held = rig.pve.faults.hold_task("qmclone", stage="named")
    rig.cluster()
    rig.machine(sourceNode="pve2")
    held.wait()
    lose(rig, "pve2")
    rig.delete()
    rig.gone()

    rig.pve.set_host("pve2", "online")
    leftover_reaches(rig, "CloneInterrupted", saying="qm unlock 100")
    held.release()
    rig.provisioned(rig.machine(sourceNode="pve2"))
    rig.pve.remove_guest(100)
    rig.gone("m", PROXMOX_LEFTOVER)
    assert (list(rig.vms()), rig.vm().status) == ([101], "running")


def test_a_stranger_on_its_vmid_is_left_alone(rig):
    start(rig)
    leave_behind(rig)
    rig.pve.remove_guest(100)
    rig.pve.add_guest(100, "pve2", {"name": "m", "onboot": 1}, status="stopped")
    rig.pve.calls.clear()
    ends_with_its_vm(rig, but=[100])
    assert (rig.writes(), rig.pve.guest(100).status) == ([], "running")


def test_a_vm_that_an_admin_has_protected_is_kept_with_its_address(rig):
    start(rig)
    leave_behind(rig)
    rig.pve.edit_guest(100, protection=1)
    rig.pve.set_host("pve2", "online")
    leftover_reaches(rig, "VMProtected", saying="spec.abandon")
    assert claim_owners(rig) == {CLAIM: [LEFTOVER]}
    rig.pve.edit_guest(100, protection=None)
    ends_with_its_vm(rig)


def test_nothing_is_done_to_its_vm_through_a_host_without_quorum(rig):
    start(rig)
    leave_behind(rig)
    rig.pve.calls.clear()
    rig.pve.set_quorum(False)
    rig.pve.set_host("pve2", "online")
    leftover_reaches(rig, "ProxmoxUnreachable", saying="no quorum")
    assert rig.pve.calls.matching("WRITE") == []
    rig.pve.set_quorum(True)
    ends_with_its_vm(rig)


@pytest.mark.parametrize("with_configs", [False, True], ids=["its folder stays", "its folder goes"])
def test_nothing_more_is_waited_for_once_the_host_is_removed(rig, with_configs):
    storages = [{"name": "nfs", "type": "nfs", "content": ["images", "iso"]}]
    start(
        rig,
        a_lab(storages=storages, guests=[a_template(scsi0="nfs:9000/base-9000-disk-0.qcow2,size=20G")]),
        joins=False,
    )
    leave_behind(rig)
    rig.pve.remove_host("pve2", with_configs=with_configs)

    rig.gone("m", PROXMOX_LEFTOVER)
    eventually(lambda: claim_owners(rig) == {})
    assert rig.pve.isos() == []
    assert ("/etc/pve/nodes/pve2/qemu-server/100.conf" in dict(rig.events("m")).get("HostRemoved", "")) != with_configs


def test_a_vm_that_ha_will_recover_from_a_removed_host_is_waited_for(rig):
    start(rig)
    rig.pve.set_timing(ha_fence=10)
    rig.pve.set_ha(100)
    leave_behind(rig)
    rig.pve.remove_host("pve2")
    leftover_reaches(rig, "HostOffline", saying="HA is going to bring VM 100 to another host")
    rig.gone("m", PROXMOX_LEFTOVER)
    rig.assert_nothing_left()


def test_deleting_it_or_its_cluster_waits_for_the_vm(rig):
    rig.start()
    rig.cluster(credentialsRef=rig.credentials("login", rig.pve.env()))
    rig.joined(rig.machine(**ON_PVE2))
    lose(rig, "pve2")
    rig.delete("c", capi.CLUSTER)
    message = rig.reaches("Deleting", "c", resource=PROXMOX_CLUSTER, saying="ProxmoxLeftover")
    assert "spec.abandon" in message
    rig.delete("m", PROXMOX_LEFTOVER)
    rig.polls()
    assert claim_owners(rig) == {CLAIM: [LEFTOVER]}

    ends_with_its_vm(rig)
    rig.gone("c", capi.CLUSTER)


@pytest.mark.parametrize("trouble", [None, "it is being deleted", "Proxmox is down", "its record is unreadable"])
def test_an_admin_can_give_the_vm_up(rig, trouble):
    start(rig)
    leave_behind(rig)
    rig.pve.calls.clear()
    if trouble == "it is being deleted":
        rig.delete("m", PROXMOX_LEFTOVER)
    elif trouble == "Proxmox is down":
        rig.pve.faults.drop("*", "*", times=None)
        leftover_reaches(rig, "ProxmoxUnreachable")
    elif trouble:
        rig.patch("m", {"metadata": {"annotations": {RECORD_ANNOTATION: "{"}}}, PROXMOX_LEFTOVER)
        leftover_reaches(rig, "UnreadableRecord")

    rig.patch("m", {"spec": {"abandon": True}}, PROXMOX_LEFTOVER)
    rig.gone("m", PROXMOX_LEFTOVER)
    eventually(lambda: claim_owners(rig) == {})
    rig.pve.set_host("pve2", "online")
    rig.polls()
    assert (rig.writes(), rig.pve.guest(100).status) == ([], "running")
    assert trouble or "remove that VM by hand" in dict(rig.events("m"))["Abandoned"]


def test_a_record_and_finalizer_that_a_tool_strips_are_put_back(rig):
    start(rig)
    leave_behind(rig)
    rig.patch("m", {"metadata": {"annotations": None, "finalizers": None}}, PROXMOX_LEFTOVER)
    eventually(lambda: finalizers_of(rig.get("m", PROXMOX_LEFTOVER)) == [LEFTOVER_FINALIZER])
    ends_with_its_vm(rig)


def test_it_does_nothing_while_its_cluster_is_paused(rig):
    start(rig)
    leave_behind(rig)
    rig.patch("c", {"spec": {"paused": True}}, capi.CLUSTER)
    rig.reaches("Paused", type="Paused", resource=PROXMOX_LEFTOVER)
    rig.pve.set_host("pve2", "online")
    rig.polls(5)
    assert rig.pve.guest(100).status == "running"
    rig.patch("c", {"spec": {"paused": False}}, capi.CLUSTER)
    ends_with_its_vm(rig)


def test_it_is_charged_to_its_host_and_to_no_quota(rig):
    rig.create(PROXMOX_QUOTA, "all", spec={"namespaces": [rig.namespace], "hard": {"machines": 1}})
    start(rig)
    rig.pve.set_timing(stats_expiry=0)  # so that its row has no size
    leave_behind(rig)
    assert rig.provisioned(rig.machine("next"))["spec"]["virtualMachineID"] == 101

    def charge():
        status = rig.get("pve2", PROXMOX_HOST)["status"]
        return status["charged"]["memoryMiB"], status["machines"]

    let_pass(1.5)
    assert (charge(), rig.get("all", PROXMOX_QUOTA)["status"]["used"]["machines"]) == ((4096, 0), "1")
    rig.pve.set_host("pve2", "online")
    eventually(lambda: charge() == (0, 0))


@pytest.mark.parametrize("how", ["move", "restore"])
def test_it_and_its_namesake_keep_their_own_claims_through_a(rig, how):
    start(rig)
    leave_behind(rig)
    rig.joined(rig.machine())
    assert (rig.vm().vmid, address_of(rig)) == (101, ["192.0.2.21"])

    if how == "move":
        move(rig)
    else:
        objects = backup.back_up(rig)
        rig.stop_controller()
        backup.wipe(rig)
        backup.restore(rig, objects)
        rig.start_controller()
    leftover_reaches(rig, "HostOffline")
    eventually(lambda: claim_owners(rig) == {CLAIM: [LEFTOVER], "m-net0-01-inet": ["ProxmoxMachine"]})
    assert [owner["kind"] for owner in owners_of(rig.get("m", PROXMOX_LEFTOVER))] == ["ProxmoxCluster"]

    rig.pve.set_host("pve2", "online")
    rig.gone("m", PROXMOX_LEFTOVER)
    eventually(lambda: claim_owners(rig) == {"m-net0-01-inet": ["ProxmoxMachine"]})
    assert [(vm.vmid, vm.status) for vm in rig.vms().values()] == [(101, "running")]


def test_a_namesake_that_names_its_vm_does_not_adopt_it(rig):
    spec = start(rig)["spec"]
    leave_behind(rig)
    rig.machine(providerID=spec["providerID"], virtualMachineID=100)
    rig.reaches("NotAdopted", saying="belongs to the ProxmoxLeftover m")
    rig.delete()
    rig.gone()
    assert claim_owners(rig) == {CLAIM: [LEFTOVER]}
    ends_with_its_vm(rig)


def test_a_namesake_that_is_lost_too_gets_a_leftover_of_its_own(rig):
    start(rig, a_lab(hosts=5))
    leave_behind(rig)
    rig.joined(rig.machine(allowedNodes=["pve3"]))
    second = f"m-{rig.record()['token'][:8]}"
    leave_behind(rig, host="pve3")
    leftover_reaches(rig, "HostOffline", second, saying="VM 101 is on pve3")

    rig.pve.set_host("pve3", "online")
    rig.gone(second, PROXMOX_LEFTOVER)
    eventually(lambda: (list(rig.vms()), claim_owners(rig)) == ([100], {CLAIM: [LEFTOVER]}))
    ends_with_its_vm(rig)


@pytest.mark.parametrize("decision", ["delete the Machine", "abandon"])
def test_it_leaves_the_vm_alone_while_a_restored_machine_has_the_same_record(rig, decision):
    machine = start(rig)
    leave_behind(rig)
    rig.kube.create(PROXMOX_MACHINE, backup.exported(machine))
    rig.owner_for("m")
    rig.pve.set_host("pve2", "online")
    leftover_reaches(rig, "OwnershipUnproven", saying="the ProxmoxMachine m has the same VM")
    rig.provisioned()

    if decision == "abandon":
        rig.patch("m", {"spec": {"abandon": True}}, PROXMOX_LEFTOVER)
        rig.gone("m", PROXMOX_LEFTOVER)
        rig.polls()
        assert (rig.vm().status, claim_owners(rig)) == ("running", {CLAIM: ["ProxmoxMachine"]})
    else:
        rig.delete()
        ends_with_its_vm(rig)


def test_a_restored_one_spares_a_vm_that_was_abandoned_and_then_adopted_under_a_new_token(rig):
    spec = start(rig)["spec"]
    leave_behind(rig)
    saved = backup.exported(rig.get("m", PROXMOX_LEFTOVER))
    rig.patch("m", {"spec": {"abandon": True}}, PROXMOX_LEFTOVER)
    rig.gone("m", PROXMOX_LEFTOVER)
    rig.pve.edit_guest(100, description=None)  # as on a VM that CAPMOX made
    rig.pve.set_host("pve2", "online")
    rig.joined(rig.machine(providerID=spec["providerID"], virtualMachineID=100))
    rig.pve.calls.clear()

    rig.kube.create(PROXMOX_LEFTOVER, saved)

    rig.polls(5)
    assert rig.writes() == []
    leftover_reaches(rig, "OwnershipUnproven", saying="the ProxmoxMachine m has the same VM")
    rig.delete()
    ends_with_its_vm(rig)


@pytest.mark.parametrize("edit", ["its name", "every name"])
def test_a_copy_has_no_say_over_the_vm_or_its_claims(rig, edit):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine("original", **ON_PVE2))
    leave_behind(rig, "original")
    leftover = rig.get("original", PROXMOX_LEFTOVER)
    copy = backup.copy_of(leftover, "original" if edit == "every name" else "?", "copy")
    rig.kube.create(PROXMOX_LEFTOVER, copy | {"metadata": copy["metadata"] | {"name": "copy"}})
    leftover_reaches(rig, "CopiedRecord", "copy")

    rig.delete("copy", PROXMOX_LEFTOVER)
    rig.gone("copy", PROXMOX_LEFTOVER)
    assert claim_owners(rig) == {"original-net0-00-inet": [LEFTOVER]}
    ends_with_its_vm(rig, "original")


def test_a_controller_with_a_watch_filter_sees_its_own_leftovers(rig):
    label = {"metadata": {"labels": {names.WATCH_FILTER_LABEL: "ours"}}}
    start(rig)
    rig.patch("c", label, PROXMOX_CLUSTER)
    rig.patch("m", label)
    rig.restart_controller(watch_filter="ours")
    leave_behind(rig)

    ends_with_its_vm(rig)


def test_without_the_crd_the_controller_starts_and_the_machine_keeps_its_finalizer(stepped):
    rig, api = stepped, stepped.world.api
    del api.kinds[PROXMOX_LEFTOVER.group, PROXMOX_LEFTOVER.plural]
    start(rig)
    lose(rig, "pve2")
    rig.delete()
    rig.reaches("LeftoverRefused", saying="the kind ProxmoxLeftover is not installed; apply this release's CRDs")
    assert (finalizers_of(rig.get()), claim_owners(rig)) == ([names.MACHINE_FINALIZER], {CLAIM: ["ProxmoxMachine"]})

    api.install(crd for crd in crds() if key_of(crd).name.startswith(PROXMOX_LEFTOVER.plural))
    rig.gone()
    ends_with_its_vm(rig)


@pytest.mark.servers
def test_doctor_takes_its_vm_for_no_orphan_and_hosts_charges_it(rig, api_server):
    start(rig, joins=False)
    rig.pve.set_timing(stats_expiry=0)
    leave_behind(rig)
    env, arguments = rig.pve.env(), ["-o", "json", "--kubeconfig", api_server.kubeconfig]
    hosts = {each["name"]: each for each in json.loads(run(env, "hosts", *arguments).stdout)["hosts"]}
    assert (hosts["pve2"]["memoryMiB"]["charged"], hosts["pve2"]["machines"]) == (4096, 0)

    rig.stop_controller()
    rig.pve.set_host("pve2", "online")
    checks = json.loads(run(env, "doctor", *arguments).stdout)["checks"]
    assert [each["message"] for each in checks if each["check"] == "orphans"] == [
        "there are 1 VM and 1 ISO of capmox-py, and machines own them all"
    ]


def leave_behind_in_mid_migration(rig):
    """The source, pve2, is lost while VM 100 of 4 GiB is on its way to pve3."""
    start(rig)
    rig.patch("m", {"spec": {"allowedNodes": None}})
    rig.host("pve3")
    hold = rig.pve.faults.hold_task("qmigrate")
    move_to(rig, "pve3")
    hold.wait()
    leave_behind(rig)
    rig.polls(10)


def test_a_leftover_is_charged_to_the_target_of_its_migration_too_and_keeps_no_turn(rig):
    leave_behind_in_mid_migration(rig)
    assert charged_gib(rig, "pve2", "pve3") == [4, 4]

    rig.joined(rig.machine("other", allowedNodes=["pve1"]))
    rig.patch("other", {"spec": {"allowedNodes": None}})
    move_to(rig, "pve3", "other")
    arrives(rig, "pve3", "other")


@pytest.mark.parametrize("host", ["pve2", "pve3"])
def test_a_leftover_ends_its_migration_wherever_the_vm_turns_up(rig, host):
    leave_behind_in_mid_migration(rig)

    if host == "pve2":
        rig.pve.set_host("pve2", "online")
    else:
        rig.pve.migrate_guest(100, "pve3")
    leftover_reaches(rig, "VMLocked", saying=f"broke off, and left it locked on {host}")
    rig.pve.clear_up_migration(100)

    rig.gone("m", PROXMOX_LEFTOVER)
    assert rig.vms() == {}
    eventually(lambda: charged_gib(rig, "pve2", "pve3") == [0, 0])
