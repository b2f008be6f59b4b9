"""Changes to objects: edit a copy, then send what differs."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from capmox_py.kube.conditions import set_condition
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Object, dig, finalizers_of, labels_of, owner_reference, owners_of
from capmox_py.kube.patches import merge_patch


@contextmanager
def editing(informer: Informer, obj: Object) -> Iterator[None]:
    """Writes what the block has changed in `obj`, which is current afterwards. Raises Conflict if it was stale."""
    before = copy.deepcopy(obj)
    yield
    changes = merge_patch(before, obj)
    status = {"status": changes.pop("status")} if "status" in changes else {}
    written = informer.patch(before, changes, precondition=True)
    obj.update(informer.patch(written, status, precondition=True, subresource="status"))


def section(obj: Object, *path: str) -> Object:
    """The dict at that path, created if need be."""
    for field in path:
        obj = obj.setdefault(field, {})
    return obj


def add_labels(obj: Object, labels: dict[str, str]) -> None:
    obj["metadata"]["labels"] = labels_of(obj) | labels


def add_finalizer(obj: Object, finalizer: str) -> None:
    if finalizer not in finalizers_of(obj):
        obj["metadata"]["finalizers"] = [*finalizers_of(obj), finalizer]


def release(informer: Informer, obj: Object, finalizer: str) -> None:
    if finalizer in finalizers_of(obj):
        with editing(informer, obj):
            obj["metadata"]["finalizers"].remove(finalizer)


def add_owner(obj: Object, owner: Object, *, controller: bool, instead_of: tuple[str, ...] = ()) -> None:
    """Also drops references to an earlier object of the owner's name, and to the kinds in `instead_of`."""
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
