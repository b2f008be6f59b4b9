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


def crd_schema(model: type[Model], *, transition_rules: bool = True) -> Json:
    """Returns the schema for a CRD. Transition rules are those that compare a value with the stored one."""
    return _for_crd(titled_schema(model), transition_rules)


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


def _for_crd(schema: Json, transition_rules: bool) -> Json:
    own = {key: value for key, value in schema.items() if key != "title"}
    if _RULES in own:
        own[_RULES] = [rule for rule in own[_RULES] if transition_rules or "oldSelf" not in rule["rule"]]
        if not own[_RULES]:
            del own[_RULES]
    if "properties" in own:
        own["properties"] = {name: _for_crd(field, transition_rules) for name, field in own["properties"].items()}
    return own | {key: _for_crd(own[key], transition_rules) for key in ("items", "additionalProperties") if key in own}
