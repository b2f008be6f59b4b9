"""The names that Cluster API writes on objects, and the fields that it reads from them.

They are spelt out here, and not taken from `api.names`, so that a name that the controller gets wrong fails a test.
"""

import hashlib
import json
from collections.abc import Callable
from datetime import UTC, datetime

from capmox_py.api.meta import LabelSelector
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.objects import Key, Object, annotations_of, dig, key_of, labels_of, owners_of

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
CONTROL_PLANE_NAME = "cluster.x-k8s.io/control-plane-name"
DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name"
SET_NAME = "cluster.x-k8s.io/set-name"
TEMPLATE_HASH = "machine-template-hash"

PAUSED = "cluster.x-k8s.io/paused"
REMEDIATE = "cluster.x-k8s.io/remediate-machine"
SKIP_REMEDIATION = "cluster.x-k8s.io/skip-remediation"
DELETE_FIRST = "cluster.x-k8s.io/delete-machine"
CLONED_FROM_NAME = "cluster.x-k8s.io/cloned-from-name"
CLONED_FROM_KIND = "cluster.x-k8s.io/cloned-from-groupkind"
DELETE_HOOKS = ("pre-drain.delete.hook.machine.cluster.x-k8s.io", "pre-terminate.delete.hook.machine.cluster.x-k8s.io")
AUTOSCALER_SIZES = [f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size" for end in ("min", "max")]

# The stand-in's own annotations. Cluster API reads the same facts from KubeadmConfigs and from managed fields.
MADE_FROM = "lab.capmox-py.cluster.x-k8s.io/made-from"  # on a control plane's Machine: the template's hash
PROPAGATED = "lab.capmox-py.cluster.x-k8s.io/propagated"  # on a group: the keys that its Machines got from it

# Where the control planes of kubeadm, Talos, RKE2, k3s and k0s keep their nodes' configuration.
_BOOTSTRAP_FIELDS = ("kubeadmConfigSpec", "controlPlaneConfig", "serverConfig", "kthreesConfigSpec", "k0sConfigSpec")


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
    """Returns the key of that name in the object's namespace."""
    return Key(key_of(obj).namespace, name)


def controller_of(obj: Object) -> Object | None:
    return next((reference for reference in owners_of(obj) if reference.get("controller")), None)


def has_condition(obj: Object | None, type: str, status: str) -> bool:
    return bool(dig(find_condition(obj or {}, type), "status") == status)


def selects(selector: Object | None, obj: Object) -> bool:
    return LabelSelector.model_validate(selector or {}).matches(labels_of(obj))


def machine_template_of(group: Object) -> Object:
    """Returns the `metadata` and `spec` that a MachineDeployment, MachineSet or control plane wants for Machines."""
    spec = group["spec"]
    if group["kind"] in ("MachineDeployment", "MachineSet"):
        return dict(spec.get("template", {}))
    template = spec.get("machineTemplate") or {}
    # Each provider and API version keeps the reference in a place of its own.
    places = (template.get("spec"), template, spec)
    found = (dig(place, field) for place in places for field in ("infrastructureRef", "infrastructureTemplate"))
    machine = {"infrastructureRef": next(filter(None, found), None), "version": spec.get("version")}
    return {"metadata": template.get("metadata", {}), "spec": machine}


def template_hash_of(group: Object) -> str:
    """Returns a hash of the fields whose change starts a rollout. Stored Machines carry it, so it must stay stable."""
    spec = machine_template_of(group).get("spec", {})
    inputs = [dig(spec, "infrastructureRef", "name"), *map(spec.get, ["version", "bootstrap", "failureDomain"])]
    inputs.append(next((group["spec"][field] for field in _BOOTSTRAP_FIELDS if field in group["spec"]), None))
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:8]


def rollout_time_of(group: Object) -> datetime | None:
    after = dig(group, "spec", "rollout", "after") or dig(group, "spec", "rolloutAfter")
    return datetime.fromisoformat(after) if after else None


def up_to_date_test(group: Object) -> Callable[[Object], bool]:
    """Returns a test for the MachineSets of a MachineDeployment, or for the Machines of a control plane."""
    template_hash, after, now = template_hash_of(group), rollout_time_of(group), datetime.now(UTC)

    def is_up_to_date(obj: Object) -> bool:
        made_from = annotations_of(obj).get(MADE_FROM) or labels_of(obj).get(TEMPLATE_HASH, "").partition("-")[0]
        return made_from == template_hash and not (after and created_at(obj) < after <= now)

    return is_up_to_date


def created_at(obj: Object) -> datetime:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"])
