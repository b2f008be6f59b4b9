import hashlib

from tests.simulator.lab import GIB, VM, Api

UPLOAD = "/nodes/a/storage/local/upload"
FILE = {"filename": ("a.iso", b"x", "application/octet-stream")}


def test_an_upload_runs_on_the_host_that_received_it_and_overwrites(pve):
    api = Api(pve.env(), pve.url_of("b"))
    held = pve.faults.hold_task("imgcopy")
    upid = api.upload("dir/my seed.iso", b"one").json()["data"]
    assert (upid.startswith("UPID:b:"), ":imgcopy::" in upid, pve.isos()) == (True, True, [])
    held.release()
    checksum = {"checksum-algorithm": "sha256", "checksum": hashlib.sha256(b"two").hexdigest()}
    api.upload("my_seed.iso", b"two", **checksum)
    assert api.outcome(api.upload("my_seed.iso", b"six", **checksum).json()["data"]).startswith("checksum mismatch")
    assert [(iso.host, iso.volid, iso.data) for iso in pve.isos()] == [("a", "local:iso/my_seed.iso", b"two")]
    assert [row["size"] for row in api.get("/nodes/a/storage/local/content", content="iso")] == [3]
    assert api.get("/nodes/b/storage/local/content") == []


def test_upload_refusals(pve, api):
    assert api.upload("a.txt", b"").json()["errors"] == {"filename": "wrong file extension"}
    assert api.upload("a.iso", b"", storage="ceph").reason == "can't upload to storage type 'rbd'"
    assert api.upload("a.iso", b"", extra=1).reason.startswith("wrong field name 'extra'")
    swapped = {"checksum": "0", "checksum-algorithm": "md5"}
    assert api.upload("a.iso", b"", **swapped).reason.startswith("wrong Content-Disposition '")
    nameless = api.raw("POST", UPLOAD, data={"content": "iso"}, files={"filename": (None, b"x")})
    assert nameless.reason.startswith("upload failed")
    assert "content" in api.raw("POST", UPLOAD, files=FILE | {"content": (None, "iso")}).json()["errors"]
    assert Api(pve.add_token("u@pve!t", {})).upload("a.iso", b"", extra=1).status_code == 403


def test_deleting_an_iso_checks_nothing(pve, api):
    path = "/nodes/a/storage/local/content"
    pve.edit_guest(101, ide0="local:iso/a.iso,media=cdrom")
    uploader = Api(pve.add_token("u@pve!t", {"/": ["Datastore.AllocateTemplate", "Datastore.Audit"]}))
    assert uploader.get(f"{path}/local:iso/a.iso")["format"] == "iso"
    assert uploader.error("DELETE", f"{path}/iso/a.iso")[1].endswith("(/storage/local, Datastore.Allocate)")
    assert api.ok("DELETE", f"{path}/local:iso%2Fa.iso", delay=5) is None
    assert api.run("DELETE", f"{path}/iso/a.iso") == "OK"
    assert api.run("POST", f"{VM}/status/start") == "volume 'local:iso/a.iso' does not exist"


def test_status(pve, api):
    pve.set_storage("thick", "b", active=False)
    assert {"active": 1, "used": 70 * GIB}.items() <= api.get("/nodes/a/storage/thick/status").items()
    assert {"active": 0, "enabled": 1, "total": 0}.items() <= api.get("/nodes/b/storage/thick/status").items()
    assert api.error("GET", "/nodes/a/storage/nas/status") == (400, {"storage": "No such storage."})
    assert [row["storage"] for row in api.get("/nodes/a/storage", content="iso", enabled=1)] == ["local"]
