"""Plays core's MachineDeployment controller, which keeps a MachineSet for each revision of the template."""

from collections import Counter

from capmox_py.kube.controller import Controller, Outcome
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of, labels_of
from capmox_py.lab.core import contract
from capmox_py.lab.core.caches import Caches, identity_of, on_change, owned_by
from capmox_py.lab.core.edits import add_finalizer, add_labels, add_owner, editing, release, section
from capmox_py.lab.core.groups import default_group, until_rollout, update_members, without_status
from capmox_py.lab.core.rollout import SetSize, pace_of, resize
from capmox_py.lab.core.stamping import follow_deployment, new_set, random_suffix

FINALIZER = "cluster.x-k8s.io/machinedeployment"
_COUNTS = ("replicas", "readyReplicas", "availableReplicas", "upToDateReplicas")


class Deployments:
    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self.controller = Controller("core-machinedeployment", self._reconcile, workers=1)
        caches.deployments.subscribe(on_change(lambda each: self.controller.queue.add(key_of(each)), of=without_status))
        caches.sets.subscribe(on_change(self._wake_owner))
        caches.clusters.subscribe(on_change(lambda cluster: self._wake("cluster", key_of(cluster))))
        caches.subscribe_to_infrastructure(on_change(lambda template: self._wake("uses", identity_of(template))))

    def _wake(self, index: str, value: object) -> None:
        for key in self._caches.deployments.keys_by_index(index, value):
            self.controller.queue.add(key)

    def _wake_owner(self, machine_set: Object) -> None:
        if name := labels_of(machine_set).get(contract.DEPLOYMENT_NAME):
            self.controller.queue.add(contract.beside(machine_set, name))

    def _reconcile(self, key: Key) -> Outcome:
        caches = self._caches
        if (deployment := caches.deployments.get(key)) is None:
            return None
        cluster = caches.cluster_of(deployment)
        if contract.is_paused(deployment, cluster):
            return None
        if is_deleting(deployment):
            self._delete(deployment)
            return None
        if cluster is None or is_deleting(cluster):
            return None
        with editing(caches.deployments, deployment):
            default_group(deployment)
            add_finalizer(deployment, FINALIZER)
            add_labels(deployment, {contract.CLUSTER_NAME: key_of(cluster).name})
            add_owner(deployment, cluster, controller=False)
        sets = self._sets_of(deployment)
        self._roll(deployment, [each for each in sets if not is_deleting(each)])
        with editing(caches.deployments, deployment):
            counts = {field: sum(dig(each, "status", field, default=0) for each in sets) for field in _COUNTS}
            section(deployment, "status").update(counts, observedGeneration=deployment["metadata"]["generation"])
        return until_rollout(deployment)

    def _sets_of(self, deployment: Object) -> list[Object]:
        """Returns its sets, oldest first, with those that a restore from backup has left without an owner."""
        sets = self._caches.sets
        for orphan in sets.by_index("orphan", contract.cluster_key_of(deployment)):
            if contract.TEMPLATE_HASH in labels_of(orphan) and contract.selects(deployment["spec"]["selector"], orphan):
                with editing(sets, orphan):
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
            suffix = random_suffix()
            name, unique = (
                f"{key_of(deployment).name[:57]}-{suffix}",
                f"{contract.template_hash_of(deployment)}-{suffix}",
            )
            self._caches.sets.create(new_set(deployment, name, unique, size))
        else:
            return  # no old Machine goes while its successor's template is missing
        for machine_set, old_size in zip(old, old_sizes, strict=True):
            self._update(machine_set, deployment, old_size)
        if _size_of(new) == SetSize(replicas, replicas, replicas) and all(_size_of(each) == SetSize() for each in old):
            for machine_set in old:
                self._caches.sets.delete(machine_set)

    def _update(self, machine_set: Object, deployment: Object, replicas: int) -> None:
        with editing(self._caches.sets, machine_set):
            follow_deployment(machine_set, deployment)
            machine_set["spec"]["replicas"] = replicas

    def _delete(self, deployment: Object) -> None:
        sets = owned_by(deployment, self._caches.sets)
        for machine_set in sets:
            if not is_deleting(machine_set):
                self._caches.sets.delete(machine_set)
        if not sets:
            release(self._caches.deployments, deployment, FINALIZER)


def _size_of(machine_set: Object | None) -> SetSize:
    fields = [("spec", "replicas"), ("status", "replicas"), ("status", "availableReplicas")]
    return SetSize(*(dig(machine_set, *field, default=0) for field in fields))
