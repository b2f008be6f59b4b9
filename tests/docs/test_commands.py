"""Checks every command of the manual, and runs those that need no lab. tests/e2e/test_manual.py runs the others."""

import os
import re
import subprocess
from contextlib import chdir
from functools import cache

import pytest
import typer

from capmox_py.cli.main import app
from tests.cli.builders import run
from tests.docs import kubectl
from tests.docs.commands import (
    CHECKED_PROGRAMS,
    OTHER_PROGRAMS,
    command_tree,
    commands,
    commands_in,
    folder_for,
    is_placeholder,
    script_of,
    split,
    subcommands_in,
)
from tests.docs.pages import INLINE, PAGES, PROJECT, Example, examples, where
from tests.docs.project import files, is_in_source

# What the manual may use of clusterctl 1.14.
CLUSTERCTL = {
    "delete": "--include-crd --include-namespace --infrastructure",
    "describe cluster": "",
    "generate cluster": "--control-plane-machine-count --flavor --infrastructure --kubernetes-version "
    "--worker-machine-count",
    "generate provider": "--infrastructure --raw",
    "generate yaml": "--from",
    "get kubeconfig": "",
    "init": "--bootstrap --control-plane --infrastructure --ipam --wait-providers",
    "move": "--to-kubeconfig",
    "upgrade apply": "--infrastructure",
    "version": "",
}
OTHERS_FLAGS = {"--cascade", "--server-side", *" ".join(CLUSTERCTL.values()).split()}
PYTEST_FLAGS = {"-k", "-m", "--servers"}


def flags_in(words):
    return {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}


def flags_of(command):
    return {"--help", *(flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts))}


def with_subcommands(command):
    return [command, *(each for sub in getattr(command, "commands", {}).values() for each in with_subcommands(sub))]


@cache
def parser():
    """Returns the real command tree, with nothing behind its commands and flags."""
    tree = typer.main.get_command(app)
    for command in with_subcommands(tree):
        command.callback = None
        for parameter in command.params:
            parameter.callback = None
    return tree


def check_capmox_py(command):
    arguments = command.words[1:]
    assert flags_in(arguments) <= flags_of([command_tree(), *subcommands_in(arguments)][-1])
    if command.is_mention or "--help" in arguments or flags_in(arguments[:1]):
        return
    try:
        parser().main(list(arguments), standalone_mode=False)
    except typer.BadParameter as error:
        if not any(is_placeholder(word) and f"'{word}'" in error.message for word in arguments):
            raise


def check_clusterctl(command):
    line = " ".join(command.words[1:])
    known = [flags for name, flags in CLUSTERCTL.items() if line.startswith(name) or name.startswith(f"{line} ")]
    assert known
    assert flags_in(command.words) <= set(known[0].split())
    for flavor in re.findall(r"--flavor ([a-z]\S*)", line):
        assert (PROJECT / f"config/templates/cluster-template-{flavor}.yaml").exists(), flavor


def check_script(command):
    script = PROJECT / command.words[0]
    assert os.access(script, os.X_OK), script
    assert [flag for flag in flags_in(command.words) - PYTEST_FLAGS if flag not in script.read_text()] == []
    for name in command.words[1:] if script.name == "bench" else ():
        assert (
            not re.fullmatch(r"[a-z][a-z\d-]*", name) or f'"{name}"' in (PROJECT / "benchmarks/__main__.py").read_text()
        )


def check(command):
    match command.words[0]:
        case "capmox-py":
            check_capmox_py(command)
        case "kubectl":
            kubectl.check(command.words)
        case "clusterctl":
            check_clusterctl(command)
        case program if program.startswith("hack/"):
            check_script(command)
        case program:
            assert program in (*OTHER_PROGRAMS, *CHECKED_PROGRAMS)


def pattern_for(shown):
    """A line of `...` stands for any lines."""
    return "".join("(?:.*\n)*" if line.strip() == "..." else f"{re.escape(line)}\n" for line in shown.splitlines())


@cache
def result_of(command):
    folder = folder_for(command)
    assert folder, "only a command with --simulate and the project's example files can be run here"
    with chdir(folder):
        return run({}, *command.words[1:])


def test_every_script_is_valid_bash():
    scripts = {each.where: script_of(each) for each in examples("sh", "console", INLINE)}
    assert len(commands("capmox-py")) > 20
    functions = "\n".join(f"{name}() {{\n{script}\n}}" for name, script in scripts.items() if script)
    result = subprocess.run(["bash", "-n"], input=functions, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("command", commands(), ids=str)
def test_every_command_is_valid(command):
    check(command)


def test_every_flag_in_prose_exists():
    known = OTHERS_FLAGS.union(PYTEST_FLAGS, *map(flags_of, with_subcommands(command_tree())))
    known |= {flag for script in files("hack") for flag in re.findall(r"--[a-z-]+", script.read_text())}
    spans = [each for each in examples(INLINE) if each.text.startswith("-")]
    assert len(spans) > 20
    assert [each for each in spans if not flags_in(each.text.split()) <= known] == []


def test_every_variable_is_read_somewhere():
    of_flags = {f"CAPMOX_PY_{flag[2:].upper().replace('-', '_')}" for flag in flags_of(command_tree().commands["run"])}
    of_tools = "".join(path.read_text() for path in [*files("tests/contract", "hack"), PROJECT / "Dockerfile"])
    names = {name for each in examples() for name in re.findall(r"\b(?:PROXMOX|CAPMOX_PY)_\w*[A-Z\d]\b", each.text)}
    for script in (each.text for each in examples("sh")):
        names |= {name for name in re.findall(r"\b([A-Z_]+)=", script) if f"${name}" not in script}
    assert [name for name in names - of_flags if not is_in_source(name) and name not in of_tools] == []


@pytest.mark.parametrize("example", examples("console"), ids=where)
def test_each_command_prints_what_the_page_shows(example):
    before, *outputs = re.split(r"(?m)^\$ (?:.*\\\n)*.*\n", example.text)
    assert before == ""
    for command, shown in zip(commands_in(example), outputs, strict=True):
        printed = "".join(f"{line.rstrip()}\n" for line in result_of(command).output.splitlines())
        assert re.fullmatch(pattern_for(shown), printed), printed


@pytest.mark.parametrize("command", list(filter(folder_for, commands())), ids=str)
def test_every_command_on_the_example_files_runs(command):
    result = result_of(command)
    assert (result.exit_code in (0, 1), bool(result.stdout)) == (True, True), result.stderr


def test_the_readmes_plan_shows_a_machine_that_would_wait():
    found = (command for block in examples("sh", "console", pages=PAGES[:1]) for command in commands_in(block))
    [result] = [result_of(command) for command in found if command.words[:2] == ("capmox-py", "plan")]
    assert (result.exit_code, "0/4 hosts fit" in result.stdout) == (1, True)


def test_a_script_is_split_into_its_commands():
    script = (
        """A='x y' one --a \\\n "b c" > file  # none\neval "$(two)" | three -p '[\n{}]'\nuntil four; do five; done"""
    )
    expected = [("two",), ("one", "--a", "b c"), ("eval", ""), ("three", "-p", "[\n{}]"), ("four",), ("five",)]
    assert list(split(script)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "capmox-py plan --explained",
        "capmox-py planning -f cluster.yaml",
        "capmox-py drain pve3",
        "capmox-py hosts -o yaml",
        "capmox-py lab host pve2 off",
        "kubectl get proxmoxnodes",
        "kubectl explain proxmoxhost.spec.taint",
        "kubectl get proxmoxhosts -o jsonpath={.status.stat}",
        "kubectl -n capmox-py-system rollout restart deployment capmox-py-controller-managers",
        """kubectl patch proxmoxhost pve1 --type merge -p '{"spec": {"unschedulable": "yes"}}'""",
        """kubectl patch proxmoxhost pve1 --type json -p '[{"op": "add", "path": "/spec/taints/-", "value": {}}]'""",
        "kubectl annotate proxmoxmachine m capmox-py.cluster.x-k8s.io/migrate-to=pve2",
        "kubectl wait proxmoxhost/pve3 --for=condition=Emptied",
        "clusterctl generate cluster first --flavor rocky",
        "clusterctl init --provider proxmox-py",
        "hack/tests",
        "hack/bench everything",
        "helm install capmox-py",
    ],
)
def test_a_wrong_command_is_noticed(text):
    [command] = commands_in(Example("", "sh", text))
    with pytest.raises((AssertionError, typer.TyperException)):
        check(command)
