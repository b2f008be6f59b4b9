"""Plays the bootstrap provider, with data that is well-formed and sets nothing up."""

import json
from contextlib import suppress

from capmox_py.kube.errors import Conflict
from capmox_py.kube.objects import Object, dig, key_of, owner_reference
from capmox_py.kube.resources import SECRET
from capmox_py.lab.core.caches import Caches
from capmox_py.lab.core.contract import CLUSTER_NAME, beside, has_reached, is_control_plane, machine_template_of
from capmox_py.lab.core.crds import CONFIG_TEMPLATE, CONTROL_PLANE

PLACEHOLDERS = {
    "cloud-config": "#cloud-config\nruncmd:\n  - echo placeholder bootstrap data from the capmox-py lab\n",
    "ignition": json.dumps({"ignition": {"version": "2.3.0"}}),
}


def can_bootstrap(caches: Caches, machine: Object, cluster: Object) -> bool:
    """Returns whether a Machine may get its data. A worker waits for the control plane, if the lab plays that."""
    if not has_reached(cluster, "infrastructureProvisioned"):
        return False
    if is_control_plane(machine) or has_reached(cluster, "controlPlaneInitialized"):
        return True
    is_kubeadm = dig(cluster, "spec", "controlPlaneRef", "kind") == CONTROL_PLANE.kind
    return not (is_kubeadm or caches.control_plane_of(cluster))


def create_bootstrap_secret(caches: Caches, machine: Object) -> str:
    """Creates a Machine's Secret with placeholder data, and returns its name."""
    data_format = _format_for(caches, machine)
    metadata = {
        "labels": {CLUSTER_NAME: machine["spec"]["clusterName"]},
        "ownerReferences": [owner_reference(machine, controller=True)],
    }
    secret = {
        "metadata": key_of(machine)._asdict() | metadata,
        "type": "cluster.x-k8s.io/secret",
        "stringData": {"format": data_format, "value": PLACEHOLDERS[data_format]},
    }
    with suppress(Conflict):  # an earlier pass made it
        caches.client.create(SECRET, secret)
    return key_of(machine).name


def _format_for(caches: Caches, machine: Object) -> str:
    group = caches.group_of(machine)
    config = dig(group, "spec", "kubeadmConfigSpec")
    reference = dig(group and machine_template_of(group), "spec", "bootstrap", "configRef", default={})
    if reference.get("kind") == CONFIG_TEMPLATE.kind:
        template = caches.client.find(CONFIG_TEMPLATE, beside(machine, reference["name"]))
        config = dig(template, "spec", "template", "spec")
    return "ignition" if dig(config, "format") == "ignition" else "cloud-config"
