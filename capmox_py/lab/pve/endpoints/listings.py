"""Listings of guests, hosts and storages: the cluster's, which lag, and each host's, which are live."""

import time
from collections.abc import Iterator

from capmox_py.lab.pve import statistics
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.hosts import Host
from capmox_py.lab.pve.properties import MIB
from capmox_py.lab.pve.routing import HOST, VM, Request, on_vm, route
from capmox_py.lab.pve.schema import FLAG, choice
from capmox_py.lab.pve.statistics import Row

HA_STATES = {"online": "online", "hanging": "online", "maintenance": "maintenance", "offline": "unknown"}


@route("GET", "/cluster/resources", {"type": choice("vm storage node sdn")})
def resources(request: Request) -> object:
    _catch_up(request)
    sources = {"pool": _pool_rows, "vm": _guest_rows, "node": _host_rows, "storage": _storage_rows, "sdn": _sdn_rows}
    return [row for kind, rows in sources.items() if request.params.get("type", kind) == kind for row in rows(request)]


@route("GET", "/nodes")
def hosts(request: Request) -> object:
    _catch_up(request)
    return [_host_row(request, host) for host in request.datacenter.hosts.values()]


def _catch_up(request: Request) -> None:
    if not request.datacenter.timing.stats_lag:
        request.datacenter.statistics.publish()


def _cached(request: Request, key: int | str | tuple[str, str]) -> Row:
    return request.datacenter.statistics.get(key, request.datacenter.timing.stats_expiry)


def _pool_rows(request: Request) -> Iterator[Row]:
    for pool in request.datacenter.spec.pools:
        if request.may(f"/pool/{pool}", "Pool.Audit"):
            yield {"id": f"/pool/{pool}", "type": "pool", "pool": pool}


def guest_row(request: Request, guest: Guest) -> Row:
    row = {"id": f"{guest.type}/{guest.vmid}", "type": guest.type, "vmid": guest.vmid, "node": guest.host}
    row |= _figures_of(request, guest) or {"status": "unknown"}
    if request.datacenter.version >= 9 and "mem" in row:
        row["memhost"] = row["mem"]
    return row | {key: guest.config[key] for key in ("lock", "tags") if key in guest.config}


def _figures_of(request: Request, guest: Guest) -> Row:
    """Returns a guest's published figures. None arrive from beyond a split, so there the last ones expire."""
    datacenter = request.datacenter
    is_beyond = datacenter.guests_at_split and not datacenter.reaches(request.entry_host, guest.host)
    has_expired = is_beyond and time.monotonic() >= datacenter.split_at + datacenter.timing.stats_expiry
    return {} if has_expired else _cached(request, guest.vmid)


def _guest_rows(request: Request) -> Iterator[Row]:
    visible_pools = {row["pool"] for row in _pool_rows(request)}
    for vmid, guest in sorted(request.datacenter.guests_known_to(request.entry_host).items()):
        if "VM.Audit" in request.caller.privileges(f"/vms/{vmid}", guest.pool):
            row = guest_row(request, guest)
            if guest.pool in visible_pools:
                row["pool"] = guest.pool
            if guest.ha_state:
                row["hastate"] = guest.ha_state
            yield row


def _host_row(request: Request, host: Host) -> Row:
    figures, is_member = _cached(request, host.name), request.datacenter.reaches(request.entry_host, host.name)
    status = "offline" if not is_member else "online" if figures else "unknown"
    if not request.may(f"/nodes/{host.name}", "Sys.Audit"):
        figures = {key: figures[key] for key in figures.keys() & {"level"}}
    elif not is_member:
        figures = {key: figures[key] for key in figures.keys() & {"maxmem", "maxcpu", "maxdisk", "level"}}
    return {"id": f"node/{host.name}", "type": "node", "node": host.name, "status": status, **figures}


def _host_rows(request: Request) -> Iterator[Row]:
    datacenter = request.datacenter
    uses_ha = any(guest.ha_state for guest in datacenter.guests.values())
    for host in datacenter.hosts.values():
        row = _host_row(request, host) | {"cgroup-mode": 2}
        if uses_ha or host.state == "maintenance":
            row["hastate"] = HA_STATES["offline" if row["status"] == "offline" else host.state]
        if datacenter.version >= 9:
            row["host-arch"] = host.spec.arch
        yield row


def _storage_rows(request: Request) -> Iterator[Row]:
    for storage in request.datacenter.storages.values():
        if not storage.enabled or not request.may(f"/storage/{storage.name}", "Datastore.Audit"):
            continue
        for host in filter(storage.is_on, request.datacenter.hosts):
            figures = _cached(request, (host, storage.name))
            yield {
                "id": f"storage/{host}/{storage.name}",
                "type": "storage",
                "storage": storage.name,
                "node": host,
                "plugintype": storage.spec.type,
                "shared": int(storage.spec.shared),
                "content": ",".join(storage.spec.content),
                "status": "available" if figures else "unknown",
                **figures,
            }


def _sdn_rows(request: Request) -> Iterator[Row]:
    if request.may("/sdn/zones/localnetwork", "SDN.Audit"):
        kind = "network" if request.datacenter.version >= 9 and "type" not in request.params else "sdn"
        for host in request.datacenter.hosts:
            yield {
                "id": f"{kind}/{host}/localnetwork",
                "type": kind,
                kind: "localnetwork",
                "node": host,
                "status": "ok",
            }


@route("GET", f"{HOST}/qemu", {"full": FLAG}, protected=True)
def vms(request: Request) -> object:
    return _live_rows(request, "qemu")


@route("GET", f"{HOST}/lxc", protected=True)
def containers(request: Request) -> object:
    return [row | {"type": "lxc"} for row in _live_rows(request, "lxc")]


@route("GET", f"{VM}/status/current", needs=on_vm("VM.Audit"), protected=True)
def current_status(request: Request) -> object:
    guest = request.vm()
    ha = {"managed": 1, "state": guest.ha_state} if guest.ha_state else {"managed": 0}
    agent = {"agent": 1} if guest.has_agent_configured else {}
    actual = {"balloon": guest.actual_mib * MIB} if guest.is_running and guest.config.get("balloon") != 0 else {}
    return {**_live_row(request, guest), "qmpstatus": guest.status, "ha": ha, **agent, **actual}


def _live_rows(request: Request, guest_type: str) -> list[Row]:
    own = (guest for guest in request.datacenter.guests_on(request.host) if guest.type == guest_type)
    return [_live_row(request, guest) for guest in own if request.may(f"/vms/{guest.vmid}", "VM.Audit")]


def _live_row(request: Request, guest: Guest) -> Row:
    row = statistics.guest_figures(guest, request.datacenter.hosts[guest.host])
    row |= {"vmid": guest.vmid, "cpus": row.pop("maxcpu"), "status": "running" if guest.is_running else "stopped"}
    if not guest.is_template:
        del row["template"]
    if guest.is_running:
        row["pid"] = 10_000 + guest.vmid % 50_000
    if guest.config.get("balloon"):
        row["balloon_min"] = int(guest.config["balloon"]) * MIB
    return row | {key: guest.config[key] for key in ("lock", "tags") if key in guest.config}
