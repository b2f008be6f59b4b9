"""Makes an object the owner of its claims and pools again. A restore drops their owners, or leaves stale UIDs."""

from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Object, is_deleting, owner_reference, owners_of


def is_owned_by(dependent: Object, owner: Object) -> bool:
    return any(each["uid"] == owner["metadata"]["uid"] for each in owners_of(dependent))


def own(informer: Informer, dependent: Object, owner: Object) -> Object:
    """Returns the dependent, with `owner` as its controller in place of any other, or of an earlier one of its kind."""
    if is_deleting(dependent) or is_owned_by(dependent, owner):
        return dependent
    others = [each for each in owners_of(dependent) if each["kind"] != owner["kind"] and not each.get("controller")]
    references = [*others, owner_reference(owner, controller=True)]
    return informer.patch(dependent, {"metadata": {"ownerReferences": references}}, precondition=True)
