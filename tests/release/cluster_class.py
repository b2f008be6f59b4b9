"""Applies a ClusterClass's patches as Cluster API's topology controller would, as far as ours use its features."""

import copy
import re
from functools import reduce

import yaml

from tests.release.files import the


def patched_templates(class_objects, cluster):
    cluster_class = the(class_objects, "ClusterClass")
    templates = copy.deepcopy([obj for obj in class_objects if obj is not cluster_class])
    values = {variable["name"]: variable["value"] for variable in cluster["spec"]["topology"]["variables"]}
    for patch in cluster_class["spec"]["patches"]:
        for definition in patch["definitions"]:
            for operation in definition["jsonPatches"]:
                assert operation["op"] == "add"
                *parents, last = operation["path"].split("/")[1:]
                template = the(templates, definition["selector"]["kind"])
                reduce(_child, parents, template)[last] = _value(operation, values)
    return templates


def _child(parent, key):
    return parent[int(key) if isinstance(parent, list) else key]


def _value(operation, values):
    match operation:
        case {"valueFrom": {"variable": name}}:
            return reduce(_child, name.split("."), values)
        case {"valueFrom": {"template": text}}:
            return yaml.safe_load(re.sub(r"\{\{ \.(\w+) \}\}", lambda found: values[found[1]], text))
    return copy.deepcopy(operation["value"])
