"""Two controllers that run by mistake make no second VM, and say so."""

import pytest

from capmox_py.controllers.manager import Manager
from capmox_py.controllers.settings import Settings
from tests.waiting import eventually


@pytest.mark.servers
def test_two_controllers_give_each_machine_one_vm_and_each_logs_the_other(rig, logs):
    rig.start(settle_seconds=2, clones_per_storage=1)
    rig.pve.set_timing(clone=0.3)
    rival = Manager(rig.controller_kube, Settings(**rig.settings))
    rival.start()
    try:
        rig.cluster()
        rig.deployment("workers", 20, memoryMiB=1024)
        machines = rig.all_provisioned(20, timeout=180)
        eventually(lambda: len({entry["rival"] for entry in logs if entry["level"] == "error"}) == 2)
    finally:
        rival.stop()

    assert sorted(vm.name for vm in rig.vms().values()) == sorted(m["metadata"]["name"] for m in machines)
