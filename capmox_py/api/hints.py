"""`schedulerHints`: how a cluster or a machine steers the choice of host."""

from typing import Annotated, Literal

from pydantic import Field

from capmox_py.api.base import ATOMIC, Int32, Int64, Model, Natural64, Positive32, Unique, cel
from capmox_py.api.meta import LabelKey, LabelSelector, LabelValue, OptionalLabelKey
from capmox_py.api.sizing import Percent

NumaPolicy = Literal["none", "best-effort", "restricted", "single-numa-node"]
EvictionStrategy = Literal["Replace", "LiveMigrateIfPossible", "LiveMigrate"]
Strategy = Literal["LeastAllocated", "MostAllocated"]


class NumaHints(Model):
    """How a VM is aligned with its host's NUMA nodes."""

    policy: NumaPolicy = "best-effort"
    """`none` binds nothing. `best-effort` binds where it can and refuses no host. `restricted` needs as few NUMA nodes
    as the VM would take on an empty host. `single-numa-node` needs one NUMA node to hold the VM."""
    prefer_closest: bool = False
    """Among equally wide sets of NUMA nodes, take the one with the least distance between them."""
    pin_cpus: bool = False
    """Also confine the VM to the CPUs of its NUMA nodes. Needs a ProxmoxHost's `numaNodes` and a `root@pam` password
    login."""


class Toleration(Model):
    """Lets a machine onto hosts that have a matching taint."""

    key: OptionalLabelKey | None = None
    """The taint's key. Without one, every key matches."""
    operator: Literal["Equal", "Exists", ""] | None = None
    """`Equal`, the default, compares `value`. `Exists` takes any value."""
    value: LabelValue | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] | None = None
    """The taint's effect. Without one, every effect matches."""
    toleration_seconds: Int64 | None = None
    """How long a machine may stay under a `NoExecute` taint before it must leave. Unset is for ever."""

    rules = (
        cel(
            "(has(self.key) && self.key != '') || (has(self.operator) && self.operator == 'Exists')",
            lambda self: self.key or self.operator == "Exists",
            "must be Exists when there is no key",
            field="operator",
        ),
        cel(
            "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || self.value == ''",
            lambda self: self.operator != "Exists" or not self.value,
            "must be empty when operator is Exists",
            field="value",
        ),
        cel(
            "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",
            lambda self: self.toleration_seconds is None or self.effect == "NoExecute",
            "needs effect NoExecute",
            field="tolerationSeconds",
        ),
    )


class TopologySpreadConstraint(Model):
    """Spreads machines over the values of a host label."""

    topology_key: LabelKey
    """The host label whose values are the domains. Every host has `kubernetes.io/hostname`."""
    max_skew: Positive32
    """How many more machines a domain may have than the emptiest. Under `ScheduleAnyway` it is no bound: a higher
    value only weakens the preference."""
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    """Whether a machine waits rather than break the constraint."""
    label_selector: Annotated[LabelSelector, ATOMIC] | None = None
    """The machines to count. By default the siblings: the control plane, or the same MachineDeployment."""
    match_label_keys: list[LabelKey] | None = None
    """Count only machines that have the new machine's own values for these labels."""
    min_domains: Positive32 | None = None
    """With fewer domains than this, the emptiest counts as holding none."""
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    """Whether only hosts that the machine may use form domains. The default is `Honor`."""
    node_taints_policy: Literal["Honor", "Ignore"] | None = None
    """Whether hosts with an untolerated taint are left out of the domains. The default is `Ignore`."""

    rules = (
        cel(
            "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'",
            lambda self: self.min_domains is None or self.when_unsatisfiable == "DoNotSchedule",
            "needs whenUnsatisfiable DoNotSchedule",
            field="minDomains",
        ),
    )


class MachineSchedulerHints(Model):
    """A machine's tolerations add to its cluster's. Each other hint replaces the cluster's."""

    numa: NumaHints | None = None
    """NUMA alignment. Unset binds nothing; `{}` is `best-effort`."""
    host_selector: Annotated[LabelSelector, ATOMIC] | None = None
    """Use only hosts with these labels; `{}` is every host."""
    tolerations: list[Toleration] | None = Field(default=None, max_length=64)
    """The host taints to put up with."""
    topology_spread_constraints: (
        Annotated[list[TopologySpreadConstraint], Field(max_length=16), Unique("topology_key", "when_unsatisfiable")]
        | None
    ) = None
    """How to spread machines. With none, siblings are spread over hosts as far as they fit."""
    priority: Int32 | None = None
    """A machine with a higher priority is offered room first. The default is 0."""
    preemptible: bool | None = None
    """Whether a worker may be deleted to make room for a machine of higher priority. The default is false."""
    eviction_strategy: EvictionStrategy | None = None
    """How a machine leaves a host with a `NoExecute` taint. With `Replace`, the default, Cluster API replaces it.
    `LiveMigrate` migrates its VM, and waits if it cannot. `LiveMigrateIfPossible` has it replaced in that case."""


class ClusterSchedulerHints(MachineSchedulerHints):
    """How hosts are chosen for a cluster's machines."""

    memory_adjustment: Natural64 | None = None
    """The percentage of a host's memory that guests may be given: 95 keeps headroom, 300 overcommits, 0 turns the
    check off. The default is 100."""
    cpu_adjustment: Natural64 | None = None
    """The percentage of a host's threads that guests may be given. The default, 0, turns the check off."""
    max_memory_use_percent: Percent | None = None
    """Refuse a host whose real memory use, with its new machines, would pass this percentage of its memory. The
    default, 0, turns the check off."""
    count_stopped_guests: bool | None = None
    """Whether other people's stopped guests are charged to their host. The default is true. Our own machines always
    are."""
    strategy: Strategy | None = None
    """`LeastAllocated`, the default, prefers the emptiest host; `MostAllocated` the fullest that fits."""
