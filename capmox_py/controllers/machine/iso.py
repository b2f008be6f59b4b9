"""The ISO that carries the bootstrap data. It holds join tokens and keys, so it lives no longer than it must."""

from collections.abc import Sequence
from functools import partial

from capmox_py.api.record import Iso, token_in_iso
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.identity import Identity
from capmox_py.bootstrap.network import plan_network
from capmox_py.bootstrap.seed import build_seed
from capmox_py.controllers.machine import addresses, tasks
from capmox_py.controllers.machine.claims import Claim
from capmox_py.controllers.machine.proof import Seen
from capmox_py.controllers.machine.subject import Subject
from capmox_py.controllers.machine.wanted import drive_holding, mac_of
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Trouble
from capmox_py.kube.objects import dig
from capmox_py.proxmox.errors import NoSuchStorage, Refused


def upload(subject: Subject, seen: Seen, claims: Sequence[Claim]) -> None:
    """Does not wait for the task."""
    iso = subject.record.iso
    if iso is None or Act.UPLOAD in subject.progress.done:
        return
    # That ours is attached does not show that it is there: the VM may have moved. One that CAPMOX attached stands.
    if token_in_iso(iso.volume) or not drive_holding(iso.volume, seen.config):
        data = _build(subject, seen, claims)
        subject.begin(Act.UPLOAD, partial(subject.link.client.upload_iso, iso.host, iso.volume, data))


def delete(subject: Subject) -> None:
    """Returns once the file is gone. Call it only when no write is open, or a late upload could bring it back."""
    iso, done = subject.record.iso, subject.progress.done
    # No upload is sent before the addresses are recorded.
    if iso and subject.record.addresses is not None and Act.DELETE_ISO not in done:
        if host := _host_with(subject, iso):
            _begin_deletion(subject, iso, host)
            tasks.await_tasks(subject)
        done.add(Act.DELETE_ISO)


def follow(subject: Subject, host: str) -> Iso | None:
    """Where the ISO belongs for a VM that has moved before its first start."""
    iso = subject.record.iso
    if iso and not _is_shared(subject, iso):
        delete(subject)
        subject.progress.done -= {Act.UPLOAD, Act.DELETE_ISO}
    return iso.model_copy(update={"host": host}) if iso else None


def _begin_deletion(subject: Subject, iso: Iso, host: str) -> None:
    try:
        subject.begin(Act.DELETE_ISO, partial(subject.link.client.delete_iso, host, iso.volume))
    except NoSuchStorage:
        message = f"the storage {iso.storage} is gone from Proxmox; if its files still exist, remove {iso.volume}"
        subject.context.events.warning(subject.obj, "IsoNotRemoved", message)
    except Refused as error:
        advice = f"it holds secrets, so the storage {iso.storage} must be enabled and online on {host}"
        raise Refused(f"cannot remove {iso.volume}: {error}; {advice}") from error


def _build(subject: Subject, seen: Seen, claims: Sequence[Claim]) -> bytes:
    spec, record, cluster = subject.spec, subject.record, subject.proxmox_cluster.spec
    identity = Identity(
        name=record.name,
        uuid=record.uuid or "",
        host=seen.vm.host,
        zone=spec.network.zone or record.placement.failure_domain or subject.zone,
        kubernetes_version=dig(subject.machine, "spec", "version"),
        inject_provider_id=bool(spec.metadata_settings and spec.metadata_settings.provider_id_injection),
    )
    macs = {nic.name: mac_of(nic.name, record, seen.config) for nic in spec.network.network_devices}
    dns_servers = next(
        (z.dns_servers for z in cluster.zone_config or [] if z.zone == subject.zone), cluster.dns_servers
    )
    try:
        network = plan_network(spec.network, macs, addresses.for_guest(subject, claims), dns_servers)
        return build_seed(subject.payload, identity, network)
    except BootstrapError as error:
        raise Trouble("InvalidBootstrapData", str(error)) from error


def _host_with(subject: Subject, iso: Iso) -> str | None:
    """None if the only host that had it has been taken out of the datacenter."""
    listing = subject.link.survey.inventory.listing
    hosts = [iso.host] if iso.host in listing.hosts else []
    if _is_shared(subject, iso):
        hosts += [host for (host, name), storage in listing.storages.items() if name == iso.storage and storage.active]
    return next((host for host in hosts if listing.hosts[host].is_up), next(iter(hosts), None))


def _is_shared(subject: Subject, iso: Iso) -> bool:
    return any(s.shared for s in subject.link.survey.listing.storages.values() if s.name == iso.storage)
