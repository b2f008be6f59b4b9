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
    """An IP address or DNS name. If you choose an address, it must lie outside the cluster's address pools."""
    port: Annotated[int, Field(ge=1, le=65535), INT32] | None = None
    """The TCP port. It is required."""

    rules = (HAS_PORT,)


class EndpointSource(Model):
    """The pool that the API server's address is taken from."""

    pool_ref: PoolRef | None = None
    """The pool to claim the address from. By default it is the pool of `ipv4Config`, or else that of `ipv6Config`."""
    port: Annotated[int, Field(ge=1, le=65535), INT32] = 6443
    """The endpoint's TCP port."""


class IPConfig(Model):
    """An address pool. The controller makes an InClusterIPPool from it."""

    # v1alpha1 lets a pool go without a gateway, and the controller must be able to read what was stored that way.
    model_config = ConfigDict(json_schema_extra={"required": ["addresses", "gateway", "prefix"]})

    addresses: StringSet
    """Single addresses, ranges (`192.0.2.10-192.0.2.20`) and CIDRs."""
    prefix: Annotated[int, Field(ge=1, le=128), INT32]
    """The subnet's prefix length."""
    gateway: Text | None = None
    """The gateway of the default route."""
    metric: Natural32 = 100
    """The metric of the default route. If a machine has several default routes, the lowest metric wins."""

    rules = (HAS_ADDRESSES,)


class ZoneConfig(Model):
    """The address pools of one zone."""

    zone: ZoneName
    """The zone's name. A machine is in this zone if its `network.zone` names it. Without `network.zone`, its failure
    domain can name it."""
    ipv4_config: IPConfig | None = None
    """The zone's IPv4 pool."""
    ipv6_config: IPConfig | None = None
    """The zone's IPv6 pool."""
    dns_servers: FilledStringSet
    """The name servers for the zone's machines, in place of the cluster's."""


class SecretRef(Model):
    """A Secret with Proxmox credentials."""

    name: str | None = None
    """The Secret's name. The Secret needs the key `url`, and either `token` and `secret` or `user` and `password`. It
    may also have `root_ca` and `insecure`."""
    namespace: str | None = None
    """The Secret's namespace. By default it is the cluster's. To use another, start the controller with
    `--allow-cross-namespace-credentials`."""


class ProxmoxClusterSpec(Model):
    """What a cluster's machines share."""

    control_plane_endpoint: Annotated[Endpoint, NOT_EMPTY] | None = None
    """The address of the cluster's API server. capmox-py does not serve it, so something such as kube-vip must answer
    there."""
    control_plane_endpoint_from: EndpointSource | None = None
    """Lets the controller claim an address from a pool and write it to `controlPlaneEndpoint`. It has no effect if the
    cluster already has an endpoint."""
    external_managed_control_plane: bool = False
    """Set this if the control-plane provider fills in the endpoint, as a hosted control plane does."""
    credentials_ref: Annotated[SecretRef, ATOMIC] | None = None
    """The Secret with this cluster's Proxmox credentials. By default the controller uses its own."""
    allowed_nodes: StringSet | None = None
    """The hosts that machines may be placed on. By default these are the hosts that hold the template. With a
    `hostSelector` or a `failureDomainKey`, the default is every host."""
    scheduler_hints: ClusterSchedulerHints | None = None
    """How the controller chooses a host for each machine."""
    failure_domain_key: LabelKey | None = None
    """A label of the ProxmoxHosts, such as `topology.kubernetes.io/zone`. Each of its values becomes one of the
    cluster's failure domains."""
    lost_host_timeout_seconds: Annotated[int, Field(ge=1, le=2**31 - 1), INT32] | None = None
    """How long a host may be offline before it counts as lost. Cluster API then replaces this cluster's machines on it.
    By default a host is lost only if it also has the taint `node.kubernetes.io/out-of-service`."""
    resource_override: ResourceOverride | None = None
    """Overcommits hosts, by charging each machine less than its full size."""
    limit_range: LimitRange | None = None
    """The smallest, largest and default size of a machine. A machine outside the bounds gets no VM, and reports
    `OutsideLimitRange`."""
    ipv4_config: IPConfig | None = None
    """The default IPv4 pool. A cluster on DHCP needs none."""
    ipv6_config: IPConfig | None = None
    """The default IPv6 pool."""
    dns_servers: FilledStringSet
    """The default name servers. A zone or a NIC can name its own."""
    zone_config: Annotated[list[ZoneConfig], Unique("zone")] | None = None
    """Zones that have their own address pools and name servers."""


class FailureDomain(Model):
    """A group of hosts that may fail together."""

    name: str = Field(min_length=1, max_length=256)
    """A value of the host label `failureDomainKey`."""
    control_plane: bool | None = None
    """Whether control-plane machines may be placed here."""
    attributes: dict[str, str] | None = None
    """The controller never sets this. It is part of Cluster API's contract."""


class ZonePools(Model):
    """The InClusterIPPools that the controller made for one zone."""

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
    """Whether the cluster is ready for its machines."""
    failure_domains: Annotated[list[FailureDomain], Unique("name")] | None = None
    """The values that the label `failureDomainKey` has on the hosts that the cluster can use."""
    in_cluster_ip_pool_ref: list[LocalRef] | None = None
    """The InClusterIPPools that the controller made for this cluster."""
    in_cluster_zone_ref: Annotated[list[ZonePools], Unique("zone")] | None = None
    """The same pools, by zone."""
    node_locations: NodeLocations | None = None
    """Each machine's host."""


class ProxmoxCluster(Object):
    """The Proxmox side of a Cluster: its credentials, address pools and placement rules."""

    kind: Literal["ProxmoxCluster"] = "ProxmoxCluster"
    spec: ProxmoxClusterSpec
    """What the cluster's machines share."""
    status: ProxmoxClusterStatus | None = None
    """What the controller has seen."""
