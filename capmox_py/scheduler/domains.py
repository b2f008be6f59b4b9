"""The failure domains that a cluster offers to Cluster API, and which of them a control plane takes next."""

from collections import Counter
from collections.abc import Iterable, Sequence

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.hints import MachineSchedulerHints, Toleration
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import PLAIN_MACHINE, anonymous_request
from capmox_py.scheduler.schedule import admitting_hosts
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.tolerations import toleration_seconds

_TOLERATES_ALL = MachineSchedulerHints.model_construct(tolerations=[Toleration.model_construct(operator="Exists")])


def failure_domains(
    cluster: ProxmoxClusterSpec, control_plane: ProxmoxMachineSpec | None, snapshot: Snapshot
) -> dict[str, bool]:
    """Returns the values of `failureDomainKey`, sorted, and whether each admits a control-plane machine of this spec.

    A host with a `NoSchedule` taint offers its domain, since a machine may bring a toleration of its own. A host that
    is being drained does not, or a control plane would send each replacement back there.
    """
    if not (key := cluster.failure_domain_key):
        return {}

    def admitting(machine: ProxmoxMachineSpec) -> list[HostView]:
        return admitting_hosts(CycleState(anonymous_request(machine, cluster), snapshot))

    tolerations = (cluster.scheduler_hints and cluster.scheduler_hints.tolerations) or ()
    usable = admitting(PLAIN_MACHINE.model_copy(update={"scheduler_hints": _TOLERATES_ALL}))
    offered = {host.labels.get(key) for host in usable if toleration_seconds(host.taints, tolerations) is None}
    admitted = {host.labels.get(key) for host in admitting(control_plane or PLAIN_MACHINE)}
    return {domain: domain in admitted for domain in sorted(filter(None, offered))}


def next_domains(offered: Sequence[str], taken: Iterable[str | None]) -> list[str | None]:
    """Returns the domains that have the fewest of a control plane's machines. Cluster API picks one at random."""
    if not offered:
        return [None]
    counts = Counter(taken)
    fewest = min(counts[domain] for domain in offered)
    return [domain for domain in offered if counts[domain] == fewest]
