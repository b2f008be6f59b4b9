"""Races that the chaos run needs luck for, each staged at its worst moment."""

from contextlib import closing

import pytest

from tests.sweeps.invariants import Witness
from tests.waiting import eventually

VM = "/nodes/{node}/qemu/{vmid}"


@pytest.fixture
def witness(rig):
    rig.start(settle_seconds=2)
    rig.cluster()
    with closing(Witness(rig)) as witness:
        yield witness


def test_a_destroy_that_ends_just_after_the_proof_costs_no_stranger_its_power(rig, logs, witness):
    def replace_the_vm(_):
        destroy.release()
        witness.add_stranger(100, "pve1", "m", "running")

    def lie_in_wait(_):
        rig.pve.faults.after("GET", f"{VM}/config", replace_the_vm, vmid=100)

    rig.joined(rig.machine())
    destroy = rig.pve.faults.hold_task("qmdestroy")
    rig.pve.faults.lose_reply("DELETE", VM)
    rig.pve.faults.after("DELETE", VM, lie_in_wait)

    witness.delete("m")
    rig.gone()
    assert witness.violations(str(logs)) == []
    assert rig.pve.guest(100).status == "running"


def test_a_command_for_the_guest_whose_reply_is_lost_holds_up_the_destroy(rig, witness):
    command = rig.pve.faults.deliver_late("POST", f"{VM}/agent/exec")
    rig.machine()
    command.wait()

    witness.delete("m")
    [destroy] = eventually(lambda: rig.writes("destroy"))
    assert destroy.at > rig.pve.calls.matching("POST", f"{VM}/agent/exec")[0].at + 2
