"""The calls that concern a datacenter, its hosts, tasks and storages. Those for one VM are in `vm`."""

import hashlib
from contextlib import suppress
from typing import Any

from capmox_py.clock import SYSTEM_CLOCK, Clock
from capmox_py.datacenter import properties
from capmox_py.datacenter.inventory import ZFS_TYPES, Listing, Membership
from capmox_py.proxmox.call import WRITE_SECONDS, Call, File
from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import Forbidden, Unreachable, VmidTaken, no_quorum
from capmox_py.proxmox.imports import Checksum
from capmox_py.proxmox.listing import parse_listing
from capmox_py.proxmox.permissions import TOP_PATHS, Permissions
from capmox_py.proxmox.tasks import Task, TaskEnd
from capmox_py.proxmox.transport import TASK_STATUS, Observer, Transport
from capmox_py.proxmox.vm import Vm

MAX_ROWS = 100_000  # of a task list or log. Proxmox's default is 50, and a long copy logs thousands before its error


class Client:
    def __init__(self, credentials: Credentials, observe: Observer | None = None, clock: Clock = SYSTEM_CLOCK) -> None:
        self.credentials = credentials
        self.transport = Transport(credentials, observe, clock)

    def vm(self, host: str, vmid: int, *, hurried: bool = False) -> Vm:
        return Vm(self.transport, host, vmid, hurried)

    def version(self) -> str:
        return str(self._get("/version")["version"])

    def permissions(self) -> Permissions:
        return Permissions({path: {} for path in TOP_PATHS} | self._get("/access/permissions"))

    def datacenter_name(self) -> str | None:
        """Returns the Proxmox cluster's name, or the host's if it is in no cluster."""
        rows = sorted(self._get("/cluster/status"), key=lambda row: row["type"] != "cluster")
        return str(rows[0]["name"]) if rows else None

    def listing(self) -> Listing:
        """Reads the listing from a host with quorum. One that is cut off lists the healthy majority as offline."""
        for _ in self.credentials.urls:
            listing = parse_listing(self._get("/cluster/resources"))
            offline = sum(host.state == "offline" for host in listing.hosts.values())
            if not offline or 2 * offline < len(listing.hosts) or self._has_quorum():
                return listing
            url = self.transport.leave_url()
        raise no_quorum(url)

    def membership(self) -> Membership:
        """Returns the hosts and the quorum from one answer, so that both are the word of the same host."""
        try:
            rows = self._get("/cluster/status")
        except Forbidden:  # without Sys.Audit, only a majority of the hosts shows that there is quorum
            hosts = parse_listing(self._get("/cluster/resources", type="node")).hosts
            online = frozenset(name for name, host in hosts.items() if host.state != "offline")
            return Membership(frozenset(hosts), online, has_quorum=2 * len(online) > len(hosts))
        is_online = {str(row["name"]): int(row.get("online", 0)) for row in rows if row["type"] == "node"}
        has_quorum = all(int(row.get("quorate", 0)) for row in rows if row["type"] == "cluster")
        return Membership(frozenset(is_online), frozenset(filter(is_online.get, is_online)), has_quorum)

    def next_vmid(self) -> int:
        """Returns the lowest free VMID, without reserving it."""
        return int(self._get("/cluster/nextid"))

    def is_free(self, vmid: int) -> bool:
        """Returns whether no guest has the VMID. The answer needs no privilege, and no host to be up."""
        try:
            self._get("/cluster/nextid", vmid=vmid)
        except VmidTaken:
            return False
        return True

    def pci_mappings(self) -> dict[str, list[dict[str, str]]]:
        """Returns each resource mapping's devices. A device has its host as `node`, and `vendor:product` as `id`."""
        rows = self._get("/cluster/mapping/pci")
        return {row["id"]: [properties.parse(device) for device in row.get("map", [])] for row in rows}

    def mediated_types(self, host: str, mapping: str) -> dict[str, int]:
        """Returns how many more devices of each type the mapping's cards on that host can make."""
        template = "/nodes/{node}/hardware/pci/{pci-id-or-mapping}/mdev"
        rows = self._get(template, {"node": host, "pci-id-or-mapping": mapping}, hurried=True)
        return {str(row["type"]): int(row.get("available", 0)) for row in rows}

    def thick_zfs(self) -> frozenset[str]:
        """Returns the ZFS storages that reserve a disk's whole size. The listing does not show `sparse`."""
        rows = (row for row in self._get("/storage") if row.get("type") in ZFS_TYPES)
        return frozenset(str(row["storage"]) for row in rows if not int(row.get("sparse", 0)))

    def bridges(self, host: str) -> frozenset[str]:
        """Returns the host's bridges and SDN vnets, as far as our login may see them."""
        rows = self._get("/nodes/{node}/network", {"node": host}, hurried=True, type="any_bridge")
        return frozenset(str(row["iface"]) for row in rows)

    def sockets(self, host: str) -> int:
        return int(self._get("/nodes/{node}/status", {"node": host}, hurried=True)["cpuinfo"]["sockets"])

    def report(self, host: str) -> str:
        """Returns the host's support report. It is slow, and holds guests' configs, so it must not be logged."""
        return str(self.transport.request(Call("GET", "/nodes/{node}/report", {"node": host}, {}, WRITE_SECONDS)))

    def answers(self, host: str) -> bool:
        """Returns whether the host answers, as a listed one may not. It costs a call unless the host just has."""
        hosts = self.transport.hosts
        try:
            if not hosts.answered_lately(host):
                self.transport.probe(host, hurried=True)
        except Unreachable:
            if host not in hosts.silent():
                raise
        return host not in hosts.silent()

    def running_tasks(self, host: str) -> list[Task]:
        rows = self._get("/nodes/{node}/tasks", {"node": host}, source="active", limit=MAX_ROWS)
        return [Task.parse(row["upid"]) for row in rows if not row.get("endtime")]

    def task_end(self, task: Task) -> TaskEnd | None:
        """Returns how the task ended, or None while it runs."""
        status = self._get(TASK_STATUS, {"node": task.host, "upid": task.upid})
        return TaskEnd(status.get("exitstatus", "unexpected status")) if status["status"] == "stopped" else None

    def task_log(self, task: Task) -> list[str]:
        rows = self._get("/nodes/{node}/tasks/{upid}/log", {"node": task.host, "upid": task.upid}, limit=MAX_ROWS)
        return [str(row.get("t", "")) for row in rows]

    def isos(self, host: str, storage: str) -> list[str]:
        """Returns the volume IDs of the ISOs on a storage."""
        rows = self._get("/nodes/{node}/storage/{storage}/content", {"node": host, "storage": storage}, content="iso")
        return [str(row["volid"]) for row in rows]

    def upload_iso(self, host: str, volume: str, data: bytes) -> Task:
        """Overwrites a file of that name. The task runs on whichever host took the request."""
        storage, _, name = volume.partition(":iso/")
        checksum = Checksum("sha256", hashlib.sha256(data).hexdigest())
        form = {"content": "iso", **checksum.form(), "filename": File(name, data)}  # Proxmox needs this order
        call = Call("POST", "/nodes/{node}/storage/{storage}/upload", {"node": host, "storage": storage}, form)
        return Task.parse(self.transport.request(call))

    def delete_iso(self, host: str, volume: str) -> Task | None:
        """Deletes the ISO if it exists. Returns the task, or None if that has ended already, as it mostly has."""
        variables = {"node": host, "storage": volume.partition(":")[0], "volume": volume}
        call = Call("DELETE", "/nodes/{node}/storage/{storage}/content/{volume}", variables, {"delay": 1})
        upid = self.transport.request(call)
        return Task.parse(upid) if upid else None

    def _has_quorum(self) -> bool:
        """Asks Proxmox, since a QDevice gives quorum to half the hosts. A login that may not ask assumes it."""
        with suppress(Forbidden):
            return all(int(row.get("quorate", 1)) for row in self._get("/cluster/status"))
        return True

    def _get(self, template: str, variables: dict[str, Any] | None = None, hurried: bool = False, **query: Any) -> Any:
        return self.transport.request(Call("GET", template, variables or {}, query, hurried=hurried))
