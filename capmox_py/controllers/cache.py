"""The Kubernetes objects that the controllers watch, and how they refer to each other. Secrets are not among them."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from capmox_py.api import names
from capmox_py.api.record import UnreadableRecord, read_record
from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, Object, annotations_of, dig, key_of, labels_of, owner_of, owners_of
from capmox_py.placement.requests import own_record, ranked_member
from capmox_py.scheduler.request import Member

PROXMOX_CLUSTER = capi.infrastructure("ProxmoxCluster")
PROXMOX_MACHINE = capi.infrastructure("ProxmoxMachine")
PROXMOX_MACHINE_TEMPLATE = capi.infrastructure("ProxmoxMachineTemplate")
PROXMOX_LEFTOVER = capi.infrastructure("ProxmoxLeftover")
PROXMOX_HOST = capi.infrastructure("ProxmoxHost", namespaced=False)
PROXMOX_QUOTA = capi.infrastructure("ProxmoxQuota", namespaced=False)


# CAPMOX has named claims in two ways: `<machine>-net0-00-inet` and `<machine>-net0-inet6`.
CLAIM_NAME = re.compile(r"(?P<machine>.+)-(?P<nic>net\d+)-(\d+-)?inet6?")


class Cache:
    def __init__(self, client: Client, namespace: str | None, watch_filter: str | None = None) -> None:
        self._watch_filter = watch_filter
        by_cluster = {"cluster": _cluster_terms}
        self.proxmox_hosts = Informer(client, PROXMOX_HOST)
        self.quotas = Informer(client, PROXMOX_QUOTA, optional=True)
        self.proxmox_clusters = Informer(
            client, PROXMOX_CLUSTER, namespace=namespace, indexes=by_cluster, trim=_trim_proxmox_cluster
        )
        self.templates = Informer(client, PROXMOX_MACHINE_TEMPLATE, namespace=namespace, indexes=by_cluster)
        self.proxmox_machines = Informer(
            client,
            PROXMOX_MACHINE,
            namespace=namespace,
            indexes={
                "cluster": _cluster_terms,
                "control plane": _control_plane_terms,
                "machine": _machine_terms,
                "providerID": _provider_id_terms,
                "provisioned": lambda obj: [bool(dig(obj, "status", "initialization", "provisioned"))],
            },
        )
        self.leftovers = Informer(
            client,
            PROXMOX_LEFTOVER,
            namespace=namespace,
            indexes=by_cluster
            | {"machine": _heritage_terms, "claim": _kept_claim_terms, "providerID": _provider_id_terms},
            optional=True,
        )
        self.clusters = Informer(client, capi.CLUSTER, namespace=namespace, trim=_trim_cluster)
        by_control_plane = {"control plane": _control_plane_terms}
        self.machines = Informer(
            client, capi.MACHINE, namespace=namespace, indexes=by_control_plane, trim=_trim_machine
        )
        self.pools = Informer(client, capi.IN_CLUSTER_IP_POOL, namespace=namespace, indexes=by_cluster, optional=True)
        self.claims = Informer(
            client, capi.IP_ADDRESS_CLAIM, namespace=namespace, indexes=by_cluster | {"machine": _claimant_terms}
        )
        self.addresses = Informer(client, capi.IP_ADDRESS, namespace=namespace, trim=_trim_address)

    def __iter__(self) -> Iterator[Informer]:
        return (each for each in vars(self).values() if isinstance(each, Informer))

    def machine_of(self, proxmox_machine: Object) -> Object | None:
        return next(map(self.machines.get, _machine_terms(proxmox_machine)), None)

    def proxmox_machines_of(self, cluster: Key | None) -> Iterator[Object]:
        return self.proxmox_machines.scan(self.proxmox_machines.keys_by_index("cluster", cluster))

    def unprovisioned(self) -> Iterator[Object]:
        return self.proxmox_machines.scan(self.proxmox_machines.keys_by_index("provisioned", False))

    def member_of(self, proxmox_machine: Object) -> Member:
        obj = proxmox_machine
        member = ranked_member(obj, self.machine_of(obj), self.proxmox_cluster_of(obj), self.cluster_of(obj))
        return member if is_selected(obj, self._watch_filter) else replace(member, removable=False)

    def control_plane_of(self, cluster: Key) -> list[Object]:
        """Returns its ProxmoxMachines. The label may be on them, or only on their Machines."""
        found = self.proxmox_machines.by_index("control plane", cluster)
        for machine in self.machines.keys_by_index("control plane", cluster):
            found += self.proxmox_machines.by_index("machine", machine)
        return list({key_of(obj): obj for obj in found}.values())

    def cluster_of(self, obj: Object) -> Object | None:
        key = cluster_key(obj)
        return self.clusters.get(key) if key else None

    def proxmox_cluster_of(self, obj: Object) -> Object | None:
        """Returns the object's ProxmoxCluster, by label if the Cluster is gone: a deletion needs it even then."""
        if name := dig(self.cluster_of(obj), "spec", "infrastructureRef", "name"):
            return self.proxmox_clusters.get(Key(key_of(obj).namespace, name))
        return next(iter(self.proxmox_clusters.by_index("cluster", cluster_key(obj))), None)

    def cluster_served_by(self, proxmox_cluster: Object) -> Key | None:
        """Returns a ProxmoxCluster's Cluster. An externally managed one may have no label or owner that names it."""
        key = key_of(proxmox_cluster)
        users = (
            key_of(cluster)
            for cluster in self.clusters.list()
            if Key(key_of(cluster).namespace, dig(cluster, "spec", "infrastructureRef", "name")) == key
        )
        return cluster_key(proxmox_cluster) or next(users, None)


def cluster_key(obj: Object) -> Key | None:
    """Returns the Cluster that an object belongs to."""
    name = dig(owner_of(obj, capi.GROUP, "Cluster"), "name") or labels_of(obj).get(names.CLUSTER_NAME_LABEL)
    return Key(key_of(obj).namespace, name) if name else None


def claimant_of(claim: Object) -> Key | None:
    """Returns the ProxmoxMachine that a claim is for: its owner or, since a restore drops owners, its namesake."""
    key, match = key_of(claim), CLAIM_NAME.fullmatch(key_of(claim).name)
    if owner := owner_of(claim, names.GROUP, PROXMOX_MACHINE.kind):
        return Key(key.namespace, owner["name"])
    return Key(key.namespace, match["machine"]) if match and not owners_of(claim) else None


def is_selected(obj: Object, watch_filter: str | None) -> bool:
    return not watch_filter or labels_of(obj).get(names.WATCH_FILTER_LABEL) == watch_filter


def locations_digest(locations: Object | None) -> str | None:
    """Stands for a ProxmoxCluster's `status.nodeLocations` in the cache."""
    return hashlib.sha256(json.dumps(locations, sort_keys=True).encode()).hexdigest() if locations else None


def _cluster_terms(obj: Object) -> list[Key]:
    return [key] if (key := cluster_key(obj)) else []


def _control_plane_terms(obj: Object) -> list[Key]:
    return _cluster_terms(obj) if names.CONTROL_PLANE_LABEL in labels_of(obj) else []


def _machine_terms(proxmox_machine: Object) -> list[Key]:
    owner = owner_of(proxmox_machine, capi.GROUP, "Machine")
    return [Key(key_of(proxmox_machine).namespace, owner["name"])] if owner else []


def _provider_id_terms(proxmox_machine: Object) -> list[str]:
    terms = [provider_id.lower()] if (provider_id := dig(proxmox_machine, "spec", "providerID")) else []
    with suppress(UnreadableRecord):
        record = read_record(annotations_of(proxmox_machine))
        terms += [f"proxmox://{record.uuid}"] if record and record.uuid else []
    return terms


def _heritage_terms(leftover: Object) -> list[Key]:
    """Returns the machine that a leftover was made for."""
    return [Key(record.namespace, record.name)] if (record := own_record(leftover)) else []


def _kept_claim_terms(leftover: Object) -> list[Key]:
    claims = dig(leftover, "spec", "addressClaims", default=[]) if own_record(leftover) else []
    return [Key(key_of(leftover).namespace, name) for name in claims]


def _claimant_terms(claim: Object) -> list[Key]:
    return [key] if (key := claimant_of(claim)) else []


def _trim_proxmox_cluster(obj: Object) -> Object:
    """Replaces the list of machines by a digest, since each machine reads the object at each step."""
    if locations := dig(obj, "status", "nodeLocations"):
        return obj | {"status": obj["status"] | {"nodeLocations": locations_digest(locations)}}
    return obj


def _trim_cluster(cluster: Object) -> Object:
    return _keep(
        cluster,
        spec=("paused", "infrastructureRef", "controlPlaneRef", "controlPlaneEndpoint"),
        status=("initialization",),
    )


def _trim_machine(machine: Object) -> Object:
    trimmed = _keep(machine, spec=("bootstrap", "failureDomain", "version"), status=("nodeRef",))
    if up_to_date := find_condition(machine, "UpToDate"):
        trimmed["status"]["conditions"] = [{"type": "UpToDate", "status": up_to_date["status"]}]
    return trimmed


def _trim_address(address: Object) -> Object:
    trimmed = _keep(address, spec=("address", "prefix", "gateway", "claimRef"))
    return trimmed | {"metadata": {k: address["metadata"][k] for k in ("namespace", "name", "uid", "resourceVersion")}}


def _keep(obj: Object, **sections: tuple[str, ...]) -> Object:
    kept = {
        section: {field: value for field, value in dig(obj, section, default={}).items() if field in fields}
        for section, fields in sections.items()
    }
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": obj["metadata"]} | kept
