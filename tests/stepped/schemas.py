"""What the API server does to an object on its way in: pruning, defaults, validation and our admission webhook."""

from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from capmox_py.api import names
from capmox_py.api.crd import crds
from capmox_py.api.kinds import MODELS
from capmox_py.api.validation import describe
from capmox_py.kube.errors import error_for
from capmox_py.kube.resources import EVENT, LEASE, NAMESPACE, SECRET, Resource
from capmox_py.webhooks import admission
from tests.upstream import cluster_api_crds

_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}


class Kind(NamedTuple):
    resource: Resource  # in its storage version
    schemas: dict  # by API version
    has_status: bool = False
    is_custom: bool = False


@cache
def served_kinds():
    """Returns the kinds that the `api_server` fixture serves and the controller or core uses, by group and plural."""
    kinds = [Kind(each, {each.api_version: _ANYTHING}) for each in (EVENT, LEASE, NAMESPACE, SECRET)]
    kinds += map(kind_of, [*crds({"url": "unused"}), *cluster_api_crds()])
    return {(kind.resource.group, kind.resource.plural): kind for kind in kinds}


def kind_of(crd):
    spec = crd["spec"]
    [stored] = [version for version in spec["versions"] if version["storage"]]
    kind, plural = spec["names"]["kind"], spec["names"]["plural"]
    resource = Resource(spec["group"], stored["name"], kind, plural, spec["scope"] == "Namespaced")
    schemas = {f"{spec['group']}/{each['name']}": each["schema"]["openAPIV3Schema"] for each in spec["versions"]}
    return Kind(resource, schemas, "status" in stored.get("subresources", {}), is_custom=True)


def conform(obj, kind, strict):
    """Returns the object without nulls and with its defaults. An unknown field is dropped or, if `strict`, refused."""
    unknown = []
    body = _conform(obj | {"metadata": {}}, kind.schemas[obj["apiVersion"]], "", unknown)
    if unknown and strict:
        raise error_for(400, f"strict decoding error: unknown field {', '.join(unknown)}")
    return body | {"metadata": {key: value for key, value in obj["metadata"].items() if value not in (None, [], {})}}


def _conform(value, schema, path, unknown):
    if isinstance(value, list):
        return [_conform(item, schema.get("items", _ANYTHING), path, unknown) for item in value]
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    others = schema.get("additionalProperties") or (_ANYTHING if _ANYTHING.items() <= schema.items() else None)
    defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
    kept = {}
    for name, item in (defaults | {name: item for name, item in value.items() if item is not None}).items():
        if (field := fields.get(name, others)) is None:
            unknown.append(f"{path}.{name}")
        else:
            kept[name] = _conform(item, field, f"{path}.{name}", unknown)
    return kept


def validate(obj, old, kind):
    """Raises if one of our objects would be refused. Others' kinds are not checked."""
    if obj["apiVersion"] != names.API_VERSION or obj["kind"] not in MODELS[names.API_VERSION]:
        return
    if not old or obj.get("spec") != old.get("spec"):
        if changed := list(_immutable_changes(obj, old, kind.schemas[names.API_VERSION], "")):
            raise error_for(422, f"{', '.join(changed)}: cannot be changed")
        if problems := admission.review(obj["kind"], {"object": obj, "oldObject": old}).problems:
            raise error_for(400, "; ".join(problems))
    if old and obj.get("status") != old.get("status"):
        try:
            _status_model(obj["kind"]).validate_python(obj.get("status"))
        except ValidationError as error:
            raise error_for(422, f"status: {'; '.join(describe(error))}") from None


def _immutable_changes(new, old, schema, path):
    if new is None or old is None or new == old:
        return
    if any(rule["rule"] == "self == oldSelf" for rule in schema.get("x-kubernetes-validations", ())):
        yield path.lstrip(".")
    for name, field in schema.get("properties", {}).items():
        yield from _immutable_changes(new.get(name), old.get(name), field, f"{path}.{name}")


@cache
def _status_model(kind):
    return TypeAdapter(MODELS[names.API_VERSION][kind].model_fields["status"].annotation)
