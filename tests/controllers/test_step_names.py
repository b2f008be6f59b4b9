"""A reader sees from a call whether it can end the reconcile."""

import ast
from pathlib import Path

import pytest

from capmox_py import controllers

FOLDER = Path(controllers.__file__).parent
STEPS = [*FOLDER.glob("machine/*.py"), *FOLDER.glob("vm/*.py"), *FOLDER.glob("leftover/*.py"), FOLDER / "claims.py"]
ERRORS = {"Refused", "AgentRefused", "ValueError"}  # any call can fail; that is no Wait


def can_end(name):
    return name.lstrip("_").startswith(("require", "await", "ensure"))


def name_of(call):
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def catches_wait(handler):
    return "Wait" in map(ast.unparse, getattr(handler.type, "elts", [handler.type]))


def ends(node):
    """Yields the lines that raise a Wait, or call a function that may."""
    if isinstance(node, ast.Try) and any(map(catches_wait, node.handlers)):
        return
    raises = isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call) and name_of(node.exc) not in ERRORS
    if raises or (isinstance(node, ast.Call) and can_end(name_of(node))):
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from ends(child)


@pytest.mark.parametrize("file", STEPS, ids=lambda file: file.name)
def test_only_functions_that_require_await_or_ensure_raise_a_wait(file):
    functions = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.FunctionDef)]

    assert [each.name for each in functions if any(ends(each)) != can_end(each.name)] == []
