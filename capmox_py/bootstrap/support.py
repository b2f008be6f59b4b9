"""Which fields of a network spec a guest will ignore. Only netplan and Ignition's units carry out all of them."""

from capmox_py.api.network import NetworkSpec


def ignored_by_talos(spec: NetworkSpec) -> list[str]:
    used = {"vrfs": spec.vrfs, "routingPolicy": any(nic.routing_policy for nic in spec.network_devices)}
    return [field for field, is_used in used.items() if is_used]


def ignored_without_netplan(spec: NetworkSpec) -> list[str]:
    """Returns the fields that cloud-init loses when it translates the config for NetworkManager or ifupdown."""
    has_tables = any(route.table for nic in spec.network_devices for route in nic.routes or ())
    return ignored_by_talos(spec) + ["a route's table"] * has_tables


def ignoring(guest: str, fields: list[str]) -> str:
    """Returns the warning for a guest that ignores these fields."""
    return f"{guest} does not carry out {' and '.join(fields)}; see docs/networks.md"
