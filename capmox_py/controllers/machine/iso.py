"""Builds the ISO that carries the bootstrap data, and uploads it."""

from collections.abc import Sequence
from functools import partial

from capmox_py.api.record import token_in_iso
from capmox_py.api.validation import check_limits
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.identity import Identity
from capmox_py.bootstrap.network import plan_network
from capmox_py.bootstrap.seed import build_seed
from capmox_py.bootstrap.support import ignored_by_talos
from capmox_py.controllers.claims import Claim
from capmox_py.controllers.machine import addresses
from capmox_py.controllers.machine.guest import warn_of_ignored_fields
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.machine.wanted import mac_of
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.proof import Seen
from capmox_py.controllers.vm.writes import Act
from capmox_py.controllers.wait import Trouble
from capmox_py.kube.objects import dig


def ensure_upload_sent(scope: MachineScope, vm: ManagedVm, seen: Seen, claims: Sequence[Claim]) -> None:
    iso = vm.record.iso
    if iso is None or Act.UPLOAD in vm.writes.succeeded:
        return
    # That ours is attached does not show that it is there: the VM may have moved. One that CAPMOX attached stands.
    if token_in_iso(iso.volume) or not seen.config.drive_holding(iso.volume):
        data = _require_seed(scope, vm, seen, claims)
        vm.begin(Act.UPLOAD, partial(vm.session.client.upload_iso, iso.host, iso.volume, data))


def _require_seed(scope: MachineScope, vm: ManagedVm, seen: Seen, claims: Sequence[Claim]) -> bytes:
    spec, record, cluster = scope.spec, vm.record, scope.proxmox_cluster.spec
    if problems := check_limits(spec) or check_limits(cluster, "its ProxmoxCluster's spec"):  # edited since the clone
        raise Trouble("InvalidConfiguration", "; ".join(problems), then=None)
    zone, payload = scope.zone(record), scope.require_payload(vm.context.kube)
    identity = Identity(
        name=record.name,
        uuid=record.uuid or "",
        host=seen.vm.host,
        zone=spec.network.zone or record.placement.failure_domain or zone,
        kubernetes_version=dig(scope.machine, "spec", "version"),
        inject_provider_id=bool(spec.metadata_settings and spec.metadata_settings.provider_id_injection),
        control_plane_host=next(filter(None, scope.endpoints), None) if cluster.control_plane_endpoint_from else None,
    )
    macs = {nic.name: mac_of(nic.name, record, seen.config) for nic in spec.network.network_devices}
    dns_servers = next((z.dns_servers for z in cluster.zone_config or [] if z.zone == zone), cluster.dns_servers)
    if payload.is_talos:
        warn_of_ignored_fields(vm, "Talos", ignored_by_talos(spec.network))
    try:
        network = plan_network(spec.network, macs, addresses.await_guest_addresses(vm, claims), dns_servers)
        return build_seed(payload, identity, network)
    except BootstrapError as error:
        raise Trouble("InvalidBootstrapData", str(error)) from error
