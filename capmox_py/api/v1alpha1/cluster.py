"""ProxmoxCluster and its template in v1alpha1."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from capmox_py.api.base import ATOMIC, Int32, Int64, Model
from capmox_py.api.cluster import HAS_ADDRESSES, HAS_PORT, SecretRef
from capmox_py.api.meta import LocalRef
from capmox_py.api.v1alpha1.machine import ProxmoxMachineSpec
from capmox_py.api.v1alpha1.meta import Object, Status, Template


class Endpoint(Model):
    """Where a cluster's API server is reached."""

    host: str | None = Field(default=None, max_length=512)
    """An IP address or DNS name."""
    port: Int32 | None = None
    """The TCP port."""

    rules = (HAS_PORT,)


class IPConfig(Model):
    """An address pool."""

    # The API server fills in the default before it asks for the metric.
    model_config = ConfigDict(json_schema_extra={"required": ["addresses", "metric", "prefix"]})

    addresses: list[str]
    """Single addresses, ranges and CIDRs."""
    prefix: int = Field(le=128)
    """The subnet's prefix length."""
    gateway: str | None = None
    """The gateway of the default route."""
    metric: Int32 = 100
    """The metric of the default route."""

    rules = (HAS_ADDRESSES,)


class SchedulerHints(Model):
    """How hosts are chosen. The other hints need v1alpha2."""

    memory_adjustment: Int64 | None = None
    """The percentage of a host's memory that guests may be given; 0 turns the check off. The default is 100."""


class CloneSpec(Model):
    """A place for the values of an old ClusterClass's patches."""

    machine_spec: dict[str, ProxmoxMachineSpec]
    """Machine specs by role."""
    ssh_authorized_keys: list[str] | None = None
    """SSH public keys."""
    virtual_ip_network_interface: str | None = None
    """The interface for kube-vip."""


class ProxmoxClusterSpec(Model):
    """What a cluster's machines share."""

    control_plane_endpoint: Endpoint | None = None
    """The API server's address."""
    external_managed_control_plane: bool | None = None
    """The control-plane provider fills in the endpoint."""
    credentials_ref: Annotated[SecretRef, ATOMIC] | None = None
    """The Secret with this cluster's Proxmox credentials. By default the controller uses its own."""
    allowed_nodes: list[str] | None = None
    """The hosts to choose from."""
    scheduler_hints: SchedulerHints | None = None
    """How to choose among the hosts."""
    ipv4_config: IPConfig | None = None
    """The default IPv4 pool."""
    ipv6_config: IPConfig | None = None
    """The default IPv6 pool."""
    dns_servers: list[str] = Field(min_length=1)
    """The default name servers. A NIC can name its own."""
    clone_spec: CloneSpec | None = None
    """Kept for old ClusterClasses, whose patches write here. As in CAPMOX, it has no effect on any VM."""


class NodeLocation(Model):
    """Where one machine is."""

    machine: LocalRef
    """The ProxmoxMachine."""
    node: str
    """Its host."""


class NodeLocations(Model):
    """Where a cluster's machines are."""

    control_plane: list[NodeLocation] | None = None
    """The control plane's machines."""
    workers: list[NodeLocation] | None = None
    """All other machines."""


class ProxmoxClusterStatus(Status):
    """What the controller has seen of a cluster."""

    ready: bool = False
    """Whether machines can be made."""
    in_cluster_ip_pool_ref: list[LocalRef] | None = Field(default=None, alias="inClusterIpPoolRef")
    """The InClusterIPPools that were made for this cluster."""
    node_locations: NodeLocations | None = None
    """Each machine's host."""


class ProxmoxCluster(Object):
    """The Proxmox side of a Cluster: its credentials, address pools and placement rules."""

    kind: Literal["ProxmoxCluster"] = "ProxmoxCluster"
    spec: ProxmoxClusterSpec | None = None
    """What the cluster's machines share."""
    status: ProxmoxClusterStatus | None = None
    """What the controller has seen."""


class ClusterTemplate(Template):
    spec: ProxmoxClusterSpec
    """Its spec."""


class ProxmoxClusterTemplateSpec(Model):
    template: ClusterTemplate
    """What each ProxmoxCluster starts as."""


class ProxmoxClusterTemplate(Object):
    """The template for the ProxmoxClusters of a ClusterClass."""

    kind: Literal["ProxmoxClusterTemplate"] = "ProxmoxClusterTemplate"
    spec: ProxmoxClusterTemplateSpec | None = None
    """The template's content."""
