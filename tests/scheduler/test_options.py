import pytest

from capmox_py.api.placement import Binding, Placement, Size
from capmox_py.scheduler.options import vm_options
from tests.scheduler.builders import a_config, a_machine

TWO_NODES = {
    "numa": 1,
    "numa0": "cpus=0-1,hostnodes=0,memory=2048,policy=bind",
    "numa1": "cpus=2-3,hostnodes=1,memory=2048,policy=bind",
}
GONE = {"numa0": None, "numa1": None}
HOTPLUG = {"numa": 1, "hotplug": "disk,memory,cpu"}
ON_NODE_1 = {"numa": 1, "numa0": "cpus=0-3,hostnodes=1,memory=4096,policy=preferred"}


def extras(template, mib=4096, sockets=1, cores=4, machine=None, **placement):
    """The options beyond the size. Asking again, with them applied, must give the same values and delete nothing."""
    size = Size(memory_mib=mib, sockets=sockets, cores=cores, memory_request_mib=mib, cpu_request_milli=1000)
    placement, machine = Placement(host="pve1", size=size, **placement), a_machine(**machine or {})
    options = vm_options(placement, machine, a_config(**template))
    applied = a_config(**template | options)

    assert a_config(**{**applied.options, **vm_options(placement, machine, applied)}) == applied
    assert [options.pop(key) for key in ("memory", "sockets", "cores")] == [mib, sockets, cores]
    return options


@pytest.mark.parametrize(
    ("template", "vm", "expected"),
    [
        pytest.param({}, {}, {}, id="a plain template needs only the size"),
        pytest.param({"balloon": 8192}, {}, {"balloon": 4096}, id="a balloon above the memory comes down"),
        pytest.param({"memory": 2048, "balloon": 1024}, {}, {"balloon": 4096}, id="a lower one goes up"),
        pytest.param({"memory": 2048, "balloon": 2048}, {}, {"balloon": 4096}, id="as does one of all the memory"),
        pytest.param({"balloon": 0}, {}, {}, id="a VM without the device gets none"),
        pytest.param({"cores": 2, "cpulimit": 2}, {}, {"cpulimit": None}, id="a cpulimit that limited nothing goes"),
        pytest.param({"cores": 2, "cpulimit": 1.5}, {}, {}, id="one that did stays"),
        pytest.param({"vcpus": 8}, {}, {"vcpus": None}, id="vcpus goes"),
        pytest.param(TWO_NODES, {}, {}, id="entries that still add up stay"),
        pytest.param(TWO_NODES, {"mib": 8192}, GONE, id="entries go when the memory changes"),
        pytest.param(TWO_NODES, {"cores": 2}, GONE, id="or the vCPUs shrink"),
        pytest.param(TWO_NODES, {"cores": 6}, GONE, id="or grow"),
        pytest.param(TWO_NODES | {"numa": 0}, {"mib": 8192}, {}, id="entries that are not in force do no harm"),
        pytest.param({"numa": 1}, {"sockets": 3}, {"numa": 0}, id="memory that the sockets cannot share"),
        pytest.param(HOTPLUG, {}, {}, id="memory hotplug stays"),
        pytest.param(HOTPLUG, {"mib": 17408 + 1024}, {}, id="also with larger DIMMs"),
        pytest.param(HOTPLUG, {"mib": 17408 + 512}, {"hotplug": "disk,cpu"}, id="unless they don't add up"),
        pytest.param(HOTPLUG, {"mib": 512}, {"hotplug": "disk,cpu"}, id="or the VM is too small"),
        pytest.param({"hotplug": "memory"}, {}, {"numa": 1}, id="memory hotplug needs numa"),
        pytest.param({"hugepages": 2}, {}, {"numa": 1}, id="so do hugepages"),
        pytest.param(TWO_NODES | HOTPLUG, {}, {"hotplug": "disk,cpu"}, id="hotplug and entries exclude each other"),
    ],
)
def test_without_a_binding(template, vm, expected):
    assert extras(template, **vm) == expected


@pytest.mark.parametrize(
    ("template", "binding", "expected"),
    [
        pytest.param({}, {"nodes": []}, {}, id="unbound writes nothing"),
        pytest.param(TWO_NODES, {"nodes": []}, GONE, id="and inherits no binding"),
        pytest.param({}, {"nodes": [1]}, ON_NODE_1, id="entries start at numa0"),
        pytest.param(TWO_NODES, {"nodes": [1]}, ON_NODE_1 | {"numa1": None}, id="inherited entries go"),
        pytest.param(HOTPLUG, {"nodes": [1]}, ON_NODE_1 | {"hotplug": "disk,cpu"}, id="memory hotplug goes"),
        pytest.param({"hotplug": "memory"}, {"nodes": [1]}, ON_NODE_1 | {"hotplug": "0"}, id="even if it was all"),
        pytest.param({"affinity": "0-3"}, {"nodes": [1]}, ON_NODE_1, id="root's options are left alone"),
        pytest.param({}, {"nodes": [1], "affinity": "8-15"}, ON_NODE_1 | {"affinity": "8-15"}, id="unless pinning"),
    ],
)
def test_with_a_binding(template, binding, expected):
    assert extras(template, numa=Binding(**binding)) == expected


def test_the_first_nodes_take_the_remainder():
    assert extras({}, mib=4096, cores=5, numa=Binding(nodes=[0, 2, 3], policy="bind")) == {
        "numa": 1,
        "numa0": "cpus=0-1,hostnodes=0,memory=1366,policy=bind",
        "numa1": "cpus=2-3,hostnodes=2,memory=1365,policy=bind",
        "numa2": "cpus=4,hostnodes=3,memory=1365,policy=bind",
    }


def test_huge_pages_are_not_cut():
    options = extras({"hugepages": 1024}, mib=3072, numa=Binding(nodes=[0, 1]))

    assert ("memory=2048" in options["numa0"], "memory=1024" in options["numa1"]) == (True, True)


@pytest.mark.parametrize(
    ("template", "inherited", "keys"),
    [
        ({}, [], ["hostpci0", "hostpci1"]),
        ({"hostpci1": "mapping=gpu"}, ["gpu"], ["hostpci2", "hostpci3"]),
        ({"hostpci1": "0000:01:00.0"}, [], ["hostpci0", "hostpci2"]),
    ],
)
def test_pci_devices_leave_the_templates_in_place(template, inherited, keys):
    machine = {"pciDevices": [{"mapping": "gpu", "pcie": True}, {"mapping": "nic"}]}

    options = extras(template, machine=machine, pci_mappings=[*inherited, "gpu", "nic"])

    assert options == dict(zip(keys, ["mapping=gpu,pcie=1", "mapping=nic"], strict=True))
