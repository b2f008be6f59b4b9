"""A Kubernetes API in memory, behind the real client. `pytest --servers` runs the same tests on the real one."""

import base64
import json
import math
import re
import uuid
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from urllib.parse import unquote

from capmox_py.api import names
from capmox_py.api.v1alpha1.conversion import convert
from capmox_py.kube.client import Client
from capmox_py.kube.errors import error_for
from capmox_py.kube.objects import Key, dig, finalizers_of, is_deleting, key_of, labels_of, owners_of, timestamp
from capmox_py.kube.resources import NAMESPACE, SECRET
from tests.stepped.schemas import conform, kind_of, served_kinds, validate

TEST_NAMESPACE = "test-stepped"

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<subresource>[^/]+))?"
)
_SET_BY_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp")
_SET_BY_SERVER += ("deletionTimestamp", "deletionGracePeriodSeconds")


class Api:
    """Keeps objects as JSON text, so that every reader gets its own copy. Its `step` is the garbage collector's."""

    def __init__(self, clock):
        self.kinds = dict(served_kinds())
        self.changes = defaultdict(list)  # by resource: (type, namespace, text), oldest first
        self._clock = clock
        self._texts = defaultdict(dict)  # by resource and key
        self._metadata = {}  # by UID, with the resource
        self._version = 1
        self._may_have_garbage = False
        for name in ("default", TEST_NAMESPACE):
            self.client().create(NAMESPACE, {"metadata": {"name": name}})

    def install(self, crds):
        self.kinds |= {(kind.resource.group, kind.resource.plural): kind for kind in map(kind_of, crds)}

    def client(self, rules=None):
        """Returns a strict client with the rights of those RBAC rules, or else an admin's."""
        transport = SimpleNamespace(send=partial(self._send, rules), translating_errors=nullcontext, close=lambda: None)
        return Client(transport, strict=True, timeout_seconds=30)

    def due(self):
        return 0 if self._may_have_garbage else math.inf

    def step(self):
        """Deletes what has lost all its owners, and what is in a namespace that is being deleted."""
        self._may_have_garbage = False
        for resource, obj in list(self._metadata.values()):
            key, owners = key_of(obj), owners_of(obj)
            living = [owner for owner in owners if owner["uid"] in self._metadata]
            if (owners and not living) or self._is_ending(key.namespace):
                self._delete(resource, key)
            elif living != owners:
                self._store(resource, _merged(self._get(resource, key), {"metadata": {"ownerReferences": living}}))

    # Requests

    def _send(self, rules, method, path, query, timeout_seconds, body=None, content_type=""):
        place = SimpleNamespace(**{key: unquote(part) for key, part in _PATH.fullmatch(path).groupdict("").items()})
        place.api_version = f"{place.group}/{place.version}".lstrip("/")
        verb = "list" if method == "GET" and not place.name else {"POST": "create"}.get(method, method.lower())
        kind = self.kinds.get((place.group, place.plural))
        if kind is None or place.api_version not in kind.schemas:
            raise error_for(404, f"the Kubernetes API answers 404 Not Found for {path}")
        if rules is not None:
            _authorize(rules, verb, place, query)
        answer = self._answer(verb, kind, place, query, json.loads(json.dumps(body)), "apply" in content_type)
        return SimpleNamespace(json=lambda: answer)

    def _answer(self, verb, kind, place, query, body, is_apply):
        resource, key = kind.resource, Key(place.namespace, place.name)
        if verb == "list":
            items = [_in_version(obj, place.api_version) for obj in self._list(resource, place.namespace, query)]
            return {"items": items, "metadata": {"resourceVersion": str(self._version)}}
        if verb == "get":
            obj = self._get(resource, key)
        elif verb == "delete":
            obj = self._delete(resource, key, dig(body, "preconditions", "uid"))
        elif verb == "create" or (is_apply and key not in self._texts[resource]):
            obj = self._create(kind, body, query)
        else:
            old = self._get(resource, key)
            new = _merged(_in_version(old, place.api_version), body)
            # Server-side apply, as if the caller were the only manager of all but the metadata.
            new |= {field: value for field, value in body.items() if is_apply and field != "metadata"}
            obj = self._update(kind, old, _admitted(kind, new, query), place.subresource)
        return _in_version(obj, place.api_version)

    # Verbs

    def _get(self, resource, key):
        if key not in self._texts[resource]:
            raise error_for(404, f'{resource} "{key.name}" not found')
        return json.loads(self._texts[resource][key])

    def _list(self, resource, namespace, query):
        objects = (self._get(resource, key) for key in sorted(self._texts[resource]) if namespace in ("", key[0]))
        return [
            obj
            for obj in objects
            if _matches(query.get("labelSelector"), labels_of(obj).get)
            and _matches(query.get("fieldSelector"), lambda path, obj=obj: dig(obj, *path.split(".")))
        ]

    def _create(self, kind, body, query):
        resource, obj = kind.resource, _admitted(kind, body, query)
        metadata = obj["metadata"] = {key: item for key, item in obj["metadata"].items() if key not in _SET_BY_SERVER}
        if "name" not in metadata:
            metadata["name"] = metadata["generateName"] + uuid.uuid4().hex[:5]
        key = key_of(obj)
        if resource.namespaced and is_deleting(self._get(NAMESPACE, Key("", key.namespace))):
            raise error_for(403, f"unable to create new content in {key.namespace} because it is being terminated")
        if key in self._texts[resource]:
            raise error_for(409, f'{resource} "{key.name}" already exists')
        if kind.has_status:
            obj.pop("status", None)
        metadata |= {"uid": str(uuid.uuid4()), "creationTimestamp": timestamp(self._clock.now())}
        metadata |= {"generation": 1} if kind.is_custom else {}
        validate(obj, None, kind)
        return obj if query.get("dryRun") else self._store(resource, obj, "ADDED")

    def _update(self, kind, old, new, subresource):
        resource, before = kind.resource, old["metadata"]
        if new["metadata"].get("resourceVersion", before["resourceVersion"]) != before["resourceVersion"]:
            raise error_for(409, f'Operation cannot be fulfilled on {resource} "{before["name"]}": it was modified')
        if subresource == "status":  # a patch of `scale` is one of spec.replicas
            new = _with(old, "status", new)
        elif kind.has_status:
            new = _with(new, "status", old)
        for field in _SET_BY_SERVER:
            new = new | {"metadata": _with(new["metadata"], field, before)}
        if new == old:
            return old
        if is_deleting(old) and set(finalizers_of(new)) - set(finalizers_of(old)):
            raise error_for(422, "no new finalizers can be added if the object is being deleted")
        validate(new, old, kind)
        if kind.is_custom and new.get("spec") != old.get("spec"):
            new["metadata"]["generation"] += 1
        if is_deleting(new) and not finalizers_of(new):
            self._store(resource, old, "DELETED")
            return new
        return self._store(resource, new)

    def _delete(self, resource, key, uid=None):
        obj = self._get(resource, key)
        metadata = obj["metadata"]
        if uid not in (None, metadata["uid"]):
            raise error_for(409, f"Precondition failed: UID in precondition: {uid}, UID in object meta differs")
        if is_deleting(obj):
            return obj
        if not finalizers_of(obj) and resource != NAMESPACE:
            return self._store(resource, obj, "DELETED")
        metadata |= {"deletionTimestamp": timestamp(self._clock.now()), "deletionGracePeriodSeconds": 0}
        metadata |= {"generation": metadata["generation"] + 1} if "generation" in metadata else {}
        return self._store(resource, obj)

    def _store(self, resource, obj, change="MODIFIED"):
        self._version += 1
        key, uid = key_of(obj), obj["metadata"]["uid"]
        text = json.dumps(_merged(obj, {"metadata": {"resourceVersion": str(self._version)}}), sort_keys=True)
        self.changes[resource].append((change, key.namespace, text))
        self._texts[resource][key] = text
        self._metadata[uid] = resource, {"metadata": key._asdict() | {"ownerReferences": owners_of(obj)}}
        if change == "DELETED":
            del self._texts[resource][key], self._metadata[uid]
        has_lost_owner = any(owner["uid"] not in self._metadata for owner in owners_of(obj))
        self._may_have_garbage |= change == "DELETED" or resource == NAMESPACE or has_lost_owner
        return json.loads(text)

    def _is_ending(self, namespace):
        return namespace and is_deleting(self._get(NAMESPACE, Key("", namespace)))


def _admitted(kind, obj, query):
    obj = conform(obj, kind, strict=bool(query.get("fieldValidation")))
    if kind.resource == SECRET and (texts := obj.pop("stringData", None)):
        obj = _merged(obj, {"data": {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}})
    stored = _in_version(obj, kind.resource.api_version)
    return obj if stored is obj else conform(stored, kind, strict=False)


def _in_version(obj, api_version):
    if obj["apiVersion"] == api_version:
        return obj
    return convert(obj, api_version) if api_version.startswith(names.GROUP) else obj | {"apiVersion": api_version}


def _authorize(rules, verb, place, query):
    target = f"{place.plural}/{place.subresource}".rstrip("/")
    name = place.name or (query.get("fieldSelector") or "").removeprefix("metadata.name=")
    if not any(
        verb in rule["verbs"]
        and place.group in rule["apiGroups"]
        and {target, "*"} & set(rule["resources"])
        and name in rule.get("resourceNames", [name])
        for rule in rules
    ):
        raise error_for(403, f'cannot {verb} resource "{target}" in API group "{place.group}"')


def _matches(selector, value_of):
    """Takes terms such as `key` and `key=value`."""
    terms = [re.fullmatch(r"([\w./-]+)(?:==?(.*))?", term).groups() for term in (selector or "").split(",") if term]
    return all(value_of(key) is not None and value in (None, value_of(key)) for key, value in terms)


def _merged(target, patch):
    """Returns the result of a JSON merge patch (RFC 7386)."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    changed = {field: _merged(target.get(field), value) for field, value in patch.items()}
    return {field: value for field, value in (target | changed).items() if value is not None}


def _with(mapping, field, source):
    """Returns `mapping` with that field as `source` has it, or lacks it."""
    return {key: value for key, value in (mapping | {field: source.get(field)}).items() if value is not None}
