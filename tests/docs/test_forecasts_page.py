import shlex

import pytest

from tests.cli.builders import run
from tests.docs.pages import PROJECT, blocks


@pytest.mark.parametrize("block", blocks(PROJECT / "docs/forecasts.md", "console"), ids=lambda block: block.split()[2])
def test_each_command_prints_what_the_page_shows(block, monkeypatch):
    monkeypatch.chdir(PROJECT / "examples/forecasts")
    command, *shown = block.splitlines()
    assert [line.rstrip() for line in run({}, *shlex.split(command)[2:]).stdout.splitlines()] == shown
