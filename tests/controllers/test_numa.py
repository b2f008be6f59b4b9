"""NUMA hints and sizing, as they arrive in the VM's config. The simulator starts a VM only if Proxmox would."""

import pytest

from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually

TOPOLOGY = [
    {"id": 0, "cpus": "0-7,16-23", "memoryMiB": 32768, "distances": [10, 21]},
    {"id": 1, "cpus": "8-15,24-31", "memoryMiB": 32768, "distances": [21, 10]},
]


def numa_entries(vm):
    return {key: value for key, value in vm.config.items() if key.startswith("numa") and key != "numa"}


def test_an_odd_size_is_bound_beside_a_strangers_guest_on_a_template_with_its_own_layout(rig):
    inherited = {"numa": 1, "hotplug": "disk,memory", **{f"numa{n}": f"cpus={n},memory=1024" for n in (0, 1)}}
    bound = {"memory": 8192, "numa": 1, "numa0": "cpus=0,hostnodes=0,memory=8192,policy=bind"}
    rig.start(a_lab(hosts=1, guests=[a_template(**inherited), {"vmid": 500, "host": "pve1", "config": bound}]))
    rig.cluster(schedulerHints={"numa": {}})

    assert rig.provisioned(rig.machine("narrow", numCores=3, memoryMiB=3080))["status"]["numaNodes"] == [1]
    assert numa_entries(rig.vm("narrow")) == {"numa0": "cpus=0-2,hostnodes=1,memory=3080,policy=preferred"}
    assert rig.vm("narrow").config["hotplug"] == "disk"

    assert rig.provisioned(rig.machine("wide", numCores=5, memoryMiB=40968))["status"]["numaNodes"] == [0, 1]
    assert numa_entries(rig.vm("wide")) == {
        "numa0": "cpus=0-2,hostnodes=0,memory=20484,policy=preferred",
        "numa1": "cpus=3-4,hostnodes=1,memory=20484,policy=preferred",
    }


def test_the_strict_policies_bind_or_wait_and_a_machines_own_hint_wins(rig):
    rig.start(a_lab(hosts=1))
    rig.host("pve1", numaNodes=TOPOLOGY)
    rig.reaches("TakesMachines", "pve1", resource=PROXMOX_HOST)
    rig.cluster(schedulerHints={"numa": {"policy": "single-numa-node"}})
    rig.provisioned(rig.machine("small"))
    assert numa_entries(rig.vm("small")) == {"numa0": "cpus=0-1,hostnodes=0,memory=4096,policy=bind"}

    rig.reaches("WaitingForHost", rig.machine("large", memoryMiB=40960), saying="0/1 hosts fit: 1 numa")
    rig.patch("large", {"spec": {"schedulerHints": {"numa": {"policy": "restricted"}}}})
    assert rig.provisioned("large")["status"]["numaNodes"] == [0, 1]

    rig.provisioned(rig.machine("free", schedulerHints={"numa": {"policy": "none"}}))
    assert not any(key.startswith("numa") for key in rig.vm("free").config)


def test_pinning_says_what_it_lacks_before_cloning_and_outlasts_its_ticket(rig):
    rig.start(a_lab(hosts=1))
    rig.cluster(schedulerHints={"numa": {"pinCPUs": True}})
    rig.reaches("InvalidConfiguration", rig.machine(), saying="root@pam")

    rig.patch("c", {"spec": {"credentialsRef": rig.credentials("root", rig.pve.env("root@pam"))}}, PROXMOX_CLUSTER)
    rig.reaches("WaitingForHost", saying="numaNodes")
    assert rig.writes() == []

    rig.pve.age_tickets(3 * 3600)
    rig.host("pve1", numaNodes=TOPOLOGY)
    rig.provisioned()
    assert rig.vm().config["affinity"] == "0-7,16-23"


def test_best_effort_starts_unbound_when_an_estimated_node_does_not_exist(rig):
    host = {"name": "pve1", "memoryGiB": 64, "cpus": 32, "sockets": 2, "numaNodes": 1}
    rig.start(a_lab([host]))
    rig.cluster(schedulerHints={"numa": {}})

    assert "numaNodes" not in rig.provisioned(rig.machine(memoryMiB=40960))["status"]
    assert numa_entries(rig.vm()) == {}
    assert "pve1 has no NUMA node 1" in eventually(lambda: dict(rig.events("m"))["NumaNodeMissing"])

    rig.provisioned(rig.machine("next"))
    assert len(rig.pve.tasks("qmstart")) == 3  # the lesson is kept


def test_a_strict_policy_starts_unbound_on_a_host_that_proves_to_have_one_node(rig):
    rig.start(a_lab([{"name": "pve1", "memoryGiB": 64, "cpus": 32, "sockets": 2, "numaNodes": 1}]))
    rig.cluster(schedulerHints={"numa": {"policy": "restricted"}})

    rig.provisioned(rig.machine(memoryMiB=40960))
    assert numa_entries(rig.vm()) == {}


def test_a_strict_policy_never_starts_unbound_on_a_host_with_several_nodes(rig):
    rig.start(a_lab([{"name": "pve1", "memoryGiB": 64, "cpus": 32, "sockets": 4, "numaNodes": 2}]))
    rig.cluster(schedulerHints={"numa": {"policy": "restricted"}})

    rig.reaches("PoweringOnFailed", rig.machine(memoryMiB=40960, numCores=3))
    assert "delete the Machine" in eventually(lambda: dict(rig.events("m"))["NumaNodeMissing"])
    assert rig.vm().status == "stopped"


def test_a_templates_own_binding_goes_on_a_host_that_lacks_its_node(rig):
    template = a_template(memory=4096, numa=1, numa0="cpus=0-1,hostnodes=1,memory=4096,policy=bind")
    rig.start(a_lab([{"name": "pve1", "memoryGiB": 64, "cpus": 32}], guests=[template]))
    rig.cluster()

    rig.provisioned(rig.machine())
    assert numa_entries(rig.vm()) == {}


def test_hugepages_for_more_sockets_than_the_host_has_nodes_come_from_those_that_it_has(rig):
    rig.start(a_lab([{"name": "pve1", "memoryGiB": 64, "cpus": 32}], guests=[a_template(numa=1, hugepages="2")]))
    rig.cluster()

    assert rig.provisioned(rig.machine(numSockets=2))["status"]["numaNodes"] == [0]
    assert "takes its hugepages from" in eventually(lambda: dict(rig.events("m"))["NumaNodeMissing"])


def test_an_override_and_a_limit_range_size_the_vm_and_show_in_its_status(rig):
    rig.start()
    percentages = {"memoryRequestToLimitPercent": 50, "limitCPUToMemoryPercent": 50, "cpuRequestToLimitPercent": 20}
    rig.cluster(resourceOverride=percentages, limitRange={"max": {"memoryMiB": 8192}, "default": {"memoryMiB": 5120}})
    rig.reaches("OutsideLimitRange", rig.machine("huge", memoryMiB=16384), saying="8192")

    size = rig.joined(rig.machine(memoryMiB=None))["status"]["size"]
    assert size == {
        "memoryMiB": 5120,
        "memoryRequestMiB": 2560,
        "sockets": 1,
        "cores": 3,
        "cpuRequest": "500m",
        "cpuLimit": "2500m",
    }
    wanted = {"memory": "5120", "balloon": "2560", "cores": "3", "cpulimit": "2.5", "cpuunits": "50"}
    assert {key: str(rig.vm().config[key]) for key in wanted} == wanted
    assert (len(rig.vms()), rig.vm().boot.memory_mib) == (1, 5120)


@pytest.mark.parametrize(("balloon", "warned"), [(0, True), (None, False)])
def test_overcommitting_without_a_balloon_device_is_worth_a_warning(rig, balloon, warned):
    rig.start(a_lab(hosts=1, guests=[a_template(balloon=balloon)]))
    rig.cluster(schedulerHints={"memoryAdjustment": 300})
    rig.provisioned(rig.machine(memoryMiB=131072))

    eventually(lambda: "Provisioned" in dict(rig.events("m")))
    assert ("NoBalloonDevice" in dict(rig.events("m"))) == warned
