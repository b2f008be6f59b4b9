"""The machines that run in a datacenter, each with the request that the controller would make for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachine
from capmox_py.api.record import Record
from capmox_py.kube import capi
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.placement.requests import own_record, request_for
from capmox_py.planning.messages import InputError
from capmox_py.planning.state import DatacenterState, ExistingMachine, cluster_of
from capmox_py.scheduler.request import Member, Request


@dataclass(frozen=True, eq=False)
class LiveMachine:
    obj: Object  # the ProxmoxMachine
    machine: Object
    proxmox_cluster: Object
    host: str
    record: Record
    request: Request
    is_paused: bool

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def member(self) -> Member:
        return self.request.member

    @property
    def failure_domains(self) -> list[Object]:
        """Those that its cluster offers."""
        return list(dig(self.proxmox_cluster, "status", "failureDomains", default=[]))


def live_machines(state: DatacenterState) -> Iterator[LiveMachine]:
    """Yields those that have a record. One whose spec or cluster cannot be read is left out, with a warning."""
    for existing in state.existing.values():
        try:
            if existing.host and (record := own_record(existing.obj)):
                yield _read(existing, existing.host, record, state)
        except InputError as error:
            state.catalog.notify("warning", f"{existing.member} is left out: {error}")


def _read(existing: ExistingMachine, host: str, record: Record, state: DatacenterState) -> LiveMachine:
    catalog, obj, machine = state.catalog, existing.obj, existing.machine
    cluster = catalog.of("Cluster").get(cluster_of(existing.member))
    name = dig(cluster and cluster.obj, "spec", "infrastructureRef", "name", default="")
    proxmox_cluster = catalog.of("ProxmoxCluster").get(Key(existing.key.namespace, name))
    if not (machine and cluster and proxmox_cluster):
        raise InputError("its Machine, Cluster or ProxmoxCluster is missing")
    spec = catalog.of("ProxmoxMachine")[existing.key].read(ProxmoxMachine).spec
    request = request_for(obj, machine, spec, proxmox_cluster.read(ProxmoxCluster).spec, state.client.credentials)
    is_paused = any(capi.is_paused(each, cluster.obj) for each in (obj, cluster.obj))
    return LiveMachine(obj, machine, proxmox_cluster.obj, host, record, request, is_paused)
