"""Makes VMs and ISOs for the contract tests. On real hardware too, it removes only what it has made."""

import secrets

from capmox_py.api.record import iso_volume
from tests.waiting import eventually


class Ground:
    def __init__(self, client, template, vmids):
        self.client, self._vmids = client, vmids
        self.listing = client.listing()
        self.host = self.listing.guests[template].host
        self.template = client.vm(self.host, template)
        self.token = secrets.token_hex(12)
        self._vms, self._isos = [], []

    def finish(self, task):
        return eventually(lambda: self.client.task_end(task), timeout=1800)

    def succeed(self, task):
        if task:
            end = self.finish(task)
            assert end.succeeded, end

    def free_vmid(self):
        return next(vmid for vmid in self._vmids if self.client.is_free(vmid))

    def clone(self):
        vm = self.client.vm(self.host, self.free_vmid())
        task = self.template.clone(vm.vmid, name="capmox-py-contract", description=f"Test {self.token}", full=True)
        self._vms.append(vm)
        self.succeed(task)
        return vm

    def upload(self, data):
        storages = self.listing.storages.values()
        storage = next(each.name for each in storages if each.host == self.host and "iso" in each.content)
        self._isos.append(iso_volume(storage, self._vmids[0], self.token))
        self.succeed(self.client.upload_iso(self.host, self._isos[-1], data))
        return self._isos[-1]

    def close(self):
        for vm in self._vms:
            if not self.client.is_free(vm.vmid) and self.token in vm.config().description:
                self.succeed(None if vm.power().is_off else vm.stop())
                self.succeed(vm.destroy())
        for volume in self._isos:
            self.succeed(self.client.delete_iso(self.host, volume))
