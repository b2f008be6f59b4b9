"""Asks a started guest whether it came up: its agent, its bootstrap, and the addresses that it got by DHCP."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from capmox_py.bootstrap import support, verdict
from capmox_py.bootstrap.seed import Payload
from capmox_py.controllers.machine import dhcp
from capmox_py.controllers.machine.leases import with_leases
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import require_proof
from capmox_py.controllers.vm.writes import Act
from capmox_py.controllers.wait import Wait
from capmox_py.kube.controller import Again
from capmox_py.proxmox.errors import AgentSilent, AgentUnable, Busy, ProxmoxError, Unreachable
from capmox_py.proxmox.poller import Pending
from capmox_py.scheduler.templates import skips_agent

WAITING_FOR_AGENT, WAITING_FOR_CLOUD_INIT = "WaitingForGuestAgent", "WaitingForCloudInit"

_SKIP_AGENT = "set checks.skipQemuGuestAgent"


@dataclass(slots=True)
class GuestCheck:
    probe: Pending[Any] | None = None  # the question that is out
    agent_answers: bool = False
    is_past_bootstrap: bool = False


def await_guest(scope: MachineScope, vm: ManagedVm, check: GuestCheck) -> dict[str, list[str]]:
    """Returns all the guest's addresses, by NIC, once it is up."""
    addresses = dict(vm.record.addresses or {})
    if skips_agent(scope.spec):
        return addresses
    if not check.agent_answers:
        _await_agent(vm, check)
        check.agent_answers = True
    if not (check.is_past_bootstrap or (scope.spec.checks and scope.spec.checks.skip_cloud_init_status)):
        _await_bootstrap(scope, vm, check)
        check.is_past_bootstrap = True
    return addresses | _await_leases(scope, vm, check)


def _await_agent(vm: ManagedVm, check: GuestCheck) -> None:
    if check.probe is None:
        guest = vm.session.client.vm(vm.host, vm.record.vmid)
        # A silent agent takes 3 s to say so. These questions get a lane of their own, behind which no task waits.
        check.probe = vm.ask_guest(("agent", guest.host), lambda: guest.agent_answers() or None)
    _await_answer(vm, check, WAITING_FOR_AGENT, f"waiting for the guest agent; if the image has none, {_SKIP_AGENT}")


def _await_bootstrap(scope: MachineScope, vm: ManagedVm, check: GuestCheck) -> None:
    """Returns once the guest has bootstrapped, or has shown that it cannot tell.

    Waiting for the Node instead would never end, since Cluster API looks for it only after provisioning.
    """
    try:
        found = _await_verdict(scope.require_payload(vm.context.kube), vm, check)
    except AgentUnable as error:
        found = verdict.unknown(str(error))
    if found.state == "running":
        message = "waiting for the guest to bootstrap"
        raise Wait(WAITING_FOR_CLOUD_INIT, message, Again(vm.context.settings.poll_seconds))
    if found.lacks_netplan:
        warn_of_ignored_fields(vm, "cloud-init without netplan", support.ignored_without_netplan(scope.spec.network))
    if found.state == "failed":
        raise vm.memory.retries.set_back(WAITING_FOR_CLOUD_INIT, found.reason, found.message)
    if found.state == "unknown":
        vm.warn(found.reason, found.message)


def _await_verdict(payload: Payload, vm: ManagedVm, check: GuestCheck) -> verdict.Verdict:
    if check.probe is None:
        if (command := verdict.command(payload)) is None:
            return verdict.Verdict("bootstrapped")
        guest = require_proof(vm).vm  # a command in someone else's guest would be a write to it
        try:
            with vm.writes.sending():
                pid = guest.agent_run(command)
        except AgentUnable:
            raise
        except ProxmoxError as error:
            raise _start_over(vm, check, error) from error
        check.probe = vm.ask_guest(guest.host, partial(guest.agent_exit, pid))
    ending = _await_answer(vm, check, WAITING_FOR_CLOUD_INIT, "waiting for cloud-init to finish")
    return verdict.judge(payload, ending.stdout, ending.stderr)


def warn_of_ignored_fields(vm: ManagedVm, guest: str, fields: list[str]) -> None:
    if fields:
        vm.warn("NetworkFieldsIgnored", support.ignoring(guest, fields))


def _await_leases(scope: MachineScope, vm: ManagedVm, check: GuestCheck) -> dict[str, list[str]]:
    nics = dhcp.nics_of(scope)
    if not nics:
        return {}
    if check.probe is None:
        seen, static, endpoints = require_proof(vm), vm.record.addresses or {}, scope.endpoints
        read = partial(dhcp.addresses_by_nic, seen.vm, seen.config.macs)
        check.probe = vm.ask_guest(seen.vm.host, lambda: with_leases(nics, read(), static, endpoints))
    names = ", ".join(nic.name for nic in nics)
    try:
        return dict(_await_answer(vm, check, "WaitingForDHCP", f"waiting for {names} to get an address by DHCP"))
    except AgentUnable as error:
        vm.warn("AddressesUnknown", f"cannot read the leases of {names}: {error}")
        return {}


def _await_answer(vm: ManagedVm, check: GuestCheck, reason: str, message: str) -> Any:
    probe = check.probe
    assert probe
    if not probe.done and not probe.error:
        raise Wait(reason, message)
    probe.cancel()
    check.probe = None
    if isinstance(probe.error, AgentUnable):
        raise probe.error
    if probe.error:
        raise _start_over(vm, check, probe.error)
    return probe.result


def _start_over(vm: ManagedVm, check: GuestCheck, error: ProxmoxError) -> Wait:
    """Has the VM and then its guest checked anew, since it may have been rebooted, stopped or migrated."""
    check.agent_answers = False
    vm.writes.succeeded.discard(Act.START)
    if isinstance(error, AgentSilent | Busy):
        return Wait(then=Again(1))
    way_out = "" if isinstance(error, Unreachable) else f"; or {_SKIP_AGENT}"
    return vm.memory.retries.set_back(WAITING_FOR_AGENT, error.reason, f"cannot check the guest: {error}{way_out}")
