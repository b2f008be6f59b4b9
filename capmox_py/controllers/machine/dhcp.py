"""Keeps the addresses that a provisioned machine got by DHCP up to date. Other machines cost nothing here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from capmox_py.api.network import NetworkDevice
from capmox_py.controllers.machine.leases import renewed
from capmox_py.controllers.machine.scope import MachineScope, require_scope
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import require_proof
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import dig
from capmox_py.proxmox.poller import Pending
from capmox_py.proxmox.vm import Vm
from capmox_py.scheduler.templates import skips_agent

_POLLS_BETWEEN_READS = 30


@dataclass(slots=True)
class LeaseWatch:
    probe: Pending[dict[str, list[str]]] | None = None
    macs: Mapping[str, str] | None = None  # by NIC, as last read
    due_at: float | None = None


def nics_of(scope: MachineScope) -> list[NetworkDevice]:
    return [nic for nic in scope.spec.network.network_devices if nic.dhcp4 or nic.dhcp6]


def addresses_by_nic(vm: Vm, macs: Mapping[str, str]) -> dict[str, list[str]]:
    """Returns what the guest agent reports for these NICs, leaving out those that it does not know."""
    by_mac = vm.agent_addresses()
    return {nic: by_mac[mac] for nic, mac in macs.items() if mac in by_mac}


def ensure_leases_followed(vm: ManagedVm, watch: LeaseWatch) -> Outcome:
    """Reads the leases when that is due, and records those that have changed. A failed read waits for the next."""
    stored = dig(vm.store.obj, "spec", "network", "networkDevices", default=[])
    if not any(nic.get("dhcp4") or nic.get("dhcp6") for nic in stored):
        return None  # without parsing the spec: that of an adopted machine may be invalid
    scope = require_scope(vm.context.cache, vm.store.obj)
    if skips_agent(scope.spec):
        return None
    now, interval = vm.context.clock.monotonic(), _POLLS_BETWEEN_READS * vm.context.settings.poll_seconds
    if watch.due_at is None:  # spread out, so that a restart does not ask all guests at once
        watch.due_at = now + interval * (vm.record.vmid % 10 + 1) / 10
    if (probe := watch.probe) and (probe.done or probe.error or now >= watch.due_at):
        probe.cancel()
        watch.probe = None
        if probe.result is not None:
            _record(scope, vm, watch, probe.result)
    if now >= watch.due_at:
        watch.due_at = now + interval
        # The MACs take the place of a proof: a stranger on the VMID has others, so nothing that it reports is used.
        macs = watch.macs = watch.macs if watch.macs and vm.memory.host else require_proof(vm).config.macs
        question = partial(addresses_by_nic, vm.session.client.vm(vm.host, vm.record.vmid), macs)
        watch.probe = vm.ask_guest(("agent", vm.host), question)
    return Again(watch.due_at - now)


def _record(scope: MachineScope, vm: ManagedVm, watch: LeaseWatch, reported: dict[str, list[str]]) -> None:
    nics = nics_of(scope)
    if any(nic.name not in reported for nic in nics):
        watch.macs = None  # an admin may have replaced the NIC
    known = vm.record.addresses or {}
    addresses = renewed(nics, reported, known, scope.endpoints)
    if changed := [f"{nic} now has {', '.join(ips)}" for nic, ips in addresses.items() if ips != known.get(nic)]:
        vm.amend(addresses=addresses)
        vm.announce("AddressChanged", "; ".join(changed))
