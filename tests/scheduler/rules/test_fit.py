import pytest

from tests.scheduler.builders import a_datacenter, a_request, host_of, scores


@pytest.mark.parametrize(("strategy", "score"), [(None, 46), ("LeastAllocated", 46), ("MostAllocated", 53)])
def test_10_of_32_cpus_and_96_of_128_gib(strategy, score):
    lab = a_datacenter(gib=128, threads=32, reservedMemoryMiB=8192).guest("pve1", 92, 8)

    assert scores(lab.decide(a_request(gib=4, vcpus=2, hints={"strategy": strategy})), "fit") == [score]


@pytest.mark.parametrize(
    ("strategy", "expected", "winner"), [("LeastAllocated", [25, 56], "pve2"), ("MostAllocated", [75, 43], "pve1")]
)
def test_hosts_over_100_percent_are_still_told_apart(strategy, expected, winner):
    """Memory and CPU are at 200% and 400% on the first, at 150% and 200% on the second. All are divided by 4."""
    lab = a_datacenter(2, gib=64, threads=32).guest("pve1", 124, 126).guest("pve2", 92, 62)
    lab.host("pve3", state="maintenance").guest("pve3", 6400, 3200)

    decision = lab.decide(a_request(gib=4, vcpus=2, hints={"memoryAdjustment": 0, "strategy": strategy}))

    assert (scores(decision, "fit"), host_of(decision)) == (expected, winner)


def test_most_allocated_fills_one_host_before_the_next():
    lab = a_datacenter(3, gib=8)

    hosts = [host_of(lab.place(a_request(gib=4, hints={"strategy": "MostAllocated"}))) for _ in range(4)]

    assert hosts == ["pve1", "pve1", "pve2", "pve2"]
