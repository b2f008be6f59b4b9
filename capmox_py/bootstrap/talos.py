"""Fits a network to Talos, which reads netplan's format but only a part of it."""

from dataclasses import replace

from capmox_py.bootstrap.guest_network import GuestNetwork, GuestRoute


def adapt(network: GuestNetwork) -> GuestNetwork:
    """Returns the network with a gateway for each route. For one route without, Talos would discard all of it."""
    interfaces = (replace(nic, routes=tuple(map(_with_gateway, nic.routes))) for nic in network.interfaces)
    return replace(network, interfaces=tuple(interfaces))


def _with_gateway(route: GuestRoute) -> GuestRoute:
    """Talos takes the all-zero address to mean that the destination is on the link."""
    return route if route.via else replace(route, via=type(route.to.network_address)(0))
