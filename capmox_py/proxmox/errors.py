"""Failures of a call to Proxmox, sorted by what the caller may conclude from them.

Proxmox answers nearly everything with a 500 and free text. This is the only place that reads that text.
"""

import re
from collections.abc import Iterable, Mapping


class ProxmoxError(Exception):
    """One line that names the cause. Unless it is a `NoAnswer`, a write that ends like this is over."""

    reason = "ProxmoxError"  # for conditions

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))


class BadCredentials(ProxmoxError):
    """The URL, login or CA is missing or malformed, so nothing was tried."""

    reason = "CredentialsNotFound"


class Unauthorized(ProxmoxError):
    reason = "ProxmoxUnauthorized"


class Forbidden(ProxmoxError):
    """The login lacks a privilege. The VM need not exist, since Proxmox checks privileges first."""

    reason = "MissingPrivilege"


class Unreachable(ProxmoxError):
    """The request was not delivered, or it was a read and the answer is missing. It may work later."""

    reason = "ProxmoxUnreachable"


class Untrusted(Unreachable):
    reason = "CertificateNotTrusted"


class HostUnreachable(Unreachable):
    """The API answers, but the host that the call is for does not."""

    reason = "HostUnreachable"


class Busy(Unreachable):
    """Our earlier calls to this host are still in flight, so this one was not sent. It is no sign of an outage."""

    reason = "ProxmoxBusy"


class NoAnswer(ProxmoxError):
    """A write was sent and its reply is lost. It may have taken effect, or may yet."""

    reason = "ReplyLost"


class Refused(ProxmoxError):
    reason = "ProxmoxRefused"


class NoSuchVm(Refused):
    """The VM is not on the host that was asked. It may well be on another."""


class NoSuchSnapshot(Refused):
    reason = "TemplateNotFound"


class NoSuchStorage(Refused):
    pass


class VmidTaken(Refused):
    pass


class Locked(Refused):
    reason = "VMLocked"


class ConfigChanged(Refused):
    """The config is no longer the one whose digest was sent."""


class AgentSilent(Refused):
    """The guest agent does not answer, as in any guest that is still booting."""


class AgentRefused(Refused):
    """The guest agent answers, but will not do what was asked."""


class AgentUnable(AgentRefused):
    """The guest agent forbids the command or lacks the program, so asking again will not help."""


_REFUSALS: list[tuple[str, type[Refused]]] = [
    (r"Configuration file '.*' does not exist|unable to find configuration file", NoSuchVm),
    (r"snapshot '.*' does not exist", NoSuchSnapshot),
    (r"storage '.*' does not exist", NoSuchStorage),
    (r"VM \d+ already exists|config file already exists|\.conf' failed: File exists", VmidTaken),
    (r"VM is locked|can't lock file|got lock request timeout|locked command timed out", Locked),
    (r"checksum miss?match \(file change", ConfigChanged),
    (r"guest agent is not running|(qga|qmp) command '.*' failed - got timeout", AgentSilent),
    # A backup freezes the agent for a moment, and a reboot makes it forget its processes.
    (r"Agent error: .*(frozen state|PID \S+ does not exist|Invalid parameter 'pid')", AgentRefused),
    (r"Agent error", AgentUnable),
    (r"(qga|qmp) command '.*' failed", AgentRefused),
]


def refusal(text: str) -> Refused:
    """Returns the error for the text of an answer or of a task's exit status, which are worded alike."""
    return next((kind for pattern, kind in _REFUSALS if re.search(pattern, text)), Refused)(text)


def for_answer(status: int, text: str, details: object, login: str) -> ProxmoxError:
    """Returns the error for an answer that came from Proxmox itself."""
    if status == 401:
        return Unauthorized(
            f"Proxmox rejects the login {login} ({text}); check that it exists and has not expired, and its secret"
        )
    if status == 403 and (pool := re.search(r"pool '.*' does not exist", text)):
        return Refused(f"{pool[0]}; create it, or correct `pool`")
    if status == 403:
        return Forbidden(f"{login} lacks {_missing_privilege(text)}; `capmox-py doctor` prints the command to grant it")
    if isinstance(details, Mapping) and status == 400:
        text = "; ".join(f"{parameter}: {problem}" for parameter, problem in details.items())
    return refusal(text)


def _missing_privilege(text: str) -> str:
    match = re.search(r"\((/[^,]*), (.+)\)", text)
    return f"{match[2].replace('|', ' or ')} on {match[1]}" if match else f"a privilege: {text}"


def lacks_quorum(text: str) -> bool:
    return "no quorum" in text


def no_quorum(who: object) -> Unreachable:
    return Unreachable(f"{who} has no quorum; bring most of the Proxmox cluster's hosts back, or list their URLs")


def leftover_disks(log: Iterable[str]) -> list[str]:
    """Returns the disks that a destroy could not remove. The task succeeds all the same."""
    return [match[1] for line in log if (match := re.search(r"Could not remove disk '(.*?)'", line))]


def ha_resource_in_error(log: Iterable[str]) -> str | None:
    """Returns the HA resource whose state failed a task. The exit status has only an exit code."""
    return next((match[1] for line in log if (match := re.search(r"service '(.*?)' in error state", line))), None)


def failed_at_pool(exit_status: str) -> bool:
    """Returns whether a clone failed to join its pool. That is its last step, and leaves the VM's config behind."""
    return re.search(r"can't add VM \d+ to pool|user_cfg", exit_status) is not None


def is_already_running(exit_status: str) -> bool:
    return re.fullmatch(r"VM \d+ already running", exit_status) is not None


def missing_numa_node(exit_status: str) -> int | None:
    """Returns the host NUMA node whose absence failed a start."""
    match = re.search(r"host NUMA node(\d+) doesn't exist", exit_status)
    return int(match[1]) if match else None
