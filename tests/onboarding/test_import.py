import os
import signal
from contextlib import contextmanager

import pytest

from capmox_py.onboarding.images import read_image
from capmox_py.onboarding.templates import Import
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import from_environment
from capmox_py.proxmox.imports import share_done
from tests.cli.builders import error_of, run
from tests.images import a_qcow2
from tests.onboarding.bare import HOSTS, STORAGES

THICK = {"name": "thick", "type": "lvm", "content": ["images"], "sizeGiB": 30, "usedGiB": 15}
NAS = {"name": "nas", "type": "nfs", "content": ["import", "images"]}
FULL_LOCAL = STORAGES[0] | {"usedGiB": 90}


def imported(env, source, *flags, storage="ceph", tags="K8s,v1.34.3"):
    return run(env, "template", "import", source, "--tags", tags, "--storage", storage, *flags)


def templates(pve):
    """Returns each VM's host, having checked that all are finished templates and that nothing else is left."""
    guests = pve.guests()
    for vmid, guest in guests.items():
        assert (guest.is_template, guest.config["tags"], guest.lock) == (True, "k8s;v1.34.3", None)
        assert f"base-{vmid}-" in guest.config["scsi0"]
    assert (pve.images(), len(pve.disks())) == ([], len(guests))
    return {vmid: guest.host for vmid, guest in guests.items()}


def failure_of(result):
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize("pve", [{"version": 8}, {"version": 9}], indirect=True)
@pytest.mark.parametrize("kind", ["url", "path"])
def test_shared_storage_gets_one_template_and_a_second_run_writes_nothing(pve, env, image, kind):
    result = imported(env, getattr(image, kind), "--checksum", image.checksum.upper())
    assert result.stdout == "template 100 on pve1 is ready, tagged k8s, v1.34.3\n"
    assert templates(pve) == {100: "pve1"}
    guest = pve.guest(100)
    assert (guest.name, guest.has_agent_configured, guest.drives["scsi0"].size_bytes) == ("kube-1-34", True, 20 << 30)
    pve.calls.clear()
    assert "was there already" in imported(env, image.path, "--hosts", "pve2").stdout
    assert "as VM 100 on ceph" in imported(env, image.path, "--hosts", "pve1", storage="local-lvm").stderr
    assert not pve.calls.matching("WRITE")


def test_local_storage_gets_a_copy_on_each_host_and_one_that_was_down_gets_it_later(pve, env, image):
    pve.set_host("pve2", "offline")
    assert "pve2 is offline, so it gets no copy" in imported(env, image.url, "--vmid", 9998, storage="local-lvm").stderr
    assert templates(pve) == {9998: "pve1", 10000: "pve3"}  # 9999 is the CSI plugin's
    pve.set_host("pve2", "online")
    imported(env, image.url, "--vmid", 9998, storage="local-lvm")
    assert templates(pve) == {9998: "pve1", 10000: "pve3", 10001: "pve2"}


def test_a_copy_on_a_host_that_was_removed_is_passed_over(pve, env, image):
    imported(env, image.path, "--hosts", "pve3", storage="local-lvm")
    pve.set_host("pve3", "offline")
    pve.remove_host("pve3")
    pve.refresh_listing()
    assert imported(env, image.path).stdout == "template 101 on pve1 is ready, tagged k8s, v1.34.3\n"


@pytest.mark.parametrize("pve", [{"storages": [*STORAGES, NAS]}], indirect=True)
def test_a_shared_place_for_the_image_means_one_download_and_no_secret_reaches_the_notes(pve, env, image):
    result = imported(env, f"{image.url}?signature=hush", storage="local-lvm")
    assert (list(templates(pve).values()), len(pve.tasks("download"))) == (HOSTS, 1)
    assert "hush" not in result.output + str(pve.guests())
    assert imported(env, image.url, storage="nas", tags="other").exit_code == 0
    assert pve.guest(103).drives["scsi0"].volid == "nas:103/base-103-disk-0.qcow2"


@pytest.mark.parametrize("kind", ["url", "path"])
def test_a_wrong_checksum_leaves_nothing(pve, env, image, kind):
    assert "checksum mismatch" in failure_of(imported(env, getattr(image, kind), "--checksum", "sha256:" + "0" * 64))
    assert templates(pve) == {}


@pytest.mark.parametrize(
    ("pve", "kind", "storage", "cause"),
    [
        ({"storages": [*STORAGES, THICK]}, "url", "thick", "insufficient free space"),
        ({"storages": [FULL_LOCAL, *STORAGES[1:]]}, "url", "ceph", "No space left on device"),
        ({"storages": [FULL_LOCAL, *STORAGES[1:]]}, "path", "ceph", "has no room for kube_1.34.qcow2"),
    ],
    indirect=["pve"],
)
def test_a_full_storage_is_named_and_leaves_nothing(pve, env, image, kind, storage, cause):
    assert cause in failure_of(imported(env, getattr(image, kind), storage=storage))
    assert templates(pve) == {}


def test_missing_privileges_are_all_named_before_anything_is_fetched(pve, env, image):
    pve.calls.clear()
    looker = pve.add_token("ann@pve!ci", {"/": ["Sys.Audit", "VM.Audit", "Datastore.Audit"]})
    message = error_of(imported(looker, image.url))
    assert all(
        each in message for each in ("VM.Allocate on /vms", "AllocateTemplate on /storage/local", "AccessNetwork")
    )
    assert not pve.calls.matching("WRITE")


@pytest.mark.parametrize(
    ("kind", "fault", "arguments"),
    [
        ("url", "lose_reply", ["POST", "*/download-url"]),
        ("url", "fail_task", ["download"]),
        ("path", "lose_reply", ["POST", "*/upload"]),
        ("path", "kill_task", ["imgcopy"]),
        ("url", "refuse", ["POST", "*/qemu"]),
        ("url", "lose_reply", ["POST", "*/qemu"]),
        ("url", "fail_task", ["qmcreate"]),
        ("url", "refuse", ["POST", "*/template"]),
        ("url", "kill_task", ["qmtemplate"]),
        ("url", "refuse", ["PUT", "*/config"]),
        ("url", "lose_reply", ["PUT", "*/config"]),
    ],
)
def test_whatever_breaks_on_the_second_host_a_second_run_finishes(pve, env, image, kind, fault, arguments):
    getattr(pve.faults, fault)(*arguments, skip=1)
    command = [env, getattr(image, kind), "--hosts", "pve1,pve2"]
    assert imported(*command, storage="local-lvm").exit_code == 2
    assert all("base-" in guest.config["scsi0"] for guest in pve.guests().values() if "tags" in guest.config)
    assert imported(*command, storage="local-lvm").exit_code == 0
    assert templates(pve) == {100: "pve1", 101: "pve2"}


@pytest.mark.parametrize("task", ["download", "qmcreate", "qmtemplate"])
def test_after_ctrl_c_a_second_run_waits_for_the_task_that_goes_on(pve, env, image, task):
    hold = pve.faults.hold_task(task)
    pve.faults.after("GET", f"*:{task}:*/log", lambda _: os.kill(os.getpid(), signal.SIGINT))
    assert imported(env, image.url).exit_code == 130
    pve.faults.after("GET", "*/tasks", lambda _: hold.release())
    assert f"waiting for the task {task} of an earlier run" in imported(env, image.url).stderr
    assert (templates(pve), len(pve.tasks("download")), len(pve.tasks("qmcreate"))) == ({100: "pve1"}, 1, 1)


def test_a_worker_that_dies_in_the_copy_leaves_what_only_root_can_remove(pve, env, image):
    pve.faults.kill_task("qmcreate")
    assert "qm unlock 100 && qm destroy 100" in failure_of(imported(env, image.url))
    result = imported(env, image.url)
    assert ("template 101" in result.stdout, "VM 100 on pve1 is half made" in result.stderr) == (True, True)


def test_it_touches_no_vm_that_it_did_not_make(pve, env, image):
    pve.faults.before("POST", "*/qemu", lambda _: pve.add_guest(100, "pve2", {"name": "kube-1-34"}))
    assert "template 101" in imported(env, image.url).stdout
    pve.clone_guest(101, 102, name="kube-1-34", tags=None)  # it has the template's notes
    pve.remove_guest(101)
    assert "VMID 102 is taken" in error_of(imported(env, image.url, "--vmid", 102))
    assert "template 101" in imported(env, image.url).stdout
    assert {write.vmid for write in pve.calls.journal() if write.caller != "admin"} == {101}
    assert "has the same tags" in error_of(imported(env, f"{image.url}?another"))


def test_a_large_file_is_streamed_and_every_stage_tells_its_progress(pve, env, tmp_path):
    (path := tmp_path / "large.qcow2").write_bytes(a_qcow2(padding=bytes(11 << 20)))
    shares, hold = {}, pve.faults.hold_task("qmcreate")
    pve.faults.after("GET", "*:qmcreate:*/log", lambda _: hold.release())

    @contextmanager
    def stage(title):
        yield shares.setdefault(title, []).append

    client, image = Client(from_environment(env)), read_image(str(path), None)
    Import(client, image, frozenset({"k8s"}), "ceph", [], None, "vmbr0", stage, pytest.fail).run()
    upload = shares["pve1: uploading large.qcow2"]
    assert (upload[0] < 0.1, upload[-1], shares["pve1: copying the disk to ceph"]) == (True, 1, [0.5])


@pytest.mark.parametrize(
    ("line", "share"),
    [
        (" 32768K ........ ........ ........ ........ 11% 28.1M 20s", 0.11),
        ("589824K ........ ...                       100% 30.2M=21s", 1),
        ("transferred 1.0 GiB of 4.0 GiB (25.00%)", 0.25),
        ("downloading https://example.com/a%20b.qcow2 to /var/lib/vz/import/a.qcow2", None),
    ],
)
def test_progress_is_read_from_the_last_line_that_has_it(line, share):
    assert share_done([line, "calculating checksum..."]) == share


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.qcow2"], "cannot read absent.qcow2"),
        (["ftp://127.0.0.1/a.qcow2"], "http or https URL"),
        (["http://127.0.0.1:1/a.raw.xz"], "is packed"),
        (["http://127.0.0.1:1/a.iso"], "must end in"),
        (["http://127.0.0.1:1/a.raw", "--checksum", "abc"], "the form sha256:HEX"),
        (["http://127.0.0.1:1/a.raw", "--checksum", "sha256:abc"], "64 hexadecimal digits"),
        (["http://127.0.0.1:1/a.raw", "--tags", "a/b"], "--tags takes"),
        (["http://127.0.0.1:1/a.raw", "--tags", ","], "--tags takes"),
        (["http://127.0.0.1:1/a.raw", "--storage", "local"], "choose one of ceph, local-lvm"),
        (["http://127.0.0.1:1/a.raw", "--hosts", "pve9"], "there is no host pve9"),
        (["http://127.0.0.1:1/a.raw"], "no active storage with the content type import"),
    ],
)
def test_bad_input_is_one_line(pve, arguments, cause):
    assert cause in error_of(imported(pve.env(), *arguments))


@pytest.mark.parametrize(
    "pve", [{"version": 8, "hosts": [{"name": "a", "memoryGiB": 8, "cpus": 2, "release": "8.3.5"}]}], indirect=True
)
def test_an_older_proxmox_is_told_what_it_needs(pve, image):
    assert "needs 8.4 or later" in error_of(imported(pve.env(), image.url))
