import json
import os
import signal

import pytest

from capmox_py.cli import trial
from capmox_py.controllers.settings import Settings
from capmox_py.onboarding.trial import Patience
from tests.cli.builders import error_of, run

STEPS = ["place", "clone", "iso", "start", "agent", "cloud-init", "eject", "migrate", "destroy"]
ONE_HOST = {"hosts": [{"name": "pve1", "memoryGiB": 16, "cpus": 4}]}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    settings = Settings(settle_seconds=0.1, poll_seconds=0.1)
    monkeypatch.setattr(trial, "PATIENCE", Patience(guest_seconds=30, trouble_seconds=30, settings=settings))


@pytest.fixture
def ready(pve, env, image, request):
    """A Proxmox with template 100, which must be all that it has in the end."""
    storage = getattr(request, "param", "ceph")
    run(env, "template", "import", image.path, "--tags", "k8s", "--storage", storage, "--hosts", "pve1")
    disks = pve.disks()
    yield env
    assert (list(pve.guests()), pve.disks(), pve.isos()) == ([100], disks, [])


def tried(env):
    result = run(env, "doctor", "--trial", "-o", "json")
    steps = {step["step"]: (step["status"], step["message"]) for step in json.loads(result.stdout)["trial"]}
    return result.exit_code, steps


def not_ok(steps):
    return {name: status for name, (status, _) in steps.items() if status != "ok"}


@pytest.mark.parametrize(("pve", "ready"), [({"version": 8}, "local-lvm"), ({"version": 9}, "ceph")], indirect=True)
def test_with_setups_token_a_vm_goes_through_its_whole_life(pve, ready):
    result = run(ready, "doctor", "--trial")
    heading, *lines = result.stdout.split("\n\n")[-1].splitlines()
    assert f"on Proxmox VE {pve.spec.version}." in heading
    assert ([line.split()[:2] for line in lines], result.exit_code) == ([["ok", step] for step in STEPS], 0), lines
    assert ready["PROXMOX_SECRET"] not in result.output
    actions = [write.action for write in pve.calls.journal(vmid=101)]
    assert actions[-5:] == ["exec", "config", "migrate", "shutdown", "destroy"]


@pytest.mark.parametrize(
    ("fault", "arguments", "step", "cause"),
    [
        ("fail_task", ["qmclone", "disk on fire"], "clone", "disk on fire"),
        ("lose_reply", ["POST", "*/clone"], "clone", "did not answer"),
        ("fail_task", ["imgcopy", "disk on fire"], "iso", "disk on fire"),
        ("lose_reply", ["POST", "*/status/start"], "start", "did not answer"),
        ("fail_task", ["qmigrate", "cable cut"], "migrate", "cable cut"),
    ],
)
def test_a_step_that_fails_is_named_and_the_vm_is_removed(pve, ready, fault, arguments, step, cause):
    getattr(pve.faults, fault)(*arguments)
    status, steps = tried(ready)
    assert (status, not_ok(steps), list(steps)[-2:]) == (1, {step: "fail"}, [step, "destroy"]), steps
    assert cause in steps[step][1]


@pytest.mark.parametrize("write", ["*/clone", "*/upload", "*/status/start", "*/migrate", "*/status/shutdown"])
def test_ctrl_c_during_a_write_leaves_nothing(pve, ready, write):
    pve.set_timing(clone=0.1, task=0.05)
    pve.faults.before("POST", write, lambda _: os.kill(os.getpid(), signal.SIGINT))
    status, steps = tried(ready)
    assert (status, steps["destroy"][0]) == (130, "ok")


def test_a_guest_that_ignores_the_iso_fails(pve, ready):
    pve.set_behaviour(100, cloud_init="noDatasource")
    assert not_ok(tried(ready)[1]) == {"cloud-init": "fail"}


def test_a_silent_agent_is_given_up(pve, ready, monkeypatch):
    monkeypatch.setattr(trial, "PATIENCE", Patience(guest_seconds=0))
    pve.set_behaviour(100, agent="absent")
    assert "gave up after 0 s: waiting for the guest agent" in tried(ready)[1]["agent"][1]


def test_a_guest_without_cloud_init_is_only_a_warning(pve, ready):
    pve.set_behaviour(100, system="flatcar")
    status, steps = tried(ready)
    assert (status, not_ok(steps)) == (0, {"cloud-init": "warn"}), steps


@pytest.mark.parametrize("pve", [ONE_HOST], indirect=True)
def test_what_cannot_be_tried_is_skipped(pve, ready):
    pve.edit_guest(100, agent=0)
    status, steps = tried(ready)
    assert (status, not_ok(steps)) == (0, dict.fromkeys(["agent", "cloud-init", "migrate"], "skip"))


def test_a_vm_that_cannot_be_removed_is_named(pve, ready, monkeypatch):
    monkeypatch.setattr(trial, "PATIENCE", Patience(trouble_seconds=0))
    pve.faults.refuse("DELETE", "*/qemu/101", times=None)
    status, steps = tried(ready)
    assert (status, not_ok(steps)) == (1, {"destroy": "fail"})
    assert f"VM 101 ({pve.guest(101).name}) on {pve.guest(101).host}" in steps["destroy"][1]
    pve.remove_guest(101)


def test_without_a_template_it_writes_nothing(pve, env):
    pve.calls.clear()
    status, steps = tried(env)
    assert (status, not_ok(steps), pve.calls.matching("WRITE")) == (1, {"place": "fail", "destroy": "skip"}, [])
    assert "no VM template 500" in error_of(run(env, "doctor", "--trial", "--template", 500, "-o", "json"))
    assert "is for --trial" in error_of(run(env, "doctor", "--template", 500))
