"""The steps of a trial. Each calls the controller's own, raises a Wait until it is done, and says what it found."""

from dataclasses import dataclass, field
from functools import partial

from capmox_py.api.placement import Migration, Placement
from capmox_py.controllers.machine import clone, guest, health, prepare
from capmox_py.controllers.vm import migration, restore, tasks
from capmox_py.controllers.vm.delete import ensure_deleted
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import require_proof
from capmox_py.controllers.vm.writes import Act, Clone
from capmox_py.controllers.wait import Trouble, at_once
from capmox_py.datacenter.inventory import Guest
from capmox_py.doctor.resources import storages_of
from capmox_py.onboarding.trial_machine import MEMORY_MIB, TrialScope, scope_for
from capmox_py.placement.requests import move_for
from capmox_py.placement.vmids import NO_FREE_VMID, all_taken
from capmox_py.scheduler.decision import Decision
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.request import Request

_HARDWARE = ("machine", "bios", "scsihw", "cpu")  # what a guest's failure to boot most often turns on


class Skipped(Exception):
    """The step cannot be tried in this datacenter, or with this template."""


@dataclass
class TrialSteps:
    vm: ManagedVm
    templates: list[Guest]  # to choose from. Once the VM is placed, the first is its own
    _guest: guest.GuestCheck = field(default_factory=guest.GuestCheck)
    _attempt: migration.Attempt = field(default_factory=migration.Attempt)
    _source: str | None = None  # of the migration, once it has been sent

    def ensure_placed(self) -> str:
        """Takes the first template that the scheduler finds a host for."""
        refusals = []
        for template in self.templates:
            decision = self._decide(self._request(template))
            if decision.placement:
                self.templates = [template]
                return self._ensure_recorded(decision.placement)
            refusals.append(f"template {template.vmid}: {decision.message}")
        raise Trouble("", "; ".join(refusals[:3]) or "there is no template; make one with `capmox-py template import`")

    def ensure_cloned(self) -> str:
        vm = self.vm
        if vm.writes.clone is Clone.NONE:
            clone.send(self._scope(), vm)
        tasks.await_tasks(vm)
        tasks.require_no_failure(vm)
        if (seen := restore.await_clone(vm)) is None:
            raise Trouble("", "Proxmox made no VM")
        clone.require_whole(self._scope(), vm, seen)
        restore.ensure_uuid_recorded(vm, seen, {"net0": []})
        storages = storages_of(seen.config, seen.vm.host, vm.session.listing)
        kinds = [f"{each.name} ({each.type}, {'shared' if each.shared else 'local'})" for each in storages]
        return f"VM {vm.record.vmid} has its disks on {', '.join(kinds) or 'no storage that the login sees'}"

    def ensure_iso_uploaded(self) -> str:
        self._ensure_prepared(until=Act.UPLOAD)
        assert self.vm.record.iso
        return f"the bootstrap ISO is on {self.vm.record.iso.storage}"

    def ensure_started(self) -> str:
        self._ensure_prepared(until=Act.START)
        assert self.vm.record.iso
        config = require_proof(self.vm).config
        hardware = "".join(f", {key} {config.options[key]}" for key in _HARDWARE if key in config.options)
        return f"it runs on {self.vm.host} with the ISO in {config.drive_holding(self.vm.record.iso.volume)}{hardware}"

    def await_agent(self) -> str:
        self._await_guest(skipCloudInitStatus=True)
        return "the guest agent answers"

    def await_cloud_init(self) -> str:
        self._await_guest()
        return "the guest has run the ISO's user data"

    def ensure_ejected(self) -> str:
        require_proof(self.vm)
        health.ensure_iso_removed(self.vm)
        self.vm.amend(provisioned=True)
        return "the ISO is ejected and deleted"

    def ensure_migrated(self) -> str:
        vm = self.vm
        if self._source is None:
            self._send_migration()
        migration.await_end(vm, self._attempt)
        if failed := vm.record.failed_migrations:
            raise Trouble("", failed.cause)
        if (state := require_proof(vm).vm.power().state) != "running" or vm.host == self._source:
            raise Trouble("", f"after the migration from {self._source}, the VM is {state} on {vm.host}")
        return f"it has moved from {self._source} to {vm.host}, and still runs"

    def ensure_destroyed(self) -> str:
        vm = self.vm
        if self._guest.probe:
            self._guest.probe.cancel()
        if vm.store.record is None or (not vm.record.uuid and vm.writes.has_made_nothing):
            raise Skipped("nothing was made")
        migration.await_end(vm, self._attempt)
        ensure_deleted(vm)
        return f"VM {vm.record.vmid}, its disks and its ISO are gone"

    def _scope(self) -> TrialScope:
        return scope_for(self.vm, self.templates[0])

    def _request(self, template: Guest) -> Request:
        """Returns a request that skips the agent, so that a template without one can be tried for all else."""
        return scope_for(self.vm, template, skipQemuGuestAgent=True).request(self.vm.session.client.credentials)

    def _decide(self, request: Request) -> Decision:
        datacenter, cache = self.vm.session.datacenter, self.vm.session.inventory_cache
        cache.refresh()
        datacenter.gather(cache, partial(needs, request))
        with datacenter.placer(cache) as placer:
            return placer.decide(request)

    def _ensure_recorded(self, placement: Placement) -> str:
        vm, session = self.vm, self.vm.session
        if (vmid := session.datacenter.vmids.reserve(vm.key, None, session.listing, session.client)) is None:
            raise Trouble(NO_FREE_VMID, all_taken(None))
        vm.store.save(vm.record_for_clone(placement, vmid))
        return f"VM {vmid} ({MEMORY_MIB} MiB, 1 vCPU) goes to {placement.host}, from template {self.templates[0].vmid}"

    def _ensure_prepared(self, *, until: Act) -> None:
        vm = self.vm
        tasks.await_tasks(vm)
        prepare.ensure_start_recovered(self._scope(), vm)
        tasks.require_no_failure(vm)
        if until not in vm.writes.succeeded:
            prepare.ensure_started(self._scope(), vm, require_proof(vm), [])
            raise at_once()

    def _await_guest(self, **checks: bool) -> None:
        if self._guest.probe is None and not require_proof(self.vm).config.is_on("agent"):
            raise Skipped(f"template {self.templates[0].vmid} has the guest agent turned off")
        # The guest asks for a lease, but the network need not have DHCP, so nothing waits for one.
        guest.await_guest(scope_for(self.vm, self.templates[0], dhcp=False, **checks), self.vm, self._guest)

    def _send_migration(self) -> None:
        vm = self.vm
        if len(vm.session.listing.hosts) == 1:
            raise Skipped("there is no other host")
        decision = self._decide(move_for(self._request(self.templates[0]), vm.record))
        if decision.placement is None:
            raise Skipped(f"the controller would not migrate it: {decision.message}")
        self._source = vm.host
        vm.amend(migration=Migration(source=vm.host, target=decision.placement))
        migration.send(vm, self._attempt)
