"""Keeps the addresses that a provisioned machine got by DHCP up to date. Other machines cost nothing here."""

from collections.abc import Mapping
from functools import partial

from capmox_py.api.network import NetworkDevice
from capmox_py.controllers.machine.leases import renewed
from capmox_py.controllers.machine.proof import prove
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.objects import dig
from capmox_py.proxmox.poller import guest_pace
from capmox_py.proxmox.vm import Vm
from capmox_py.scheduler.templates import skips_agent

_POLLS_BETWEEN_READS = 30


def nics_of(scope: MachineScope) -> list[NetworkDevice]:
    """Returns the NICs that use DHCP. Without any the spec is not parsed: that of an adopted machine may be invalid."""
    stored = dig(scope.obj, "spec", "network", "networkDevices", default=[])
    if not any(nic.get("dhcp4") or nic.get("dhcp6") for nic in stored):
        return []
    return [nic for nic in scope.spec.network.network_devices if nic.dhcp4 or nic.dhcp6]


def endpoints_of(scope: MachineScope) -> list[str]:
    specs = scope.proxmox_cluster.spec.dump(), dig(scope.cluster, "spec")
    return [dig(spec, "controlPlaneEndpoint", "host", default="") for spec in specs]


def addresses_by_nic(vm: Vm, macs: Mapping[str, str]) -> dict[str, list[str]]:
    """Returns what the guest agent reports for these NICs, leaving out those that it does not know."""
    by_mac = vm.agent_addresses()
    return {nic: by_mac[mac] for nic, mac in macs.items() if mac in by_mac}


def follow_leases(scope: MachineScope) -> Outcome:
    """Reads the leases when that is due, and records those that have changed. A failed read waits for the next."""
    progress, nics = scope.progress, nics_of(scope)
    if not nics or skips_agent(scope.spec):
        return None
    now, interval = scope.context.clock.monotonic(), _POLLS_BETWEEN_READS * scope.context.settings.poll_seconds
    if progress.leases_due_at is None:  # spread out, so that a restart does not ask all guests at once
        progress.leases_due_at = now + interval * (scope.record.vmid % 10 + 1) / 10
    if progress.probe and (progress.probe.done or progress.probe.error):
        reported = progress.probe.result
        progress.drop_probe()
        if reported is not None:
            _record(scope, nics, reported)
    if now >= progress.leases_due_at:
        progress.leases_due_at = now + interval
        _ask(scope)
    return Again(progress.leases_due_at - now)


def _ask(scope: MachineScope) -> None:
    """The MACs take the place of a proof: a stranger on the VMID has others, so nothing that it reports is used."""
    progress = scope.progress
    if not (progress.macs and progress.host):
        progress.macs = prove(scope).config.macs
    vm = scope.session.client.vm(progress.host or scope.record.placement.host, scope.record.vmid)
    progress.drop_probe()
    question = partial(addresses_by_nic, vm, progress.macs)
    progress.probe = scope.session.poller.watch(("agent", vm.host), question, guest_pace, scope.wake)


def _record(scope: MachineScope, nics: list[NetworkDevice], reported: dict[str, list[str]]) -> None:
    if any(nic.name not in reported for nic in nics):
        scope.progress.macs = {}  # an admin may have replaced the NIC
    known = scope.record.addresses or {}
    addresses = renewed(nics, reported, known, endpoints_of(scope))
    if changed := [f"{nic} now has {', '.join(ips)}" for nic, ips in addresses.items() if ips != known.get(nic)]:
        scope.amend(addresses=addresses)
        scope.context.events.normal(scope.obj, "AddressChanged", "; ".join(changed))
