"""What the controller's safety rests on, asked of Proxmox through our client. It holds for any template with a disk."""

import pytest

from capmox_py.bootstrap.seed import Payload, build_seed
from capmox_py.datacenter.properties import GIB
from capmox_py.proxmox.errors import ConfigChanged, NoSuchVm, Refused, VmidTaken
from tests.bootstrap.builders import V4, a_network, an_identity


def test_the_datacenter_can_be_told_apart_and_its_hosts_measured(ground):
    client, host = ground.client, ground.listing.hosts[ground.host]
    assert client.version().startswith(("8.", "9."))
    assert len(client.transport.fingerprint().split(":")) == 32
    assert host.is_up
    assert host.memory_mib > 0
    assert host.threads >= client.sockets(ground.host) >= 1
    assert client.permissions().allows("VM.Clone", f"/vms/{ground.template.vmid}")


def test_a_vmid_is_free_or_taken_and_a_missing_vm_says_so(ground):
    assert not ground.client.is_free(ground.template.vmid)
    assert ground.client.is_free(ground.client.next_vmid())
    with pytest.raises(NoSuchVm):
        ground.client.vm(ground.host, ground.free_vmid()).config()


def test_a_clone_bears_our_notes_and_an_identity_of_its_own_and_its_vmid_is_not_given_twice(ground):
    vm = ground.clone()
    config, original = vm.config(), ground.template.config()
    assert (config.name, config.lock, ground.token in config.description) == ("capmox-py-contract", None, True)
    assert config.uuid not in (None, original.uuid)
    assert not set(config.macs.values()) & set(original.macs.values())
    assert ground.client.listing().guests[vm.vmid].host == ground.host
    with pytest.raises(VmidTaken):
        ground.template.clone(vm.vmid, name="capmox-py-contract", description="", full=True)


def test_a_write_is_refused_once_its_digest_is_stale(ground):
    vm = ground.clone()
    digest = vm.config().digest
    vm.configure({"cores": 1, "tags": "contract", "onboot": None}, digest)
    with pytest.raises(ConfigChanged):
        vm.configure({"cores": 2}, digest)
    assert (vm.config().options["cores"], vm.config().tags) == ("1", ["contract"])

    disk = max((drive for drive in vm.config().drives.values() if not drive.is_cdrom), key=lambda d: d.size_bytes)
    size_gib = disk.size_bytes // GIB + 1
    ground.succeed(vm.resize(disk.key, size_gib, vm.config().digest))
    assert vm.config().drives[disk.key].size_bytes == size_gib * GIB


def test_an_iso_is_uploaded_listed_and_deleted_and_deleting_it_again_is_no_error(ground):
    volume = ground.upload(build_seed(Payload(b"#cloud-config\n", None), an_identity(), a_network(net0=[V4])))
    storage = volume.partition(":")[0]
    assert volume in ground.client.isos(ground.host, storage)
    for _ in range(2):
        ground.succeed(ground.client.delete_iso(ground.host, volume))
    assert volume not in ground.client.isos(ground.host, storage)


def test_a_running_vm_cannot_be_destroyed_and_a_destroyed_one_frees_its_vmid(ground):
    vm = ground.clone()
    vm.configure(dict.fromkeys(vm.config().macs), vm.config().digest)  # so that the guest reaches no network
    assert vm.power().is_off
    ground.succeed(vm.start())
    assert vm.power().state == "running"
    with pytest.raises(Refused):
        vm.destroy()

    ground.succeed(vm.stop())
    ground.succeed(vm.destroy())
    assert ground.client.is_free(vm.vmid)
