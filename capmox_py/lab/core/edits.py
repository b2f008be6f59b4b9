"""Changes to objects: edit a copy, then send what differs."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from capmox_py.kube.conditions import set_condition
from capmox_py.kube.objects import Object, dig, finalizers_of, is_deleting, labels_of, owner_reference, owners_of
from capmox_py.kube.patches import merge_patch
from capmox_py.lab.core.caches import Caches


@contextmanager
def editing(caches: Caches, obj: Object) -> Iterator[None]:
    """Writes what the block has changed in `obj`, which is current afterwards. Raises Conflict if it was stale."""
    before = json.loads(json.dumps(obj))  # several times as fast as deepcopy
    yield
    if obj != before:
        cache, changes = caches.of_kind(obj["kind"]), merge_patch(before, obj)
        status = {"status": changes.pop("status")} if "status" in changes else {}
        written = cache.patch(before, changes, precondition=True)
        obj.update(cache.patch(written, status, precondition=True, subresource="status"))


def delete(caches: Caches, objects: Iterable[Object]) -> None:
    """Deletes those that are not being deleted yet."""
    for obj in objects:
        if not is_deleting(obj):
            caches.of_kind(obj["kind"]).delete(obj)


def section(obj: Object, *path: str) -> Object:
    """Returns the dict at that path, created if need be."""
    for field in path:
        obj = obj.setdefault(field, {})
    return obj


def add_labels(obj: Object, labels: dict[str, str]) -> None:
    obj["metadata"]["labels"] = labels_of(obj) | labels


def add_finalizer(obj: Object, finalizer: str) -> None:
    if finalizer not in finalizers_of(obj):
        obj["metadata"]["finalizers"] = [*finalizers_of(obj), finalizer]


def remove_finalizer(caches: Caches, obj: Object, finalizer: str) -> None:
    if finalizer in finalizers_of(obj):
        with editing(caches, obj):
            obj["metadata"]["finalizers"].remove(finalizer)


def add_owner(obj: Object, owner: Object, *, controller: bool, instead_of: tuple[str, ...] = ()) -> None:
    """Adds an owner, and drops references to an earlier object of its name and to the kinds in `instead_of`."""
    new = owner_reference(owner, controller)
    if new not in owners_of(obj):
        others = [ref for ref in owners_of(obj) if (ref["kind"], ref["name"]) != (new["kind"], new["name"])]
        obj["metadata"]["ownerReferences"] = [*(ref for ref in others if ref["kind"] not in instead_of), new]


def report(obj: Object, type: str, status: bool | str, reason: str, message: str = "") -> None:
    conditions = dig(obj, "status", "conditions", default=[])
    generation = obj["metadata"]["generation"]
    section(obj, "status")["conditions"] = set_condition(
        conditions, type, status, reason, message, generation, datetime.now(UTC)
    )
