"""The question put to the scheduler: which machine, and under whose hints."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.hints import (
    ClusterSchedulerHints,
    MachineSchedulerHints,
    NumaHints,
    Toleration,
    TopologySpreadConstraint,
)
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import LabelSelector
from capmox_py.api.network import NetworkSpec

PLAIN_MACHINE = ProxmoxMachineSpec.model_construct(network=NetworkSpec.model_construct(network_devices=[]))


@dataclass(frozen=True)
class Member:
    """A machine as its siblings see it."""

    namespace: str
    name: str
    cluster: str
    labels: Mapping[str, str]
    created: str = ""  # RFC 3339 in UTC, which sorts as text; empty for a machine that is only planned
    revision: str = ""  # the MachineSet's name, or the template that a control-plane machine was cloned from
    outdated: bool = False  # Cluster API says UpToDate=False
    deleting: bool = False
    supposed: Hashable = None  # tells a machine that does not exist yet from every other, whatever their names

    @property
    def id(self) -> Hashable:
        return (self.namespace, self.name) if self.supposed is None else (self.namespace, self.name, self.supposed)

    @property
    def group(self) -> Hashable:
        """Is equal for the machines of one control plane, one MachineDeployment, or a cluster's other workers."""
        if self.is_control_plane:
            return "control plane", self.namespace, self.cluster
        if self.deployment:
            return "deployment", self.namespace, self.cluster, self.deployment
        return "workers", self.namespace, self.cluster

    @property
    def is_control_plane(self) -> bool:
        return names.CONTROL_PLANE_LABEL in self.labels

    @property
    def deployment(self) -> str | None:
        return self.labels.get(names.DEPLOYMENT_NAME_LABEL)


@dataclass(frozen=True)
class Request:
    member: Member
    machine: ProxmoxMachineSpec
    cluster: ProxmoxClusterSpec
    failure_domain: str | None = None
    root_login: bool = False  # root@pam by password; its tokens don't count as root
    domain_is_open: bool = False  # there is no Machine yet, and `failure_domain` is one that Cluster API might choose

    @cached_property
    def _own(self) -> MachineSchedulerHints:
        return self.machine.scheduler_hints or MachineSchedulerHints()

    @cached_property
    def _shared(self) -> ClusterSchedulerHints:
        return self.cluster.scheduler_hints or ClusterSchedulerHints()

    @cached_property
    def tolerations(self) -> list[Toleration]:
        """The machine's come first, since the first match decides how long a `NoExecute` taint is borne."""
        return [*(self._own.tolerations or ()), *(self._shared.tolerations or ())]

    @cached_property
    def numa(self) -> NumaHints:
        return self._own.numa or self._shared.numa or NumaHints(policy="none")

    @property
    def allowed_nodes(self) -> list[str] | None:
        return self.machine.allowed_nodes or self.cluster.allowed_nodes

    @property
    def host_selector(self) -> LabelSelector | None:
        return self._own.host_selector or self._shared.host_selector

    @property
    def spread_constraints(self) -> list[TopologySpreadConstraint]:
        own = self._own.topology_spread_constraints
        return (self._shared.topology_spread_constraints or []) if own is None else own

    @property
    def memory_adjustment(self) -> int | None:
        return self._shared.memory_adjustment

    @property
    def cpu_adjustment(self) -> int | None:
        return self._shared.cpu_adjustment

    @property
    def count_stopped_guests(self) -> bool:
        return self._shared.count_stopped_guests is not False

    @property
    def packs(self) -> bool:
        return self._shared.strategy == "MostAllocated"
