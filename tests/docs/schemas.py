"""Holds a part of an object against the CRDs. The API server can judge only whole ones."""

import re
from functools import cache

from capmox_py.api.crd import crds
from tests import upstream

ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
_STRINGS = {"type": "object", "additionalProperties": {"type": "string"}}
_METADATA = {"name": {"type": "string"}, "namespace": {"type": "string"}, "labels": _STRINGS, "annotations": _STRINGS}
_TYPES = {
    "object": [dict],
    "array": [list],
    "string": [str],
    "integer": [int],
    "number": [int, float],
    "boolean": [bool],
}


@cache
def _crds(ours):
    return crds({"url": "unused"}) if ours else upstream.cluster_api_crds()


def crd_of(name, *, or_stand_in=False):
    """Returns the CRD of a kind, by any name that kubectl takes. Cluster API's need CAPMOX_UPSTREAM."""
    is_ours = name.lower().startswith("proxmox")
    if not (is_ours or or_stand_in):
        upstream.folder()
    for crd in _crds(is_ours):
        names = crd["spec"]["names"]
        if name.lower().partition(".")[0] in (names["kind"].lower(), names["plural"], *names.get("shortNames", ())):
            return crd
    raise AssertionError(f"there is no kind {name}")


def schema_of(kind):
    return _stored(crd_of(kind))


def field_of(schema, path):
    """Returns the schema of a field such as `spec.template.spec`."""
    for name in filter(None, path.split(".")):
        schema = _member(schema.get("items", schema), name)
        assert schema, f"there is no field {name} in {path}"
    return schema


@cache
def every_mapping(ours):
    """Returns the schema of each mapping, at any depth, in our kinds or in Cluster API's."""
    if not ours:
        upstream.folder()
    found = [_stored(crd) for crd in _crds(ours)]
    for schema in found:
        inner = (each.get("items", each) for each in schema["properties"].values())
        found += (each for each in inner if "properties" in each)
    return found


def problems(value, schema, path="", *, is_whole=False):
    """Yields what is wrong with the value. It may lack required fields, except in a list, which is never merged."""
    if schema is ANYTHING or (value is None and not is_whole):
        return
    if "type" in schema and type(value) not in _TYPES[schema["type"]]:
        yield f"{path}: must be of the type {schema['type']}"
    elif isinstance(value, dict):
        yield from (
            f"{path}.{name}: is required" for name in schema.get("required", ()) if is_whole and name not in value
        )
        for name, member in value.items():
            inner, at = _member(schema, name), f"{path}.{name}"
            yield from problems(member, inner, at, is_whole=is_whole) if inner else [f"{at}: is no field"]
    elif isinstance(value, list):
        yield from (each for item in value for each in problems(item, schema["items"], f"{path}[]", is_whole=True))
    elif not _is_allowed(value, schema):
        yield f"{path}: cannot be {value!r}"


def _is_allowed(value, schema):
    if isinstance(value, str):
        pattern = schema.get("pattern", "")  # Go takes a flag anywhere in it, and Python only at its start
        pattern = f"(?i){pattern.replace('(?i)', '')}" if "(?i)" in pattern else pattern
        return value in schema.get("enum", [value]) and re.search(pattern, value)
    return schema.get("minimum", value) <= value <= schema.get("maximum", value)


def _member(schema, name):
    others = schema.get("additionalProperties") or (ANYTHING if ANYTHING.items() <= schema.items() else None)
    return schema.get("properties", {}).get(name, others)


def _stored(crd):
    [schema] = [version["schema"]["openAPIV3Schema"] for version in crd["spec"]["versions"] if version["storage"]]
    return schema | {"properties": schema["properties"] | {"metadata": {"type": "object", "properties": _METADATA}}}
