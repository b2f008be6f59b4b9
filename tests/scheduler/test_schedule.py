"""Whole decisions: the sample datacenter, the order of the rules, and what a waiting machine is told."""

from capmox_py.datacenter.inventory import Guest
from capmox_py.scheduler.decision import Refusal
from capmox_py.scheduler.options import vm_options
from tests.scheduler.builders import Datacenter, a_datacenter, a_member, a_request, a_taint, host_of, refusals


def test_the_sample_cluster_on_the_sample_datacenter():
    lab = Datacenter().host("pve1", 128, 64, sockets=2).host("pve2", 128, 64, sockets=2).host("pve3", 64, 32)
    lab.host("pve4", 256, 64, state="maintenance").template()
    lab.bound_guest("pve1", node=0, gib=56, vcpus=16).guest("pve3", 48, 8, "stopped").guest(
        "pve2", 1, 1, container=True
    )
    shared = {
        "hints": {"memoryAdjustment": 95, "numa": {"policy": "best-effort"}},
        "cluster": {"allowedNodes": ["pve1", "pve2", "pve3", "pve4"]},
    }

    small = [lab.place(a_request(a_member(f"s{n}", "small"), gib=8, vcpus=4, **shared)) for n in range(3)]
    requests = [a_request(a_member(deployment="large"), gib=96, vcpus=16, **shared) for _ in range(2)]
    first, second = map(lab.place, requests)

    assert {host_of(each): each.placement.numa.nodes for each in small} == {"pve1": [1], "pve2": [0], "pve3": []}
    assert first.message == "1/4 hosts fit; chose pve2 on NUMA nodes 0, 1"
    assert vm_options(first.placement, requests[0].machine, lab.configs[9000]) == {
        "memory": 98304,
        "sockets": 1,
        "cores": 16,
        "numa": 1,
        "numa0": "cpus=0-7,hostnodes=0,memory=49152,policy=preferred",
        "numa1": "cpus=8-15,hostnodes=1,memory=49152,policy=preferred",
    }
    assert (second.placement, second.reason, second.rules) == (None, "WaitingForHost", {"memory", "state"})
    assert second.message == (
        "0/4 hosts fit: 3 memory, 1 state. "
        "pve1: needs 98304 MiB; 58982 MiB of 124518 left at 95%. "
        "The largest holders of memory on pve1: guest-101 (57344 MiB), s1 (8192 MiB). "
        "pve2: needs 98304 MiB; 16998 MiB of 124518 left at 95%. "
        "pve3: needs 98304 MiB; 4915 MiB of 62259 left at 95%. "
        "pve4: is in HA maintenance"
    )


def test_the_total_is_the_weighted_sum_and_names_break_ties():
    decision = a_datacenter(3).decide(a_request(gib=16, vcpus=16))

    assert (host_of(decision), decision.reason) == ("pve1", "")
    for verdict in decision.verdicts:
        assert list(verdict.scores.items()) == [("taints", 100), ("spread", 100), ("numa", 100), ("fit", 62)]
        assert verdict.total == 662


def test_a_host_is_refused_by_the_first_rule_that_objects():
    lab = a_datacenter(2, gib=8).host("pve3", 8, taints=[a_taint("gpu:NoSchedule")])
    lab.host("pve4", 8, state="offline", taints=[a_taint("gpu:NoSchedule")])

    assert lab.decide(a_request(gib=16)).message == (
        "0/4 hosts fit: 2 memory, 1 taints, 1 state. pve1, pve2: needs 16384 MiB; 8192 MiB of 8192 left at 100%. "
        "pve3: needs a toleration for gpu:NoSchedule. pve4: is offline"
    )


def test_only_the_nearest_misses_are_spelt_out():
    lab = Datacenter().template()
    for number in range(1, 9):
        lab.host(f"pve{number}", gib=number)

    summary, *misses = lab.decide(a_request(gib=16)).message.split(". ")

    assert summary == "0/8 hosts fit: 8 memory"
    assert [miss.partition(":")[0] for miss in misses] == ["pve8", "pve7", "pve6", "pve5", "pve4"]


def test_the_message_stands_while_usage_drifts():
    lab = a_datacenter(2, gib=8).storage("ceph", ["pve2"], shared=True, used=960).guest("pve1", 6, vmid=100)
    before = lab.decide(a_request()).message

    lab.storage("ceph", ["pve2"], shared=True, used=975)
    lab.guests[100] = Guest(
        100, "pve1", name="guest-100", status="running", memory_mib=6144, vcpus=0, uptime_seconds=60
    )

    assert lab.decide(a_request()).message == before


def test_a_misspelt_host_is_pointed_out():
    decision = a_datacenter().decide(a_request(allowedNodes=["pve01"]))

    assert decision.message.endswith("allowedNodes has pve01, which Proxmox does not list")


def test_a_request_that_no_host_can_cure_still_has_a_verdict_for_each():
    decision = a_datacenter(2).decide(a_request(templateID=1234))

    assert [each.refusal for each in decision.verdicts] == [Refusal("template", decision.message)] * 2


def test_deciding_charges_nothing():
    lab = a_datacenter(gib=4)

    assert [host_of(lab.decide(a_request(gib=4))) for _ in range(2)] == ["pve1", "pve1"]
    assert lab.snapshot.machines() == []


def test_a_machine_is_not_in_its_own_way():
    lab, request = a_datacenter(2, gib=4), a_request(gib=4)
    first = lab.place(request)

    assert lab.decide(request) == first
    assert list(refusals(lab.decide(a_request(gib=4)))) == ["pve1"]
