"""Asks a started guest whether it came up: its agent, its bootstrap, and the addresses that it got by DHCP."""

from collections.abc import Callable
from functools import partial
from typing import Any

from capmox_py.bootstrap import support, verdict
from capmox_py.controllers.machine import dhcp
from capmox_py.controllers.machine.leases import with_leases
from capmox_py.controllers.machine.proof import prove
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Wait
from capmox_py.kube.controller import Again
from capmox_py.proxmox.errors import AgentSilent, AgentUnable, Busy, ProxmoxError, Unreachable
from capmox_py.proxmox.poller import guest_pace
from capmox_py.scheduler.templates import skips_agent

WAITING_FOR_AGENT, WAITING_FOR_CLOUD_INIT = "WaitingForGuestAgent", "WaitingForCloudInit"

_SKIP_AGENT = "set checks.skipQemuGuestAgent"


def check_guest(scope: MachineScope) -> dict[str, list[str]]:
    """Returns all its addresses, by NIC, once it is up."""
    addresses = dict(scope.record.addresses or {})
    if skips_agent(scope.spec):
        return addresses
    _await_agent(scope)
    if not (scope.spec.checks and scope.spec.checks.skip_cloud_init_status):
        _await_bootstrap(scope)
    return addresses | _leased_addresses(scope)


def _await_agent(scope: MachineScope) -> None:
    progress = scope.progress
    if progress.agent_answers:
        return
    if progress.probe is None:
        vm = scope.session.client.vm(progress.host or scope.record.placement.host, scope.record.vmid)
        # A silent agent takes 3 s to say so. These questions get a lane of their own, behind which no task waits.
        _ask(scope, ("agent", vm.host), lambda: vm.agent_answers() or None)
    _answer(scope, WAITING_FOR_AGENT, f"waiting for the guest agent; if the image has none, {_SKIP_AGENT}")
    progress.agent_answers = True


def _await_bootstrap(scope: MachineScope) -> None:
    """Returns once the guest has bootstrapped, or has shown that it cannot tell.

    Waiting for the Node instead would never end, since Cluster API looks for it only after provisioning.
    """
    if scope.progress.is_past_bootstrap:
        return
    try:
        found = _verdict(scope)
    except AgentUnable as error:
        found = verdict.unknown(str(error))
    if found.state == "running":
        message = "waiting for the guest to bootstrap"
        raise Wait(WAITING_FOR_CLOUD_INIT, message, Again(scope.context.settings.poll_seconds))
    if found.lacks_netplan:
        warn_of_ignored_fields(scope, "cloud-init without netplan", support.ignored_without_netplan(scope.spec.network))
    if found.state == "failed":
        raise scope.set_back(WAITING_FOR_CLOUD_INIT, found.reason, found.message)
    if found.state == "unknown":
        scope.context.events.warning(scope.obj, found.reason, found.message)
    scope.progress.is_past_bootstrap = True


def _verdict(scope: MachineScope) -> verdict.Verdict:
    if scope.progress.probe is None:
        if (command := verdict.command(scope.payload)) is None:
            return verdict.Verdict("bootstrapped")
        scope.take_charge()
        vm = prove(scope).vm  # a command in someone else's guest would be a write to it
        try:
            with scope.progress.writes.sending():
                pid = vm.agent_run(command)
        except AgentUnable:
            raise
        except ProxmoxError as error:
            raise _start_over(scope, error) from error
        _ask(scope, vm.host, partial(vm.agent_exit, pid))
    ending = _answer(scope, WAITING_FOR_CLOUD_INIT, "waiting for cloud-init to finish")
    return verdict.judge(scope.payload, ending.stdout, ending.stderr)


def warn_of_ignored_fields(scope: MachineScope, guest: str, fields: list[str]) -> None:
    if fields:
        message = f"{guest} does not carry out {' and '.join(fields)}; see docs/machines.md"
        scope.context.events.warning(scope.obj, "NetworkFieldsIgnored", message)


def _leased_addresses(scope: MachineScope) -> dict[str, list[str]]:
    nics = dhcp.nics_of(scope)
    if not nics:
        return {}
    if scope.progress.probe is None:
        seen, static, endpoints = prove(scope), scope.record.addresses or {}, dhcp.endpoints_of(scope)
        macs = scope.progress.macs = seen.config.macs
        _ask(scope, seen.vm.host, lambda: with_leases(nics, dhcp.addresses_by_nic(seen.vm, macs), static, endpoints))
    names = ", ".join(nic.name for nic in nics)
    try:
        return dict(_answer(scope, "WaitingForDHCP", f"waiting for {names} to get an address by DHCP"))
    except AgentUnable as error:
        scope.context.events.warning(scope.obj, "AddressesUnknown", f"cannot read the leases of {names}: {error}")
        return {}


def _ask(scope: MachineScope, lane: object, question: Callable[[], object]) -> None:
    scope.progress.probe = scope.session.poller.watch(lane, question, guest_pace, scope.wake)


def _answer(scope: MachineScope, reason: str, message: str) -> Any:
    probe = scope.progress.probe
    assert probe
    if not probe.done and not probe.error:
        raise Wait(reason, message)
    scope.progress.drop_probe()
    if isinstance(probe.error, AgentUnable):
        raise probe.error
    if probe.error:
        raise _start_over(scope, probe.error)
    return probe.result


def _start_over(scope: MachineScope, error: ProxmoxError) -> Wait:
    """The guest may have rebooted, or the VM been stopped or migrated. So look at the VM again, then at the guest."""
    scope.progress.agent_answers = False
    scope.progress.done.discard(Act.START)
    if isinstance(error, AgentSilent | Busy):
        return Wait(then=Again(1))
    way_out = "" if isinstance(error, Unreachable) else f"; or {_SKIP_AGENT}"
    return scope.set_back(WAITING_FOR_AGENT, error.reason, f"cannot check the guest: {error}{way_out}")
