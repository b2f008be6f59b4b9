"""How long things take under the shipped settings, and what a cache that lags cannot cause."""

import pytest

from capmox_py.controllers.cache import PROXMOX_MACHINE
from capmox_py.controllers.settings import Settings
from capmox_py.kube import capi
from tests.controllers.rig import a_lab
from tests.waiting import let_pass, now

SHIPPED = Settings()


def test_a_machine_waits_for_no_poll_and_no_back_off(stepped):
    stepped.start()
    stepped.cluster()
    began = now()

    stepped.joined(stepped.machine())
    stepped.delete()
    stepped.gone()
    assert now() - began < 1


def test_a_clone_that_never_arrives_is_sent_again_as_soon_as_the_settling_time_is_over(stepped):
    stepped.start()
    stepped.pve.faults.drop("POST", "*/clone")
    stepped.cluster()

    stepped.provisioned(stepped.machine())
    first, second = stepped.pve.calls.matching("POST", "*/clone")
    assert SHIPPED.settle_seconds <= second.at - first.at < SHIPPED.settle_seconds + 1


@pytest.mark.slow
def test_an_idle_hour_costs_one_listing_for_each_poll(stepped):
    stepped.start()
    stepped.cluster()
    stepped.joined(stepped.machine())
    let_pass(60)
    stepped.pve.calls.clear()

    let_pass(3600)
    assert stepped.pve.calls.counts == {"GET /cluster/resources": pytest.approx(3600 / SHIPPED.poll_seconds, abs=1)}


def test_a_controller_whose_watch_lags_gives_no_room_away_twice(stepped):
    stepped.start(a_lab(hosts=1))
    stepped.cluster()
    for name in "ab":
        stepped.reaches("WaitingForBootstrapData", stepped.machine(name, bootstrap="later", memoryMiB=40960))

    with stepped.watch_held(PROXMOX_MACHINE):
        stepped.secret("later", value="#cloud-config\n")
        let_pass(SHIPPED.settle_seconds * 2)
        assert sorted(stepped.condition(name)["reason"] for name in "ab") == ["Provisioned", "WaitingForHost"]
    assert len(stepped.writes("clone")) == 1


def test_no_clone_is_sent_for_a_machine_whose_deletion_the_watch_has_not_brought(stepped):
    stepped.start()
    stepped.cluster()
    stepped.reaches("WaitingForBootstrapData", stepped.machine(bootstrap="later"))
    stepped.core.stop()

    with stepped.watch_held(capi.MACHINE):
        stepped.delete()
        stepped.secret("later", value="#cloud-config\n")
        stepped.reaches("Deleting", saying="its Machine is being deleted")
    assert stepped.pve.calls.matching("WRITE") == []
