"""The drain's decisions, without servers. pve1 is being drained."""

from dataclasses import replace
from datetime import timedelta

import pytest

from capmox_py.api import names
from capmox_py.api.meta import LabelSelector
from capmox_py.api.record import RECORD_ANNOTATION, Record
from capmox_py.controllers.drain import ClusterMachine, Drain, Eviction, EvictionStep
from capmox_py.kube.objects import timestamp
from tests.placement.builders import Live, a_lab, key, request
from tests.scheduler.builders import a_host_object, a_taint

ALL = LabelSelector()
TOLERANT = {"tolerations": [{"operator": "Exists"}]}
WORKERS = {names.DEPLOYMENT_NAME_LABEL: "workers"}
CONTROL_PLANE = {names.CONTROL_PLANE_LABEL: ""}


@pytest.fixture
def live():
    lab = a_lab(2)
    lab.host_objects.append(a_host_object("pve1", taints=[a_taint("drain:NoExecute")]))
    return Live(lab)


def a_machine(name, labels=WORKERS, cluster="sample", *, joined=True, owned=True, domain=None, **metadata):
    common = {"namespace": "default", "name": name, "labels": labels | {names.CLUSTER_NAME_LABEL: cluster}}
    owners = [{"kind": "MachineSet" if owned else "Cluster", "controller": True}]
    machine = {"metadata": common | {"ownerReferences": owners} | metadata, "spec": {"failureDomain": domain}}
    return ClusterMachine({"metadata": common}, machine | {"status": {"nodeRef": joined or None}})


def decide(live, evicted, others=(), *, seconds=0, checks=(ALL,), domains=(), awaits_replacement=False, **spec):
    """Makes one pass, as the controller does. `spec` is that of the replacements."""
    evictions = [Eviction(each, seconds, replace(request("", **spec), member=each.member)) for each in evicted]
    drain = Drain([*evicted, *others], checks, domains, awaits_replacement, live.clock.now())
    with live.datacenter.placer(live, releasing=[each.key for each in evicted]) as placer:
        steps = drain.decide(evictions, placer)
        live.datacenter.keep_for_replacements({key: step.room for key, step in steps.items()})
    return list(steps.values())


def reasons(steps):
    return [step.reason for step in steps]


def test_one_machine_goes_at_a_time_and_one_that_was_asked_for_keeps_its_turn(live):
    first, second = decide(live, [a_machine("a"), a_machine("b")])
    assert (first.reason, [each.placement.host for each in first.room]) == ("ReplacementRequested", ["pve2"])
    assert second == EvictionStep("WaitingForTurn", "a is being replaced, or has not joined yet")

    asked = a_machine("b", annotations={names.REMEDIATE_ANNOTATION: "capmox-py"})
    assert reasons(decide(live, [a_machine("a"), asked])) == ["WaitingForTurn", "ReplacementRequested"]


@pytest.mark.parametrize(
    ("machine", "options", "reason"),
    [
        (a_machine("m", CONTROL_PLANE), {}, "LoneControlPlane"),
        (a_machine("m", owned=False), {}, "NoOwner"),
        (a_machine("m"), {"checks": [LabelSelector(match_labels={"other": ""})]}, "NoMachineHealthCheck"),
        (a_machine("m"), {"awaits_replacement": True}, "WaitingForTurn"),
        (a_machine("m"), {"others": [a_machine("new", joined=False)]}, "WaitingForTurn"),
        (a_machine("m"), {"others": [a_machine("old", deletionTimestamp="2030-01-01T00:00:00Z")]}, "WaitingForTurn"),
    ],
)
def test_what_stands_in_the_way(live, machine, options, reason):
    assert [(step.reason, step.room) for step in decide(live, [machine], **options)] == [(reason, ())]


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ({"gib": 100}, "0/2 hosts fit: 1 memory, 1 taints"),
        ({"cluster": {"ipv4Config": None}}, "no NIC would get an address"),
        ({"vmIDRange": {"start": 9000, "end": 9000}}, "every VMID from 9000 to 9000 is taken"),
        ({"hints": {"tolerations": [{"key": "drain", "effect": "NoExecute", "tolerationSeconds": 5}]}}, "in turn"),
    ],
)
def test_a_machine_stays_while_its_replacement_would_get_no_vm_to_keep(live, spec, saying):
    (step,) = decide(live, [a_machine("m")], **spec)

    assert (step.reason, saying in step.detail) == ("NoRoomForReplacement", True)


def test_the_replacement_may_count_on_the_old_machines_vmid(live):
    old, limits = a_machine("m"), {"start": 700, "end": 700}
    live.place(request("m", hints=TOLERANT, allowedNodes=["pve1"]), vmid=700)
    placement = live.datacenter.snapshot(live).machine(key("m")).placement
    record = Record(datacenter="ca", namespace="default", name="m", token="a1", vmid=700, placement=placement)
    old.obj["metadata"]["annotations"] = {RECORD_ANNOTATION: record.encode()}

    assert reasons(decide(live, [old], vmIDRange=limits)) == ["ReplacementRequested"]


def test_a_toleration_runs_from_when_the_taint_was_noticed(live):
    machine = a_machine("m")
    assert reasons(decide(live, [machine], seconds=60)) == ["Tolerating"]
    noticed = timestamp(live.clock.now() - timedelta(seconds=59))
    machine.obj["status"] = {"conditions": [{"type": "Evicting", "lastTransitionTime": noticed}]}

    assert reasons(decide(live, [machine], seconds=60)) == ["Tolerating"]
    live.clock.advance(1)
    assert reasons(decide(live, [machine], seconds=60)) == ["ReplacementRequested"]


def test_two_clusters_do_not_count_on_the_same_room_and_neither_does_a_new_machine(live):
    for _ in range(2):
        steps = [decide(live, [a_machine(f"of-{name}", cluster=name)], gib=40)[0] for name in "cd"]
        assert [(step.reason, len(step.room)) for step in steps] == [
            ("ReplacementRequested", 1),
            ("NoRoomForReplacement", 0),
        ]
    assert live.place(request("new", gib=40)) is None


@pytest.mark.parametrize(("labels", "reason"), [({}, "ReplacementRequested"), (WORKERS, "WaitingForTurn")])
def test_a_machine_that_waits_for_room_holds_up_only_its_own_group(live, labels, reason):
    huge = a_machine("huge", labels, joined=False)
    assert live.reserve(replace(request("huge", gib=1024), member=huge.member)).reason == "WaitingForHost"

    assert reasons(decide(live, [a_machine("m")], [huge])) == [reason]


@pytest.mark.parametrize(("reserved", "hosts"), [(0, ["pve4", "pve5"]), (65000, [])])
def test_a_control_plane_needs_room_in_every_domain_that_may_get_its_replacement(reserved, hosts):
    lab = a_lab(0).host("pve1", labels={"zone": "a"}, taints=[a_taint("drain:NoExecute")])
    for number, zone in enumerate("bcde", 2):
        lab.host(f"pve{number}", labels={"zone": zone}, reservedMemoryMiB=reserved if zone == "e" else 0)
    old, *others = (a_machine(zone, CONTROL_PLANE, domain=zone) for zone in "abc")

    (step,) = decide(Live(lab), [old], others, domains="bcde", cluster={"failureDomainKey": "zone"})

    assert [each.placement.host for each in step.room] == hosts
    assert hosts or (step.reason, "pve5: needs" in step.detail) == ("NoRoomForReplacement", True)
    assert hosts or "pve2: is in b, and Cluster API might send the new machine to e" in step.detail
