"""Reads a release as clusterctl does: variables first, YAML second."""

import re
from pathlib import Path

import yaml

from capmox_py.kube.resources import Resource

PROJECT = Path(__file__).parents[2]
IMAGE = "registry.example.com:5000/team/capmox-py:v1"
NAMESPACE = "capmox-py-system"
CLUSTER_SCOPED = {
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "Namespace",
    "ProxmoxHost",
    "ProxmoxQuota",
    "ValidatingWebhookConfiguration",
}


def read(path, **variables):
    """A variable that has no default must be given."""

    def value(found):
        name, default = found.groups()
        return variables.get(name) or default or variables[name]

    text = re.sub(r"\$\{\w+:0:0\}", "", path.read_text())  # an empty slice
    text = re.sub(r"\$\{(\w+)(?::=([^}]*))?\}", value, text)
    return [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]


def rendered(text, meta_data):
    """Fills in `{{ ds.meta_data.KEY }}` as cloud-init does, but fails on a missing key."""
    values = {key.replace("-", "_"): value for key, value in yaml.safe_load(meta_data).items()}
    return re.sub(r"\{\{ ds\.meta_data\.(\w+) \}\}", lambda found: values[found[1]], text)


def of_kind(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind]


def the(objects, kind):
    (obj,) = of_kind(objects, kind)
    return obj


def resource_of(obj):
    group, _, version = obj["apiVersion"].rpartition("/")
    kind = obj["kind"]
    return Resource(
        group, version, kind, kind.lower() + ("es" if kind.endswith("s") else "s"), kind not in CLUSTER_SCOPED
    )


def dry_run(client, obj, namespace=NAMESPACE):
    """What the server would store."""
    placed = obj | {"metadata": obj["metadata"] | {"namespace": namespace}}
    return client.create(resource_of(obj), placed, dry_run=True)
