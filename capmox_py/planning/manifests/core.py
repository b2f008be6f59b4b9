"""The few fields of Cluster API's kinds that `plan` reads, in every shape that versions and providers give them."""

from functools import lru_cache
from typing import Any

from pydantic import Field, model_validator

from capmox_py.api import names
from capmox_py.api.base import Model, refusal
from capmox_py.kube.objects import Object, group_of
from capmox_py.planning.manifests.problems import did_you_mean, nearest

MAX_MACHINES = 10_000  # in one plan

CONTROL_PLANE_GROUP = "controlplane.cluster.x-k8s.io"


class _Part(Model):
    """Other fields are not ours to check, but a near miss of one of these would leave it at its default unnoticed."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_near_misses(cls, data: Any) -> Any:
        if isinstance(data, dict):
            cls._check_keys(tuple(data))
        return data

    @classmethod
    @lru_cache(maxsize=1024)  # like objects have the same keys, and comparing them is slow
    def _check_keys(cls, keys: tuple[str, ...]) -> None:
        unset = {field.alias or name for name, field in cls.model_fields.items()}.difference(keys)
        for key in keys:
            if guess := nearest(key, unset, cutoff=0.85):
                raise refusal(f"unknown field{did_you_mean(guess)}", key)


class Reference(_Part):
    kind: str
    name: str
    namespace: str | None = None


class Metadata(_Part):
    name: str = ""
    namespace: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: list[Reference] = Field(default_factory=list)


class MachineSpec(_Part):
    cluster_name: str | None = None
    infrastructure_ref: Reference | None = None
    failure_domain: str | None = None


class _NamesInfrastructure(_Part):
    infrastructure_ref: Reference | None = None  # v1beta1 of kubeadm, k3s, k0s and RKE2
    infrastructure_template: Reference | None = None  # Talos


class MachineTemplate(_NamesInfrastructure):
    metadata: Metadata = Field(default_factory=Metadata)
    spec: MachineSpec = Field(default_factory=MachineSpec)


class ReplicatedSpec(_NamesInfrastructure):
    cluster_name: str | None = None
    replicas: int | None = Field(default=None, ge=0, le=MAX_MACHINES)
    template: MachineTemplate | None = None
    machine_template: MachineTemplate | None = None

    @property
    def machine(self) -> MachineTemplate:
        return self.template or self.machine_template or MachineTemplate()


class TopologyEntry(_Part):
    """The control plane, or one of the MachineDeployments, of a Cluster that uses a ClusterClass."""

    name: str = ""
    class_: str = Field(default="", alias="class")
    replicas: int | None = Field(default=None, ge=0, le=MAX_MACHINES)
    failure_domain: str | None = None


class TopologyWorkers(_Part):
    machine_deployments: list[TopologyEntry] = Field(default_factory=list)


class Topology(_Part):
    control_plane: TopologyEntry = Field(default_factory=TopologyEntry)
    workers: TopologyWorkers = Field(default_factory=TopologyWorkers)


class ClusterSpec(_Part):
    infrastructure_ref: Reference | None = None
    control_plane_ref: Reference | None = None
    topology: Topology | None = None


class AnyObject(_Part):
    metadata: Metadata


class Replicated(AnyObject):
    """A control plane, MachineDeployment or MachineSet."""

    spec: ReplicatedSpec


class MachineStatus(Model):
    conditions: list[dict[str, Any]] = Field(default_factory=list)  # they tell whether it is up to date


class Machine(AnyObject):
    spec: MachineSpec
    status: MachineStatus | None = None


class Cluster(AnyObject):
    spec: ClusterSpec = Field(default_factory=ClusterSpec)


class ClusterClass(AnyObject):
    spec: dict[str, Any] = Field(default_factory=dict)


MODELS: dict[str, type[Model]] = {
    "Cluster": Cluster,
    "ClusterClass": ClusterClass,
    "Machine": Machine,
    "MachineDeployment": Replicated,
    "MachineSet": Replicated,
}


def is_control_plane(obj: Object) -> bool:
    return group_of(obj) == CONTROL_PLANE_GROUP and not obj["kind"].endswith("Template")


def model_for(obj: Object) -> type[Model] | None:
    if is_control_plane(obj):
        return Replicated
    return MODELS.get(obj["kind"]) if group_of(obj) == names.CORE_GROUP else None
