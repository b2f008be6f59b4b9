"""Runs the manual's `capmox-py` and `kubectl` commands against a lab that has the sample cluster.

The lab's kubeconfig, objects and files take the place of the reader's. tests/docs validates the commands as written.
"""

import json
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from tests.cli.builders import SAMPLES, an_object, run
from tests.docs import kubectl
from tests.docs.commands import commands, folder_for, is_placeholder
from tests.docs.pages import PROJECT, blocks
from tests.images import a_qcow2, serving
from tests.lab.running import clean_env, running_lab

ROOMY = {"memoryAdjustment": 300, "numa": None, "evictionStrategy": "LiveMigrate"}
ANSWERS_NO = ("capacity", "doctor", "plan", "survive")  # with the status 1
MAKE = {"configmap": ["configmap"], "secret": ["secret", "generic"], "deployment": ["deployment", "--image=unused"]}


def needs_a_lab(command):
    """tests/docs runs the commands on the example files. Other tests start the lab, the demo and the controller."""
    name, *rest = command.words[1:]
    starts_servers = name in ("demo", "run") or (name == "lab" and rest[:1] != ["host"])
    lacks_a_value = any(is_placeholder(word) and word != "FILE" for word in rest)
    return not (command.is_mention or folder_for(command) or starts_servers or lacks_a_value or name.startswith("-"))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    (state / "capmox-py").mkdir()
    with running_lab(state / "capmox-py/lab") as lab:
        lab.env = lab.variables() | {"XDG_STATE_HOME": str(state), "HOME": str(state)}
        spec = {"taints": [{"key": "old", "effect": "PreferNoSchedule"}]}
        hosts = [an_object("ProxmoxHost", f"pve{n}", spec, labels={"rack": str(n)}) for n in (1, 2, 3, 4)]
        leftover = an_object("ProxmoxLeftover", "old", {"virtualMachineID": 999})
        lab.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all([*hosts, leftover, a_quota("first")]))
        lab.kubectl("apply", "-f", lab.folder / "cluster.yaml")
        lab.kubectl(
            "patch", "proxmoxcluster/sample", "--type=merge", "-p", json.dumps({"spec": {"schedulerHints": ROOMY}})
        )
        lab.until_provisioned(8)
        yield lab


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("config", "examples"):
        (tmp_path / name).symlink_to(PROJECT / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def a_quota(name):
    return an_object("ProxmoxQuota", name, {"namespaces": [name]})


def a_file_for(flag, name, lab, is_new):
    """Returns the name of a file that suits the flag before it."""
    if flag == "--kubeconfig":
        return lab.env["KUBECONFIG"]
    if not name.endswith((".yaml", ".txt", ".qcow2", ".raw", "FILE")) or Path(name).exists():
        return name
    another_object = yaml.safe_dump(a_quota("more")).encode()
    contents = {
        "-f": another_object if is_new else (lab.folder / "cluster.yaml").read_bytes(),
        "--simulate": (PROJECT / "capmox_py/lab/pve/sample.yaml").read_bytes(),
        "--numactl": (SAMPLES / "numactl.txt").read_bytes(),
        "--patch-file": b"spec: {}",
        "import": a_qcow2() if name.endswith(".qcow2") else bytes(1 << 20),
    }
    (file := Path(Path(name).name)).write_bytes(contents.get(flag, another_object))
    return file.name


def with_files(words, lab):
    words = [a_file_for(flag, word, lab, "create" in words) for flag, word in pairwise(words)]
    assert not any("://" in word for word in words), "a command may reach nothing but the lab"
    return words


@pytest.mark.parametrize("command", list(filter(needs_a_lab, commands("capmox-py"))), ids=str)
def test_capmox_py(command, lab, folder):
    arguments = with_files(command.words, lab)
    if command.is_inline and arguments[0] in ANSWERS_NO and not {"-f", "--kubeconfig"} & set(arguments):
        arguments += ["--kubeconfig", lab.env["KUBECONFIG"]]
    with serving(folder) as images:
        if arguments[0] == "template":
            assert run(lab.env, "setup").exit_code == 0  # it makes the storage for images
            arguments[arguments.index("--tags") + 1] += f",{arguments[2]}"  # two images may not have the same tags
            arguments[2] = f"{images}/{arguments[2]}" if "://" in command.words[3] else arguments[2]
        result = run(lab.env, *arguments, stdin=(SAMPLES / "numactl.txt").read_text())
    assert result.exit_code in ((0, 1) if arguments[0] in ANSWERS_NO else (0,)), result.output
    assert result.output
    if arguments[0] in ("drain", "lab"):
        put_back(arguments, lab)


def put_back(arguments, lab):
    undo = ["uncordon", arguments[1], "--kubeconfig", lab.env["KUBECONFIG"]]
    assert run(lab.env, *(undo if arguments[0] == "drain" else [*arguments[:3], "online"])).exit_code == 0


@pytest.mark.parametrize("command", [each for each in commands("kubectl") if not each.is_mention], ids=str)
def test_kubectl(command, lab, folder):
    verb, targets, _, flags = kubectl.parse(command.words)
    arguments, namespace = with_files(command.words, lab), flags.get("-n", "default")
    for kind, name in targets:
        if name and kind in MAKE:
            ensure_exists(lab, "namespace", namespace.lower())
            ensure_exists(lab, *MAKE[kind], name.lower(), "-n", namespace.lower())
        elif name:
            there = lab.kubectl("get", kind, "-o", "jsonpath={.items[0].metadata.name}")
            arguments = [re.sub(rf"^({kind}/)?{name}$", rf"\g<1>{there}", word) for word in arguments]
    if "-n" in flags:
        arguments += ["-n", namespace.lower() if any(kind in MAKE for kind, _ in targets) else "default"]
    if verb[0] in ("edit", "logs", "wait") or verb == ["rollout", "status"] or {"-k", "-w", "--watch"} & flags.keys():
        arguments.append("--help")  # it would wait, or it needs what a lab lacks. kubectl still parses the flags
    elif verb[0] not in ("describe", "explain", "get", "rollout"):
        arguments += ["--dry-run=server", *["--overwrite"] * (verb == ["label"])]
    lab.kubectl("--warnings-as-errors", *arguments, stdin=(lab.folder / "cluster.yaml").read_text())


def ensure_exists(lab, *arguments):
    lab.kubectl("apply", "-f", "-", stdin=lab.kubectl("create", *arguments, "--dry-run=client", "-o", "yaml"))


def test_the_first_cluster_in_the_lab_as_written(tmp_path):
    [script] = [block for block in blocks(PROJECT / "docs/first-cluster.md", "sh") if block.startswith("source")]
    command = ["bash", "-ec", script.replace("~/.local/state/capmox-py", str(tmp_path))]
    env = clean_env(PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin", HOME=str(tmp_path))
    with running_lab(tmp_path / "lab") as lab:
        subprocess.run(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, check=True, timeout=300)
        lab.until_provisioned(7, waiting=1)
