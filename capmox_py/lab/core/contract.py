"""The names that Cluster API writes on objects, and the fields that it reads from them.

They are spelt out here, and not taken from `api.names`, so that a name that the controller gets wrong fails a test.
"""

import hashlib
import json

from capmox_py.kube.objects import Key, Object, annotations_of, dig, key_of, labels_of

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
CONTROL_PLANE_NAME = "cluster.x-k8s.io/control-plane-name"
DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name"
SET_NAME = "cluster.x-k8s.io/set-name"
TEMPLATE_HASH = "machine-template-hash"

PAUSED = "cluster.x-k8s.io/paused"
REMEDIATE = "cluster.x-k8s.io/remediate-machine"
DELETE_FIRST = "cluster.x-k8s.io/delete-machine"
CLONED_FROM_NAME = "cluster.x-k8s.io/cloned-from-name"
CLONED_FROM_KIND = "cluster.x-k8s.io/cloned-from-groupkind"
DELETE_HOOKS = ("pre-drain.delete.hook.machine.cluster.x-k8s.io", "pre-terminate.delete.hook.machine.cluster.x-k8s.io")


def is_paused(obj: Object, cluster: Object | None) -> bool:
    return PAUSED in annotations_of(obj) or bool(dig(cluster, "spec", "paused"))


def is_control_plane(machine: Object) -> bool:
    return CONTROL_PLANE_LABEL in labels_of(machine)


def has_node(machine: Object) -> bool:
    return dig(machine, "status", "nodeRef") is not None


def has_reached(obj: Object | None, milestone: str) -> bool:
    return bool(dig(obj, "status", "initialization", milestone))


def cluster_key_of(obj: Object) -> Key | None:
    name = dig(obj, "spec", "clusterName") or labels_of(obj).get(CLUSTER_NAME)
    return beside(obj, name) if name else None


def beside(obj: Object, name: str) -> Key:
    return Key(key_of(obj).namespace, name)


def machine_template_of(group: Object) -> Object:
    """The `metadata` and `spec` that a MachineDeployment or control plane wants for its Machines."""
    if group["kind"] == "MachineDeployment":
        return dict(dig(group, "spec", "template", default={}))
    template = dig(group, "spec", "machineTemplate", default={})
    reference = dig(template, "spec", "infrastructureRef") or template.get("infrastructureRef")  # v1beta2 or v1beta1
    spec = {"infrastructureRef": reference, "version": dig(group, "spec", "version")}
    return {"metadata": template.get("metadata", {}), "spec": spec}


def template_hash_of(group: Object) -> str:
    """Changes with whatever starts a rollout."""
    spec = machine_template_of(group).get("spec", {})
    inputs = [dig(spec, "infrastructureRef", "name"), *map(spec.get, ["version", "bootstrap", "failureDomain"])]
    inputs.append(dig(group, "spec", "kubeadmConfigSpec"))
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:8]
