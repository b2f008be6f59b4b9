"""Renders the field reference, docs/reference.md, from the same schemas as the CRDs."""

import json
from collections.abc import Iterator

from capmox_py.api import names
from capmox_py.api.base import Json
from capmox_py.api.kinds import MODELS
from capmox_py.api.schema import titled_schema

_HEAD = f"""\
# Field reference

<!-- hack/generate writes this page from the models in capmox_py/api. -->

This page lists every field of the kinds in `{names.API_VERSION}`. Required fields are in
**bold**. `kubectl explain` shows the same text, for example `kubectl explain proxmoxmachine.spec.network`.

A *host* is a Proxmox node, and a *guest* is any VM or container on it. A guest is *charged* the memory and CPU that the
scheduler counts against its host.

You can also use `{names.OLD_VERSION}`, which has only CAPMOX's fields. If you edit an object in that version, an
annotation keeps the newer fields.
"""


def field_reference() -> str:
    sections: dict[str, str] = {}
    lines = [_HEAD, " · ".join(_link(kind) for kind in MODELS[names.API_VERSION])]
    for model in MODELS[names.API_VERSION].values():
        _add_section(titled_schema(model), "##", sections)
    return "\n".join([*lines, *sections.values()]) + "\n"


def _add_section(schema: Json, level: str, sections: dict[str, str]) -> None:
    """Adds a table for this type, and one for each type below it that has none yet."""
    if schema["title"] in sections:
        return
    rows = list(_rows(schema))
    heading = ["", f"{level} {schema['title']}", "", *([schema["description"], ""] if level == "##" else [])]
    sections[schema["title"]] = "\n".join(
        [*heading, "| Field | Type | Meaning |", "|---|---|---|", *(_row(*row) for row in rows)]
    )
    for _, field, _ in rows:
        if "properties" in (element := field.get("items", field)):
            _add_section(element, "###", sections)


def _rows(schema: Json, prefix: str = "") -> Iterator[tuple[str, Json, bool]]:
    """Yields each field's path and schema, and whether it is required. A small object's fields are listed in place."""
    for name, field in schema["properties"].items():
        if "description" not in field or (name in ("apiVersion", "kind") and "metadata" in schema["properties"]):
            continue
        required = name in schema.get("required", ())
        if _is_small(field):
            yield prefix + name, {"type": "object", "description": field["description"]}, required
            yield from _rows(field, f"{prefix}{name}.")
        else:
            yield prefix + name, field, required


def _is_small(field: Json) -> bool:
    shared = field.get("title") in ("LabelSelector", "NameReference", "Resources", "NumaHints")
    return 0 < len(field.get("properties", ())) <= 3 and not shared


def _row(path: str, field: Json, required: bool) -> str:
    default = f", default `{json.dumps(field['default']).strip(chr(34))}`" if field.get("default", "") != "" else ""
    return f"| {f'**`{path}`**' if required else f'`{path}`'} | {_type(field)}{default} | {field['description']} |"


def _type(field: Json) -> str:
    if "properties" in field:
        return _link(field["title"])
    if "items" in field:
        return f"{'set' if field.get('x-kubernetes-list-type') == 'set' else 'list'} of {_type(field['items'])}"
    if "additionalProperties" in field:
        return f"map of {_type(field['additionalProperties'])}"
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"] if choice)
    if "type" not in field:
        return "quantity"
    if "minimum" not in field:
        return str(field["type"])
    return (
        f"integer {field['minimum']} to {field['maximum']}" if "maximum" in field else f"integer ≥ {field['minimum']}"
    )


def _link(title: str) -> str:
    return f"[{title}](#{title.lower()})"
