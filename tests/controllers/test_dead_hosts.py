"""A host that dies or hangs holds up its own machines and no others."""

import pytest

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually

NO_CHECKS = {"skipQemuGuestAgent": True}


def test_a_host_that_dies_while_a_machine_waits_to_clone_does_not_get_it(rig):
    rig.start(clones_per_storage=1)
    held = rig.pve.faults.hold_task("qmclone")
    rig.cluster()
    rig.machine("first", allowedNodes=["pve1"])
    held.wait()
    rig.machine(allowedNodes=["pve2", "pve3"])
    rig.reaches("Cloning", saying="its turn")
    assert rig.record()["placement"]["host"] == "pve2"

    rig.pve.set_host("pve2", "offline")
    rig.polls()
    held.release()
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve3"


def test_the_host_that_runs_a_clone_dies(rig):
    tagged = [a_template(9000, "pve1", tags="k8s"), a_template(9001, "pve2", tags="k8s")]
    by_tags = {"sourceNode": None, "templateID": None, "templateSelector": {"matchTags": ["k8s"]}}
    rig.start(a_lab(guests=tagged), clones_per_storage=1)
    held = rig.pve.faults.hold_task("qmclone", stage="named")
    rig.cluster()
    rig.machine(allowedNodes=["pve1"], **by_tags)
    held.wait()
    rig.pve.set_host("pve1", "offline")

    rig.reaches("HostUnreachable", saying="pve1")
    assert rig.provisioned(rig.machine("other", **by_tags))["status"]["proxmoxNode"] != "pve1"
    assert [write.vmid for write in rig.writes("clone")] == [100, 101]

    rig.pve.set_host("pve1", "online")
    rig.reaches("CloneInterrupted", saying="qm unlock 100")
    rig.pve.remove_guest(100)
    rig.provisioned()


def test_the_host_that_a_clone_is_bound_for_dies(rig):
    rig.start()
    held = rig.pve.faults.hold_task("qmclone")
    rig.cluster()
    rig.machine(allowedNodes=["pve2", "pve3"])
    held.wait()
    rig.pve.set_host("pve2", "offline")
    held.release()

    rig.reaches("HostUnreachable", saying="pve2")
    assert rig.provisioned(rig.machine("other", allowedNodes=["pve2", "pve3"]))["status"]["proxmoxNode"] == "pve3"
    rig.pve.set_host("pve2", "online")
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve2"
    assert len(rig.writes("clone")) == 2


def test_a_machine_on_a_dead_host_is_not_ready_and_is_not_let_go(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine(allowedNodes=["pve2"]))
    rig.pve.set_host("pve2", "offline")
    rig.reaches("HostOffline", saying="pve2")

    rig.delete()
    rig.reaches("HostUnreachable", saying="pve2")
    rig.pve.set_host("pve2", "online")
    rig.gone()
    rig.assert_nothing_left()


@pytest.mark.parametrize("waits_for", ["its start", "its agent"])
def test_a_vm_that_is_recovered_from_a_dead_host_is_finished_where_it_is(rig, waits_for):
    shared = {"name": "nfs", "type": "nfs", "shared": True, "content": ["images", "iso"]}
    rig.start(a_lab(storages=[shared], guests=[a_template(scsi0="nfs:9000/base-9000-disk-0.qcow2,size=20G")]))
    rig.pve.set_timing(boot=600)
    if waits_for == "its start":
        rig.pve.faults.hold_task("qmstart")
    rig.cluster()
    rig.reaches("Starting" if waits_for == "its start" else "WaitingForGuestAgent", rig.machine(allowedNodes=["pve2"]))
    rig.pve.set_host("pve2", "offline")
    rig.reaches("HostUnreachable")

    rig.pve.set_timing(boot=0)
    rig.pve.migrate_guest(100, "pve3")
    assert rig.provisioned()["status"]["proxmoxNode"] == "pve3"


def test_a_host_without_quorum_is_not_believed_that_the_others_are_down(rig):
    rig.start()
    rig.cluster()
    rig.joined(rig.machine(allowedNodes=["pve2"]))
    rig.pve.set_quorum(False)
    rig.pve.faults.before("GET", "/cluster/resources", lambda _: [rig.pve.set_host(f"pve{n}", "offline") for n in "23"])

    rig.reaches("ProxmoxUnreachable", "c", resource=PROXMOX_CLUSTER, saying="has no quorum")
    rig.polls()
    assert rig.condition()["status"] == "True"


@pytest.mark.servers
@pytest.mark.slow
def test_a_host_that_hangs_does_not_use_up_the_workers(rig):
    rig.start(concurrency=3)
    rig.cluster()
    stuck = [rig.machine(f"stuck{n}", allowedNodes=["pve2"], checks=NO_CHECKS) for n in range(5)]
    for name in stuck:
        rig.joined(name)
    rig.pve.set_host("pve2", "hanging")  # for 30 s a call
    for name in stuck:
        rig.delete(name)
    eventually(
        lambda: rig.pve.calls.peak_in_flight["pve2"] == 2 and "deletionTimestamp" in rig.get(stuck[-1])["metadata"]
    )

    rig.machine(allowedNodes=["pve1"])
    eventually(lambda: rig.condition().get("reason") == "Provisioned", timeout=9)  # before any call has timed out
    assert rig.pve.calls.peak_in_flight["pve2"] == 2
    rig.pve.set_host("pve2", "online")
    for name in stuck:
        rig.gone(name)


@pytest.mark.parametrize("reply", ["arrives", pytest.param("is lost", marks=pytest.mark.servers)])
def test_the_next_url_takes_over_when_the_first_host_dies(rig, reply):
    rig.start(controller=False)
    urls = f"{rig.pve.url_of('pve3')},{rig.pve.url_of('pve2')}"
    rig.start_controller(environment=rig.pve.env() | {"PROXMOX_URL": urls})
    if reply == "arrives":
        rig.pve.faults.before("GET", "*/tasks/*/status", lambda _: rig.pve.set_host("pve3", "offline"))
    else:
        rig.pve.faults.after("POST", "*/clone", lambda _: rig.pve.set_host("pve3", "offline"))
    rig.cluster(allowedNodes=["pve1"])

    rig.provisioned(rig.machine())
    assert len(rig.pve.calls.matching("POST", "*/clone")) == 1
