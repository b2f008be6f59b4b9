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
    """The pool's API group, such as `ipam.cluster.x-k8s.io`. It is required."""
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
    """The route's metric. Among routes to one destination, the lowest metric wins."""
    table: Int32 | None = None
    """The routing table for a NIC's route. By default it is the table of the NIC's VRF, or else the main table. A VRF's
    own routes always use the VRF's table."""
    is6: bool | None = None
    """Whether `default` or `all` means IPv6. Set it if the route has no `via` to show the IP family."""


class RoutingRule(Model):
    """A policy rule, which sends matching packets to a routing table."""

    to: str | None = None
    """The destination to match: an address, a CIDR, or `default` or `all` for a whole family."""
    from_: str | None = None
    """The source to match, in the same form."""
    table: Int32 | None = None
    """The routing table for matching packets. A NIC's rule must name it. A VRF's rule can use only the VRF's table."""
    priority: Annotated[int, Field(le=2**32 - 1), INT64, FREE_PRIORITY] | None = None
    """The rule's priority. The guest tries the rule with the lowest number first."""
    is6: bool | None = None
    """Whether `default` or `all` means IPv6. Set it if neither `to` nor `from` shows the IP family."""


class Routing(Model):
    routes: list[Route] | None = Field(default=None, min_length=1)
    """Static routes."""
    routing_policy: list[RoutingRule] | None = Field(default=None, min_length=1)
    """Policy rules, which send matching packets to a routing table."""


class NetworkDevice(Routing):
    """A NIC."""

    name: DeviceName = "net0"
    """The NIC's key in the VM's config. Names run from `net0` without gaps."""
    bridge: Text | None = None
    """The bridge or SDN vnet to connect the NIC to."""
    model: NicModel = "virtio"
    """The hardware to emulate."""
    mtu: Mtu | None = None
    """The MTU on the Proxmox side, from 1280 to 65520. Set it to 1 to use the bridge's MTU."""
    link_mtu: Mtu | None = None
    """The MTU inside the guest, from 1280 to 65520."""
    vlan: Vlan | None = None
    """The VLAN tag."""
    queues: Annotated[int, Field(ge=1, le=65535), INT32] | None = None
    """The number of packet queues. Proxmox allows at most 64."""
    default_ipv4: bool | None = None
    """Whether the NIC gets an address from the IPv4 pool of the cluster, or of the machine's zone. Only one NIC can. By
    default the first NIC does, unless it has `dhcp4` or an IPv4 pool of its own."""
    default_ipv6: bool | None = None
    """Whether the NIC gets an address from the IPv6 pool of the cluster, or of the machine's zone. Only one NIC can. By
    default the first NIC does, unless it has `dhcp6` or an IPv6 pool of its own."""
    ip_pool_ref: list[Annotated[PoolRef, ATOMIC]] | None = None
    """The NIC gets one address from each of these pools. List a pool twice to get two addresses from it."""
    dhcp4: bool | None = None
    """The NIC gets an IPv4 address by DHCP. The controller learns the address from the guest agent."""
    dhcp6: bool | None = None
    """The NIC gets an IPv6 address by DHCP. The controller learns the address from the guest agent."""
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
    """The zone of the cluster's `zoneConfig` whose pools and name servers the machine uses. By default it is the zone
    that has the name of the machine's failure domain. If there is none, the machine uses the cluster's own."""
    network_devices: Annotated[list[NetworkDevice], Unique("name")]
    """The NICs."""
    vrfs: Annotated[list[VRF], Unique("name")] | None = None
    """VRFs to set up in the guest."""
