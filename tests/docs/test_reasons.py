"""docs/reasons.md has one row for each reason in the source, and no other."""

import importlib
import re
import textwrap

import pytest

from capmox_py.controllers import wait
from capmox_py.controllers.vm import managed
from capmox_py.kube import events
from tests.docs.pages import PROJECT
from tests.docs.reasons import CannotFollow, controller_modules, reasons_in

ROWS = re.findall(r"^\| `(\w+)` \|(.*)\|$", (PROJECT / "docs/reasons.md").read_text(), re.MULTILINE)
IMPORTS = """
from functools import partial
from capmox_py.controllers import wait
from capmox_py.controllers.status import Condition
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.proxmox.errors import Refused
NEW, TABLE = "New", {1: ("Step", "New")}
"""


def test_the_table_has_every_reason_and_no_other():
    assert {reason for reason, _ in ROWS} == reasons_in(controller_modules())


def test_each_reason_has_one_full_row_in_alphabetical_order():
    assert [reason for reason, _ in ROWS] == sorted(dict(ROWS), key=str.lower)
    for reason, cells in ROWS:
        assert [bool(cell.strip()) for cell in cells.split("|")] == [True] * 3, reason


@pytest.fixture
def reasons_of(tmp_path):
    """Gives a function that returns the reasons that some code in a new step would add."""

    def find(code):
        (path := tmp_path / "step.py").write_text(f"{IMPORTS}\ndef step(vm, x):\n{textwrap.indent(code, '    ')}")
        spec = importlib.util.spec_from_file_location("step", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return reasons_in([wait, managed, events, module]) - reasons_in([wait, managed, events])

    return find


@pytest.mark.parametrize(
    "code",
    [
        "raise Trouble('New', 'message')",
        "raise wait.Wait(reason=NEW)",
        "return Condition('Ready', False, x.reason or 'New')",
        "made = (True, 'New')\nreturn Condition('Ready', *made)",
        "_, why = TABLE[x]\nvm.warn(why, 'message')",
        "def why():\n    return NEW\nvm.announce(why(), 'message')",
        "def tell(message, reason='New'):\n    vm.warn(reason, message)",
        "tell = vm.events.warning if x else vm.events.normal\ntell(x, 'New', 'message')",
        "return partial(vm.warn, 'New')",
        "x.reason = 'New'",
        "return {'type': 'Ready', 'reason': 'New'}",
        "class Full(Refused):\n    reason = 'New'",
    ],
)
def test_a_reason_that_is_added_is_found(reasons_of, code):
    assert reasons_of(code) == {"New"}


@pytest.mark.parametrize(
    "code",
    [
        "raise Trouble(f'{x}Failed', 'message')",
        "raise Trouble(NEW + 'Failed', 'message')",
        "raise Wait(type(x).__name__)",
        "vm.warn(x, 'message')",
        "vm.warn(*x)",
        "for why in x:\n    vm.warn(why, 'message')",
        "reason = NEW\nreason += 'Failed'\nraise Wait(reason)",
        "x.later(vm.warn, 'New')",
        "raise Wait(**x)",
    ],
)
def test_a_reason_that_cannot_be_read_from_the_source_is_an_error(reasons_of, code):
    with pytest.raises(CannotFollow, match="step, line"):
        reasons_of(code)
