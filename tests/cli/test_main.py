import os
import subprocess
import sys

import pytest

from capmox_py import __version__
from capmox_py.cli import simulate
from tests.cli.builders import SAMPLES, error_of, run

COMMANDS = [["hosts"], ["discover"], ["doctor"], ["plan", "-f", SAMPLES / "cluster.yaml"]]


def test_version():
    assert run({}, "--version").stdout == f"capmox-py {__version__}\n"


def test_help_loads_no_heavy_library():
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "capmox_py", "--help"], capture_output=True)
    loaded = {line.split()[-1] for line in result.stderr.decode().splitlines()}
    assert b"Examples:" in result.stdout
    assert not loaded & {"kubernetes", "pydantic", "requests", "flask", "urllib3", "yaml"}


def test_shell_completion():
    env = os.environ | {"_CAPMOX_PY_COMPLETE": "complete_bash", "COMP_WORDS": "capmox-py pl", "COMP_CWORD": "1"}
    assert subprocess.run([sys.executable, "-m", "capmox_py"], env=env, capture_output=True).stdout.split() == [b"plan"]


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "capmox_py", "hosts", "--simulate", SAMPLES / "lab.yaml"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


def test_an_ascii_locale_gets_the_bars_of_hosts():
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "capmox_py", "hosts", "--simulate", SAMPLES / "lab.yaml"]
    result = subprocess.run(command, env=os.environ | ascii_locale, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert "█░" in result.stdout.decode()


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_no_way_in_is_one_line(env, command):
    assert "set PROXMOX_URL" in error_of(run({}, *command))
    message = error_of(run(env | {"PROXMOX_SECRET": "wrong-secret"}, *command))
    assert "rejects the login" in message
    assert "wrong-secret" not in message


def test_a_kubeconfig_that_is_missing_is_one_line(env, tmp_path):
    assert "cannot use the kubeconfig" in error_of(run(env, "hosts", "--kubeconfig", tmp_path / "none"))


def test_without_the_lab_extra_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(simulate, "find_spec", lambda _: None)
    assert "pip install '.[lab]'" in error_of(run({}, "hosts", "--simulate", SAMPLES / "lab.yaml"))
