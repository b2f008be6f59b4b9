"""What a quota counts, whom it stops, and what it caps."""

from dataclasses import replace

import pytest

from capmox_py.api.quota import as_quantity
from capmox_py.kube.objects import Key
from capmox_py.placement.quotas import Quotas, quota_from
from capmox_py.scheduler.charges import PlacedMachine
from tests.placement.builders import a_lab
from tests.placement.sharing import Shared, a_quota
from tests.scheduler.builders import a_cluster, host_of, refusals

HALVED = {"resourceOverride": {"memoryRequestToLimitPercent": 50, "cpuRequestToLimitPercent": 10}}


@pytest.mark.parametrize(
    ("hard", "saying"),
    [
        ({"memory": "40Gi"}, "memory: needs 16Gi, and 32Gi of 40Gi is used"),
        ({"cpu": "5500m"}, "cpu: needs 2, and 4 of 5500m is used"),
        ({"machines": 2}, "machines: needs 1, and 2 of 2 is used"),
        ({"storage": "0.07Ti"}, "storage: needs 30Gi, and 60Gi of"),
        ({"pci/gpu": 2}, "pci/gpu: needs 1, and 2 of 2 is used"),
    ],
)
def test_two_namespaces_share_a_limit_on_the_full_size(hard, saying):
    lab = a_lab()
    lab.pci_devices = {"gpu": {"pve1": 8}}
    fleet = Shared(lab, a_quota(namespaces=["dev", "qa"], hard=hard))
    disks = {"additionalVolumes": [{"disk": "scsi1", "sizeGb": 10}]}
    spec = {"cluster": HALVED, "disks": disks, "pciDevices": [{"mapping": "gpu"}]}

    hosts = [fleet.ask(name, **spec) for name in ("dev/a", "qa/b", "dev/c", "prod/d")]

    assert hosts == ["pve1", "pve1", None, "pve1"]
    assert (fleet.answers["dev/c"].reason, saying in fleet.answers["dev/c"].message) == ("OverQuota", True)


def test_a_machine_counts_from_its_reservation_until_it_is_gone_in_any_datacenter():
    here = Shared(a_lab(), a_quota(hard={"machines": 1}))
    there = Shared(a_lab(), beside=here)
    here.reserve(first := here.machine("dev/a"))
    assert there.ask("dev/b") is None

    here.reconcile(first)
    here.delete("dev/a")
    assert there.reconcile(there.waiting[Key("dev", "b")]) is None
    here.finish()
    there.settle()
    assert there.host("dev/b") == "pve1"


def test_a_lowered_quota_stops_only_machines_that_need_more_of_that_resource():
    lab = a_lab()
    lab.pci_devices = {"gpu": {"pve1": 8}}
    fleet, gpu = Shared(lab), {"pciDevices": [{"mapping": "gpu"}]}
    fleet.ask("dev/a", **gpu)
    fleet.shared.quotas = Quotas([a_quota(hard={"pci/gpu": 0})])

    assert (fleet.ask("dev/b", **gpu), fleet.ask("dev/c")) == (None, "pve1")


def test_a_machine_over_its_quota_holds_nothing_even_if_no_host_has_room():
    fleet = Shared(a_lab(), a_quota(hard={"memory": "32Gi"}))
    fleet.ask("test/a", gib=32)

    assert (fleet.ask("dev/big", gib=48, priority=9), fleet.answers["dev/big"].reason) == (None, "OverQuota")
    assert fleet.ask("test/b") == "pve1"


def test_a_replacement_counts_once_with_its_predecessor_and_keeps_that_share():
    fleet = Shared(a_lab(2), a_quota(hard={"machines": 1}))
    fleet.reconcile(old := fleet.machine("dev/w-old"))
    stand_in = replace(old, member=replace(old.member, supposed=0, replaces=Key("dev", "w-old")))
    with fleet.datacenter.placer(fleet) as placer:
        room = PlacedMachine(stand_in.member, placer.decide(stand_in).placement)
    fleet.datacenter.keep_for_replacements({Key("dev", "w-old"): [room]})
    assert fleet.datacenter.shares(with_promises=True).total(bool)["machines"] == 1

    fleet.delete("dev/w-old")
    assert fleet.ask("dev/w-new") is None
    fleet.finish()
    assert fleet.ask("dev/other") is None
    fleet.settle()
    assert [*fleet.placed] == [Key("dev", "w-new")]


@pytest.mark.parametrize(
    ("cluster", "host", "budget"),
    [
        pytest.param(None, None, "52428 left at 80%", id="the default"),
        pytest.param(0, None, "52428 left at 80%", id="no check"),
        pytest.param(50, 300, "52428 left at 80%", id="the host's"),
        pytest.param(50, None, "32768 left at 50%", id="a lower one stands"),
    ],
)
def test_the_adjustment_is_capped(cluster, host, budget):
    fleet = Shared(a_lab(memoryAdjustment=host), a_quota(maxMemoryAdjustment=80))
    fleet.ask("dev/a", gib=52, hints={"memoryAdjustment": cluster})

    assert refusals(fleet.answers["dev/a"])["pve1"].endswith(budget)


def test_the_cpu_check_is_turned_on_by_a_cap():
    fleet = Shared(a_lab(), a_quota(maxCPUAdjustment=50))

    assert (fleet.ask("dev/a", vcpus=17), fleet.ask("prod/a", vcpus=17)) == (None, "pve1")


@pytest.mark.parametrize(("cluster", "requests"), [(HALVED, (12288, 1500)), ({}, (16384, 2000))])
def test_request_percentages_are_raised_unless_they_are_off(cluster, requests):
    fleet = Shared(a_lab(), a_quota(minRequestPercent=75))
    size = fleet.reserve(fleet.machine("dev/a", cluster=cluster)).placement.size

    assert (size.memory_request_mib, size.cpu_request_milli) == requests


def test_a_capped_priority_holds_no_host_against_its_equal():
    fleet = Shared(a_lab(), a_quota(maxPriority=10))
    fleet.ask("test/a", gib=32)
    fleet.ask("dev/big", gib=48, priority=1000)

    assert (fleet.ask("qa/low", priority=9), fleet.ask("qa/equal", priority=10)) == (None, "pve1")


def test_what_is_capped_is_told():
    quotas = Quotas([a_quota(maxMemoryAdjustment=80, minRequestPercent=40, maxPriority=10)])

    assert quotas.capped_values("dev", a_cluster({"memoryAdjustment": 0}, **HALVED), [99]) == (
        "the ProxmoxQuota dev changes memoryAdjustment from 0 to 80, cpuRequestToLimitPercent from 10 to 40, "
        "priority from 99 to 10"
    )
    assert quotas.capped_values("dev", a_cluster({"memoryAdjustment": 80, "priority": 10})) is None


def test_the_older_quota_applies_and_the_star_takes_the_rest():
    rest = a_quota("rest", ["*"], "2029-01-01T00:00:00Z")
    old, new = a_quota("z", ["a"], "2030-01-01T00:00:00Z"), a_quota("b", ["a", "b"], "2030-01-02T00:00:00Z")
    quotas = Quotas([new, rest, old])

    assert [quotas.of(namespace) for namespace in "abc"] == [old, new, rest]
    assert (quotas.overlap(old), quotas.overlap(new).endswith("a has the older z")) == (None, True)


def test_a_stored_quota_that_is_invalid_allows_no_machine():
    stored = {"metadata": {"name": "dev"}, "spec": {"namespaces": ["dev"], "hard": {"memory": "64m"}}}
    fleet = Shared(a_lab(), quota_from(stored))

    assert [host_of(fleet.reserve(fleet.machine(name))) for name in ("dev/a", "prod/a")] == [None, "pve1"]


@pytest.mark.parametrize(
    ("resource", "stated", "shown"),
    [
        ("memory", "1024Gi", "1Ti"),
        ("memory", "1.5Gi", "1536Mi"),
        ("storage", "1G", "1000000000"),
        ("cpu", "1k", "1000"),
    ],
)
def test_quantities(resource, stated, shown):
    assert as_quantity(resource, a_quota(hard={resource: stated}).spec.limits[resource]) == shown
