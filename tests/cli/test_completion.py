"""What a shell is offered, for every command and flag."""

import pytest
import typer
from typer.testing import CliRunner

from capmox_py.cli.main import app


def visible(command, *path):
    yield path, command
    for name, subcommand in getattr(command, "commands", {}).items():
        if not subcommand.hidden:
            yield from visible(subcommand, *path, name)


COMMANDS = dict(visible(typer.main.get_command(app)))


def offered(*words):
    env = {"_CAPMOX_PY_COMPLETE": "complete_bash", "COMP_WORDS": " ".join(["capmox-py", *words])}
    return set(CliRunner().invoke(app, env=env | {"COMP_CWORD": str(len(words))}, prog_name="capmox-py").stdout.split())


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_command_and_flag_is_offered(path):
    flags = {flag for parameter in COMMANDS[path].params for flag in parameter.opts if flag.startswith("--")}
    assert offered(*path, "--") >= flags
    assert not path or path[-1] in offered(*path[:-1], path[-1][0])


def test_a_flags_choices_are_offered_and_hidden_commands_are_not():
    assert offered("doctor", "--output", "j") == {"json"}
    assert offered("template", "import", "--t") == {"--tags"}
    assert offered("keep") == set()
