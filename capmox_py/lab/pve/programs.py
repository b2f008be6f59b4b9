"""The few programs that a simulated guest has, with the output of the real ones. Nothing is ever executed."""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from capmox_py.lab.pve.guests import Boot
from capmox_py.lab.pve.spec import Behaviour

_SENTINEL = "/run/cluster-api/bootstrap-success.complete"
_OUTPUT_LOG = "/var/log/cloud-init-output.log"
_SCRIPT_FAILURE = "('scripts_user', RuntimeError('Runparts: 1 failures (runcmd) in 1 attempted commands'))"
_WARNINGS = {
    "warnings": "cloud-config failed schema validation!",
    "noDatasource": "Used fallback datasource",
    "dropsUserData": "Ignoring jinja template for part-001. Failed to render template. Missing end of comment tag",
}
_KUBEADM_OUTPUT = [
    "[preflight] Running pre-flight checks",
    "error execution phase preflight: [preflight] Some fatal errors occurred:",
    "\t[ERROR CRI]: container runtime is not running",
    "To see the stack trace of this error execute with --v=5 or higher",
]
_STATES = {"error": "error", "running": "running", "notStarted": "not started", "disabled": "disabled"}


@dataclass(frozen=True)
class Ending:
    code: int
    stdout: str = ""
    stderr: str = ""


@dataclass(frozen=True)
class System:
    """A guest's operating system at one moment of a boot."""

    behaviour: Behaviour
    boot: Boot
    is_through: bool
    """Whether the time that its first-boot work takes has passed."""

    def has(self, program: str) -> bool:
        """Returns whether a program exists. On Talos the agent sits in a container that holds nothing else."""
        name = program.rpartition("/")[2]
        if name == "cloud-init":
            return self.cloud_init != "absent"
        return self.behaviour.system != "talos" and name in _PROGRAMS

    def run(self, command: list[str]) -> Ending | None:
        """Returns None for as long as the command would run."""
        if not self.has(command[0]):
            return Ending(127, stderr=f"sh: 1: {command[0]}: not found\n")
        return _PROGRAMS[command[0].rpartition("/")[2]](self, command[1:])

    @property
    def cloud_init(self) -> str:
        if self.behaviour.system != "linux" or self.behaviour.cloud_init == "absent":
            return "absent"
        if self.boot.misses_seed:
            return "disabled"
        return self.behaviour.cloud_init if self.is_through else "running"

    @property
    def has_run_user_data(self) -> bool:
        ran = self.cloud_init in ("done", "warnings", "error") or self.boot.files.get("user-data", b"")[:1] == b"{"
        return ran and self.is_through

    @property
    def kubeadm_failed(self) -> bool:
        return self.has_run_user_data and (self.behaviour.kubeadm == "fails" or self.cloud_init == "error")

    @property
    def files(self) -> dict[str, list[str]]:
        """Returns the lines of each file, oldest file first. A reboot empties /run."""
        this_boot: dict[str, list[str]] = {} if self.cloud_init == "absent" else {"/run/cloud-init/.instance-id": []}
        first_boot: dict[str, list[str]] = {}
        if self.cloud_init != "absent":
            warnings = [f"stages.py[WARNING]: {_WARNINGS[self.cloud_init]}"] if self.cloud_init in _WARNINGS else []
            first_boot[_OUTPUT_LOG] = [*warnings, *(_KUBEADM_OUTPUT if self.kubeadm_failed else [])]
            first_boot["/var/lib/cloud/instance/sem/config_scripts_user"] = []
        if self.has_run_user_data and not self.kubeadm_failed:
            first_boot["/etc/kubernetes/kubelet.conf"] = []
            if self.boot.is_first and _SENTINEL.rpartition("/")[2].encode() in self.boot.files.get("user-data", b""):
                first_boot[_SENTINEL] = ["success"]
        image: dict[str, list[str]] = {} if self.behaviour.lacks_netplan else {"/usr/sbin/netplan": []}
        return image | (this_boot | first_boot if self.boot.is_first else first_boot | this_boot)


def _sh(system: System, arguments: list[str]) -> Ending | None:
    """Knows only `-c` with simple commands that `;` separates."""
    if len(arguments) < 2 or arguments[0] != "-c":
        return Ending(2, stderr="sh: the simulated shell takes only -c COMMANDS\n")
    lexer = shlex.shlex(arguments[1], posix=True, punctuation_chars=";")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == ";":
                commands.append([])
            elif commands[-1] or not re.match(r"\w+=", word):
                commands[-1].append(word)
    except ValueError as error:
        return Ending(2, stderr=f"sh: 1: Syntax error: {error}\n")
    total = Ending(0)
    for command in filter(None, commands):
        if (ending := system.run(command)) is None:
            return None
        total = Ending(ending.code, total.stdout + ending.stdout, total.stderr + ending.stderr)
    return total


def _ls(system: System, arguments: list[str]) -> Ending:
    paths = [word for word in arguments if not word.startswith("-")]
    by_time = any(word.startswith("-") and "t" in word for word in arguments)
    found = [path for path in (reversed(system.files) if by_time else sorted(system.files)) if path in paths]
    missing = [f"ls: cannot access '{path}': No such file or directory" for path in paths if path not in found]
    return Ending(2 if missing else 0, _lines(found), _lines(missing))


def _grep(system: System, arguments: list[str]) -> Ending:
    pattern, path = ["", "", *arguments][-2:]
    if path not in system.files:
        return Ending(2, stderr=f"grep: {path}: No such file or directory\n")
    try:
        found = [line for line in system.files[path] if re.search(pattern, line)]
    except re.error as error:
        return Ending(2, stderr=f"grep: {error}\n")
    return Ending(0 if found else 1, _lines(found))


def _systemctl(system: System, arguments: list[str]) -> Ending:
    """Knows the boot as a whole, and the unit in which Ignition data runs kubeadm."""
    if arguments == ["is-system-running"]:
        state = "degraded" if system.kubeadm_failed else "running" if system.is_through else "starting"
        return Ending(int(state != "running"), f"{state}\n")
    if arguments[:1] == ["is-active"]:
        state = "failed" if system.kubeadm_failed else "inactive" if system.is_through else "activating"
        return Ending(3, f"{state}\n")
    return Ending(1, stderr=f"Unknown command verb {' '.join(arguments)}.\n")


def _journalctl(system: System, _arguments: list[str]) -> Ending:
    return Ending(0, _lines(_KUBEADM_OUTPUT if system.kubeadm_failed else []))


def _cloud_init(system: System, arguments: list[str]) -> Ending | None:
    version = tuple(map(int, system.behaviour.cloud_init_version.split(".")[:2]))
    known = {"--wait", "-w", "--long", "-l", *(["--format=json"] if version >= (22, 4) else [])}
    command, *flags = " ".join(arguments).replace("--format json", "--format=json").split() or [""]
    if command != "status" or set(flags) - known:
        return Ending(2, stderr=f"cloud-init: error: unrecognized arguments: {arguments}\n")
    outcome = system.cloud_init
    if outcome in ("running", "notStarted") and {"--wait", "-w"}.intersection(flags):
        return None
    state, errors = _STATES.get(outcome, "done"), [_SCRIPT_FAILURE] if outcome == "error" else []
    # Warnings have been reported, and have had an exit code, since 23.4.
    warnings = [_WARNINGS[outcome]] if outcome in _WARNINGS and version >= (23, 4) else []
    detail = "DataSourceNone" if outcome == "noDatasource" else "DataSourceNoCloud [seed=/dev/sr0]"
    if outcome == "disabled":
        detail = "Cloud-init disabled by cloud-init-generator"
    lines, extended = [f"status: {state}"], "degraded done" if warnings else state
    if "--format=json" in flags:
        report = {"status": state, "extended_status": extended, "detail": detail, "errors": errors}
        lines = [json.dumps(report | {"recoverable_errors": {"WARNING": warnings} if warnings else {}}, indent=2)]
    elif {"--long", "-l"}.intersection(flags) and version < (23, 4):
        lines += ["detail:", *(errors or [detail])]
    elif {"--long", "-l"}.intersection(flags):
        lines += [f"extended_status: {extended}", f"detail: {detail}"]
        lines.append(f"errors:\n\t- {errors[0]}" if errors else "errors: []")
        lines.append(f"recoverable_errors:\nWARNING:\n\t- {warnings[0]}" if warnings else "recoverable_errors: {}")
    return Ending(1 if errors else 2 if warnings else 0, _lines(lines))


def _lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


_PROGRAMS: dict[str, Callable[[System, list[str]], Ending | None]] = {
    "cloud-init": _cloud_init,
    "echo": lambda _system, arguments: Ending(0, _lines([" ".join(arguments)])),
    "grep": _grep,
    "journalctl": _journalctl,
    "ls": _ls,
    "sh": _sh,
    "systemctl": _systemctl,
}
