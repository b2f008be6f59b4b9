from dataclasses import replace

import pytest

from capmox_py.scheduler.charges import PlacedMachine
from tests.scheduler.builders import a_datacenter, a_member, a_request, host_of, refusals

LIMIT = {"maxMemoryUsePercent": 75, "memoryAdjustment": 300}  # 48 of 64 GiB


def using(gib, **host):
    lab = a_datacenter(**host)
    lab.hosts["pve1"] = replace(lab.hosts["pve1"], used_memory_mib=gib and gib * 1024)
    return lab


@pytest.mark.parametrize(
    ("used", "own_limit", "fits"),
    [
        pytest.param(40, None, True, id="exactly at the limit"),
        pytest.param(41, None, False, id="past it"),
        pytest.param(41, 90, True, id="the host's limit replaces the cluster's"),
        pytest.param(60, 0, True, id="the host turns it off"),
        pytest.param(None, None, True, id="unknown use"),
    ],
)
def test_real_use_and_the_request_stay_within_the_limit(used, own_limit, fits):
    decision = using(used, maxMemoryUsePercent=own_limit).decide(a_request(gib=8, hints=LIMIT))

    assert refusals(decision) == (
        {} if fits else {"pve1": "usage: 8192 MiB more would take its real memory use past 75%; see `capmox-py hosts`"}
    )


@pytest.mark.parametrize(("uptime", "host"), [(None, None), (299, None), (300, "pve1")])
def test_a_machine_counts_on_top_until_it_has_run_for_five_minutes(uptime, host):
    lab, member = using(36), a_member()
    placement = lab.put("pve1", member, gib=8)
    if uptime:
        lab.guest("pve1", 8, vmid=700).assume(PlacedMachine(member, placement, 700, arrived=True))
        lab.guests[700] = replace(lab.guests[700], uptime_seconds=uptime)

    assert host_of(lab.decide(a_request(gib=8, hints=LIMIT))) == host


@pytest.mark.parametrize(("used", "warnings"), [(56, []), (60, ["HostMemoryLow"])])
def test_without_a_limit_a_placement_past_the_whole_memory_gets_a_warning(used, warnings):
    decision = using(used).decide(a_request(gib=8))

    assert (host_of(decision), [each.reason for each in decision.warnings]) == ("pve1", warnings)
