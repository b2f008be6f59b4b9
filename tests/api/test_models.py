import pytest
from pydantic import ValidationError

from capmox_py.api.host import NumaNode
from capmox_py.api.machine import ProxmoxMachine
from capmox_py.api.meta import LabelSelector
from capmox_py.api.sizing import Resources
from tests.api.builders import a_machine


@pytest.mark.parametrize(("cpu", "milli"), [(2, 2000), ("2", 2000), ("500m", 500), ("1.1", 1100), (".029", 29)])
def test_a_cpu_quantity_is_exact(cpu, milli):
    assert Resources(cpu=cpu).cpu_milli == milli


@pytest.mark.parametrize(("cpus", "expected"), [("0-2,8,10-11", {0, 1, 2, 8, 10, 11}), ("", set())])
def test_a_cpu_list_is_parsed(cpus, expected):
    assert NumaNode(id=0, cpus=cpus, memory_mib=1).cpu_set == expected


@pytest.mark.parametrize(
    ("key", "operator", "values", "matches"),
    [
        ("tier", "In", ["fast", "slow"], True),
        ("rack", "In", ["fast"], False),
        ("tier", "NotIn", ["fast"], False),
        ("rack", "NotIn", ["fast"], True),
        ("tier", "Exists", None, True),
        ("rack", "Exists", None, False),
        ("tier", "DoesNotExist", None, False),
        ("rack", "DoesNotExist", None, True),
    ],
)
def test_selector_operators(key, operator, values, matches):
    selector = LabelSelector(match_expressions=[{"key": key, "operator": operator, "values": values}])
    assert selector.matches({"tier": "fast"}) == matches


def test_a_selector_needs_all_its_labels_and_an_empty_one_none():
    assert LabelSelector().matches({})
    assert LabelSelector(match_labels={"a": "1"}).matches({"a": "1", "b": "2"})
    assert not LabelSelector(match_labels={"a": "1", "b": ""}).matches({"a": "1"})


def test_unknown_fields_are_ignored_unless_the_reader_is_strict():
    machine = a_machine(disks={"fromTheFuture": 1})
    assert ProxmoxMachine.model_validate(machine).spec.disks.dump() == {}
    with pytest.raises(ValidationError, match=r"spec\.disks\.fromTheFuture"):
        ProxmoxMachine.model_validate(machine, extra="forbid")
