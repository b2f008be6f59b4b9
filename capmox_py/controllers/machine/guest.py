"""Asks a started guest whether it came up: its agent, cloud-init, and the addresses that it got by DHCP."""

from collections.abc import Callable
from functools import partial
from typing import Any

from capmox_py.bootstrap import cloud_init_status
from capmox_py.bootstrap.redaction import redact
from capmox_py.controllers.machine.leases import with_leases
from capmox_py.controllers.machine.proof import prove
from capmox_py.controllers.machine.subject import Subject
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import AgentRefused, AgentSilent, ProxmoxError, Unreachable
from capmox_py.proxmox.poller import guest_pace
from capmox_py.scheduler.templates import agent_problem, skips_agent

WAITING_FOR_AGENT, WAITING_FOR_CLOUD_INIT = "WaitingForGuestAgent", "WaitingForCloudInit"

_SKIP_AGENT = "set checks.skipQemuGuestAgent"
_SKIP_CLOUD_INIT = "if the image has no cloud-init, as with Talos, set checks.skipCloudInitStatus"
_MAX_QUOTE = 600  # characters of a guest's error; a failed command may bring all its output


def check_agent_is_enabled(subject: Subject, template: int) -> None:
    survey = subject.link.survey
    if problem := agent_problem(subject.spec, template, survey.inventory):
        survey.forget(template)
        raise Trouble("InvalidConfiguration", problem)


def check_guest(subject: Subject) -> dict[str, list[str]]:
    """Returns all its addresses, by NIC, once it is up."""
    addresses = dict(subject.record.addresses or {})
    if skips_agent(subject.spec):
        return addresses
    _await_agent(subject)
    if not (subject.spec.checks and subject.spec.checks.skip_cloud_init_status):
        _await_cloud_init(subject)
    return addresses | _leased_addresses(subject)


def _await_agent(subject: Subject) -> None:
    progress = subject.progress
    if progress.agent_answers:
        return
    if progress.probe is None:
        vm = subject.link.client.vm(progress.host or subject.record.placement.host, subject.record.vmid)
        # A silent agent takes 3 s to say so. These questions get a lane of their own, behind which no task waits.
        _ask(subject, ("agent", vm.host), lambda: vm.agent_answers() or None)
    _answer(subject, WAITING_FOR_AGENT, f"waiting for the guest agent; if the image has none, {_SKIP_AGENT}")
    progress.agent_answers = True


def _await_cloud_init(subject: Subject) -> None:
    progress = subject.progress
    if progress.cloud_init_is_done:
        return
    if progress.probe is None:
        vm = prove(subject).vm  # a command in someone else's guest would be a write to it
        try:
            with progress.writes.sending():
                pid = vm.agent_run(cloud_init_status.COMMAND)
        except AgentRefused as error:
            if subject.payload.format == "ignition":  # such a guest has no cloud-init to wait for
                progress.cloud_init_is_done = True
                return
            message = f"the guest agent cannot run cloud-init ({error}); {_SKIP_CLOUD_INIT}"
            raise subject.set_back(WAITING_FOR_CLOUD_INIT, "CloudInitUnavailable", message) from error
        except ProxmoxError as error:
            raise _start_over(subject, error) from error
        _ask(subject, vm.host, partial(vm.agent_exit, pid))
    ending = _answer(subject, WAITING_FOR_CLOUD_INIT, "waiting for cloud-init to finish")
    status = cloud_init_status.parse_status(ending.stdout, ending.stderr)
    if status.state != "done":
        raise subject.set_back(WAITING_FOR_CLOUD_INIT, *_complaint(status, subject.payload.data))
    progress.cloud_init_is_done = True


def _complaint(status: cloud_init_status.Status, payload: bytes) -> tuple[str, str]:
    """A reason and a message."""
    said = redact(status.detail[:_MAX_QUOTE], payload)
    if status.state == "error":
        return "CloudInitFailed", f"cloud-init failed: {said}; see /var/log/cloud-init-output.log in the guest"
    what = f"cloud-init is {status.state}" if status.state else f"`cloud-init status` gave no status, but said {said}"
    return "CloudInitUnavailable", f"{what}; {_SKIP_CLOUD_INIT}"


def _leased_addresses(subject: Subject) -> dict[str, list[str]]:
    nics = [nic for nic in subject.spec.network.network_devices if nic.dhcp4 or nic.dhcp6]
    if not nics:
        return {}
    if subject.progress.probe is None:
        seen, static = prove(subject), subject.record.addresses or {}
        specs = subject.proxmox_cluster.spec.dump(), dig(subject.cluster, "spec")
        endpoints = [dig(spec, "controlPlaneEndpoint", "host", default="") for spec in specs]

        def read_leases() -> object:
            by_mac = seen.vm.agent_addresses()
            reported = {nic: by_mac.get(mac, []) for nic, mac in seen.config.macs.items()}
            return with_leases(nics, reported, static, endpoints)

        _ask(subject, seen.vm.host, read_leases)
    message = f"waiting for {', '.join(nic.name for nic in nics)} to get an address by DHCP"
    return dict(_answer(subject, "WaitingForDHCP", message))


def _ask(subject: Subject, lane: object, question: Callable[[], object]) -> None:
    subject.progress.probe = subject.link.poller.watch(lane, question, guest_pace, subject.wake)


def _answer(subject: Subject, reason: str, message: str) -> Any:
    probe = subject.progress.probe
    assert probe
    if not probe.done and not probe.error:
        raise Wait(reason, message)
    subject.progress.drop_probe()
    if probe.error:
        raise _start_over(subject, probe.error)
    return probe.result


def _start_over(subject: Subject, error: ProxmoxError) -> Wait:
    """The guest may have rebooted, or the VM been stopped or migrated. So look at the VM again, then at the guest."""
    subject.progress.agent_answers = False
    subject.progress.done.discard(Act.START)
    if isinstance(error, AgentSilent):
        return Wait(then=Again(1))
    way_out = "" if isinstance(error, Unreachable) else f"; or {_SKIP_AGENT}"
    return subject.set_back(WAITING_FOR_AGENT, error.reason, f"cannot check the guest: {error}{way_out}")
