"""Plays the controllers of MachineSets and control planes: both keep a group of Machines."""

import json
from abc import abstractmethod
from datetime import UTC, datetime

from capmox_py.kube.controller import Again, Outcome
from capmox_py.kube.errors import KubeError, Unavailable
from capmox_py.kube.objects import Object, annotations_of, dig, is_deleting, key_of, labels_of
from capmox_py.lab.core import contract
from capmox_py.lab.core.caches import Cache, Caches, owned_by
from capmox_py.lab.core.edits import add_finalizer, add_labels, add_owner, delete, editing, remove_finalizer, section
from capmox_py.lab.core.machines import report_up_to_date, up_to_date_machines
from capmox_py.lab.core.reconciler import Reconciler
from capmox_py.lab.core.rollout import Member, Step, control_plane_step, emptiest_domain, pace_of, set_step, share_of
from capmox_py.lab.core.stamping import SET_FINALIZER, metadata_for_machines, new_infrastructure, new_machine

BATCH_SIZE = 25  # Machines created before the group is read again, so that scaling down or pausing is soon noticed
GATHER_SECONDS_PER_MACHINE = 0.001  # a pass reads every member, so a large group gathers changes for longer


class Groups(Reconciler):
    def __init__(self, caches: Caches, groups: Cache, finalizer: str, workers: int) -> None:
        super().__init__(caches, groups, workers=workers, of=without_status)
        self._finalizer = finalizer
        caches.machines.on_change(self._wake_owner, of=_standing_of)
        caches.clusters.on_change(self._wake_all_in)
        caches.on_infrastructure_change(self._wake_users_of)

    @abstractmethod
    def _join(self, group: Object, cluster: Object) -> None:
        """Gives the group its owner."""

    @abstractmethod
    def _may_adopt(self, group: Object, machine: Object) -> bool: ...

    @abstractmethod
    def _next_step(self, group: Object, cluster: Object, members: list[Member]) -> Step: ...

    def _failure_domains(self, cluster: Object) -> list[str]:
        """Returns the failure domains to spread the Machines over."""
        return []

    def _wake_owner(self, machine: Object) -> None:
        owner = contract.controller_of(machine)
        if owner is None:
            self._wake("cluster", contract.cluster_key_of(machine))
        elif owner["kind"] == self._own.resource.kind:
            size = self._caches.machines.count_by_index("owner", owner["uid"])
            self.controller.queue.add_after(contract.beside(machine, owner["name"]), size * GATHER_SECONDS_PER_MACHINE)

    def _reconcile(self, group: Object, cluster: Object | None) -> Outcome:
        self._adopt_orphans(group)
        machines = owned_by(group, self._caches.machines)
        if is_deleting(group):
            return delete_group(self._caches, group, machines, self._finalizer)
        if cluster is None or is_deleting(cluster):
            return None
        members = update_members(self._caches, group, machines)
        with editing(self._caches, group):
            add_finalizer(group, self._finalizer)
            add_labels(group, {contract.CLUSTER_NAME: key_of(cluster).name})
            self._join(group, cluster)
            self._propagate(group, machines)
            _count(group, members, machines)
        step = self._next_step(group, cluster, members)
        delete(self._caches, [machine for machine in machines if key_of(machine).name in step.delete])
        self._create(group, cluster, members, min(step.create, BATCH_SIZE))
        return Again(0) if step.create > BATCH_SIZE and self._template_of(group) else until_rollout(group)

    def _adopt_orphans(self, group: Object) -> None:
        """Takes back the Machines that a restore from backup has left without owners."""
        for machine in self._caches.machines.by_index("orphan", contract.cluster_key_of(group)):
            if self._may_adopt(group, machine):
                with editing(self._caches, machine):
                    add_owner(machine, group, controller=True, instead_of=("MachineDeployment",))

    def _propagate(self, group: Object, machines: list[Object]) -> None:
        """Brings the template's labels and annotations to the Machines and the provider's, and leaves others' alone."""
        wanted = metadata_for_machines(group)
        before = json.loads(annotations_of(group).get(contract.PROPAGATED, "{}"))
        changes = {part: dict.fromkeys(before.get(part, ())) | values for part, values in wanted.items()}
        for machine in (each for each in machines if _differs(each, changes) and not is_deleting(each)):
            for obj in filter(None, (self._caches.referent(machine, machine["spec"]["infrastructureRef"]), machine)):
                self._caches.of_kind(obj["kind"]).patch(obj, {"metadata": changes}, precondition=False)
        keys = {part: sorted(values) for part, values in wanted.items()}
        section(group, "metadata", "annotations")[contract.PROPAGATED] = json.dumps(keys)

    def _template_of(self, group: Object) -> Object | None:
        return self._caches.referent(group, dig(contract.machine_template_of(group), "spec", "infrastructureRef"))

    def _create(self, group: Object, cluster: Object, members: list[Member], count: int) -> None:
        if (template := self._template_of(group)) is None:
            return
        with editing(self._caches, template):
            add_owner(template, cluster, controller=False)
        for _ in range(count):
            machine = new_machine(group, emptiest_domain(members, self._failure_domains(cluster)))
            informer = self._caches.of_kind(machine["spec"]["infrastructureRef"]["kind"])
            infrastructure = informer.create(new_infrastructure(machine, group, template))
            try:
                self._caches.machines.create(machine)
            except KubeError as error:
                if not isinstance(error, Unavailable):  # else the Machine may exist after all
                    informer.delete(infrastructure)
                raise


class MachineSets(Groups):
    def __init__(self, caches: Caches) -> None:
        super().__init__(caches, caches.sets, SET_FINALIZER, workers=2)
        caches.deployments.on_change(lambda each: self._wake("owner", each["metadata"]["uid"]), of=without_status)

    def _join(self, group: Object, cluster: Object) -> None:
        if contract.DEPLOYMENT_NAME not in labels_of(group):
            add_owner(group, cluster, controller=False)
            default_group(group)

    def _may_adopt(self, group: Object, machine: Object) -> bool:
        selector = dig(group, "spec", "selector", default={})
        return any(selector.values()) and contract.selects(selector, machine)

    def _next_step(self, group: Object, cluster: Object, members: list[Member]) -> Step:
        spec, deployment = group["spec"], self._caches.deployment_of(group)
        order = dig(spec, "deletion", "order") or spec.get("deletePolicy") or "Random"
        if deployment is None:
            return set_step(members, spec["replicas"], order)
        replicas = dig(deployment, "spec", "replicas", default=1)
        if contract.up_to_date_test(deployment)(group):
            remediation = dig(deployment, "spec", "remediation") or dig(deployment, "spec", "strategy", "remediation")
            limit = dig(remediation, "maxInFlight")
            return set_step(members, spec["replicas"], order, limit and share_of(limit, replicas, round_up=True))
        # An old set leaves its unhealthy Machines to the rollout.
        step = set_step(members, spec["replicas"], order, max_in_flight=0)
        return Step(delete=step.delete) if pace_of(deployment, replicas).on_delete else step


class ControlPlanes(Groups):
    """Plays every provider's control plane as kubeadm's."""

    def __init__(self, caches: Caches, groups: Cache) -> None:
        provider = groups.resource.kind.removesuffix("ControlPlane").lower()
        super().__init__(caches, groups, f"{provider}.{groups.resource.group}", workers=1)

    def _join(self, group: Object, cluster: Object) -> None:
        add_owner(group, cluster, controller=False)

    def _may_adopt(self, group: Object, machine: Object) -> bool:
        return contract.is_control_plane(machine) and bool(dig(machine, "spec", "bootstrap", "configRef"))

    def _next_step(self, group: Object, cluster: Object, members: list[Member]) -> Step:
        if not contract.has_reached(cluster, "infrastructureProvisioned"):
            return Step()
        replicas = dig(group, "spec", "replicas", default=1)
        return control_plane_step(members, replicas, pace_of(group, replicas).surge)

    def _failure_domains(self, cluster: Object) -> list[str]:
        domains = dig(cluster, "status", "failureDomains", default=[])
        return [domain["name"] for domain in domains if domain.get("controlPlane")]


def default_group(group: Object) -> None:
    """Fills in a MachineDeployment or a lone MachineSet, as core's webhooks do."""
    spec = group["spec"]
    if spec.get("replicas") is None:
        lowest, highest = (annotations_of(group).get(key, "") for key in contract.AUTOSCALER_SIZES)
        spec["replicas"] = int(lowest) if lowest.isdecimal() and highest else 1
    labels = {contract.CLUSTER_NAME: spec["clusterName"]}
    if not any(dig(spec, "selector", default={}).values()):
        labels[contract.SET_NAME if group["kind"] == "MachineSet" else contract.DEPLOYMENT_NAME] = key_of(group).name
    section(spec, "selector", "matchLabels").update(labels)
    section(spec, "template", "metadata", "labels").update(labels)


def delete_group(caches: Caches, group: Object, owned: list[Object], finalizer: str) -> Outcome:
    """Deletes what a group owns, and lets the group go once all of that is gone."""
    delete(caches, owned)
    if not owned:
        remove_finalizer(caches, group, finalizer)
    return None


def update_members(caches: Caches, group: Object, machines: list[Object]) -> list[Member]:
    """Corrects the Machines' `UpToDate`, which the provider reads when it places a successor, and describes them."""
    is_up_to_date, members = up_to_date_machines(caches, group), []
    for machine in machines:
        up_to_date = is_up_to_date(machine)
        if contract.has_condition(machine, "UpToDate", str(not up_to_date)) and not is_deleting(machine):
            with editing(caches, machine):
                report_up_to_date(machine, up_to_date)
        member = Member(
            name=key_of(machine).name,
            created=machine["metadata"]["creationTimestamp"],
            outdated=not up_to_date,
            ready=contract.has_node(machine),
            deleting=is_deleting(machine),
            unhealthy=contract.has_condition(machine, "OwnerRemediated", "False"),
            delete_first=contract.DELETE_FIRST in annotations_of(machine),
            failure_domain=machine["spec"].get("failureDomain"),
        )
        members.append(member)
    return members


def until_rollout(group: Object) -> Outcome:
    """Asks for another pass at the group's `rollout.after`, if that is still to come."""
    after, now = contract.rollout_time_of(group), datetime.now(UTC)
    return Again((after - now).total_seconds()) if after and after > now else None


def without_status(group: Object) -> object:
    return group["metadata"] | {"resourceVersion": None}


def _differs(obj: Object, metadata: Object) -> bool:
    return any(dig(obj, "metadata", part, key) != value for part in metadata for key, value in metadata[part].items())


def _standing_of(machine: Object) -> object:
    """Returns the parts of a Machine that its group acts on."""
    conditions = [("Available", "True"), ("UpToDate", "False"), ("OwnerRemediated", "False")]
    return (
        contract.has_node(machine),
        is_deleting(machine),
        [contract.has_condition(machine, *condition) for condition in conditions],
        contract.controller_of(machine),
        labels_of(machine),
        annotations_of(machine),
    )


def _count(group: Object, members: list[Member], machines: list[Object]) -> None:
    available = sum(contract.has_condition(each, "Available", "True") and not is_deleting(each) for each in machines)
    section(group, "status").update(
        replicas=len(members),
        readyReplicas=available,
        availableReplicas=available,
        upToDateReplicas=sum(not member.outdated for member in members),
        observedGeneration=group["metadata"]["generation"],
    )
