"""The Machine and the provider's machine that a MachineDeployment or control plane makes from its templates."""

import copy
import random

from capmox_py.kube.objects import Object, annotations_of, dig, group_of, key_of, labels_of, owner_reference
from capmox_py.lab.core import contract
from capmox_py.lab.core.crds import BOOTSTRAP_GROUP, CONTROL_PLANE
from capmox_py.lab.core.machines import FINALIZER

SUFFIX_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def new_machine(group: Object, cluster: Object, failure_domain: str | None) -> Object:
    template = copy.deepcopy(contract.machine_template_of(group))
    labels = labels_of(template) | _labels_for(group) | {contract.CLUSTER_NAME: key_of(cluster).name}
    prefix = labels.get(contract.SET_NAME, key_of(group).name)
    name = f"{prefix[:57]}-{''.join(random.choices(SUFFIX_ALPHABET, k=5))}"
    spec = template["spec"]
    spec["clusterName"] = key_of(cluster).name
    spec["failureDomain"] = failure_domain or spec.get("failureDomain")
    spec["infrastructureRef"] = _instance_of(spec["infrastructureRef"], name)
    if not dig(spec, "bootstrap", "dataSecretName"):
        config = dig(spec, "bootstrap", "configRef", default={"apiGroup": BOOTSTRAP_GROUP, "kind": "KubeadmConfig"})
        spec["bootstrap"] = {"configRef": _instance_of(config, name)}
    metadata = {
        "namespace": key_of(group).namespace,
        "name": name,
        "labels": labels,
        "annotations": annotations_of(template),
        "finalizers": [FINALIZER],
        "ownerReferences": [owner_reference(group, controller=True)],
    }
    return {"metadata": metadata, "spec": {field: value for field, value in spec.items() if value is not None}}


def new_infrastructure(machine: Object, group: Object, infrastructure_template: Object) -> Object:
    """The group owns it until the Machine exists."""
    template = infrastructure_template["spec"]["template"]
    origin = {
        contract.CLONED_FROM_NAME: key_of(infrastructure_template).name,
        contract.CLONED_FROM_KIND: f"{infrastructure_template['kind']}.{group_of(infrastructure_template)}",
    }
    metadata = {
        "labels": labels_of(template) | labels_of(machine),
        "annotations": annotations_of(template) | annotations_of(machine) | origin,
        "ownerReferences": [owner_reference(group, controller=False)],
    }
    return {"metadata": key_of(machine)._asdict() | metadata, "spec": template.get("spec", {})}


def _labels_for(group: Object) -> dict[str, str]:
    name, template_hash = key_of(group).name, contract.template_hash_of(group)
    if group["kind"] == CONTROL_PLANE.kind:
        own = {contract.CONTROL_PLANE_LABEL: "", contract.CONTROL_PLANE_NAME: name}
    else:
        own = {contract.DEPLOYMENT_NAME: name, contract.SET_NAME: f"{name[:57]}-{template_hash[:5]}"}
    return own | {contract.TEMPLATE_HASH: template_hash}


def _instance_of(template_reference: Object, name: str) -> Object:
    kind = template_reference["kind"].removesuffix("Template")
    return {"apiGroup": group_of(template_reference), "kind": kind, "name": name}
