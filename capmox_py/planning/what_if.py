"""Hosts that are supposed gone, or added, before a question is asked."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import LabelRequirement, LabelSelector
from capmox_py.datacenter.inventory import Inventory, Listing, MediatedDevices, Needs
from capmox_py.planning.manifests.problems import did_you_mean, nearest
from capmox_py.planning.messages import InputError
from capmox_py.scheduler.decision import Unplaceable
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.request import anonymous_request
from capmox_py.scheduler.snapshot import Snapshot
from capmox_py.scheduler.templates import find_templates

HOST_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?")

Spec = TypeVar("Spec", ProxmoxMachineSpec, ProxmoxClusterSpec)


@dataclass(frozen=True)
class WhatIf:
    without: frozenset[str] = frozenset()
    added: Mapping[str, str] = field(default_factory=dict)  # each new host's name, and the host that it is like

    @classmethod
    def parse(cls, without: Sequence[str] | None, added: Sequence[str] | None) -> Self:
        likes: dict[str, str] = {}
        for argument in added or ():
            name, _, like = argument.partition("=")
            if not (HOST_NAME.fullmatch(name) and like):
                raise InputError(f"--add-host {argument}: must be a new host's name and a model, such as pve4=pve1")
            if name in likes:
                raise InputError(f"--add-host {argument}: {name} is added twice")
            likes[name] = likes.get(like, like)
        return cls(frozenset(without or ()), likes)

    def check(self, listing: Listing) -> None:
        """Raises InputError for a host that cannot be taken away or added."""
        for name in sorted(self.without - listing.hosts.keys()):
            raise InputError(f"--without-host {name}: {no_such('host', name, listing.hosts)}")
        if self.without and self.without == listing.hosts.keys() and not self.added:
            raise InputError("--without-host: no host would be left; keep one, or add one with --add-host")
        for name, like in self.added.items():
            where, model = f"--add-host {name}={like}", listing.hosts.get(like)
            if name in listing.hosts:
                raise InputError(f"{where}: there is a host {name} already; the new name goes first")
            if model is None:
                raise InputError(f"{where}: {no_such('host', like, listing.hosts)}")
            if not (model.is_up and model.memory_mib and model.threads):
                raise InputError(f"{where}: Proxmox does not show the size and storages of {like}; name another host")

    def apply(self, snapshot: Snapshot) -> Snapshot:
        """Returns the fork. Hosts are added first, so that one can be like the host that it replaces."""
        for name, like in self.added.items():
            if model := snapshot.host(like):
                snapshot = _with_facts_of(model, name, snapshot.with_host(name, model))
        for name in self.without:
            snapshot = snapshot.without_host(name)
        return snapshot

    def of_real_hosts(self, needs: Needs) -> Needs:
        """Returns what to read in place of these facts. Those of an added host are its model's."""
        return replace(
            needs,
            sockets=frozenset(self.added.get(host, host) for host in needs.sockets),
            mediated=frozenset((self.added.get(host, host), mapping) for host, mapping in needs.mediated),
            bridges=frozenset((self.added.get(host, host), bridge) for host, bridge in needs.bridges),
        )

    def specs(
        self, machine: ProxmoxMachineSpec, cluster: ProxmoxClusterSpec, snapshot: Snapshot
    ) -> tuple[ProxmoxMachineSpec, ProxmoxClusterSpec]:
        """Returns the specs as an admin would edit them: a new host is a candidate wherever its model is one."""
        request = anonymous_request(machine, cluster)
        if self.added and not (request.allowed_nodes or request.host_selector or cluster.failure_domain_key):
            with suppress(Unplaceable):  # the scheduler will report it
                holders = sorted({template.host for template in find_templates(machine, snapshot)})
                machine = machine.model_copy(update={"allowed_nodes": holders})
        return self.edited(machine), self.edited(cluster)

    def edited(self, spec: Spec) -> Spec:
        """Returns the spec with the added hosts wherever it names their models, and without the hosts that are gone."""
        changes: dict[str, object] = {}
        if spec.allowed_nodes and (self.added or self.without):
            # A list that became empty would allow other hosts.
            changes["allowed_nodes"] = [
                name for name in self._with_added(spec.allowed_nodes) if name not in self.without
            ] or spec.allowed_nodes
        if self.added and (hints := spec.scheduler_hints) and hints.host_selector:
            changes["scheduler_hints"] = hints.model_copy(update={"host_selector": self._widened(hints.host_selector)})
        return spec.model_copy(update=changes) if changes else spec

    def _widened(self, selector: LabelSelector) -> LabelSelector:
        """Returns a selector that also names the added hosts. They have their models' labels, except for the name."""
        labels, tests = dict(selector.match_labels or {}), list(selector.match_expressions or ())
        if name := labels.pop(names.HOSTNAME_LABEL, None):
            tests.append(LabelRequirement(key=names.HOSTNAME_LABEL, operator="In", values=[name]))
        for index, test in enumerate(tests):
            if test.key == names.HOSTNAME_LABEL and test.values:
                tests[index] = test.model_copy(update={"values": self._with_added(test.values)})
        return LabelSelector(match_labels=labels, match_expressions=tests)

    def _with_added(self, hosts: list[str]) -> list[str]:
        return [*hosts, *(name for name, like in self.added.items() if like in hosts)]


AS_IT_IS = WhatIf()


def _with_facts_of(model: HostView, name: str, snapshot: Snapshot) -> Snapshot:
    """Returns a fork in which the new host has its model's bridges, and its mediated devices with none in use."""
    inventory = snapshot.inventory
    bridges, mediated = dict(inventory.bridges), dict(inventory.mediated)
    if model.name in bridges:
        bridges[name] = bridges[model.name]
    for (host, mapping), cards in inventory.mediated.items():
        if host == model.name:
            in_use = mediated_in_use(inventory, mapping, cards)
            free = {kind: count + in_use[kind] for kind, count in cards.available.items()}
            mediated[name, mapping] = MediatedDevices(free, frozenset())
    return snapshot.with_inventory(replace(inventory, bridges=bridges, mediated=mediated))


def mediated_in_use(inventory: Inventory, mapping: str, cards: MediatedDevices) -> Counter[str]:
    """Returns how many devices of each type Proxmox has taken off its count, as far as the configs have been read."""
    in_use: Counter[str] = Counter()
    for config in filter(None, map(inventory.configs.get, cards.running)):
        if kind := config.mediated_types.get(mapping):
            in_use[kind] += list(config.pci_mappings.values()).count(mapping)
    return in_use


def with_listing(snapshot: Snapshot, **changes: object) -> Snapshot:
    """Returns a fork in which Proxmox lists other `hosts`, `guests` or `storages`."""
    listing = replace(snapshot.inventory.listing, **changes)  # type: ignore[arg-type]
    return snapshot.with_inventory(replace(snapshot.inventory, listing=listing))


def no_such(noun: str, name: str, known: Collection[str], cutoff: float = 0) -> str:
    """Says that a name is unknown, and which one comes closest. `cutoff` is how alike the two must be, up to 1."""
    ends = (each for each in sorted(known) if each.lower().endswith(f"/{name.lower()}"))
    return f"there is no {noun} {name}{did_you_mean(next(ends, None) or nearest(name, sorted(known), cutoff))}"
