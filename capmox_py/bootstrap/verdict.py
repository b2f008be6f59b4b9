"""The command that asks a guest whether it has bootstrapped, and the verdict on its output.

"cloud-init is done" does not answer that. The commands of the user data make one script, in which only the last one
counts, and user data that cloud-init cannot read is dropped with a warning. So where the data writes Cluster API's
sentinel file, that file decides. No exit code is read, since those of cloud-init differ between its versions.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from capmox_py.bootstrap.redaction import redact
from capmox_py.bootstrap.seed import Payload

_SENTINEL = "/run/cluster-api/bootstrap-success.complete"
_KUBELET_CONFIG = "/etc/kubernetes/kubelet.conf"
_THIS_BOOT = "/run/cloud-init/.instance-id"
_SCRIPTS_RAN = "/var/lib/cloud/instance/sem/config_scripts_user"
_NETPLAN = "/usr/sbin/netplan"
_LOG = "/var/log/cloud-init-output.log"
_DEBUG_LOG = "/var/log/cloud-init.log"

_IGNORED = "Ignoring jinja template|Failed calling handler JinjaTemplatePartHandler|Unhandled non-multipart"
# Before cloud-init 24.1, only a traceback in the debug log says what is wrong with a template.
_JINJA_ERROR = r"^jinja2\.exceptions\."
# The first warning alone may be about another file, and the second alone about data that is merely empty.
_DROPPED = re.compile(rf"({_IGNORED}|Failed loading yaml blob(?=.*Failed at merging))[^\n]*", re.DOTALL)
_CAUSE = rf"^error|\[ERROR |: not found|command not found|Failed loading yaml blob|{_IGNORED}"
_DIVIDER = "--capmox-py--"
_LIST_NEWEST_FIRST = f"LC_ALL=C ls -dt {_SENTINEL} {_KUBELET_CONFIG} {_THIS_BOOT} {_SCRIPTS_RAN} {_NETPLAN}"
# Every version has --long, while --format came with 22.4. With --wait one command covers the whole boot.
_FOR_CLOUD_INIT = (
    "cloud-init status --wait --long",
    _LIST_NEWEST_FIRST,
    f"grep -aE -m 100 '{_CAUSE}' {_LOG}; grep -aE -m 100 '{_JINJA_ERROR}' {_DEBUG_LOG}",
)
# The state is read before the file, so that a success in between cannot look like a failure.
_FOR_IGNITION = (
    "systemctl is-system-running; systemctl is-active kubeadm.service",
    _LIST_NEWEST_FIRST,
    "journalctl -b -u kubeadm.service -n 100 -o cat",
)
_SKIP = "set checks.skipCloudInitStatus"
_REBOOTED = f"it has no {_SENTINEL}, which a reboot removes"
_MAX_CAUSES = 4
_MAX_QUOTE = 600  # characters; a failed command may bring all its output


@dataclass(frozen=True)
class Verdict:
    state: Literal["bootstrapped", "running", "failed", "unknown"]
    reason: str = ""
    message: str = ""  # holds nothing of the bootstrap data
    lacks_netplan: bool = False


def command(payload: Payload) -> tuple[str, ...] | None:
    """Returns what to run in the guest, or None if the guest would have nothing to tell."""
    if payload.is_ignition and not _writes_sentinel(payload):
        return None
    return "sh", "-c", f"; echo {_DIVIDER}; ".join(_FOR_IGNITION if payload.is_ignition else _FOR_CLOUD_INIT)


def judge(payload: Payload, stdout: str, stderr: str) -> Verdict:
    """Returns the verdict on what `command` printed."""
    status, listing, log, *_ = [*stdout.split(_DIVIDER), "", ""]
    report = _Report(payload, status, listing.split(), log, stderr)
    if payload.is_ignition:
        return _judge_ignition(report)
    return replace(_judge_cloud_init(report), lacks_netplan=report.lacks(_NETPLAN))


def unknown(why: str) -> Verdict:
    """Returns the verdict for a guest that cannot answer."""
    advice = f"{_SKIP} if that is expected of this image"
    return Verdict("unknown", "CloudInitUnavailable", f"cannot tell whether the guest bootstrapped: {why}; {advice}")


@dataclass(frozen=True)
class _Report:
    payload: Payload
    status: str
    files: list[str]  # those that exist, newest first
    log: str
    stderr: str

    def lacks(self, path: str) -> bool:
        """Returns whether a file is known to be missing. One that the agent may not see, as under SELinux, is not."""
        return any(path in line and "No such file" in line for line in self.stderr.splitlines())

    @property
    def has_rebooted(self) -> bool:
        """Returns whether cloud-init ran the scripts in an earlier boot than this one."""
        return [path for path in self.files if path in (_THIS_BOOT, _SCRIPTS_RAN)] == [_THIS_BOOT, _SCRIPTS_RAN]

    def quote(self, text: str) -> str:
        return redact(" ".join(text.split())[: 10 * _MAX_QUOTE], self.payload.data)[:_MAX_QUOTE]

    def failure(self, reason: str, what: str, where: str = _LOG) -> Verdict:
        lines = (line.rpartition("[WARNING]: ")[2] for line in self.log.splitlines())
        causes = dict.fromkeys(line.strip() for line in lines if re.search(_CAUSE, line))
        said = self.quote("; ".join(list(causes)[-_MAX_CAUSES:]))
        return Verdict(
            "failed", reason, f"{what}; " + (f"{where} says: {said}" if said else f"see {where} in the guest")
        )


def _writes_sentinel(payload: Payload) -> bool:
    """Returns whether the data names the sentinel file. Ignition data escapes slashes, so the folder is ignored."""
    return _SENTINEL.rpartition("/")[2].encode() in payload.data


def _judge_cloud_init(report: _Report) -> Verdict:
    state = re.search(r"^\.*status: (.+)", report.status, re.MULTILINE)  # it prints dots while it waits
    if not state:
        said = report.stderr.strip().partition("\n")[0] or report.status.strip() or "nothing"
        return unknown(f"`cloud-init status` said {report.quote(said)}")
    if state[1] == "error":
        errors = _section(report.status, "errors") or _section(report.status, "detail")
        return report.failure("CloudInitFailed", f"cloud-init failed: {report.quote(errors)}")
    if _SENTINEL not in report.files and (verdict := _without_sentinel(report, state[1])):
        return verdict
    return Verdict("bootstrapped")


def _without_sentinel(report: _Report, state: str) -> Verdict | None:
    """Returns the verdict on a guest without the sentinel file, or None if nothing speaks against success."""
    warnings = _section(report.status, "recoverable_errors")
    if state == "disabled":
        why = report.quote(_section(report.status, "detail"))
        message = f"cloud-init is disabled ({why}); it must be enabled in the image, and must find the ISO"
        return Verdict("failed", "CloudInitUnavailable", f"{message}. If the image has no use for it, {_SKIP}")
    if state != "done":
        return Verdict("running")
    if _section(report.status, "detail").startswith("DataSourceNone"):
        message = "cloud-init did not find the ISO and used the datasource None; its datasource_list must have NoCloud"
        return Verdict("failed", "BootstrapFailed", message)
    if dropped := _DROPPED.search(warnings):
        message = f"cloud-init dropped the user data: {report.quote(dropped[0])}"
        return _with_jinja_error(Verdict("failed", "BootstrapFailed", message), report)
    if not _writes_sentinel(report.payload):
        return None
    if not report.lacks(_SENTINEL):
        return unknown(f"the guest agent may not read {_SENTINEL}")
    if report.has_rebooted and not _kubeadm_never_ran(report):
        return unknown(_REBOOTED)
    warned = f", and cloud-init warned: {report.quote(warnings)}" if warnings else ""
    failure = report.failure("BootstrapFailed", f"the bootstrap commands did not write {_SENTINEL}{warned}")
    return _with_jinja_error(failure, report)


def _with_jinja_error(failure: Verdict, report: _Report) -> Verdict:
    if errors := re.findall(f"{_JINJA_ERROR}(.+)", report.log, re.MULTILINE):
        return replace(failure, message=f"{failure.message}; Jinja raised {report.quote(errors[-1])}")
    return failure


def _judge_ignition(report: _Report) -> Verdict:
    """Judges by kubeadm's unit, which systemd skips in the boots after its success."""
    system, unit, *_ = [*report.status.split(), "", ""]
    if _SENTINEL in report.files:
        return Verdict("bootstrapped")
    if not system or not report.lacks(_SENTINEL):
        return unknown("the guest agent cannot ask systemd, or may not read the guest's files")
    if unit != "failed" and (unit == "activating" or system in ("initializing", "starting")):
        return Verdict("running")
    if unit == "failed" or _kubeadm_never_ran(report):
        what = "kubeadm.service failed" if unit == "failed" else "kubeadm has not run; check that Ignition read the ISO"
        return report.failure("BootstrapFailed", what, "`journalctl -u kubeadm`")
    return unknown(_REBOOTED)


def _kubeadm_never_ran(report: _Report) -> bool:
    return b"kubeadm" in report.payload.data and report.lacks(_KUBELET_CONFIG)


def _section(status: str, name: str) -> str:
    """Returns an entry of `cloud-init status --long`, whose text may start on its own line and go on for several."""
    found = re.search(rf"^{name}:(.*?)(?=^(?:recoverable_)?errors:|\Z)", status, re.MULTILINE | re.DOTALL)
    text = re.sub(r"(?m)^\t- ", "", found[1]).strip() if found else ""
    return "" if text in ("[]", "{}") else text
