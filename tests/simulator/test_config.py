import pytest

from capmox_py.lab.pve import PRIVILEGES
from tests.simulator.lab import GIB, VM, Api

CONFIG = f"{VM}/config"


def test_values_come_back_as_proxmox_stores_them(pve, api):
    pve.add_iso("a", "local:iso/a.iso", b"x" * 2048)
    api.ok("PUT", CONFIG, memory=4096, cores=4, tags="Zoo, app;zoo", description="hi \n", delete="agent,balloon")
    assert api.run("POST", CONFIG, ide0="local:iso/a.iso,media=cdrom", scsi1="zfs:200", net0="virtio,bridge=x") == "OK"
    config = api.get(CONFIG)
    assert {
        "memory": "4096",
        "cores": 4,
        "tags": "app;zoo",
        "description": "hi",
        "ide0": "local:iso/a.iso,media=cdrom,size=2K",
        "boot": "order=scsi0;ide0",
        "scsi1": "zfs:vm-101-disk-0,size=200G",
    }.items() <= config.items()
    assert "agent" not in config
    assert config["net0"].startswith("virtio=BC:24:11:")
    assert "00:00:01" not in config["net0"]
    api.ok("PUT", CONFIG, scsi1="zfs:200")
    assert api.get(CONFIG)["unused0"] == "zfs:vm-101-disk-0"


def test_refusals(pve, api):
    def refusal(**params):
        return api.error("PUT", CONFIG, **params)[1]

    pve.edit_guest(101, balloon=2048, protection=1, hugepages="2")
    assert refusal() == "no options specified"
    assert refusal(cores=1, digest="0") == "checksum mismatch (file change by other user?)"
    assert refusal(memory=1024) == "balloon value too large (must be smaller than assigned memory)"
    assert refusal(affinity="0") == "only root can set 'affinity' config"
    assert refusal(delete="hugepages") == "only root can set 'hugepages' config"
    assert refusal(hostpci0="0000:01:00") == "only root can set 'hostpci0' config for non-mapped devices"
    assert refusal(delete="scsi0") == "can't remove drive 'scsi0' - protection mode enabled"
    assert refusal(ide0="local:iso/no.iso,media=cdrom") == "volume 'local:iso/no.iso' does not exist"
    pve.lock_guest(101)
    assert refusal(cores=1) == api.error("POST", CONFIG, cores=1)[1] == "VM is locked (backup)"


def test_each_option_needs_its_privilege(pve):
    pve.add_iso("a", "local:iso/a.iso")
    for option, value, path, privileges in [
        ("numa0", "cpus=0", "/vms/101", "VM.Config.CPU"),
        ("balloon", 0, "/vms/101", "VM.Config.Memory"),
        ("tags", "a", "/vms/101", "VM.Config.Options"),
        ("smbios1", "serial=YQ==", "/vms/101", "VM.Config.HWType"),
        ("boot", "c", "/vms/101", "VM.Config.Disk"),
        ("ide0", "none,media=cdrom", "/vms/101", "VM.Config.CDROM"),
        ("ide0", "local:iso/a.iso,media=cdrom", "/storage/local", "Datastore.AllocateSpace|Datastore.Audit"),
        ("ide0", "local:iso/vm-101-a.iso,media=cdrom", "/storage/local", "Datastore.AllocateSpace|Datastore.Audit"),
        ("scsi1", "ceph:1", "/storage/ceph", "Datastore.AllocateSpace"),
        ("net1", "virtio,bridge=vmbr1,tag=7", "/sdn/zones/localnetwork/vmbr1/7", "SDN.Use"),
        ("net0", "virtio,bridge=vmbr1", "/sdn/zones/localnetwork/vmbr0", "SDN.Use"),
        ("hostpci0", "mapping=gpu", "/mapping/pci/gpu", "Mapping.Use"),
    ]:
        acl = {"/": PRIVILEGES[9], path: PRIVILEGES[9] - {"Datastore.Allocate", *privileges.split("|")}}
        refusal = Api(pve.add_token("u@pve!t", acl)).error("PUT", CONFIG, **{option: value})
        assert refusal == (403, f"Permission check failed ({path}, {privileges})")


def test_a_failed_write_leaves_some_options_pending(pve, api):
    changes = {"cores": 3, "sockets": 2, "onboot": 1, "memory": "512", "numa": 1, "name": "x", "cpuunits": 5}
    for _ in range(3):
        assert api.error("PUT", CONFIG, ide0="local:iso/no.iso,media=cdrom", **changes)[0] == 500
    pending = pve.guest(101).pending
    assert pending
    assert pending.items() <= api.get(CONFIG).items()
    assert api.get(CONFIG, current=1)["cores"] == 2


def test_a_running_vm_ejects_at_once_and_keeps_the_rest_pending(pve, api):
    pve.edit_guest(101, ide0="local:iso/a.iso,media=cdrom", ide1="none,media=cdrom", boot="order=scsi0;ide0")
    pve.start_guest(101)
    api.ok("PUT", CONFIG, ide0="none,media=cdrom", memory=4096, tags="a", delete="ide1")
    assert pve.guest(101).pending == {"memory": "4096", "ide1": None}
    assert {"key": "memory", "value": "2048", "pending": "4096"} in api.get(f"{VM}/pending")


@pytest.mark.parametrize(("pve", "status"), [({"version": 8}, 500), ({"version": 9}, 200)], indirect=["pve"])
def test_a_write_waits_for_the_vms_file_lock(pve, api, status):
    pve.set_timing(lockWait=0.01)
    pve.faults.hold_task("qmstart")
    api.ok("POST", f"{VM}/status/start")
    timeout = "can't lock file '/var/lock/qemu-server/lock-101.conf' - got timeout"
    assert api.error("PUT", CONFIG, cores=1) == (500, timeout)
    response = api.send("POST", CONFIG, cores=1)
    assert response.status_code == status
    assert (api.outcome(response.json()["data"]) if response.ok else response.reason) == timeout


def test_resize_reports_through_its_task(pve, api):
    pve.edit_guest(101, ide0="none,media=cdrom")
    for disk, size, outcome in [
        ("scsi0", "10G", "OK"),
        ("scsi0", "+1G", "OK"),
        ("scsi0", "+1G", "OK"),
        ("scsi0", "11G", "shrinking disks is not supported"),
        ("scsi1", "20G", "disk 'scsi1' does not exist"),
        ("ide0", "20G", "you can't resize a cdrom"),
    ]:
        assert api.run("PUT", f"{VM}/resize", disk=disk, size=size) == outcome
    assert api.get(f"{VM}/status/current")["maxdisk"] == 12 * GIB


@pytest.mark.parametrize("limit", ["2", "2.5"])
def test_an_option_that_may_have_a_fraction_comes_back_as_text(api, limit):
    api.ok("PUT", CONFIG, cpulimit=limit, cpuunits=50)
    assert {"cpulimit": limit, "cpuunits": 50}.items() <= api.get(CONFIG).items()


def test_notes_lose_their_trailing_white_space_whoever_wrote_them(pve, api):
    pve.edit_guest(101, description=" by the admin\n\n")
    assert api.get(CONFIG)["description"] == " by the admin"


def test_a_resize_fails_without_quorum(pve, api):
    pve.set_quorum(False)
    assert api.run("PUT", f"{VM}/resize", disk="scsi0", size="20G") == "cluster not ready - no quorum?"
    assert api.get(CONFIG)["scsi0"].endswith("size=10G")
