"""NoCloud's files beside the user data. meta-data and network-config have CAPMOX's shape, which Talos reads too."""

from collections.abc import Mapping
from typing import Any

import yaml

from capmox_py.bootstrap.guest_network import GuestNetwork, GuestRoute, GuestRule, GuestVRF, Interface
from capmox_py.bootstrap.identity import Identity

# The ISO is removed once the node has joined. Where NoCloud is its only datasource, cloud-init would take the next boot
# for that of a new instance, and replace the network with DHCP and the host keys with new ones. With this marker it
# trusts what it has cached, until `cloud-init clean`. The setting manual_cache_clean makes the same file, but is not in
# the schema of user data, and a hook runs whichever modules the image has enabled.
VENDOR_DATA = b"""\
#cloud-boothook
#!/bin/sh
touch /var/lib/cloud/instance/manual-clean
"""
EMPTY_NETWORK_CONFIG = b'"version": 1\n"config": []\n'  # for a guest whose network comes from Ignition


class _QuotingDumper(yaml.SafeDumper):
    """Quotes every string: guests parse YAML in Python, Go and C, which disagree on what `1e3` or `y` is."""


_QuotingDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))


def meta_data(identity: Identity) -> bytes:
    entries = {
        "instance-id": identity.instance_id,
        "local-hostname": identity.hostname,
        "hostname": identity.hostname,
        "provider-id": identity.provider_id if identity.inject_provider_id else None,
        "kubernetes-version": identity.kubernetes_version,
        "proxmox_node": identity.host,
        "zone": identity.zone,
        "control_plane_host": identity.control_plane_host,
    }
    return _dump(entries)


def network_config(network: GuestNetwork) -> bytes:
    config = {
        "version": 2,
        "renderer": "networkd",
        "ethernets": {interface.name: _ethernet(interface) for interface in network.interfaces},
        "vrfs": {vrf.name: _vrf(vrf, network) for vrf in network.vrfs},
    }
    return _dump({"network": config})


def _ethernet(interface: Interface) -> dict[str, Any]:
    return {
        "match": {"macaddress": interface.mac},
        "dhcp4": interface.dhcp4,
        "dhcp6": interface.dhcp6,
        # The default identifier comes from /etc/machine-id, which clones of a hand-made template share.
        "dhcp-identifier": "mac" if interface.dhcp4 else None,
        "addresses": [str(address) for address in interface.addresses],
        "routes": [_route(route) for route in interface.routes],
        "routing-policy": [_rule(rule) for rule in interface.rules],
        "nameservers": {"addresses": [str(server) for server in interface.dns_servers]},
        "mtu": interface.mtu,
    }


def _vrf(vrf: GuestVRF, network: GuestNetwork) -> dict[str, Any]:
    return {
        "table": vrf.table,
        "interfaces": [interface.name for interface in network.interfaces if interface.vrf == vrf.name],
        "routes": [_route(route) for route in vrf.routes],
        "routing-policy": [_rule(rule) for rule in vrf.rules],
    }


def _route(route: GuestRoute) -> dict[str, Any]:
    return {
        "to": str(route.to),
        "via": route.via and str(route.via),
        "scope": None if route.via else "link",
        "on-link": route.on_link or None,
        "metric": route.metric,
        "table": route.table,
    }


def _rule(rule: GuestRule) -> dict[str, Any]:
    return {
        "to": rule.to and str(rule.to),
        "from": rule.source and str(rule.source),
        "priority": rule.priority,
        "table": rule.table,
    }


def _present(value: Any) -> Any:
    """Leaves out the keys that are unset or empty, at every depth. False and 0 are values."""
    if isinstance(value, dict):
        entries = ((key, _present(entry)) for key, entry in value.items())
        return {key: entry for key, entry in entries if entry not in (None, "", [], {})}
    return [*map(_present, value)] if isinstance(value, list) else value


def _dump(document: Mapping[str, Any]) -> bytes:
    return yaml.dump(_present(document), Dumper=_QuotingDumper, sort_keys=False).encode()
