"""Asks a started guest whether it came up: its agent, cloud-init, and the addresses that it got by DHCP."""

import ipaddress
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from capmox_py.api.network import NetworkDevice
from capmox_py.controllers.machine.proof import prove
from capmox_py.controllers.machine.subject import Subject
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble, Wait
from capmox_py.kube.controller import Again
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import AgentRefused, AgentSilent, ProxmoxError
from capmox_py.proxmox.poller import guest_pace
from capmox_py.proxmox.vm import Exit, Vm

WAITING_FOR_AGENT, WAITING_FOR_CLOUD_INIT = "WaitingForGuestAgent", "WaitingForCloudInit"

# With --wait one command covers the whole boot, and we only have to ask whether it has ended.
_STATUS_COMMAND = ("cloud-init", "status", "--wait", "--format", "json")
_SKIP_AGENT = "set checks.skipQemuGuestAgent"
_SKIP_CLOUD_INIT = "if the image has no cloud-init, as with Talos and Flatcar, set checks.skipCloudInitStatus"


def check_agent_is_enabled(subject: Subject, template: int) -> None:
    survey = subject.link.survey
    config = survey.inventory.configs.get(template)
    if config and not config.is_on("agent") and not _skips_agent(subject):
        survey.forget(template)
        message = (
            f"template {template} has the QEMU guest agent turned off; turn it on in its options, or {_SKIP_AGENT}"
        )
        raise Trouble("InvalidConfiguration", message)


def check_guest(subject: Subject) -> dict[str, list[str]]:
    """Returns all its addresses, by NIC, once it is up."""
    addresses = dict(subject.record.addresses or {})
    if _skips_agent(subject):
        return addresses
    _await_agent(subject)
    if not (subject.spec.checks and subject.spec.checks.skip_cloud_init_status):
        _await_cloud_init(subject)
    return addresses | _leased_addresses(subject)


def _skips_agent(subject: Subject) -> bool:
    return bool(subject.spec.checks and subject.spec.checks.skip_qemu_guest_agent)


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
                pid = vm.agent_run(_STATUS_COMMAND)
        except AgentRefused as error:
            message = f"the guest agent cannot run cloud-init ({error}); {_SKIP_CLOUD_INIT}"
            raise subject.set_back(WAITING_FOR_CLOUD_INIT, "CloudInitUnavailable", message) from error
        except ProxmoxError as error:
            raise _start_over(subject, error) from error
        _ask(subject, vm.host, partial(vm.agent_exit, pid))
    ending = _answer(subject, WAITING_FOR_CLOUD_INIT, "waiting for cloud-init to finish")
    if trouble := _judge_cloud_init(ending):
        message = redact(trouble.message, subject.payload.data)
        raise subject.set_back(WAITING_FOR_CLOUD_INIT, trouble.reason, message)
    progress.cloud_init_is_done = True


def _judge_cloud_init(ending: Exit) -> Trouble | None:
    """By what it prints: its exit code for mere warnings differs between versions and distributions."""
    try:
        report = json.loads(ending.stdout[ending.stdout.find("{") :])
        status = report["status"]
    except (ValueError, KeyError, TypeError):
        said = ending.stderr.strip() or ending.stdout.strip() or f"exit code {ending.code}"
        return Trouble("CloudInitUnavailable", f"`cloud-init status` gave no status ({said}); {_SKIP_CLOUD_INIT}")
    if status == "done":
        return None
    if status == "error":
        errors = report.get("errors") or [report.get("detail", "see /var/log/cloud-init.log in the guest")]
        return Trouble("CloudInitFailed", f"cloud-init failed: {'; '.join(map(str, errors))}")
    return Trouble("CloudInitUnavailable", f"cloud-init is {status}; {_SKIP_CLOUD_INIT}")


def redact(message: str, payload: bytes) -> str:
    """An error may quote the bootstrap data. Any word of it that could be a secret is taken out."""
    words = set(re.findall(r"[\w+/=.-]{8,}", payload.decode(errors="replace")))
    return re.sub(r"[\w+/=.-]{8,}", lambda word: "[redacted]" if _overlaps(word[0], words) else word[0], message)


def _overlaps(word: str, words: set[str]) -> bool:
    return any(word in other or other in word for other in words)


def _leased_addresses(subject: Subject) -> dict[str, list[str]]:
    nics = [nic for nic in subject.spec.network.network_devices if nic.dhcp4 or nic.dhcp6]
    if not nics:
        return {}
    if subject.progress.probe is None:
        seen = prove(subject)
        endpoints = [subject.proxmox_cluster.spec.dump(), dig(subject.cluster, "spec")]
        virtual_ips = {dig(spec, "controlPlaneEndpoint", "host") for spec in endpoints}
        known = subject.record.addresses or {}
        _ask(subject, seen.vm.host, partial(_read_leases, seen.vm, nics, seen.config.macs, known, virtual_ips))
    message = f"waiting for {', '.join(nic.name for nic in nics)} to get an address by DHCP"
    return dict(_answer(subject, "WaitingForDHCP", message))


def _read_leases(
    vm: Vm, nics: Sequence[NetworkDevice], macs: Mapping[str, str], known: Mapping[str, list[str]], ignored: set[str]
) -> dict[str, list[str]] | None:
    """None until each NIC has an address of each family that it asks for."""
    reported, leases = vm.agent_addresses(), {}
    for nic in nics:
        static = known.get(nic.name, [])
        found = [ipaddress.ip_address(ip) for ip in reported.get(macs.get(nic.name, "?"), [])]
        usable = [
            ip for ip in found if not ip.is_link_local and not ip.is_loopback and str(ip) not in {*ignored, *static}
        ]
        families = [family for family, asked in ((4, nic.dhcp4), (6, nic.dhcp6)) if asked]
        if not set(families) <= {ip.version for ip in usable}:
            return None
        leases[nic.name] = [*static, *dict.fromkeys(str(ip) for f in families for ip in usable if ip.version == f)]
    return leases


def _ask(subject: Subject, lane: object, question: Callable[[], object]) -> None:
    subject.progress.probe = subject.link.poller.watch(lane, question, guest_pace, subject.wake)


def _answer(subject: Subject, reason: str, message: str) -> Any:
    probe = subject.progress.probe
    assert probe
    if not probe.done:
        raise Trouble(probe.error.reason, str(probe.error), then=None) if probe.error else Wait(reason, message)
    subject.progress.probe = None
    if probe.error:
        raise _start_over(subject, probe.error)
    return probe.result


def _start_over(subject: Subject, error: ProxmoxError) -> Wait:
    """The guest may have rebooted, or the VM been stopped or migrated. So look at the VM again, then at the guest."""
    subject.progress.agent_answers = False
    subject.progress.done.discard(Act.START)
    if isinstance(error, AgentSilent):
        return Wait(then=Again(1))
    return subject.set_back(WAITING_FOR_AGENT, error.reason, f"cannot check the guest: {error}; or {_SKIP_AGENT}")
