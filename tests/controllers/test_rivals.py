"""Two controllers that run by mistake make no second VM, and say so."""

import pytest

from capmox_py.api import names
from capmox_py.clock import SYSTEM_CLOCK
from capmox_py.controllers.cache import PROXMOX_LEFTOVER, PROXMOX_MACHINE
from capmox_py.controllers.manager import Manager
from capmox_py.controllers.settings import Settings
from capmox_py.controllers.vm.authors import STAMP_ANNOTATION, Author
from tests.controllers.rig import a_machine_spec
from tests.waiting import eventually, let_pass


@pytest.mark.servers
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("resource", "spec"),
    [(PROXMOX_MACHINE, a_machine_spec()), (PROXMOX_LEFTOVER, {"virtualMachineID": 100})],
    ids=["machine", "leftover"],
)
def test_a_controller_with_another_watch_filter_is_no_rival(rig, logs, resource, spec):
    rig.start(watch_filter="blue")
    rig.create(resource, "m", {"labels": {names.WATCH_FILTER_LABEL: "green"}}, spec=spec)
    let_pass(1)
    stamp = Author(SYSTEM_CLOCK).stamp(rig.get("m", resource))
    rig.patch("m", {"metadata": {"annotations": {STAMP_ANNOTATION: stamp}}}, resource)
    let_pass(1)

    assert [entry for entry in logs if entry["level"] == "error"] == []
