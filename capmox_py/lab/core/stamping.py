"""The MachineSets, Machines and provider's machines that are made from templates."""

import copy
import hashlib
import random

from capmox_py.kube import capi
from capmox_py.kube.objects import Object, annotations_of, dig, group_of, key_of, labels_of, owner_reference
from capmox_py.lab.core import contract
from capmox_py.lab.core.crds import BOOTSTRAP_GROUP
from capmox_py.lab.core.machines import FINALIZER

SET_FINALIZER = "cluster.x-k8s.io/machineset"
MAX_LABEL_LENGTH = 63
SUFFIX_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def random_suffix() -> str:
    return "".join(random.choices(SUFFIX_ALPHABET, k=5))


def new_set(deployment: Object, name: str, template_hash: str, replicas: int) -> Object:
    metadata = {
        "namespace": key_of(deployment).namespace,
        "name": name,
        "labels": {contract.TEMPLATE_HASH: template_hash},
        "finalizers": [SET_FINALIZER],
        "ownerReferences": [owner_reference(deployment, controller=True)],
    }
    template = {"spec": copy.deepcopy(deployment["spec"]["template"]["spec"])}
    spec = {"clusterName": deployment["spec"]["clusterName"], "replicas": replicas, "template": template}
    machine_set = {"metadata": metadata, "spec": spec}
    follow_deployment(machine_set, deployment)
    return machine_set


def follow_deployment(machine_set: Object, deployment: Object) -> None:
    """Copies to a set the parts of its deployment that change without a rollout."""
    spec, wanted = machine_set["spec"], deployment["spec"]
    own = {contract.TEMPLATE_HASH: labels_of(machine_set)[contract.TEMPLATE_HASH]}
    labels = labels_of(wanted["template"]) | own
    machine_set["metadata"]["labels"] = labels | {contract.DEPLOYMENT_NAME: key_of(deployment).name}
    spec["selector"] = wanted["selector"] | {"matchLabels": wanted["selector"]["matchLabels"] | own}
    spec["template"]["metadata"] = wanted["template"]["metadata"] | {"labels": labels}
    order = dig(wanted, "deletion", "order") or dig(wanted, "strategy", "rollingUpdate", "deletePolicy")
    spec["deletion"] = {"order": order} if order else None


def metadata_for_machines(group: Object) -> dict[str, dict[str, str]]:
    """Returns the labels and annotations that a set or control plane keeps on its Machines and the provider's."""
    template, name = contract.machine_template_of(group), label_value(key_of(group).name)
    if group["kind"] == capi.MACHINE_SET.kind:
        deployment = labels_of(group).get(contract.DEPLOYMENT_NAME)
        own = {contract.SET_NAME: name} | ({contract.DEPLOYMENT_NAME: deployment} if deployment else {})
    else:
        own = {contract.CONTROL_PLANE_LABEL: "", contract.CONTROL_PLANE_NAME: name}
    own[contract.CLUSTER_NAME] = labels_of(group)[contract.CLUSTER_NAME]
    return {"labels": labels_of(template) | own, "annotations": annotations_of(template)}


def label_value(name: str) -> str:
    """Returns the name, or a hash of one that is too long for a label."""
    return name if len(name) <= MAX_LABEL_LENGTH else f"hash_{hashlib.sha256(name.encode()).hexdigest()[:6]}_z"


def new_machine(group: Object, failure_domain: str | None) -> Object:
    name = f"{key_of(group).name[:57]}-{random_suffix()}"
    metadata: Object = metadata_for_machines(group) | {
        "namespace": key_of(group).namespace,
        "name": name,
        "finalizers": [FINALIZER],
        "ownerReferences": [owner_reference(group, controller=True)],
    }
    if group["kind"] != capi.MACHINE_SET.kind:
        metadata["annotations"][contract.MADE_FROM] = contract.template_hash_of(group)
    spec = copy.deepcopy(contract.machine_template_of(group)["spec"])
    spec["clusterName"] = labels_of(group)[contract.CLUSTER_NAME]
    spec["failureDomain"] = failure_domain or spec.get("failureDomain")
    spec["infrastructureRef"] = _instance_of(spec["infrastructureRef"], name)
    if not dig(spec, "bootstrap", "dataSecretName"):
        config = dig(spec, "bootstrap", "configRef") or {"apiGroup": BOOTSTRAP_GROUP, "kind": _config_kind(group)}
        spec["bootstrap"] = {"configRef": _instance_of(config, name)}
    return {"metadata": metadata, "spec": {field: value for field, value in spec.items() if value is not None}}


def new_infrastructure(machine: Object, group: Object, infrastructure_template: Object) -> Object:
    """Returns the provider's object for a Machine. The group owns it until the Machine exists."""
    template = infrastructure_template["spec"]["template"]
    origin = {
        contract.CLONED_FROM_NAME: key_of(infrastructure_template).name,
        contract.CLONED_FROM_KIND: f"{infrastructure_template['kind']}.{group_of(infrastructure_template)}",
    }
    metadata = {
        "labels": labels_of(template) | labels_of(machine),
        "annotations": annotations_of(template) | metadata_for_machines(group)["annotations"] | origin,
        "ownerReferences": [owner_reference(group, controller=False)],
    }
    return {"metadata": key_of(machine)._asdict() | metadata, "spec": template.get("spec", {})}


def _config_kind(group: Object) -> str:
    special = {"MachineSet": "KubeadmConfig", "K0sControlPlane": "K0sControllerConfig"}
    return special.get(group["kind"], str(group["kind"]).replace("ControlPlane", "Config"))


def _instance_of(template_reference: Object, name: str) -> Object:
    kind = template_reference["kind"].removesuffix("Template")
    return {"apiGroup": group_of(template_reference), "kind": kind, "name": name}
