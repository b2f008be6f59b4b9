"""Other projects' files to check against, from the folder that CAPMOX_UPSTREAM names."""

import os
import re
import shlex
from functools import cache
from pathlib import Path

import pytest
import yaml

from capmox_py.lab.core import core_crds

# What clusterctl itself would supply.
_CLUSTERCTL = {"CLUSTER_NAME": "sample", "CONTROL_PLANE_MACHINE_COUNT": "3", "WORKER_MACHINE_COUNT": "3"}
_DESCRIPTION = re.compile(r"^( +)description: .*\n(?:\1 .*\n|\n)*", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{(\w+)(?::?[=-]([^}]*))?\}")


def folder():
    """Skips the calling test when there is none."""
    if not os.environ.get("CAPMOX_UPSTREAM"):
        pytest.skip("CAPMOX_UPSTREAM is not set")
    return Path(os.environ["CAPMOX_UPSTREAM"])


@cache
def cluster_api_crds():
    """The real ones if CAPMOX_UPSTREAM has them, in their storage versions, since nothing here converts them."""
    if not os.environ.get("CAPMOX_UPSTREAM"):
        return core_crds()
    return [_real_crd(each["spec"]["names"]["plural"]) for each in core_crds()]


def _real_crd(plural):
    """Returns a real CRD without its descriptions, which are most of the work of reading and installing it."""
    (file,) = folder().glob(f"capi-*/*.x-k8s.io_{plural}.yaml")
    crd = yaml.load(_DESCRIPTION.sub("", file.read_text()), yaml.CSafeLoader)
    crd["spec"]["versions"] = [version for version in crd["spec"]["versions"] if version["storage"]]
    return crd


def fill(text, **overrides):
    """Replaces each `${VARIABLE}` from the overrides, else CAPMOX's envfile.example, else its own default."""
    words = shlex.split((folder() / "capmox-templates/envfile.example").read_text(), comments=True)
    values = _CLUSTERCTL | dict(word.split("=", 1) for word in words if word != "export") | overrides

    def value(match):
        name, default = match.groups()
        return str(values[name] if default is None else values.get(name, default))

    return _VARIABLE.sub(value, text)


def objects(path, **overrides):
    """The objects of one file, such as `capmox-templates/cluster-template.yaml`, with its variables filled in."""
    return [obj for obj in yaml.load_all(fill((folder() / path).read_text(), **overrides), yaml.CSafeLoader) if obj]


def proxmox_objects(**overrides):
    """(file name, object) for every Proxmox object in CAPMOX's templates and in its users' manifests."""
    paths = sorted([*folder().glob("capmox-templates/*.yaml"), *folder().glob("user-manifests/*.yaml")])
    return [
        (path.name, obj) for path in paths for obj in objects(path, **overrides) if obj["kind"].startswith("Proxmox")
    ]
