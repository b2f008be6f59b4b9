"""A machine's network in v1alpha1: one default NIC, and others with a pool for each family."""

from typing import Annotated

from pydantic import Field

from capmox_py.api.base import ATOMIC, INT32, Int32, Model, Text, Unique, cel
from capmox_py.api.network import FREE_PRIORITY, FREE_TABLE, VALID_MTU, NicModel, PoolRef

Mtu = Annotated[int, VALID_MTU]
# Upstream's Go type is unsigned, so these reach beyond what their format, int32, says.
Unsigned = Annotated[int, Field(le=2**32 - 1), INT32]


class Route(Model):
    """A static route."""

    to: str | None = None
    """The destination."""
    via: str | None = None
    """The gateway's address."""
    metric: Int32 | None = None
    """The route's cost; 0 is unset."""
    table: Int32 | None = None
    """The routing table; 0 is unset."""


class RoutingRule(Model):
    """A policy rule."""

    to: str | None = None
    """The destination to match."""
    from_: str | None = None
    """The source to match."""
    table: Int32 | None = None
    """The table to look in."""
    priority: Annotated[Unsigned, FREE_PRIORITY] | None = None
    """The rule's place in the order."""


class Routing(Model):
    routes: list[Route] | None = Field(default=None, min_length=1)
    """Static routes."""
    routing_policy: list[RoutingRule] | None = Field(default=None, min_length=1)
    """Policy rules."""


class Device(Model):
    """A NIC."""

    bridge: Text
    """The bridge or SDN vnet to plug into."""
    model: NicModel = "virtio"
    """The hardware to emulate."""
    mtu: Mtu | None = None
    """The MTU on the Proxmox side; 1 takes the bridge's."""
    vlan: int | None = Field(default=None, ge=1, le=4094)
    """The VLAN tag."""
    dns_servers: list[str] | None = Field(default=None, min_length=1)
    """Name servers for this NIC, in place of the cluster's."""
    ipv4_pool_ref: Annotated[PoolRef, ATOMIC] | None = None
    """The pool for its IPv4 address, in place of the cluster's."""
    ipv6_pool_ref: Annotated[PoolRef, ATOMIC] | None = None
    """The pool for its IPv6 address, in place of the cluster's."""


class AdditionalDevice(Device, Routing):
    """A further NIC."""

    name: Annotated[Text, cel("self != 'net0'", lambda name: name != "net0", "must not be net0, the default NIC")]
    """The NIC's key in the VM's config, from `net1` on."""
    link_mtu: Mtu | None = None
    """The MTU inside the guest."""

    # CAPMOX compares with null, which is an error when both are absent. The API server forgives an unchanged value for
    # breaking a rule but not for causing an error, so a DHCP NIC made in v1alpha2 would block every edit here.
    rules = (
        cel(
            "has(self.ipv4PoolRef) || has(self.ipv6PoolRef)",
            lambda self: self.ipv4_pool_ref or self.ipv6_pool_ref,
            "needs ipv4PoolRef or ipv6PoolRef",
        ),
    )


class VRF(Routing):
    """A Linux VRF."""

    name: str = Field(min_length=3)
    """The VRF device's name in the guest."""
    table: Annotated[Unsigned, FREE_TABLE]
    """The VRF's routing table."""
    interfaces: list[str] | None = None
    """The NICs that belong to it."""


class NetworkSpec(Model):
    """A machine's network."""

    default: Device | None = None
    """The NIC `net0`. By default it is on `vmbr0`."""
    additional_devices: Annotated[list[AdditionalDevice], Unique("name")] | None = None
    """Further NICs."""
    vrfs: Annotated[list[VRF], Unique("name")] | None = None
    """VRFs to set up in the guest."""
