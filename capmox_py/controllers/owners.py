"""Ties claims, pools and leftovers to their owners. A restore drops owner references, or leaves stale UIDs in them."""

from capmox_py.api import names
from capmox_py.controllers.cache import cluster_key
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Object, is_deleting, labels_of, owner_reference, owners_of


def inherited_labels(obj: Object) -> dict[str, str]:
    """Returns the labels that put a new object into this one's cluster, and under its watch filter."""
    cluster, watch_filter = cluster_key(obj), labels_of(obj).get(names.WATCH_FILTER_LABEL)
    labels = {names.CLUSTER_NAME_LABEL: cluster.name if cluster else None, names.WATCH_FILTER_LABEL: watch_filter}
    return {label: value for label, value in labels.items() if value}


def is_owned_by(dependent: Object, owner: Object) -> bool:
    return any(each["uid"] == owner["metadata"]["uid"] for each in owners_of(dependent))


def own(informer: Informer, dependent: Object, owner: Object) -> Object:
    """Returns the dependent, with `owner` as its controller in place of any other, or of an earlier one of its kind."""
    if is_deleting(dependent) or is_owned_by(dependent, owner):
        return dependent
    others = [each for each in owners_of(dependent) if each["kind"] != owner["kind"] and not each.get("controller")]
    references = [*others, owner_reference(owner, controller=True)]
    return informer.patch(dependent, {"metadata": {"ownerReferences": references}}, precondition=True)
