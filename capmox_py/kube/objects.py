"""Kubernetes objects are plain dicts, as the API server sends them. These functions read the parts that all share."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

Object = dict[str, Any]


class Key(NamedTuple):
    """Names an object among those of its kind. A cluster-scoped object has the namespace ""."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def dig(obj: Any, *path: str, default: Any = None) -> Any:
    """Returns the value at a path of fields, or `default` if any of them is absent or null."""
    for field in path:
        obj = obj.get(field) if isinstance(obj, dict) else None
    return default if obj is None else obj


def key_of(obj: Object) -> Key:
    return Key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def labels_of(obj: Object) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def annotations_of(obj: Object) -> dict[str, str]:
    return dict(dig(obj, "metadata", "annotations", default={}))


def finalizers_of(obj: Object) -> list[str]:
    return list(dig(obj, "metadata", "finalizers", default=[]))


def owners_of(obj: Object) -> list[Object]:
    return list(dig(obj, "metadata", "ownerReferences", default=[]))


def is_deleting(obj: Object) -> bool:
    return dig(obj, "metadata", "deletionTimestamp") is not None


def group_of(obj: Object) -> str:
    """Returns the API group of an object, or of the object that a reference names."""
    return str(obj.get("apiGroup") or obj.get("apiVersion", "").rpartition("/")[0])


def owner_of(obj: Object, group: str, kind: str) -> Object | None:
    """Returns the first owner reference to that kind, in whichever API version."""
    return next((ref for ref in owners_of(obj) if ref["kind"] == kind and group_of(ref) == group), None)


def owner_reference(obj: Object, controller: bool) -> Object:
    """Returns a reference that makes `obj` the owner of whatever carries it."""
    reference = {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "name": obj["metadata"]["name"],
        "uid": obj["metadata"]["uid"],
    }
    return reference | {"controller": True, "blockOwnerDeletion": True} if controller else reference


def timestamp(moment: datetime) -> str:
    """Returns a time as Kubernetes writes it: UTC, in whole seconds."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
