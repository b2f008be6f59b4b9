"""The template kinds, from which Cluster API stamps out machines and clusters."""

from typing import Annotated, Literal

from pydantic import WithJsonSchema

from capmox_py.api.base import NOT_EMPTY, Model
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import Conditions, Object
from capmox_py.api.sizing import INT_OR_STRING


class TemplateMetadata(Model):
    """Metadata for the objects that are made from a template."""

    labels: dict[str, str] | None = None
    """Their labels."""
    annotations: dict[str, str] | None = None
    """Their annotations."""


class Template(Model):
    metadata: Annotated[TemplateMetadata, NOT_EMPTY] | None = None
    """Labels and annotations for each object that is made from the template."""


class MachineTemplate(Template):
    """What each ProxmoxMachine starts as."""

    spec: ProxmoxMachineSpec
    """The spec of each ProxmoxMachine. You may leave out the template VM if a ClusterClass fills it in."""


class ProxmoxMachineTemplateSpec(Model):
    """The content of a machine template."""

    template: MachineTemplate
    """What each ProxmoxMachine starts as."""


class NodeInfo(Model):
    """The platform of a Kubernetes node."""

    architecture: Literal["amd64", "arm64", "s390x", "ppc64le"] | None = None
    """Its CPU architecture."""
    operating_system: str | None = None
    """Its operating system, such as `linux`."""


class ProxmoxMachineTemplateStatus(Model):
    """What the cluster autoscaler needs to scale from zero."""

    capacity: dict[str, Annotated[int | str, WithJsonSchema(INT_OR_STRING)]] | None = None
    """The resources that each machine would have, such as `cpu` and `memory`."""
    node_info: NodeInfo | None = None
    """The platform that each machine would have."""
    conditions: Conditions | None = None
    """Whether the capacity is known, and if not, why."""


class ProxmoxMachineTemplate(Object):
    """The template for the ProxmoxMachines of a control plane or MachineDeployment."""

    kind: Literal["ProxmoxMachineTemplate"] = "ProxmoxMachineTemplate"
    spec: ProxmoxMachineTemplateSpec
    """The template's content, which cannot be changed. To change the machines, make a new template and point their
    owner to it. That starts a rollout."""
    status: ProxmoxMachineTemplateStatus | None = None
    """What the cluster autoscaler needs to scale from zero."""


class ClusterTemplate(Template):
    """What each ProxmoxCluster starts as."""

    spec: ProxmoxClusterSpec
    """The spec of each ProxmoxCluster."""


class ProxmoxClusterTemplateSpec(Model):
    """The content of a cluster template."""

    template: ClusterTemplate
    """What each ProxmoxCluster starts as."""


class ProxmoxClusterTemplate(Object):
    """The template for the ProxmoxClusters of a ClusterClass."""

    kind: Literal["ProxmoxClusterTemplate"] = "ProxmoxClusterTemplate"
    spec: ProxmoxClusterTemplateSpec
    """The template's content."""
