"""A machine's network: its NICs, where their addresses come from, and routing inside the guest."""

from typing import Annotated, Literal

from pydantic import Field

from capmox_py.api.base import ATOMIC, INT32, INT64, FilledStringSet, Int32, Model, Natural32, Text, Unique, cel

ZoneName = Annotated[str, Field(pattern=r"^[a-z0-9A-Z](?:[a-z0-9A-Z-_.]{0,61}[a-z0-9A-Z])?$")]
DeviceName = Annotated[str, Field(min_length=4, pattern=r"^net[0-9]+$")]
NicModel = Literal["e1000", "virtio", "rtl8139", "vmxnet3"]
Vlan = Annotated[int, Field(ge=1, le=4094), INT32]
VALID_MTU = cel(
    "self == 1 || (self >= 576 && self <= 65520)",
    lambda mtu: mtu == 1 or 576 <= mtu <= 65520,
    "must be 1, or from 576 to 65520",
)
Mtu = Annotated[Int32, VALID_MTU]
FREE_TABLE = cel(
    "(self > 0 && self < 254) || (self > 255)",
    lambda table: table > 0 and table not in (254, 255),
    "must be above 0, and not the kernel's own table 254 or 255",
)
FREE_PRIORITY = cel(
    "(self > 0 && self < 32765) || (self > 32766)",
    lambda priority: priority > 0 and priority not in (32765, 32766),
    "must be above 0, and not the reserved 32765 or 32766",
)


class PoolRef(Model):
    """An address pool of any IPAM provider."""

    api_group: str | None = None
    """The pool's API group, such as `ipam.cluster.x-k8s.io`."""
    kind: str
    """The pool's kind, such as `InClusterIPPool` or `GlobalInClusterIPPool`."""
    name: str
    """The pool's name."""

    rules = (
        cel("has(self.apiGroup) && self.apiGroup != ''", lambda self: self.api_group, "is required", field="apiGroup"),
    )


class Route(Model):
    """A static route."""

    to: str | None = None
    """The destination: an address, a CIDR, or `default` or `all` for a whole family."""
    via: str | None = None
    """The gateway's address."""
    metric: Natural32 | None = None
    """The route's cost; the lowest wins."""
    table: Int32 | None = None
    """The routing table. By default the VRF's, else the main one."""
    is6: bool | None = None
    """Whether `default` or `all` means IPv6. Needed when `via` does not tell."""


class RoutingRule(Model):
    """A policy rule, which sends matching packets to a routing table."""

    to: str | None = None
    """The destination to match: an address, a CIDR, or `default` or `all` for a whole family."""
    from_: str | None = None
    """The source to match, in the same form."""
    table: Int32 | None = None
    """The table to look in. Required on a NIC; in a VRF it can only be the VRF's."""
    priority: Annotated[int, Field(le=2**32 - 1), INT64, FREE_PRIORITY] | None = None
    """The rule's place in the order; the lowest is tried first."""
    is6: bool | None = None
    """Whether `default` or `all` means IPv6. Needed when the other end does not tell."""


class Routing(Model):
    routes: list[Route] | None = Field(default=None, min_length=1)
    """Static routes."""
    routing_policy: list[RoutingRule] | None = Field(default=None, min_length=1)
    """Policy rules."""


class NetworkDevice(Routing):
    """A NIC."""

    name: DeviceName = "net0"
    """The NIC's key in the VM's config. Names run from `net0` without gaps."""
    bridge: Text | None = None
    """The bridge or SDN vnet to plug into."""
    model: NicModel = "virtio"
    """The hardware to emulate."""
    mtu: Mtu | None = None
    """The MTU on the Proxmox side; 1 takes the bridge's."""
    link_mtu: Mtu | None = None
    """The MTU inside the guest."""
    vlan: Vlan | None = None
    """The VLAN tag."""
    queues: Annotated[int, Field(ge=1, le=65535), INT32] | None = None
    """The number of packet queues."""
    default_ipv4: bool | None = None
    """Whether to take an address from the zone's IPv4 pool. If no NIC says true, the first one does so, unless it says
    false or has an IPv4 pool or DHCP of its own."""
    default_ipv6: bool | None = None
    """The same for IPv6."""
    ip_pool_ref: list[Annotated[PoolRef, ATOMIC]] | None = None
    """Pools to take one address each from. A pool may be listed more than once."""
    dhcp4: bool | None = None
    """Get an IPv4 address by DHCP. The guest agent reports it."""
    dhcp6: bool | None = None
    """Get an IPv6 address by DHCP. The guest agent reports it."""
    dns_servers: FilledStringSet | None = None
    """Name servers for this NIC, in place of the cluster's."""


class VRF(Routing):
    """A Linux VRF: NICs that share a routing table of their own."""

    name: str = Field(min_length=3)
    """The VRF device's name in the guest."""
    table: Annotated[int, Field(ge=1, le=2**32 - 1), INT32, FREE_TABLE]
    """The VRF's routing table."""
    interfaces: list[DeviceName] | None = None
    """The NICs that belong to it."""


class NetworkSpec(Model):
    """A machine's network."""

    zone: ZoneName | None = None
    """The cluster's `zoneConfig` zone whose pools are the default ones. Unset is the zone named like the machine's
    failure domain, else the cluster's top-level pools."""
    network_devices: Annotated[list[NetworkDevice], Unique("name")]
    """The NICs."""
    vrfs: Annotated[list[VRF], Unique("name")] | None = None
    """VRFs to set up in the guest."""
