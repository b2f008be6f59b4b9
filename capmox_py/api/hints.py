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
    """How strictly the VM is aligned. `none` does not bind the VM. `best-effort` binds it where there is room, and
    refuses no host. `restricted` refuses a host where the VM would span more NUMA nodes than it would if that host were
    empty. `single-numa-node` refuses a host unless one NUMA node can hold the VM."""
    prefer_closest: bool = False
    """If the VM spans several NUMA nodes, prefer those that are closest to each other. The distances come from the
    ProxmoxHost's `numaNodes`."""
    pin_cpus: bool = False
    """Also confines the VM to the CPUs of its NUMA nodes. The ProxmoxHost must list its `numaNodes`, and the controller
    must log in as `root@pam` with a password."""


class Toleration(Model):
    """Lets a machine onto hosts that have a matching taint."""

    key: OptionalLabelKey | None = None
    """The taint's key. Without one, every key matches."""
    operator: Literal["Equal", "Exists", ""] | None = None
    """With `Equal`, the default, the taint must have the same `value`. With `Exists`, any value matches."""
    value: LabelValue | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] | None = None
    """The taint's effect. Without one, every effect matches."""
    toleration_seconds: Int64 | None = None
    """How long a machine may stay on a host that has a matching `NoExecute` taint. By default it may stay for ever."""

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
    """The host label to spread over. Hosts that have the same value form one domain. Every host has the label
    `kubernetes.io/hostname`."""
    max_skew: Positive32
    """How many more machines a domain may have than the emptiest domain. With `ScheduleAnyway` this is not a limit, and
    a higher value only weakens the preference."""
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    """With `DoNotSchedule`, a machine waits if every host would break the constraint. With `ScheduleAnyway`, the
    constraint is only a preference."""
    label_selector: Annotated[LabelSelector, ATOMIC] | None = None
    """Selects the machines to count. By default these are the new machine's siblings: its control plane, or its
    MachineDeployment."""
    match_label_keys: list[LabelKey] | None = None
    """Counts only the machines that have the same values for these labels as the new machine."""
    min_domains: Positive32 | None = None
    """The number of domains to expect. While there are fewer, no domain may have more than `maxSkew` machines. It needs
    `DoNotSchedule`."""
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    """With `Honor`, the default, only the hosts that the machine is allowed on form domains. With `Ignore`, the other
    hosts do too."""
    node_taints_policy: Literal["Honor", "Ignore"] | None = None
    """With `Honor`, a host forms no domain if it has a taint that the machine does not tolerate. The default is
    `Ignore`."""

    rules = (
        cel(
            "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'",
            lambda self: self.min_domains is None or self.when_unsatisfiable == "DoNotSchedule",
            "needs whenUnsatisfiable DoNotSchedule",
            field="minDomains",
        ),
    )


class MachineSchedulerHints(Model):
    """How a host is chosen for one machine.

    Its tolerations add to its cluster's. Each other hint replaces the cluster's.
    """

    numa: NumaHints | None = None
    """Binds the VM's memory to NUMA nodes of its host. By default the VM is not bound. `{}` means the policy
    `best-effort`."""
    host_selector: Annotated[LabelSelector, ATOMIC] | None = None
    """Allows only the hosts whose ProxmoxHost has matching labels. `{}` allows every host."""
    tolerations: list[Toleration] | None = Field(default=None, max_length=64)
    """The taints that do not keep a machine off a host. A machine has its cluster's tolerations and its own."""
    topology_spread_constraints: (
        Annotated[list[TopologySpreadConstraint], Field(max_length=16), Unique("topology_key", "when_unsatisfiable")]
        | None
    ) = None
    """Spreads machines over racks, zones or hosts. By default the machines of a control plane or MachineDeployment are
    spread over hosts, as far as they fit. With `MostAllocated`, only the control plane is."""
    priority: Int32 | None = None
    """Waiting machines get room in order of priority, the highest first. The default is 0."""
    preemptible: bool | None = None
    """Whether the controller may delete a worker to make room for a machine of higher priority. The default is
    false."""
    eviction_strategy: EvictionStrategy | None = None
    """How a machine leaves a host that has a `NoExecute` taint. With `Replace`, the default, Cluster API replaces the
    machine. With `LiveMigrate`, the controller migrates the VM, and waits until it can. With `LiveMigrateIfPossible`, a
    machine that cannot migrate is replaced."""


class ClusterSchedulerHints(MachineSchedulerHints):
    """How hosts are chosen for a cluster's machines."""

    memory_adjustment: Natural64 | None = None
    """The percentage of a host's memory that its guests may be charged. The default is 100. For example, 95 keeps some
    memory free, and 300 overcommits. 0 turns the check off."""
    cpu_adjustment: Natural64 | None = None
    """The percentage of a host's threads that its guests may be charged. For example, 400 allows four vCPUs for each
    thread. The default is 0, which turns the check off."""
    max_memory_use_percent: Percent | None = None
    """The percentage of a host's memory that may really be in use. The controller refuses a host that its new machines
    would take past this. The default is 0, which turns the check off."""
    count_stopped_guests: bool | None = None
    """Whether stopped guests are charged to their host. The default is true. The VMs of ProxmoxMachines are always
    charged."""
    strategy: Strategy | None = None
    """`LeastAllocated`, the default, prefers the emptiest host. `MostAllocated` prefers the fullest host on which the
    machine fits."""
