"""Runs the manual's `capmox-py` and `kubectl` commands against a lab that has the sample cluster.

The lab's kubeconfig, objects and files take the place of the reader's. tests/docs validates the commands as written.
"""

import json
import re
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from tests.cli.builders import SAMPLES, a_host, an_object, run
from tests.docs import kubectl
from tests.docs.commands import commands, folder_for, is_placeholder
from tests.docs.pages import PROJECT
from tests.images import a_qcow2, serving
from tests.lab.running import running_lab

ROOMY = {"memoryAdjustment": 300, "numa": None, "evictionStrategy": "LiveMigrate"}
ANSWERS_NO = ("capacity", "doctor", "plan", "survive")  # with the status 1
# Other tests start the lab, the demo and the controller.
OURS = [
    each
    for each in commands("capmox-py")
    if not (each.is_mention or folder_for(each) or each.words[1] in ("demo", "run") or each.words[1].startswith("-"))
    and (each.words[1] != "lab" or each.words[2:3] == ("host",))
    and not any(is_placeholder(word) and word != "FILE" for word in each.words)
]
MAKE = {"configmap": ["configmap"], "secret": ["secret", "generic"], "deployment": ["deployment", "--image=unused"]}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    (state / "capmox-py").mkdir()
    with running_lab(state / "capmox-py/lab") as lab:
        lab.env = lab.variables() | {"XDG_STATE_HOME": str(state), "HOME": str(state)}
        hosts = [a_host(f"pve{n}", taints=[{"key": "old", "effect": "PreferNoSchedule"}]) for n in (1, 2, 3, 4)]
        for host in hosts:
            host["metadata"]["labels"] = dict.fromkeys(
                ("rack", "topology.kubernetes.io/zone"), host["metadata"]["name"]
            )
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


@pytest.mark.parametrize("command", OURS, ids=str)
def test_capmox_py(command, lab, folder):
    arguments = with_files(command.words, lab)
    with serving(folder) as images:
        if arguments[0] == "template":
            assert run(lab.env, "setup").exit_code == 0  # it makes the storage for images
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
        arguments.append("--dry-run=server")
    lab.kubectl("--warnings-as-errors", *arguments, stdin=(lab.folder / "cluster.yaml").read_text())


def ensure_exists(lab, *arguments):
    lab.kubectl("apply", "-f", "-", stdin=lab.kubectl("create", *arguments, "--dry-run=client", "-o", "yaml"))
