"""What a waiting machine is told: which host comes first, and who holds what it lacks."""

import pytest

from tests.scheduler.builders import a_datacenter, a_member, a_request

GPU = [{"mapping": "gpu"}]


def sentences(lab, **request):
    return lab.decide(a_request(**request)).message.split(". ")[1:]


def test_a_cordoned_host_that_would_fit_goes_before_those_without_the_device():
    lab = a_datacenter(6).host("pve1", unschedulable=True).host("the-gpu", unschedulable=True)
    lab.pci_devices = {"gpu": {"the-gpu": 2}}

    assert sentences(lab, pciDevices=GPU) == [
        "the-gpu: is marked unschedulable",
        "pve2, pve3, pve4, pve5: has no device of the mapping gpu",
    ]


def test_a_host_that_fails_one_rule_goes_before_one_that_gets_further_and_fails_two():
    lab = a_datacenter(1, gib=2, threads=1).host("pve2", unschedulable=True)

    assert sentences(lab)[0] == "pve2: is marked unschedulable"


def test_hosts_that_are_down_or_ruled_out_go_last():
    lab = a_datacenter(2).host("pve3", state="offline").host("pve4", gib=2, threads=1)

    found = sentences(lab, allowedNodes=["pve3", "pve4"])

    assert [each.partition(":")[0] for each in found] == ["pve4", "pve3", "pve1, pve2"]


@pytest.mark.parametrize(
    ("count_stopped", "room", "holders"),
    [
        (True, "already 65536 MiB over its 65536", "idle (67584 MiB, stopped), db (32768 MiB), ours (20480 MiB)"),
        (False, "2048 MiB of 65536 left", "db (32768 MiB), ours (20480 MiB), web (10240 MiB)"),
    ],
)
def test_the_three_largest_holders_of_memory_are_named(count_stopped, room, holders):
    lab = a_datacenter()
    lab.put("pve1", a_member("ours"), gib=20)
    lab.guest("pve1", 10, name="web").guest("pve1", 32, name="db").guest("pve1", 66, status="stopped", name="idle")

    assert sentences(lab, hints={"countStoppedGuests": count_stopped}) == [
        f"pve1: needs 4096 MiB; {room} at 100%",
        f"The largest holders of memory on pve1: {holders}",
    ]


def test_the_holders_of_cpus_and_of_devices_are_named():
    lab = a_datacenter(threads=8)
    lab.guest("pve1", 1, 10, "stopped", name="render", hostpci0="mapping=gpu", hostpci1="mapping=gpu")
    lab.pci_devices = {"gpu": {"pve1": 2}}

    assert sentences(lab, pciDevices=GPU)[1] == "The largest holders of the mapping gpu on pve1: render (2, stopped)"
    assert sentences(lab, hints={"cpuAdjustment": 100}) == [
        "pve1: needs 2 CPUs; already 2 over its 8 at 100%",
        "The largest holders of CPUs on pve1: render (10, stopped)",
    ]


def test_another_namespaces_machine_is_not_named_to_a_login_that_cannot_see_it():
    lab = a_datacenter()
    lab.put("pve1", a_member("payroll", namespace="other"), gib=62)

    assert sentences(lab)[1].endswith("on pve1: a machine of another namespace (63488 MiB)")
