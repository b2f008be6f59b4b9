"""What a machine costs in calls and writes. These are counts, so they hold on any hardware."""

from collections import Counter

import pytest

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.controllers.machine.reconciler import MachineReconciler
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually

SLOW = {"clone": 2, "task": 1.5, "boot": 2, "cloud_init": 2}
MOST_CALLS, MOST_WRITES = 24, 15  # for one machine, from its creation until its ISO is gone


def share_out(rig):
    """Gives the namespace a quota, which each placement is checked against."""
    rig.quota("team", hard={"memory": "1Pi", "cpu": 1000, "machines": 100, "storage": "1Pi"}, maxPriority=100)


def ranked(priority):
    return {"schedulerHints": {"priority": priority, "preemptible": True}}


def reconciles(rig):
    samples = (sample for metric in rig.manager.metrics.registry.collect() for sample in metric.samples)
    totals = (sample for sample in samples if sample.name == "capmox_py_reconciles_total")
    return sum(sample.value for sample in totals if sample.labels["controller"] == "machine")


def rest(rig):
    """Until a few listings have gone by without a reconcile."""

    def is_quiet():
        before = reconciles(rig)
        rig.polls(2)
        return reconciles(rig) == before

    eventually(is_quiet)


@pytest.mark.parametrize("hosts", [3, 32])
def test_one_more_machine_takes_at_most_24_calls_however_many_hosts_there_are(rig, hosts):
    rig.start(a_lab(hosts=hosts), poll_seconds=600)
    share_out(rig)
    rig.cluster(schedulerHints={"numa": {}})
    rig.joined(rig.machine("first", **ranked(1)))
    rig.core.hold_nodes()
    rig.pve.calls.clear()

    rig.provisioned(rig.machine(**ranked(2)))
    # A listing under a second old is shared, and a step that meets a conflict in Kubernetes looks at the VM again.
    timed = ("GET /cluster/resources", "GET /nodes/{node}/qemu/{vmid}/config")
    probes = sum(":probe:" in call.path for call in rig.pve.calls)  # only of a host that has not just answered
    probes += rig.pve.calls.counts["GET /nodes/{node}/network"]  # once for a host, and then in place of the probe
    assert sum(count for call, count in rig.pve.calls.counts.items() if call not in timed) - probes == 13
    until_provisioned = rig.pve.calls.total
    assert until_provisioned <= 20

    rig.pve.calls.clear()
    rig.core.release_nodes()
    rig.joined()
    assert [call.method for call in rig.pve.calls] == ["GET", "PUT", "DELETE"]
    assert until_provisioned + rig.pve.calls.total <= MOST_CALLS


def test_numa_costs_one_call_for_each_foreign_vm_which_the_next_machine_shares(rig):
    strangers = [{"vmid": vmid, "host": "pve1", "config": {"memory": 512}} for vmid in range(500, 510)]
    rig.start(a_lab(guests=[a_template(), *strangers]))
    rig.cluster(schedulerHints={"numa": {}})
    rig.provisioned(rig.machine("first"))
    rig.provisioned(rig.machine("second"))

    asked = Counter(int(call.params.get("vmid", 0)) for call in rig.pve.calls)
    assert [asked[stranger["vmid"]] for stranger in strangers] == [1] * 10


@pytest.mark.parametrize(("timing", "own_writes"), [({}, 6), (SLOW, 10)], ids=["at once", "every step is reported"])
def test_a_machine_takes_at_most_15_writes_to_kubernetes(stepped, timing, own_writes):
    kubernetes_writes = stepped.count_kubernetes_writes()
    stepped.start()
    share_out(stepped)
    stepped.cluster()
    stepped.joined(stepped.machine("first", **ranked(1)))
    rest(stepped)
    stepped.pve.set_timing(**timing)
    kubernetes_writes.clear()

    stepped.joined(stepped.machine(**ranked(2)))
    rest(stepped)
    assert Counter(kubernetes_writes) == {
        "ProxmoxMachine": own_writes,
        "IPAddressClaim": 1,
        "ProxmoxCluster": 1,  # status.nodeLocations
        "Machine": 1,  # its host label
        "ProxmoxQuota": 1,  # status.used
    }
    assert len(kubernetes_writes) <= MOST_WRITES


def test_idle_and_waiting_machines_cost_only_the_listing_also_after_a_restart(rig):
    kubernetes_writes = rig.count_kubernetes_writes()
    rig.start()
    share_out(rig)
    rig.cluster()
    for index in range(3):
        rig.joined(rig.machine(f"m{index}", **ranked(index)))
    for index in range(3):  # only now, or the figures in their messages would be from before the others were placed
        rig.reaches("WaitingForHost", rig.machine(f"large{index}", memoryMiB=131072, **ranked(index + 1)))
    eventually(lambda: len(rig.get("c", PROXMOX_CLUSTER)["status"]["nodeLocations"]["workers"]) == 3)
    rest(rig)
    kubernetes_writes.clear()
    rig.pve.calls.clear()

    before = reconciles(rig)
    rig.polls(5)
    assert (reconciles(rig), list(rig.pve.calls.counts)) == (before, ["GET /cluster/resources"])

    rig.restart_controller()
    eventually(lambda: reconciles(rig) >= 6)
    rest(rig)
    assert kubernetes_writes == []
    assert [call.path for call in rig.pve.calls if call.params.get("vmid") not in (None, "9000", 9000)] == []


def test_after_a_restart_a_new_machine_goes_before_those_that_only_need_a_look(stepped, monkeypatch):
    stepped.start()
    stepped.cluster()
    stepped.joined(stepped.machine("a"))
    stepped.stop_controller()
    stepped.machine("z")
    eventually(lambda: stepped.get("z")["metadata"]["ownerReferences"])
    taken, reconcile = [], MachineReconciler.__call__
    monkeypatch.setattr(MachineReconciler, "__call__", lambda self, key: taken.append(key.name) or reconcile(self, key))

    stepped.start_controller()
    stepped.provisioned("z")
    assert taken[0] == "z"


def test_when_proxmox_answers_again_a_new_machine_goes_first(stepped):
    stepped.start()
    stepped.cluster()
    stepped.joined(stepped.machine("a"))
    stepped.reaches("WaitingForHost", stepped.machine("z", memoryMiB=2**21))

    stepped.manager._triggers.connection_changed(stepped.key("c"))

    assert stepped.manager._queues.machines.take().name == "z"


def test_a_backup_of_a_foreign_vm_wakes_no_waiting_machine(rig):
    rig.start(a_lab(hosts=1, guests=[a_template(), {"vmid": 500, "host": "pve1", "config": {"memory": 65536}}]))
    rig.cluster()
    rig.reaches("WaitingForHost", rig.machine())
    rest(rig)
    before = reconciles(rig)

    for lock in ("backup", None):
        rig.pve.lock_guest(500, lock)
        rig.polls(3)
    assert reconciles(rig) == before


@pytest.mark.servers
def test_a_burst_leaves_one_of_a_hosts_three_api_workers_free(rig):
    rig.start(a_lab(hosts=2), clones_per_storage=10)
    rig.pve.set_timing(boot=1, agent_ping=0.2)
    rig.cluster(allowedNodes=["pve2"])
    rig.deployment("workers", 8)

    rig.all_provisioned(8)
    assert rig.pve.calls.peak_in_flight["pve2"] == 2
