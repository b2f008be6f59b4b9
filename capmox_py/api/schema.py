"""Turns a model's JSON Schema into the structural schema that a CRD takes."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ModelSchema

from capmox_py.api.base import CEL_RULES, Json, Model, overlay
from capmox_py.api.meta import Object


@cache
def titled_schema(model: type[Model]) -> Json:
    """Returns the structural schema, with each object's class name as its `title`. Callers must not change it."""
    document = model.model_json_schema(schema_generator=_Generator)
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
    """Returns a copy without the nulls and the fields that the schema lacks, as the API server would keep it."""
    if isinstance(value, list):
        return [prune(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields: Json = schema.get("properties") or dict.fromkeys(value, schema.get("additionalProperties", {}))
    return {key: prune(item, fields[key]) for key, item in value.items() if key in fields and item is not None}


class _Generator(GenerateJsonSchema):
    """Adds each model's `rules`, and its fields' docstrings as their descriptions."""

    def model_schema(self, schema: ModelSchema) -> Json:
        model, own = schema["cls"], super().model_schema(schema)
        for base in reversed(model.__mro__[: model.__mro__.index(Model)]):
            for name, text in _field_docstrings(base.__module__).get(base.__name__, {}).items():
                own["properties"][model.model_fields[name].alias]["description"] = text
        for rule in model.rules:
            own = overlay(own, rule.keywords)
        return own


@cache
def _field_docstrings(module: str) -> dict[str, dict[str, str]]:
    """Returns them by class and field. pydantic can read them too, but at import, which more than doubles its time."""
    return {
        model.name: {
            ast.unparse(field.target): ast.literal_eval(after.value)
            for field, after in pairwise(model.body)
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
        }
        for model in ast.parse(inspect.getsource(sys.modules[module])).body
        if isinstance(model, ast.ClassDef)
    }


def _inline(schema: Json, definitions: Json) -> Json:
    own = {key: value for key, value in schema.items() if value is not None}
    if {"type": "null"} in own.get("anyOf", ()):  # optional fields are absent, never null
        options = [option for option in own.pop("anyOf") if option != {"type": "null"}]
        return _inline(overlay(options[0], own), definitions)
    if reference := own.pop("$ref", None):
        own.pop("title", None)
        return _inline(overlay(definitions[reference.rpartition("/")[2]], own), definitions)
    if "properties" in own:
        own["properties"] = {name: _inline(field, definitions) for name, field in own["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(own.get(key), dict):
            own[key] = _inline(own[key], definitions)
    if "description" in own:
        own["description"] = " ".join(own["description"].split())
    return own


def _for_crd(schema: Json, transition_rules: bool) -> Json:
    own = {key: value for key, value in schema.items() if key not in ("title", CEL_RULES)}
    if rules := [rule for rule in schema.get(CEL_RULES, ()) if transition_rules or "oldSelf" not in rule["rule"]]:
        own[CEL_RULES] = rules
    if "properties" in own:
        own["properties"] = {name: _for_crd(field, transition_rules) for name, field in own["properties"].items()}
    return own | {key: _for_crd(own[key], transition_rules) for key in ("items", "additionalProperties") if key in own}
