"""What the scheduler remembers from one decision to the next must change none of them."""

from collections import Counter
from dataclasses import replace

import pytest

from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.rules import RULES, memory, priority, quota, storage
from capmox_py.scheduler.schedule import schedule
from capmox_py.scheduler.snapshot import Snapshot
from tests.scheduler.builders import a_datacenter, a_member, a_request
from tests.scheduler.random_fleets import story


def both_ways(seeds):
    """Yields each decision as it is made, and as it is made when every host is put to every rule."""
    for seed in seeds:
        for request, snapshot in story(seed):
            fast = schedule(request, snapshot), needs(request, snapshot)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Snapshot, "memo", lambda *_: {})
                plain = schedule(request, snapshot), needs(request, snapshot)
            yield fast, plain


@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 150), marks=pytest.mark.slow)])
def test_the_fast_path_decides_as_the_plain_one(seeds):
    refusing = set()
    for fast, plain in both_ways(seeds):
        assert fast == plain
        refusing |= fast[0].rules

    assert refusing == {rule.name for rule in RULES} - {"template", "migration", "fit"}


@pytest.mark.slow
@pytest.mark.parametrize("rule", [quota.Quota, priority.Priority, storage.Storage])
def test_the_comparison_catches_a_rule_that_hides_what_it_depends_on(rule, monkeypatch):
    monkeypatch.setattr(rule, "depends_on", lambda _: None)

    assert any(fast != plain for fast, plain in both_ways(range(150)))


def test_a_sibling_asks_only_about_the_host_that_has_changed(monkeypatch):
    lab, request, asked = a_datacenter(hosts=5), a_request(), Counter()
    first = lab.place(request).placement
    monkeypatch.setattr(memory.Memory, "filter", lambda _, host: asked.update([host.name]))

    schedule(replace(request, member=a_member()), lab.snapshot)

    assert asked == {first.host: 1}


def test_a_host_goes_back_to_its_own_copy_of_the_template_once_that_fits_again():
    lab = a_datacenter(hosts=2).storage("lvm", type="lvm", gib=70)
    lab.template("pve1", 9000, "k8s", scsi0="lvm:base-0,size=40G", ide2="local:iso/a.iso,media=cdrom").template(
        "pve2", 9001, "k8s"
    )
    request = a_request(allowedNodes=["pve1"], templateSelector={"matchTags": ["k8s"]})
    first, empty = a_member(), lab.observed()
    assert lab.place(replace(request, member=first)).placement.source.vmid == 9000
    assert schedule(request, lab.snapshot).placement.source.vmid == 9001

    decision = schedule(request, lab.snapshot.without_machine(first.id))

    assert decision == schedule(request, empty)
    assert decision.placement.source.vmid == 9000
