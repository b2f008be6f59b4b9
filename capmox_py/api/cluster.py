"""ProxmoxCluster: what a workload cluster's machines share."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from capmox_py.api import names
from capmox_py.api.base import (
    ATOMIC,
    INT32,
    NOT_EMPTY,
    FilledStringSet,
    Model,
    Natural32,
    StringSet,
    Text,
    Unique,
    cel,
)
from capmox_py.api.hints import ClusterSchedulerHints
from capmox_py.api.meta import Conditions, Initialization, LabelKey, LocalRef, Object
from capmox_py.api.network import PoolRef, ZoneName
from capmox_py.api.sizing import LimitRange, ResourceOverride

HAS_PORT = cel(
    "self.port > 0 && self.port < 65536", lambda self: 0 < (self.port or 0) < 65536, "needs a port from 1 to 65535"
)
HAS_ADDRESSES = cel("self.addresses.size() > 0", lambda self: self.addresses, "must not be empty", field="addresses")


class Endpoint(Model):
    """Where a cluster's API server is reached."""

    host: str | None = Field(default=None, min_length=1, max_length=512)
    """An IP address or DNS name. An address that you choose must lie outside the cluster's pools."""
    port: Annotated[int, Field(ge=1, le=65535), INT32] | None = None
    """The TCP port."""

    rules = (HAS_PORT,)


class EndpointSource(Model):
    """The pool that the API server's address is taken from."""

    pool_ref: PoolRef | None = None
    """By default the cluster's own: that of `ipv4Config`, else that of `ipv6Config`."""
    port: Annotated[int, Field(ge=1, le=65535), INT32] = 6443
    """The endpoint's TCP port."""


class IPConfig(Model):
    """An address pool, from which an InClusterIPPool is made."""

    # v1alpha1 lets a pool go without a gateway, and the controller must be able to read what was stored that way.
    model_config = ConfigDict(json_schema_extra={"required": ["addresses", "gateway", "prefix"]})

    addresses: StringSet
    """Single addresses, ranges (`192.0.2.10-192.0.2.20`) and CIDRs."""
    prefix: Annotated[int, Field(ge=1, le=128), INT32]
    """The subnet's prefix length."""
    gateway: Text | None = None
    """The gateway of the default route."""
    metric: Natural32 = 100
    """The metric of the default route."""

    rules = (HAS_ADDRESSES,)


class ZoneConfig(Model):
    """The address pools of one zone."""

    zone: ZoneName
    """The name that a machine's `network.zone` or failure domain refers to."""
    ipv4_config: IPConfig | None = None
    """The zone's IPv4 pool."""
    ipv6_config: IPConfig | None = None
    """The zone's IPv6 pool."""
    dns_servers: FilledStringSet
    """The zone's name servers."""


class SecretRef(Model):
    """A Secret with the keys `url`, `token` and `secret`, and optionally `root_ca` and `insecure`."""

    name: str | None = None
    """The Secret's name."""
    namespace: str | None = None
    """By default the cluster's. Another needs the controller's `--allow-cross-namespace-credentials`."""


class ProxmoxClusterSpec(Model):
    """What a cluster's machines share."""

    control_plane_endpoint: Annotated[Endpoint, NOT_EMPTY] | None = None
    """The API server's address. Something else, such as kube-vip, has to answer there."""
    control_plane_endpoint_from: EndpointSource | None = None
    """Has the controller claim an address and fill in `controlPlaneEndpoint`, unless an endpoint is set already."""
    external_managed_control_plane: bool = False
    """The control-plane provider fills in the endpoint."""
    credentials_ref: Annotated[SecretRef, ATOMIC] | None = None
    """This cluster's Proxmox login, in place of the controller's."""
    allowed_nodes: StringSet | None = None
    """The hosts to choose from. Without a list: every host if there is a `hostSelector` or `failureDomainKey`, else
    those that hold the template."""
    scheduler_hints: ClusterSchedulerHints | None = None
    """How to choose among the hosts."""
    failure_domain_key: LabelKey | None = None
    """A host label whose values become the cluster's failure domains."""
    lost_host_timeout_seconds: Annotated[int, Field(ge=1, le=2**31 - 1), INT32] | None = None
    """A host that has been offline for this long counts as lost, and this cluster's machines there are replaced. By
    default only the taint `node.kubernetes.io/out-of-service` makes a host lost."""
    resource_override: ResourceOverride | None = None
    """Overcommit by request and limit."""
    limit_range: LimitRange | None = None
    """Bounds and defaults for the size of a machine."""
    ipv4_config: IPConfig | None = None
    """The default IPv4 pool. A cluster on DHCP needs none."""
    ipv6_config: IPConfig | None = None
    """The default IPv6 pool."""
    dns_servers: FilledStringSet
    """The name servers of a NIC that names none."""
    zone_config: Annotated[list[ZoneConfig], Unique("zone")] | None = None
    """Further pools, by zone."""


class FailureDomain(Model):
    """A group of hosts that may fail together."""

    name: str = Field(min_length=1, max_length=256)
    """A value of the host label `failureDomainKey`."""
    control_plane: bool | None = None
    """Whether control-plane machines may be placed here."""
    attributes: dict[str, str] | None = None
    """Free-form facts about the domain."""


class ZonePools(Model):
    """The InClusterIPPools that were made for one zone."""

    zone: ZoneName = names.DEFAULT_ZONE
    """The zone's name."""
    in_cluster_ip_pool_ref_v4: LocalRef | None = None
    """Its IPv4 pool."""
    in_cluster_ip_pool_ref_v6: LocalRef | None = None
    """Its IPv6 pool."""


class NodeLocation(Model):
    """Where one machine is."""

    machine: LocalRef
    """The ProxmoxMachine."""
    node: Text
    """Its host."""
    zone: ZoneName | None = None
    """Its zone."""


class NodeLocations(Model):
    """Where a cluster's machines are."""

    control_plane: list[NodeLocation] | None = None
    """The control plane's machines."""
    workers: list[NodeLocation] | None = None
    """All other machines."""


class ProxmoxClusterStatus(Model):
    """What the controller has seen of a cluster."""

    conditions: Conditions | None = None
    """The cluster's state, with reasons."""
    initialization: Initialization | None = None
    """Whether machines can be made."""
    failure_domains: Annotated[list[FailureDomain], Unique("name")] | None = None
    """The values of `failureDomainKey` among the usable hosts."""
    in_cluster_ip_pool_ref: list[LocalRef] | None = None
    """The InClusterIPPools that were made for this cluster."""
    in_cluster_zone_ref: Annotated[list[ZonePools], Unique("zone")] | None = None
    """The same pools, by zone."""
    node_locations: NodeLocations | None = None
    """Each machine's host."""


class ProxmoxCluster(Object):
    """The Proxmox side of a Cluster: its login, address pools and placement rules."""

    kind: Literal["ProxmoxCluster"] = "ProxmoxCluster"
    spec: ProxmoxClusterSpec
    """What the cluster's machines share."""
    status: ProxmoxClusterStatus | None = None
    """What the controller has seen."""
