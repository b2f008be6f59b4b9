"""The failure domains that a cluster offers to Cluster API."""

from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.hints import ClusterSchedulerHints
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.network import NetworkSpec
from capmox_py.scheduler.eviction import toleration_seconds
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.ledger import Ledger
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.rules.state import trouble
from capmox_py.scheduler.rules.taints import barring

_PLAIN_MACHINE = ProxmoxMachineSpec.model_construct(network=NetworkSpec.model_construct(network_devices=[]))


def failure_domains(cluster: ProxmoxClusterSpec, ledger: Ledger) -> list[str]:
    """The values of `failureDomainKey` among the cluster's usable hosts, sorted."""
    if not (key := cluster.failure_domain_key):
        return []
    return sorted({host.labels[key] for host in ledger.hosts() if host.labels.get(key) and _is_usable(host, cluster)})


def control_plane_domains(cluster: ProxmoxClusterSpec, machine: ProxmoxMachineSpec | None, ledger: Ledger) -> list[str]:
    """Those that admit a machine like this one. A control plane would wait for ever in any other that it is offered."""
    request = Request(Member("", "", "", {}), machine or _PLAIN_MACHINE, cluster)
    admitting = {host.labels.get(cluster.failure_domain_key or "") for host in ledger.hosts() if _admits(host, request)}
    return [domain for domain in failure_domains(cluster, ledger) if domain in admitting]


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


def _admits(host: HostView, request: Request) -> bool:
    return (
        (not request.allowed_nodes or host.name in request.allowed_nodes)
        and (request.host_selector is None or request.host_selector.matches(host.labels))
        and trouble(host) is None
        and not barring(host, request.tolerations)
    )
