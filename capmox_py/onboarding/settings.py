"""Moves clusterctl's variables to objects that an upgrade leaves alone.

`clusterctl upgrade` deletes every object that clusterctl made, and makes it again from the variables of that moment.
The controller therefore reads a Secret and a ConfigMap that clusterctl does not know of.
"""

import base64
from collections.abc import Mapping
from contextlib import suppress

from capmox_py.kube.client import Client
from capmox_py.kube.errors import Conflict
from capmox_py.kube.objects import Key, dig
from capmox_py.kube.resources import SECRET, Resource

CONFIG_MAP = Resource("", "v1", "ConfigMap", "configmaps")
VARIABLES = "capmox-py-clusterctl-variables"
CREDENTIALS = "capmox-py-manager-credentials"
SETTINGS = "capmox-py-manager-settings"

_SETTING_PREFIX = "CAPMOX_PY_"


def move_variables(kube: Client, namespace: str) -> None:
    """Copies each variable that is set, and then clears it, so that a restart does not undo an admin's later edit."""
    source = kube.get(SECRET, Key(namespace, VARIABLES))
    given = {key: value for key, value in dig(source, "data", default={}).items() if value}
    settings = {
        key: base64.b64decode(given.pop(key)).decode() for key in list(given) if key.startswith(_SETTING_PREFIX)
    }
    # A token outranks a password, so an old one must not stay beside a new user's.
    replaced = dict.fromkeys(("token", "secret")) if "user" in given and "token" not in given else {}
    _merge(kube, SECRET, Key(namespace, CREDENTIALS), replaced | given, initial={"root_ca": ""})  # the pod mounts it
    _merge(kube, CONFIG_MAP, Key(namespace, SETTINGS), settings, initial={})
    if given or settings:
        with suppress(Conflict):  # another replica was faster
            version = source["metadata"]["resourceVersion"]
            kube.patch(SECRET, Key(namespace, VARIABLES), {"data": None}, resource_version=version)


def _merge(
    kube: Client, resource: Resource, key: Key, changes: Mapping[str, str | None], initial: Mapping[str, str]
) -> None:
    with suppress(Conflict):  # it exists
        kube.create(resource, {"metadata": key._asdict(), "data": initial})
    present = dig(kube.get(resource, key), "data", default={})
    if data := {name: value for name, value in initial.items() if name not in present} | dict(changes):
        kube.patch(resource, key, {"data": data})
