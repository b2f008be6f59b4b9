"""The calls for the VM that has a given VMID on a given host. Whose VM that is, is for the caller to prove."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from capmox_py.datacenter.config import Changes, VmConfig
from capmox_py.proxmox.call import Call
from capmox_py.proxmox.errors import AgentSilent, Refused, refusal
from capmox_py.proxmox.tasks import Task
from capmox_py.proxmox.transport import Transport


@dataclass(frozen=True)
class Power:
    state: str  # running, stopped, or one of QEMU's other run states, such as paused
    is_ha_managed: bool
    ha_state: str | None = None  # the HA manager's actual state for it, which the listing calls `hastate`

    @property
    def is_off(self) -> bool:
        return self.state == "stopped"

    @property
    def is_moved_by_ha(self) -> bool:
        return self.ha_state in ("migrate", "relocate")


@dataclass(frozen=True)
class Exit:
    """How a command in the guest ended."""

    code: int | None  # None if a signal ended it
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Vm:
    transport: Transport
    host: str
    vmid: int
    hurried: bool = False  # a decision waits for these calls, and must not wait long for a host that hangs

    def config(self, *, active: bool = False, snapshot: str | None = None) -> VmConfig:
        """Reads the config. Unless `active`, the values that wait for the next start show as if they were applied."""
        options = self._call("GET", "/config", current=active or None, snapshot=snapshot)
        return VmConfig({key: str(value) for key, value in options.items()})

    def power(self) -> Power:
        status = self._call("GET", "/status/current")
        state = status.get("qmpstatus", "running") if status["status"] == "running" else "stopped"
        ha = status.get("ha", {})
        return Power(state, bool(int(ha.get("managed", 0))), ha.get("state"))

    def migration_check(self) -> dict[str, Any]:
        """Returns what Proxmox knows to stand in the way of a migration."""
        return dict(self._call("GET", "/migrate"))

    def clone(
        self,
        vmid: int,
        *,
        name: str,
        description: str,
        full: bool,
        target: str | None = None,
        storage: str | None = None,
        format: str | None = None,
        pool: str | None = None,
        snapshot: str | None = None,
    ) -> Task:
        choices = {"target": target, "storage": storage, "format": format, "pool": pool, "snapname": snapshot}
        chosen = {key: value for key, value in choices.items() if value}
        return self._task("POST", "/clone", newid=vmid, name=name, description=description, full=full, **chosen)

    def configure(self, changes: Changes, digest: str) -> None:
        self._call("PUT", "/config", **_form(changes), digest=digest)

    def configure_as_task(self, changes: Changes, digest: str) -> Task:
        """Makes changes that allocate disks, which can take longer than a request may."""
        return self._task("POST", "/config", **_form(changes), digest=digest)

    def resize(self, disk: str, size_gib: int, digest: str) -> Task:
        return self._task("PUT", "/resize", disk=disk, size=f"{size_gib}G", digest=digest)

    def migrate(self, target: str) -> Task:
        return self._task("POST", "/migrate", target=target)

    def migrate_live(self, target: str) -> Task:
        """Takes local disks along, and moves a stopped VM too. Under HA the task only files a request."""
        return self._task("POST", "/migrate", target=target, online=True, **{"with-local-disks": True})

    def start(self) -> Task:
        return self._task("POST", "/status/start")

    def shut_down(self, timeout_seconds: int) -> Task:
        """Asks the guest, and pulls the plug when the time is up."""
        return self._task("POST", "/status/shutdown", timeout=timeout_seconds, forceStop=True)

    def stop(self) -> Task:
        """Pulls the plug, and first ends this login's shutdown tasks, which would hold the VM's lock."""
        try:
            return self._task("POST", "/status/stop", **{"overrule-shutdown": True})
        except Refused as error:
            if "overrule-shutdown" not in str(error):  # Proxmox refuses that under HA, and before 8.2
                raise
        return self._task("POST", "/status/stop")

    def destroy(self) -> Task:
        """Takes it out of HA and backup jobs too. Disks that only bear its VMID may be an earlier owner's, and stay."""
        return self._task("DELETE", "", purge=True)

    def agent_answers(self) -> bool:
        """Takes 3 s, and one of the host's three API workers, to say no."""
        try:
            self._call("POST", "/agent/ping")
        except AgentSilent:
            return False
        return True

    def agent_addresses(self) -> dict[str, list[str]]:
        """Returns the guest's addresses in CIDR form, by MAC in upper case. A bridge or VLAN has its NIC's MAC."""
        addresses: dict[str, list[str]] = {}
        result = self._call("GET", "/agent/network-get-interfaces").get("result") or []
        if isinstance(result, dict):  # Proxmox hands on the agent's error as if it were the answer
            raise refusal(f"Agent error: {result.get('error', {}).get('desc', result)}")
        for interface in result:
            found = addresses.setdefault(str(interface.get("hardware-address", "")).upper(), [])
            found += filter(None, map(_cidr, interface.get("ip-addresses") or []))
        return addresses

    def agent_run(self, command: Sequence[str]) -> int:
        """Returns the process ID."""
        return int(self._call("POST", "/agent/exec", command=list(command))["pid"])

    def agent_exit(self, pid: int) -> Exit | None:
        """Returns how the command ended, or None while it runs. The agent tells of an exit only once."""
        status = self._call("GET", "/agent/exec-status", pid=pid)
        if not int(status.get("exited", 0)):
            return None
        code = int(status["exitcode"]) if "exitcode" in status else None
        return Exit(code, str(status.get("out-data", "")), str(status.get("err-data", "")))

    def _task(self, method: str, path: str, **parameters: object) -> Task:
        return Task.parse(self._call(method, path, **parameters))

    def _call(self, method: str, path: str, /, **parameters: object) -> Any:
        variables: dict[str, str | int] = {"node": self.host, "vmid": self.vmid}
        call = Call(method, "/nodes/{node}/qemu/{vmid}" + path, variables, parameters, hurried=self.hurried)
        return self.transport.request(call)


def _form(changes: Changes) -> Changes:
    return changes | {"delete": ",".join(key for key, value in changes.items() if value is None) or None}


def _cidr(entry: dict[str, Any]) -> str | None:
    """Returns the address in CIDR form, or None if the guest has reported nonsense."""
    try:
        address = str(entry.get("ip-address")).partition("%")[0]
        return str(ipaddress.ip_interface(f"{address}/{entry.get('prefix', 0)}"))
    except ValueError:
        return None
