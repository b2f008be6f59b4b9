import itertools

import pytest

from capmox_py.api.machine import VmIdRange
from capmox_py.datacenter.inventory import Guest, Listing
from capmox_py.kube.objects import Key
from capmox_py.placement.vmids import Vmids
from tests.clock import ManualClock

EMPTY = Listing({}, {}, {})


class Proxmox:
    """Answers the two questions about VMIDs, and counts them."""

    def __init__(self, taken=(), lowest=100):
        self.taken, self.lowest, self.calls = set(taken), lowest, 0

    def is_free(self, vmid):
        self.calls += 1
        return vmid not in self.taken

    def next_vmid(self):
        self.calls += 1
        return next(vmid for vmid in itertools.count(self.lowest) if vmid not in self.taken)


def between(start, end):
    return VmIdRange(start=start, end=end)


def test_listed_and_reserved_vmids_are_skipped_without_a_call():
    vmids, proxmox, listing = Vmids(ManualClock()), Proxmox(), Listing({}, {200: Guest(200, "pve1")}, {})

    assert [
        vmids.reserve(key, between(200, 202), listing, proxmox) for key in (Key("ns", name) for name in "abca")
    ] == [201, 202, None, 201]
    assert (proxmox.calls, vmids.holders(202)) == (3, {Key("ns", "b")})


def test_only_the_first_machine_pays_for_hidden_vmids():
    vmids, proxmox = Vmids(ManualClock()), Proxmox(range(100, 600))

    assert (vmids.reserve("a", between(100, 999), EMPTY, proxmox), proxmox.calls) == (600, 501)
    assert (vmids.reserve("b", between(100, 999), EMPTY, proxmox), proxmox.calls) == (601, 502)


@pytest.mark.parametrize(("lowest", "retries"), [(200, 1), (100, 50)], ids=["the lowest free one", "any other"])
def test_a_full_range_costs_few_calls_and_a_freed_vmid_is_found_again(lowest, retries):
    vmids, proxmox = Vmids(clock := ManualClock()), Proxmox(range(200, 700), lowest)
    assert vmids.reserve("a", between(200, 699), EMPTY, proxmox) is None
    proxmox.calls = 0
    clock.advance(10)

    assert {vmids.reserve(key, between(200, 699), EMPTY, proxmox) for key in range(100)} == {None}
    assert proxmox.calls <= 11

    proxmox.taken.remove(650)
    found = set()
    for _ in range(retries):
        clock.advance(10)
        found.add(vmids.reserve("a", between(200, 699), EMPTY, proxmox))
    assert 650 in found


@pytest.mark.parametrize(
    ("limits", "expected"), [(None, 10000), (between(9999, 10005), 10000), (between(9999, 9999), None)]
)
def test_the_vmid_of_the_csi_plugins_volumes_is_never_chosen(limits, expected):
    assert Vmids(ManualClock()).reserve("a", limits, EMPTY, Proxmox(lowest=9999)) == expected
