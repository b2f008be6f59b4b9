"""Turns a model's JSON Schema into the structural schema that a CRD takes."""

from functools import cache
from typing import Any

from capmox_py.api.base import Json, Model
from capmox_py.api.meta import Object

_RULES = "x-kubernetes-validations"


@cache
def titled_schema(model: type[Model]) -> Json:
    """The structural schema, but with each object's class name as its `title`. Callers must not change it."""
    document = model.model_json_schema()
    schema = _inline(document, document.pop("$defs", {}))
    if issubclass(model, Object):  # the API server owns the form of these three
        schema["properties"] |= {
            "apiVersion": {"type": "string", "description": "The group and version that this object is written in."},
            "kind": {"type": "string", "description": "The kind of this object."},
            "metadata": {"type": "object"},
        }
    return schema


def crd_schema(model: type[Model]) -> Json:
    return _untitled(titled_schema(model))


def prune(value: Any, schema: Json) -> Any:
    """A copy without the nulls and the fields that the schema lacks, as the API server would keep it."""
    if isinstance(value, list):
        return [prune(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields: Json = schema.get("properties") or dict.fromkeys(value, schema.get("additionalProperties", {}))
    return {key: prune(item, fields[key]) for key, item in value.items() if key in fields and item is not None}


def _inline(schema: Json, definitions: Json) -> Json:
    own = {key: value for key, value in schema.items() if value is not None}
    if {"type": "null"} in own.get("anyOf", ()):  # optional fields are absent, never null
        options = [option for option in own.pop("anyOf") if option != {"type": "null"}]
        return _inline(_overlay(options[0], own), definitions)
    if reference := own.pop("$ref", None):
        own.pop("title", None)
        return _inline(_overlay(definitions[reference.rpartition("/")[2]], own), definitions)
    if "properties" in own:
        own["properties"] = {name: _inline(field, definitions) for name, field in own["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(own.get(key), dict):
            own[key] = _inline(own[key], definitions)
    if "description" in own:
        own["description"] = " ".join(own["description"].split())
    return own


def _overlay(inner: Json, outer: Json) -> Json:
    """What a field says replaces what its type says, but the rules of both apply."""
    rules = inner.get(_RULES, []) + outer.get(_RULES, [])
    return inner | outer | ({_RULES: rules} if rules else {})


def _untitled(schema: Json) -> Json:
    own = {key: value for key, value in schema.items() if key != "title"}
    if "properties" in own:
        own["properties"] = {name: _untitled(field) for name, field in own["properties"].items()}
    return own | {key: _untitled(own[key]) for key in ("items", "additionalProperties") if key in own}
