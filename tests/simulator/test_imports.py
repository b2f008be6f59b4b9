"""Downloading a disk image, creating a VM from it, and converting the VM to a template."""

import pytest

from tests.images import a_qcow2, serving, sha256

DOWNLOAD = "/nodes/a/storage/local/download-url"
IMAGE = a_qcow2(40)
SOURCE = "import-from=local:import/os.qcow2"


@pytest.fixture
def download(api, tmp_path):
    api.ok("PUT", "/storage/local", content="iso,import")
    (tmp_path / "os").write_bytes(IMAGE)
    (tmp_path / "page").write_bytes(b"<html>")
    (tmp_path / "overlay").write_bytes(a_qcow2(backing_file=512))
    with serving(tmp_path) as url:

        def download(name="os", checksum=None, base=url):
            checked = {"checksum": checksum, "checksum-algorithm": "sha256"} if checksum else {}
            return api.run("POST", DOWNLOAD, url=f"{base}/{name}", content="import", filename="os.qcow2", **checked)

        yield download


def test_a_download_needs_import_content_and_a_fresh_definition_to_get_it(api):
    form = {"url": "http://127.0.0.1:1/os", "content": "import", "filename": "os.qcow2"}
    assert "not configured for content-type" in api.error("POST", DOWNLOAD, **form)[1]
    digest = api.get("/storage")[0]["digest"]
    assert "does not support" in api.error("PUT", "/storage/ceph", content="images,import")[1]
    api.ok("PUT", "/storage/local", content="import", digest=digest)
    assert "modified configuration" in api.error("PUT", "/storage/local", content="iso", digest=digest)[1]
    assert api.error("POST", DOWNLOAD, **form | {"filename": "os.img"})[0] == 400


def test_a_failed_download_leaves_no_file_and_a_file_is_never_replaced(pve, download):
    assert download("absent") == "download failed: exit code 8"
    assert "not in qcow2 format" in download("page")
    assert "backing file not allowed" in download("overlay")
    assert download(checksum=sha256(b"other")).startswith("checksum mismatch")
    assert pve.images() == []
    assert download() == "OK"
    assert download().startswith("refusing to override")
    assert download("absent", sha256(IMAGE)) == "OK"


def test_it_fetches_from_no_address_but_its_own(download, monkeypatch):
    monkeypatch.setattr("capmox_py.lab.pve.images.closing", None)  # a connection would crash it first
    for base in ("https://images.invalid", "http://127.0.0.1:80@images.invalid", "http://127.0.0.1.invalid:80"):
        assert download(base=base) == "download failed: exit code 4"


def test_a_vm_is_nameless_and_locked_until_its_disk_is_imported(pve, api, download):
    download()
    hold = pve.faults.hold_task("qmcreate")
    upid = api.ok("POST", "/nodes/a/qemu", vmid=200, name="new", scsi0=f"ceph:0,{SOURCE}")
    assert pve.guest(200).config == {"lock": "create"}
    assert "VM 200 already exists on node 'a'" in api.error("POST", "/nodes/b/qemu", vmid=200)[1]
    hold.release()
    assert api.outcome(upid) == "OK"
    assert (pve.guest(200).name, pve.guest(200).config["scsi0"]) == ("new", "ceph:vm-200-disk-0,size=40G")


def test_a_failed_creation_leaves_nothing(pve, api, download):
    download()
    disks = pve.disks()
    assert "special syntax" in api.error("POST", "/nodes/a/qemu", vmid=200, scsi0=f"ceph:8,{SOURCE}")[1]["scsi0"]
    assert "insufficient free space" in api.run("POST", "/nodes/a/qemu", vmid=200, scsi0=f"thick:0,{SOURCE}")
    pve.faults.fail_task("qmcreate")
    assert api.run("POST", "/nodes/a/qemu", vmid=200, scsi0=f"ceph:0,{SOURCE}").startswith("unable to create VM 200")
    assert (200 in pve.guests(), pve.disks()) == (False, disks)


def test_a_conversion_sets_the_flag_first_and_can_be_finished_by_disk(pve, api):
    pve.faults.kill_task("qmtemplate")
    api.run("POST", "/nodes/a/qemu/101/template")
    assert (pve.guest(101).is_template, pve.guest(101).drives["scsi0"].volid) == (True, "ceph:vm-101-disk-0")
    assert "to a template" in api.error("POST", "/nodes/a/qemu/101/template")[1]
    assert api.run("POST", "/nodes/a/qemu/101/template", disk="scsi0") == "OK"
    assert pve.guest(101).drives["scsi0"].volid == "ceph:base-101-disk-0"
    assert "is running" in api.error("POST", "/nodes/b/qemu/102/template")[1]
