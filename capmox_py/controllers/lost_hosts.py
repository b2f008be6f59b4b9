"""Tells which hosts are lost to a cluster.

A host is lost when the rest of the datacenter has quorum and reports it offline, and either it has the out-of-service
taint or it has been offline for the cluster's `lostHostTimeoutSeconds`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from capmox_py.api.hints import Toleration
from capmox_py.api.host import ProxmoxHost, Taint
from capmox_py.api.leftover import OUT_OF_SERVICE_TAINT
from capmox_py.controllers.connection import Session
from capmox_py.datacenter.inventory import Membership
from capmox_py.kube.objects import Object, dig
from capmox_py.scheduler.tolerations import toleration_seconds


@dataclass(frozen=True)
class Loss:
    host: str
    taints: Sequence[Taint]  # its out-of-service ones
    timeout_seconds: int | None  # the cluster's, once it has passed

    def __str__(self) -> str:
        if self.taints:
            return f"{self.host} is offline and out of service"
        return f"{self.host} has been offline for {self.timeout_seconds} s"

    def tolerated_seconds(self, tolerations: Sequence[Toleration]) -> int | None:
        """Returns how long a machine waits for the host; None is for ever. No toleration outlasts the timeout."""
        evicting = [taint.model_copy(update={"effect": "NoExecute"}) for taint in self.taints]
        return toleration_seconds(evicting, tolerations) if self.timeout_seconds is None else 0


@dataclass
class LostHosts:
    """The hosts that are lost to one cluster, during one reconcile. It asks Proxmox at most once."""

    session: Session
    host_objects: Sequence[ProxmoxHost]
    proxmox_cluster: Object | None

    def loss_of(self, host: str) -> Loss | None:
        """Returns why the host is lost, once Proxmox confirms it: a listing may be old, or from a cut-off host."""
        loss = self.listed_loss_of(host)
        return loss if loss and self._membership.has_quorum and host not in self._membership.online else None

    def listed_loss_of(self, host: str) -> Loss | None:
        """Returns what the listings alone say."""
        if host not in self.session.listing.offline_hosts:
            return None
        timeout, offline_seconds = _timeout_of(self.proxmox_cluster), self.session.outages.seconds.get(host, 0)
        has_passed = timeout is not None and offline_seconds >= timeout
        taints = [taint for taint in self._taints_of(host) if taint.key == OUT_OF_SERVICE_TAINT]
        return Loss(host, taints, timeout if has_passed else None) if taints or has_passed else None

    @cached_property
    def _membership(self) -> Membership:
        return self.session.client.membership()

    def _taints_of(self, host: str) -> Sequence[Taint]:
        """Returns the host's taints. One that was removed from Proxmox has no view, but its ProxmoxHost counts."""
        if view := self.session.snapshot().host(host):
            return view.taints
        here = (each for each in self.host_objects if each.spec.datacenter in (None, self.session.inventory.datacenter))
        return [taint for each in here if each.host_name == host for taint in each.spec.taints or ()]


def can_lose_hosts(proxmox_cluster: Object | None, host_objects: Sequence[ProxmoxHost]) -> bool:
    """Returns whether the cluster has a timeout, or any host the taint. Without either, no outage concerns it."""
    taints = (taint for host in host_objects for taint in host.spec.taints or ())
    return _timeout_of(proxmox_cluster) is not None or any(taint.key == OUT_OF_SERVICE_TAINT for taint in taints)


def has_machines_offline(session: Session) -> bool:
    """Returns whether a machine of any cluster is on a host that is offline."""
    listing, vmids = session.listing, session.datacenter.vmids
    rows = listing.guests.values() if listing.offline_hosts else ()
    return any(row.host in listing.offline_hosts and vmids.holders(row.vmid) for row in rows)


def _timeout_of(proxmox_cluster: Object | None) -> int | None:
    seconds: int | None = dig(proxmox_cluster, "spec", "lostHostTimeoutSeconds")
    return seconds
