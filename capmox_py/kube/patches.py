"""Patches that name only what changed, and so leave other writers' fields alone."""

from capmox_py.kube.objects import Object


def merge_patch(old: Object, new: Object) -> Object:
    """Returns the smallest JSON merge patch (RFC 7386) from `old` to `new`. Null counts as absent.

    A list is replaced whole, so send a change to one that others write too, such as finalizers, with a precondition.
    """
    patch: Object = {field: None for field, value in old.items() if value is not None and field not in new}
    for field, value in new.items():
        before = old.get(field)
        if isinstance(before, dict) and isinstance(value, dict):
            if changes := merge_patch(before, value):
                patch[field] = changes
        elif value != before:
            patch[field] = value
    return patch
