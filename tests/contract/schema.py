"""Holds requests against the API schema that Proxmox publishes, from the file that PVE_API_SCHEMA names."""

import json
import os
import re
from functools import cache
from pathlib import Path

UNPUBLISHED = {
    "/cluster/replication",
    "/nodes/{node}/qemu/{vmid}/agent/get-osinfo",
    "/nodes/{node}/qemu/{vmid}/status/resume",
}
"""Calls of Proxmox that the excerpt of the schema lacks."""
_NUMBERS = {"integer": r"-?\d+", "number": r"-?\d+(\.\d+)?", "boolean": "[01]"}


def check_calls(simulator):
    """Fails if Proxmox would refuse a request that the simulator got for its form. Without the file, it passes."""
    if path := os.environ.get("PVE_API_SCHEMA"):
        routes = _published(path)[f"pve{simulator.spec.version}"]
        problems = {f"{c.method} {c.route}: {why}" for c in simulator.calls for why in problems_of(c, routes)}
        assert not problems, "\n".join(sorted(problems))


def problems_of(call, routes):
    method = routes.get(call.route, {}).get(call.method)
    if method is None:
        yield from [] if call.route in UNPUBLISHED else ["no such call"]
        return
    if "!" in call.caller and not method["allowtoken"]:
        yield "not for tokens"
    unrecorded = {"password": ""} if call.route == "/access/ticket" else {}
    yield from _fields(call.params | unrecorded, method["parameters"].get("properties", {}))


@cache
def _published(path):
    published = json.loads(Path(path).read_text())
    later = {route: methods for route, methods in published["meta"].items() if route.startswith("/")}
    return {version: later | published[version] for version in ("pve8", "pve9")}


def _fields(values, fields):
    for name, field in fields.items():
        if name not in values and not (field.get("optional") or "alias" in field or "default" in field):
            yield f"{name} is missing"
    for name, value in values.items():
        field = fields.get(name) or fields.get(re.sub(r"\d+$", "[n]", name))
        if field is None:
            yield f"{name} is unknown"
        elif field.get("requires", name) not in values:
            yield f"{name} needs {field['requires']}"
        else:
            for item in value if isinstance(value, list) else [value]:
                yield from (f"{name}: {why}" for why in _value(str(item), field.get("items", field)))


def _value(value, field):
    if isinstance(field.get("format"), dict):
        yield from _fields(_properties(value, field["format"]), field["format"])
    elif pattern := _NUMBERS.get(field.get("type")):
        low, high = float(field.get("minimum", "-inf")), float(field.get("maximum", "inf"))
        if not (re.fullmatch(pattern, value) and low <= float(value) <= high):
            yield f"{value} is no {field['type']} from {low} to {high}"
    elif value not in field.get("enum", [value]) or len(value) > field.get("maxLength", len(value)):
        yield f"{value} is not allowed"
    elif "pattern" in field and not re.fullmatch(field["pattern"].replace("(?^:", "(?:"), value):
        yield f"{value} does not match {field['pattern']}"


def _properties(text, fields):
    """A property string, such as `virtio=MAC,bridge=vmbr0`, under the keys that its short forms stand for."""
    found = {}
    for key, equals, value in (part.partition("=") for part in text.split(",")):
        if not equals:
            key, value = next(name for name, field in fields.items() if field.get("default_key")), key
        field = fields.get(key, {})
        found |= {field.get("alias", key): value} | ({field["keyAlias"]: key} if "keyAlias" in field else {})
    return found
