"""The ISO that carries the bootstrap data. It holds join tokens and keys, so it lives no longer than it must."""

from collections.abc import Sequence
from functools import partial

from capmox_py.api.record import Iso, token_in_iso
from capmox_py.api.validation import check_limits
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.identity import Identity
from capmox_py.bootstrap.network import plan_network
from capmox_py.bootstrap.seed import build_seed
from capmox_py.bootstrap.support import ignored_by_talos
from capmox_py.controllers.machine import addresses, tasks
from capmox_py.controllers.machine.claims import Claim
from capmox_py.controllers.machine.guest import warn_of_ignored_fields
from capmox_py.controllers.machine.progress import Clone
from capmox_py.controllers.machine.proof import Seen
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.wanted import drive_holding, mac_of
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import NoSuchStorage, Refused


def upload(scope: MachineScope, seen: Seen, claims: Sequence[Claim]) -> None:
    """Does not wait for the task."""
    iso = scope.record.iso
    if iso is None or Act.UPLOAD in scope.progress.done:
        return
    # That ours is attached does not show that it is there: the VM may have moved. One that CAPMOX attached stands.
    if token_in_iso(iso.volume) or not drive_holding(iso.volume, seen.config):
        data = _build(scope, seen, claims)
        scope.begin(Act.UPLOAD, partial(scope.session.client.upload_iso, iso.host, iso.volume, data))


def delete(scope: MachineScope) -> None:
    """Returns once the file is gone. Call it only when no write is open, or a late upload could bring it back."""
    iso, done = scope.record.iso, scope.progress.done
    # No upload is sent before the addresses are recorded, but a record from a backup may be older than that.
    if (
        iso
        and (scope.record.addresses is not None or scope.progress.clone is Clone.UNKNOWN)
        and Act.DELETE_ISO not in done
    ):
        if host := _host_with(scope, iso):
            _begin_deletion(scope, iso, host)
            tasks.await_tasks(scope)
        done.add(Act.DELETE_ISO)


def follow(scope: MachineScope, host: str) -> Iso | None:
    """Where the ISO belongs for a VM that has moved before its first start."""
    iso = scope.record.iso
    if iso and not _is_shared(scope, iso):
        delete(scope)
        scope.progress.done -= {Act.UPLOAD, Act.DELETE_ISO}
    return iso.model_copy(update={"host": host}) if iso else None


def _begin_deletion(scope: MachineScope, iso: Iso, host: str) -> None:
    try:
        scope.begin(Act.DELETE_ISO, partial(scope.session.client.delete_iso, host, iso.volume))
    except NoSuchStorage:
        message = f"the storage {iso.storage} is gone from Proxmox; if its files still exist, remove {iso.volume}"
        scope.context.events.warning(scope.obj, "IsoNotRemoved", message)
    except Refused as error:
        advice = f"it holds secrets, so the storage {iso.storage} must be enabled and online on {host}"
        raise Refused(f"cannot remove {iso.volume}: {error}; {advice}") from error


def _build(scope: MachineScope, seen: Seen, claims: Sequence[Claim]) -> bytes:
    spec, record, cluster = scope.spec, scope.record, scope.proxmox_cluster.spec
    if problems := check_limits(spec) or check_limits(cluster, "its ProxmoxCluster's spec"):  # edited since the clone
        raise Trouble("InvalidConfiguration", "; ".join(problems), then=None)
    identity = Identity(
        name=record.name,
        uuid=record.uuid or "",
        host=seen.vm.host,
        zone=spec.network.zone or record.placement.failure_domain or scope.zone,
        kubernetes_version=dig(scope.machine, "spec", "version"),
        inject_provider_id=bool(spec.metadata_settings and spec.metadata_settings.provider_id_injection),
    )
    macs = {nic.name: mac_of(nic.name, record, seen.config) for nic in spec.network.network_devices}
    dns_servers = next((z.dns_servers for z in cluster.zone_config or [] if z.zone == scope.zone), cluster.dns_servers)
    if scope.payload.is_talos:
        warn_of_ignored_fields(scope, "Talos", ignored_by_talos(spec.network))
    try:
        network = plan_network(spec.network, macs, addresses.for_guest(scope, claims), dns_servers)
        return build_seed(scope.payload, identity, network)
    except BootstrapError as error:
        raise Trouble("InvalidBootstrapData", str(error)) from error


def _host_with(scope: MachineScope, iso: Iso) -> str | None:
    """None if the only host that had it has been taken out of the datacenter."""
    listing = scope.session.inventory.listing
    hosts = [iso.host] if iso.host in listing.hosts else []
    if _is_shared(scope, iso):
        hosts += [host for (host, name), storage in listing.storages.items() if name == iso.storage and storage.active]
    return next((host for host in hosts if listing.hosts[host].is_up), next(iter(hosts), None))


def _is_shared(scope: MachineScope, iso: Iso) -> bool:
    return any(s.shared for s in scope.session.listing.storages.values() if s.name == iso.storage)
