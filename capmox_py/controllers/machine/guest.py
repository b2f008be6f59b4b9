"""Asks a started guest whether it came up: its agent, cloud-init, and the addresses that it got by DHCP."""

from collections.abc import Callable
from functools import partial
from typing import Any

from capmox_py.bootstrap import cloud_init_status
from capmox_py.bootstrap.redaction import redact
from capmox_py.controllers.machine.leases import with_leases
from capmox_py.controllers.machine.proof import prove
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Wait
from capmox_py.kube.controller import Again
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import AgentRefused, AgentSilent, Busy, ProxmoxError, Unreachable
from capmox_py.proxmox.poller import guest_pace
from capmox_py.scheduler.templates import skips_agent

WAITING_FOR_AGENT, WAITING_FOR_CLOUD_INIT = "WaitingForGuestAgent", "WaitingForCloudInit"

_SKIP_AGENT = "set checks.skipQemuGuestAgent"
_SKIP_CLOUD_INIT = "if the image has no cloud-init, as with Talos, set checks.skipCloudInitStatus"
_MAX_QUOTE = 600  # characters of a guest's error; a failed command may bring all its output


def check_guest(scope: MachineScope) -> dict[str, list[str]]:
    """Returns all its addresses, by NIC, once it is up."""
    addresses = dict(scope.record.addresses or {})
    if skips_agent(scope.spec):
        return addresses
    _await_agent(scope)
    if not (scope.spec.checks and scope.spec.checks.skip_cloud_init_status):
        _await_cloud_init(scope)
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


def _await_cloud_init(scope: MachineScope) -> None:
    progress = scope.progress
    if progress.cloud_init_is_done:
        return
    if progress.probe is None:
        vm = prove(scope).vm  # a command in someone else's guest would be a write to it
        scope.take_charge()
        try:
            with progress.writes.sending():
                pid = vm.agent_run(cloud_init_status.COMMAND)
        except AgentRefused as error:
            if scope.payload.format == "ignition":  # such a guest has no cloud-init to wait for
                progress.cloud_init_is_done = True
                return
            message = f"the guest agent cannot run cloud-init ({error}); {_SKIP_CLOUD_INIT}"
            raise scope.set_back(WAITING_FOR_CLOUD_INIT, "CloudInitUnavailable", message) from error
        except ProxmoxError as error:
            raise _start_over(scope, error) from error
        _ask(scope, vm.host, partial(vm.agent_exit, pid))
    ending = _answer(scope, WAITING_FOR_CLOUD_INIT, "waiting for cloud-init to finish")
    status = cloud_init_status.parse_status(ending.stdout, ending.stderr)
    if status.state != "done":
        raise scope.set_back(WAITING_FOR_CLOUD_INIT, *_complaint(status, scope.payload.data))
    progress.cloud_init_is_done = True


def _complaint(status: cloud_init_status.Status, payload: bytes) -> tuple[str, str]:
    """A reason and a message."""
    said = redact(status.detail[:_MAX_QUOTE], payload)
    if status.state == "error":
        return "CloudInitFailed", f"cloud-init failed: {said}; see /var/log/cloud-init-output.log in the guest"
    what = f"cloud-init is {status.state}" if status.state else f"`cloud-init status` gave no status, but said {said}"
    return "CloudInitUnavailable", f"{what}; {_SKIP_CLOUD_INIT}"


def _leased_addresses(scope: MachineScope) -> dict[str, list[str]]:
    nics = [nic for nic in scope.spec.network.network_devices if nic.dhcp4 or nic.dhcp6]
    if not nics:
        return {}
    if scope.progress.probe is None:
        seen, static = prove(scope), scope.record.addresses or {}
        specs = scope.proxmox_cluster.spec.dump(), dig(scope.cluster, "spec")
        endpoints = [dig(spec, "controlPlaneEndpoint", "host", default="") for spec in specs]

        def read_leases() -> object:
            by_mac = seen.vm.agent_addresses()
            reported = {nic: by_mac.get(mac, []) for nic, mac in seen.config.macs.items()}
            return with_leases(nics, reported, static, endpoints)

        _ask(scope, seen.vm.host, read_leases)
    message = f"waiting for {', '.join(nic.name for nic in nics)} to get an address by DHCP"
    return dict(_answer(scope, "WaitingForDHCP", message))


def _ask(scope: MachineScope, lane: object, question: Callable[[], object]) -> None:
    scope.progress.probe = scope.session.poller.watch(lane, question, guest_pace, scope.wake)


def _answer(scope: MachineScope, reason: str, message: str) -> Any:
    probe = scope.progress.probe
    assert probe
    if not probe.done and not probe.error:
        raise Wait(reason, message)
    scope.progress.drop_probe()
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
