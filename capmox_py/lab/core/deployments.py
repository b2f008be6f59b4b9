"""Plays core's MachineDeployment controller, which keeps a MachineSet for each revision of the template."""

from collections import Counter

from capmox_py.kube.controller import Outcome
from capmox_py.kube.objects import Object, dig, is_deleting, key_of, labels_of
from capmox_py.lab.core import contract
from capmox_py.lab.core.caches import Caches, owned_by
from capmox_py.lab.core.edits import add_finalizer, add_labels, add_owner, delete, editing, section
from capmox_py.lab.core.groups import default_group, delete_group, until_rollout, update_members, without_status
from capmox_py.lab.core.reconciler import Reconciler
from capmox_py.lab.core.rollout import SetSize, pace_of, resize
from capmox_py.lab.core.stamping import follow_deployment, new_set, random_suffix

FINALIZER = "cluster.x-k8s.io/machinedeployment"
_COUNTS = ("replicas", "readyReplicas", "availableReplicas", "upToDateReplicas")


class Deployments(Reconciler):
    def __init__(self, caches: Caches) -> None:
        super().__init__(caches, caches.deployments, of=without_status)
        caches.sets.on_change(self._wake_owner)
        caches.clusters.on_change(self._wake_all_in)
        caches.on_infrastructure_change(self._wake_users_of)

    def _wake_owner(self, machine_set: Object) -> None:
        if name := labels_of(machine_set).get(contract.DEPLOYMENT_NAME):
            self.controller.queue.add(contract.beside(machine_set, name))

    def _reconcile(self, deployment: Object, cluster: Object | None) -> Outcome:
        caches = self._caches
        if is_deleting(deployment):
            return delete_group(caches, deployment, owned_by(deployment, caches.sets), FINALIZER)
        if cluster is None or is_deleting(cluster):
            return None
        with editing(caches, deployment):
            default_group(deployment)
            add_finalizer(deployment, FINALIZER)
            add_labels(deployment, {contract.CLUSTER_NAME: key_of(cluster).name})
            add_owner(deployment, cluster, controller=False)
        sets = self._sets_of(deployment)
        self._roll(deployment, [each for each in sets if not is_deleting(each)])
        with editing(caches, deployment):
            counts = {field: sum(dig(each, "status", field, default=0) for each in sets) for field in _COUNTS}
            section(deployment, "status").update(counts, observedGeneration=deployment["metadata"]["generation"])
        return until_rollout(deployment)

    def _sets_of(self, deployment: Object) -> list[Object]:
        """Returns its sets, oldest first, with those that a restore from backup has left without an owner."""
        sets = self._caches.sets
        for orphan in sets.by_index("orphan", contract.cluster_key_of(deployment)):
            if contract.TEMPLATE_HASH in labels_of(orphan) and contract.selects(deployment["spec"]["selector"], orphan):
                with editing(self._caches, orphan):
                    add_owner(orphan, deployment, controller=True)
        # In a real lab that release 0.1.0 began, the deployment controls Machines itself. The sets that their labels
        # name are made here, and adopt them, so that no VM is replaced.
        labels = map(labels_of, owned_by(deployment, self._caches.machines))
        revisions = Counter((each[contract.SET_NAME], each[contract.TEMPLATE_HASH]) for each in labels)
        for (name, template_hash), count in revisions.items():
            if sets.get(contract.beside(deployment, name)) is None:
                sets.create(new_set(deployment, name, template_hash, count))
        return sorted(owned_by(deployment, sets), key=contract.created_at)

    def _roll(self, deployment: Object, sets: list[Object]) -> None:
        replicas = deployment["spec"]["replicas"]
        if deployment["spec"].get("paused"):  # it still scales, unless it was paused in the middle of a rollout
            active = [each for each in sets if each["spec"]["replicas"]] or sets[-1:]
            if len(active) == 1:
                self._update(active[0], deployment, replicas)
            return
        if not all(each.get("status") for each in sets):
            return  # until a set has counted its Machines, as after a restore, none of them would seem available
        current = filter(contract.up_to_date_test(deployment), sets)
        new = max(current, key=lambda each: each["spec"]["replicas"], default=None)
        old = [each for each in sets if each is not new]
        for machine_set in old:
            update_members(self._caches, machine_set, owned_by(machine_set, self._caches.machines))
        size, *old_sizes = resize(_size_of(new), list(map(_size_of, old)), replicas, pace_of(deployment, replicas))
        if new:
            self._update(new, deployment, size)
        elif self._caches.referent(deployment, dig(deployment, "spec", "template", "spec", "infrastructureRef")):
            suffix, template_hash = random_suffix(), contract.template_hash_of(deployment)
            name = f"{key_of(deployment).name[:57]}-{suffix}"
            self._caches.sets.create(new_set(deployment, name, f"{template_hash}-{suffix}", size))
        else:
            return  # no old Machine goes while its successor's template is missing
        for machine_set, old_size in zip(old, old_sizes, strict=True):
            self._update(machine_set, deployment, old_size)
        if _size_of(new) == SetSize(replicas, replicas, replicas) and all(_size_of(each) == SetSize() for each in old):
            delete(self._caches, old)

    def _update(self, machine_set: Object, deployment: Object, replicas: int) -> None:
        with editing(self._caches, machine_set):
            follow_deployment(machine_set, deployment)
            machine_set["spec"]["replicas"] = replicas


def _size_of(machine_set: Object | None) -> SetSize:
    fields = [("spec", "replicas"), ("status", "replicas"), ("status", "availableReplicas")]
    return SetSize(*(dig(machine_set, *field, default=0) for field in fields))
