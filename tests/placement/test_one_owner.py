"""Whoever wants to know where a machine would go asks `placement/`, so that no two callers can disagree."""

import ast
from pathlib import Path

import capmox_py

SOURCE = Path(capmox_py.__file__).parent
OWNERS = ("placement", "scheduler")
RESERVED = {"Request", "Move", "schedule", "placement_on"}


def reserved_calls(path):
    """Returns the calls that build a request or decide on one, under whatever name the file imports them."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    imported = {
        alias.asname or alias.name: alias.name
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("capmox_py.scheduler")
        for alias in node.names
    }
    called = (ast.unparse(node.func).split(".") for node in nodes if isinstance(node, ast.Call))
    return {(imported[first], *rest)[-1] for first, *rest in called if first in imported} & RESERVED


def test_only_placement_builds_a_request_or_calls_the_scheduler():
    found = {path.relative_to(SOURCE): calls for path in SOURCE.rglob("*.py") if (calls := reserved_calls(path))}

    assert {path: calls for path, calls in found.items() if path.parts[0] not in OWNERS} == {}
    assert found[Path("placement/requests.py")] == {"Request", "Move"}
    assert "schedule" in found[Path("placement/placer.py")]
