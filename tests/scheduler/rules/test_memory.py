import pytest

from tests.scheduler.builders import a_datacenter, a_request, host_of, refusals

HALF = {"resourceOverride": {"memoryRequestToLimitPercent": 50}}


def fits(lab, gib, **request):
    return host_of(lab.decide(a_request(gib=gib, **request))) == "pve1"


@pytest.mark.parametrize(
    ("host", "adjustment", "left_gib"),
    [
        pytest.param({}, None, 20, id="the default offers physical memory"),
        pytest.param({}, 95, 10, id="95 keeps headroom"),
        pytest.param({}, 300, 420, id="300 overcommits"),
        pytest.param({"reservedMemoryMiB": 10240}, 200, 200, id="the reserve comes off first"),
        pytest.param({"memoryAdjustment": 150}, 95, 120, id="the host's adjustment replaces the cluster's"),
        pytest.param({"memoryAdjustment": 100}, 0, 20, id="a host can turn the check back on"),
    ],
)
def test_what_is_left_of_200_gib_with_180_charged(host, adjustment, left_gib):
    lab, hints = a_datacenter(gib=200, **host).guest("pve1", 180), {"memoryAdjustment": adjustment}

    assert fits(lab, left_gib, hints=hints)
    assert not fits(lab, None, memoryMiB=left_gib * 1024 + 8, hints=hints)


@pytest.mark.parametrize(("host", "adjustment"), [({}, 0), ({"memoryAdjustment": 0}, 100)])
def test_zero_refuses_nothing_whatever_the_size(host, adjustment):
    assert fits(a_datacenter(gib=8, **host).guest("pve1", 180), 512, hints={"memoryAdjustment": adjustment})


def test_a_host_that_is_over_its_budget_says_by_how_much():
    decision = a_datacenter(gib=200).guest("pve1", 180).decide(a_request(hints={"memoryAdjustment": 80}))

    assert refusals(decision) == {"pve1": "memory: needs 4096 MiB; already 20480 MiB over its 163840 at 80%"}


@pytest.mark.parametrize(
    ("status", "counted", "has_room"),
    [("stopped", None, False), ("stopped", False, True), ("paused", False, False), ("unknown", False, False)],
)
def test_count_stopped_guests(status, counted, has_room):
    lab = a_datacenter(gib=8).guest("pve1", 8, status=status)

    assert fits(lab, 4, hints={"countStoppedGuests": counted}) == has_room


def test_a_burst_stops_at_the_budget_before_the_listing_shows_any_of_it():
    lab = a_datacenter(gib=30)

    assert [host_of(lab.place(a_request(gib=4))) for _ in range(10)] == ["pve1"] * 7 + [None] * 3


def test_a_machine_is_charged_its_request():
    lab = a_datacenter(gib=8)

    assert [host_of(lab.place(a_request(gib=8, cluster=HALF))) for _ in range(3)] == ["pve1", "pve1", None]


@pytest.mark.parametrize(
    ("balloon", "charged_gib", "cluster", "warned"),
    [
        pytest.param(0, 61, {}, True, id="no device, over 100%"),
        pytest.param(0, 60, {}, False, id="exactly 100%"),
        pytest.param(None, 61, {}, False, id="unset keeps the device"),
        pytest.param(0, 64, HALF, False, id="the override adds the device"),
    ],
)
def test_warning_about_the_balloon_device(balloon, charged_gib, cluster, warned):
    lab = a_datacenter(gib=64).template(balloon=balloon).guest("pve1", charged_gib)

    decision = lab.decide(a_request(gib=4, hints={"memoryAdjustment": 200}, cluster=cluster))

    assert [warning.reason for warning in decision.warnings] == ["NoBalloonDevice"] * warned
