"""Finds the objects that capmox-py treats differently than CAPMOX does, so that a take-over holds no surprise."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.record import RECORD_ANNOTATION
from capmox_py.api.validation import check_cluster, check_machine
from capmox_py.bootstrap.identity import vm_names_of
from capmox_py.controllers.cluster.secrets import secret_key
from capmox_py.doctor.findings import Finding
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.errors import Forbidden
from capmox_py.kube.objects import Key, Object, annotations_of, dig
from capmox_py.placement.requests import own_record
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.live import Live
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.specs import MachineSpec, cluster_specs, live_specs, spec_holders
from capmox_py.proxmox.credentials import Credentials
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import find_templates

_MANAGER_SECRET = Key("capmox-system", "capmox-manager-credentials")
_OUR_REASONS = ("CredentialsNotFound", "ProxmoxUnauthorized", "CertificateNotTrusted", "PoolRefused")
_LOGIN_KEYS = ("url", "token", "secret")


def check(credentials: Credentials, snapshot: Snapshot, catalog: Catalog) -> list[Finding]:
    if catalog.live is None:
        return []
    if not _has_sign_of_capmox(catalog.live):
        return [Finding("differences", "ok", "there is no sign of CAPMOX in this management cluster")]
    found = [*_in_logins(catalog.live, credentials), *_in_machines(catalog, snapshot)]
    alike = Finding("differences", "ok", "no object is treated differently than by CAPMOX")
    return [each for each in found if each.objects] or [alike]


def _difference(affected: Iterable[Manifest], change: str, fix: str) -> Finding:
    return Finding("differences", "warn", change, fix, objects=tuple(f"{each.kind} {each.key}" for each in affected))


def _in_logins(live: Live, credentials: Credentials) -> Iterator[Finding]:
    keys = {each: key for each in live.of("ProxmoxCluster") if (key := secret_key(each.obj))}
    secrets, manager = {each: _secret(live, key) for each, key in keys.items()}, _secret(live, _MANAGER_SECRET)
    yield _difference(
        (each for each in live.of("ProxmoxCluster") if _is_newly_checked(secrets.get(each), credentials)),
        "TLS: Proxmox's certificate is checked, which CAPMOX does not do by default",
        "give Proxmox's CA as `root_ca` in the Secret, or as PROXMOX_CA_B64 when installing; "
        "or set `insecure` in the Secret, or PROXMOX_INSECURE, to true",
    )
    yield _difference(
        (each for each, secret in secrets.items() if _was_overruled(secret, manager)),
        "credentialsRef: the cluster's Secret wins over the controller's own login, which CAPMOX prefers if it has one",
        "see that the Secret's login works, or remove credentialsRef",
    )
    yield _difference(
        (each for each, key in keys.items() if key.namespace != each.key.namespace),
        "namespace: a Secret in another namespace is refused",
        "move the Secret, or run the controller with --allow-cross-namespace-credentials",
    )


def _in_machines(catalog: Catalog, snapshot: Snapshot) -> Iterator[Finding]:
    clusters = cluster_specs(catalog.in_cluster("ProxmoxCluster"))
    machines, specs = catalog.in_cluster("ProxmoxMachine"), list(live_specs(catalog))
    yield _difference(
        filter(_failed_for_room, machines),
        "no room: a machine that failed for lack of memory gets a VM as soon as there is room",
        "delete its Machine if it is no longer wanted",
    )
    yield _difference(
        (each.manifest for each in specs if _is_newly_budgeted(each)),
        "no allowedNodes: memoryAdjustment applies without allowedNodes too, so new machines can wait where CAPMOX "
        "overfilled a host",
        "see `capmox-py hosts`; raise schedulerHints.memoryAdjustment, or set it to 0",
    )
    yield _difference(
        (each.manifest for each in specs if _loses_default_address(each)),
        "first NIC: a first NIC with a pool of its own, or that says false, no longer gets an address from the "
        "cluster's pool too",
        "to keep that address, set defaultIPv4 or defaultIPv6 to true on the NIC",
    )
    yield _difference(
        (each.manifest for each in specs if any(nic.ip_pool_ref for nic in each.spec.network.network_devices)),
        "status.addresses: addresses from an ipPoolRef are listed too, the first NIC's first, and likewise in "
        "Ignition's variables",
        "see that whatever reads them takes the right one",
    )
    yield _difference(
        (each for each, spec in clusters.items() if _has_own_name_servers(spec)),
        "zone dnsServers: machines in a zone get that zone's name servers, where CAPMOX gives them the cluster's",
        "see that the zone's dnsServers are the ones that you want",
    )
    valid = {each for each, spec in clusters.items() if not check_cluster(spec)}
    valid |= {each.manifest for each in specs if not check_machine(each.spec)}
    yield _difference(
        (each for each in (*catalog.in_cluster("ProxmoxCluster"), *spec_holders(catalog)) if each not in valid),
        "stricter checks: these are refused, so no new machine comes of them; those that run are not touched",
        "`capmox-py plan -f` on each names the field to correct",
    )
    yield _difference(
        (each for each in machines if _is_unadoptable(each, snapshot)),
        "adoption: these have a VMID, but no providerID or no VM of their name, so they would not be adopted",
        "let CAPMOX finish or delete them first",
    )
    yield _difference(
        (each.manifest for each in specs if _gains_onboot(each.spec, snapshot)),
        "onboot: new VMs start with their host, since the template VM does not set onboot",
        "to keep them off, run `qm set VMID --onboot 0` on the template",
    )


def _has_sign_of_capmox(live: Live) -> bool:
    """Returns whether CAPMOX's Secret exists, or an object that another controller has worked on."""
    machines = (each.obj for each in live.of("ProxmoxMachine") if dig(each.obj, "spec", "virtualMachineID"))
    clusters = (each.obj for each in live.of("ProxmoxCluster"))
    return (
        bool(_secret(live, _MANAGER_SECRET))
        or any(RECORD_ANNOTATION not in annotations_of(obj) for obj in machines)
        or any(dig(obj, "status") and not _is_reported_by_us(obj) for obj in clusters)
    )


def _is_reported_by_us(cluster: Object) -> bool:
    """Returns whether capmox-py wrote the status. CAPMOX has no InventoryComplete, and has other reasons."""
    reason = dig(find_condition(cluster, "Ready"), "reason")
    return find_condition(cluster, "InventoryComplete") is not None or reason in _OUR_REASONS


def _secret(live: Live, key: Key) -> dict[str, bytes]:
    """Returns a Secret's data. If it cannot be read, that is empty, and the differences that depend on it apply."""
    with suppress(Forbidden):
        return live.secret(key) or {}
    return {}


def _is_newly_checked(secret: dict[str, bytes] | None, own: Credentials) -> bool:
    """Returns whether a cluster may fail the TLS check. Without a Secret, it connects as this command does."""
    return bool(own.insecure or own.ca_pem) if secret is None else not secret.get("insecure", b"").strip()


def _was_overruled(secret: dict[str, bytes], manager: dict[str, bytes]) -> bool:
    if not manager:
        return True
    return all(map(manager.get, _LOGIN_KEYS)) and any(secret.get(key) != manager[key] for key in _LOGIN_KEYS)


def _failed_for_room(machine: Manifest) -> bool:
    conditions = dig(machine.obj, "status", "conditions", default=[])
    failures = (each.get("message", "") for each in conditions if each.get("reason") == "VMProvisionFailed")
    is_unplaced = not dig(machine.obj, "spec", "virtualMachineID")
    return is_unplaced and any(re.search("memory|insufficient", message, re.IGNORECASE) for message in failures)


def _is_newly_budgeted(machine: MachineSpec) -> bool:
    if machine.cluster is None or machine.spec.allowed_nodes or machine.cluster.allowed_nodes:
        return False
    return not (machine.cluster.scheduler_hints and machine.cluster.scheduler_hints.memory_adjustment == 0)


def _loses_default_address(machine: MachineSpec) -> bool:
    """Returns whether the first NIC loses an address. CAPMOX makes it the default of each unclaimed family."""
    network, cluster = machine.spec.network, machine.cluster
    if not (nics := network.network_devices):
        return False
    zone = next((each for each in (cluster and cluster.zone_config) or () if each.zone == network.zone), cluster)
    families = (
        (zone is None or zone.ipv4_config, [nic.default_ipv4 for nic in nics]),
        (zone is None or zone.ipv6_config, [nic.default_ipv6 for nic in nics]),
    )
    return any(pool and not any(flags) and (nics[0].ip_pool_ref or flags[0] is False) for pool, flags in families)


def _has_own_name_servers(cluster: ProxmoxClusterSpec) -> bool:
    return any(zone.dns_servers != cluster.dns_servers for zone in cluster.zone_config or ())


def _is_unadoptable(machine: Manifest, snapshot: Snapshot) -> bool:
    vmid = dig(machine.obj, "spec", "virtualMachineID")
    if not vmid or own_record(machine.obj):
        return False
    row = snapshot.inventory.listing.guests.get(vmid)  # it has no name while its host is down
    return not (dig(machine.obj, "spec", "providerID") and row and row.name in (*vm_names_of(machine.key.name), None))


def _gains_onboot(spec: ProxmoxMachineSpec, snapshot: Snapshot) -> bool:
    with suppress(Unplaceable):
        configs = (snapshot.inventory.configs.get(template.vmid) for template in find_templates(spec, snapshot))
        return any(config and "onboot" not in config.options for config in configs)
    return False
