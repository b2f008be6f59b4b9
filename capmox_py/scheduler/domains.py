"""The failure domains that a cluster offers to Cluster API."""

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.hints import ClusterSchedulerHints
from capmox_py.scheduler.eviction import toleration_seconds
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.ledger import Ledger
from capmox_py.scheduler.rules.state import trouble


def failure_domains(cluster: ProxmoxClusterSpec, ledger: Ledger) -> list[str]:
    """The values of `failureDomainKey` among the cluster's usable hosts, sorted."""
    if not (key := cluster.failure_domain_key):
        return []
    return sorted({host.labels[key] for host in ledger.hosts() if host.labels.get(key) and _is_usable(host, cluster)})


def _is_usable(host: HostView, cluster: ProxmoxClusterSpec) -> bool:
    """A host that is being drained is not, or a control plane would send each replacement back to its domain.
    One with a `NoSchedule` taint is, since a machine may bring a toleration of its own."""
    hints = cluster.scheduler_hints or ClusterSchedulerHints()
    return (
        (not cluster.allowed_nodes or host.name in cluster.allowed_nodes)
        and (hints.host_selector is None or hints.host_selector.matches(host.labels))
        and trouble(host) is None
        and toleration_seconds(host.taints, hints.tolerations or ()) is None
    )
