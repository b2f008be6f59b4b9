"""The question put to the scheduler: which machine, and under whose hints."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.hints import (
    ClusterSchedulerHints,
    EvictionStrategy,
    MachineSchedulerHints,
    NumaHints,
    Toleration,
    TopologySpreadConstraint,
)
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import LabelSelector
from capmox_py.api.network import NetworkSpec

OVER_QUOTA = "OverQuota"
DEFAULT_DELETION_ORDER = "Random"
PLAIN_MACHINE = ProxmoxMachineSpec.model_construct(network=NetworkSpec.model_construct(network_devices=[]))
_NO_OWN_HINTS, _NO_SHARED_HINTS = MachineSchedulerHints.model_construct(), ClusterSchedulerHints.model_construct()
_NO_NUMA = NumaHints.model_construct(policy="none")
_UNSEEN_BY_RULES = {"control_plane_endpoint", "credentials_ref", "ipv4_config", "ipv6_config", "dns_servers"}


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
    # Of its MachineDeployment; or Oldest, or Newest. It is known only for a machine that is being placed.
    deletion_order: str = field(default=DEFAULT_DELETION_ORDER, compare=False)
    replaces: Hashable = None  # the ID of the drained machine that this one stands in for. A quota counts them once
    priority: int = 0  # this and `preemptible` are what its hints ask for, until its quota is applied
    preemptible: bool = False
    removable: bool = False  # a MachineSet would replace it, and nothing of it is paused
    in_quota: bool = True

    def __str__(self) -> str:
        name = f"{self.namespace}/{self.name}"
        return f"the replacement of {name}" if self.replaces else name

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
    def group_name(self) -> str:
        """Tells the groups of one cluster apart."""
        return "control plane" if self.is_control_plane else self.deployment or "other workers"

    @property
    def tier(self) -> tuple[int, bool]:
        """The lower goes first, for room and for a turn to clone."""
        return -self.priority, not self.is_control_plane

    @property
    def is_control_plane(self) -> bool:
        return names.CONTROL_PLANE_LABEL in self.labels

    @property
    def deployment(self) -> str | None:
        return self.labels.get(names.DEPLOYMENT_NAME_LABEL)


@dataclass(frozen=True)
class Allowance:
    """A quota's limits, and what other machines use of them, in base units."""

    quota: str
    hard: Mapping[str, int]
    used: Mapping[str, int]


@dataclass(frozen=True)
class _Specs:
    """Specs cannot be hashed, but siblings share theirs. The cache keeps them alive, so no ID is used again."""

    ids: tuple[int, int]
    machine: ProxmoxMachineSpec = field(compare=False)
    cluster: ProxmoxClusterSpec = field(compare=False)


@lru_cache(maxsize=8)
def _dumped(specs: _Specs) -> str:
    return specs.machine.model_dump_json() + specs.cluster.model_dump_json(exclude=_UNSEEN_BY_RULES)


@dataclass(frozen=True)
class Request:
    member: Member
    machine: ProxmoxMachineSpec
    cluster: ProxmoxClusterSpec
    failure_domain: str | None = None
    root_login: bool = False  # root@pam by password; its tokens don't count as root
    domain_is_open: bool = False  # there is no Machine yet, and `failure_domain` is one that Cluster API might choose
    # The Placer fills in the rest, from the machine's quota and from the line.
    max_adjustments: tuple[int | None, int | None] = field(default=(None, None), kw_only=True)  # memory and CPU
    allowance: Allowance | None = field(default=None, kw_only=True)
    holders: Mapping[str, Member] = field(default_factory=dict, kw_only=True)  # by the host that each holds

    @property
    def signature(self) -> Hashable:
        """Is equal for requests that ask the same of a host, whichever machine and cluster they are for."""
        specs = _dumped(_Specs((id(self.machine), id(self.cluster)), self.machine, self.cluster))
        return specs, self.failure_domain, self.root_login, self.domain_is_open, self.max_adjustments

    def is_like(self, other: "Request") -> bool:
        """Returns whether the two differ only in which machine asks."""
        return self._nameless == other._nameless

    @cached_property
    def _nameless(self) -> "Request":
        return replace(self, member=replace(self.member, name="", created="", supposed=None))

    @property
    def is_drain(self) -> bool:
        """Whether it asks for room so that a machine can leave its host. No hold stops that."""
        return self.member.replaces is not None

    @property
    def _own(self) -> MachineSchedulerHints:
        return self.machine.scheduler_hints or _NO_OWN_HINTS

    @property
    def _shared(self) -> ClusterSchedulerHints:
        return self.cluster.scheduler_hints or _NO_SHARED_HINTS

    @cached_property
    def tolerations(self) -> list[Toleration]:
        """The machine's come first, since the first match decides how long a `NoExecute` taint is borne."""
        return [*(self._own.tolerations or ()), *(self._shared.tolerations or ())]

    @property
    def numa(self) -> NumaHints:
        return self._own.numa or self._shared.numa or _NO_NUMA

    @property
    def eviction_strategy(self) -> EvictionStrategy:
        return self._own.eviction_strategy or self._shared.eviction_strategy or "Replace"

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
    def max_memory_use_percent(self) -> int:
        return self._shared.max_memory_use_percent or 0

    @property
    def count_stopped_guests(self) -> bool:
        return self._shared.count_stopped_guests is not False

    @property
    def packs(self) -> bool:
        return self._shared.strategy == "MostAllocated"


def anonymous_request(spec: ProxmoxMachineSpec, cluster: ProxmoxClusterSpec, *, is_root: bool = False) -> Request:
    """Returns the request of a machine that has no objects, and so no siblings, quota or failure domain."""
    return Request(Member("", "", "", {}), spec, cluster, root_login=is_root)
