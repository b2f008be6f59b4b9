"""Plays the controllers of MachineDeployments and KubeadmControlPlanes: both keep a group of Machines.

There are no MachineSet objects. A deployment owns its Machines itself, and labels them as its sets would.
"""

from capmox_py.api.meta import LabelSelector
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.controller import Again, Controller, Outcome
from capmox_py.kube.errors import KubeError, Unavailable
from capmox_py.kube.objects import Key, Object, annotations_of, dig, is_deleting, key_of, labels_of, owners_of
from capmox_py.lab.core import contract
from capmox_py.lab.core.caches import Caches, identity_of, on_change
from capmox_py.lab.core.crds import CONTROL_PLANE
from capmox_py.lab.core.edits import add_finalizer, add_labels, add_owner, editing, release, section
from capmox_py.lab.core.rollout import Member, Step, control_plane_step, deployment_step, emptiest_domain, pace_of
from capmox_py.lab.core.stamping import new_infrastructure, new_machine

FINALIZERS = {
    "MachineDeployment": "cluster.x-k8s.io/machinedeployment",
    "KubeadmControlPlane": "kubeadm.controlplane.cluster.x-k8s.io",
}
BATCH_SIZE = 25  # Machines created before the group is read again, so that scaling down or pausing is soon noticed
GATHER_SECONDS_PER_MACHINE = 0.001  # a pass reads every member, so a large group gathers changes for longer


class Groups:
    def __init__(self, caches: Caches, kind: str) -> None:
        self._caches = caches
        self._kind = kind
        self._groups = caches.groups[kind]
        self.controller = Controller(f"core-{kind.lower()}", self._reconcile, workers=2)
        self._groups.subscribe(on_change(lambda group: self.controller.queue.add(key_of(group)), of=_without_status))
        caches.machines.subscribe(on_change(self._wake_owner, of=_standing_of))
        caches.clusters.subscribe(on_change(lambda cluster: self._wake("cluster", key_of(cluster))))
        caches.health_checks.subscribe(on_change(lambda check: self._wake("cluster", contract.cluster_key_of(check))))
        caches.subscribe_to_infrastructure(on_change(lambda template: self._wake("uses", identity_of(template))))

    def _wake(self, index: str, value: Key | tuple[str, Key] | None) -> None:
        for key in self._groups.keys_by_index(index, value):
            self.controller.queue.add(key)

    def _wake_owner(self, machine: Object) -> None:
        for owner in owners_of(machine):
            if owner["kind"] == self._kind:
                key = contract.beside(machine, owner["name"])
                size = self._caches.machines.count_by_index("owner", (self._kind, key))
                self.controller.queue.add_after(key, size * GATHER_SECONDS_PER_MACHINE)

    def _reconcile(self, key: Key) -> Outcome:
        group = self._groups.get(key)
        if group is None:
            return None
        cluster = self._caches.cluster_of(group)
        if contract.is_paused(group, cluster):
            return None
        machines = self._caches.machines.by_index("owner", identity_of(group))
        if is_deleting(group):
            self._delete([machine for machine in machines if not is_deleting(machine)])
            if not machines:
                release(self._groups, group, FINALIZERS[self._kind])
            return None
        if cluster is None or is_deleting(cluster):
            return None
        members = self._members(group, cluster, machines)
        with editing(self._groups, group):
            add_finalizer(group, FINALIZERS[self._kind])
            add_labels(group, {contract.CLUSTER_NAME: key_of(cluster).name})
            add_owner(group, cluster, controller=self._kind == CONTROL_PLANE.kind)
            _count(group, members)
        # The provider must be able to see which Machines are outdated by the time that it places their successor.
        if any(
            member.outdated and not member.deleting and not _is_marked_outdated(machine)
            for member, machine in zip(members, machines, strict=True)
        ):
            return None
        step = self._next_step(group, cluster, members)
        self._delete([machine for machine in machines if key_of(machine).name in step.delete])
        return self._create(group, cluster, members, step.create)

    def _members(self, group: Object, cluster: Object, machines: list[Object]) -> list[Member]:
        template_hash = contract.template_hash_of(group)
        checks = self._caches.health_checks.by_index("cluster", key_of(cluster))
        selectors = [LabelSelector.model_validate(dig(check, "spec", "selector", default={})) for check in checks]
        return [
            Member(
                name=key_of(machine).name,
                created=machine["metadata"]["creationTimestamp"],
                outdated=labels_of(machine).get(contract.TEMPLATE_HASH) != template_hash,
                ready=contract.has_node(machine),
                deleting=is_deleting(machine),
                unhealthy=contract.REMEDIATE in annotations_of(machine)
                and any(selector.matches(labels_of(machine)) for selector in selectors),
                delete_first=contract.DELETE_FIRST in annotations_of(machine),
                failure_domain=machine["spec"].get("failureDomain"),
            )
            for machine in machines
        ]

    def _next_step(self, group: Object, cluster: Object, members: list[Member]) -> Step:
        replicas = dig(group, "spec", "replicas", default=1)
        surge, unavailable = pace_of(group, replicas)
        if self._kind != CONTROL_PLANE.kind:
            return deployment_step(members, replicas, surge, unavailable)
        if not contract.has_reached(cluster, "infrastructureProvisioned"):
            return Step()
        return control_plane_step(members, replicas, surge)

    def _delete(self, machines: list[Object]) -> None:
        for machine in machines:
            self._caches.machines.delete(machine)

    def _create(self, group: Object, cluster: Object, members: list[Member], count: int) -> Outcome:
        reference = dig(contract.machine_template_of(group), "spec", "infrastructureRef")
        template = self._caches.referent(group, reference)
        if template is None:
            return None
        with editing(self._caches.infrastructure(template["kind"]), template):
            add_owner(template, cluster, controller=False)
        domains = dig(cluster, "status", "failureDomains", default=[]) if self._kind == CONTROL_PLANE.kind else []
        domain = emptiest_domain(members, [domain["name"] for domain in domains if domain.get("controlPlane")])
        for _ in range(min(count, BATCH_SIZE)):
            self._create_one(new_machine(group, cluster, domain), group, template)
        return Again(0) if count > BATCH_SIZE else None

    def _create_one(self, machine: Object, group: Object, template: Object) -> None:
        informer = self._caches.infrastructure(machine["spec"]["infrastructureRef"]["kind"])
        infrastructure = informer.create(new_infrastructure(machine, group, template))
        try:
            self._caches.machines.create(machine)
        except KubeError as error:
            if not isinstance(error, Unavailable):  # else the Machine may exist after all
                informer.delete(infrastructure)
            raise


def _without_status(group: Object) -> object:
    return group["metadata"]["generation"], labels_of(group), annotations_of(group), is_deleting(group)


def _standing_of(machine: Object) -> object:
    return (
        contract.has_node(machine),
        is_deleting(machine),
        _is_marked_outdated(machine),
        labels_of(machine),
        annotations_of(machine),
    )


def _is_marked_outdated(machine: Object) -> bool:
    return bool(dig(find_condition(machine, "UpToDate"), "status") == "False")


def _count(group: Object, members: list[Member]) -> None:
    ready = sum(member.ready and not member.deleting for member in members)
    section(group, "status").update(
        replicas=len(members),
        readyReplicas=ready,
        availableReplicas=ready,
        upToDateReplicas=sum(not member.outdated for member in members),
    )
