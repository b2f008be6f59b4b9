"""Reads a kubectl command, and checks the kinds, names, fields and keys in it."""

import json
import re
from typing import NamedTuple

import yaml

from tests.docs.commands import is_placeholder
from tests.docs.project import is_in_source
from tests.docs.schemas import crd_of, field_of, problems, schema_of

_WITH_VALUE = r"-[cfklnop]|--(field-selector|for|kubeconfig|patch-file|replicas|sort-by|tail|timeout|type)"
_SWITCHES = r"-[Aw]|--(all|overwrite|server-side|watch)"
_VERBS = r"annotate|apply|create|delete|describe|edit|explain|get|label|logs|patch|rollout|scale|set|wait"
_STRINGS = {"type": "object", "additionalProperties": {"type": "string"}}
_WITH_DATA = {"type": "object", "properties": {"data": _STRINGS, "stringData": _STRINGS}}
BUILT_IN = {"configmap": _WITH_DATA, "secret": _WITH_DATA, "deployment": {}, "event": {}, "node": {}, "pod": {}}


class Kubectl(NamedTuple):
    verb: list[str]  # two words for `rollout` and `set`
    targets: list[tuple[str, str]]  # each a kind, and a name or ""
    settings: list[str]  # KEY=VALUE, or KEY- to remove one
    flags: dict[str, str | None]


def parse(words):
    rest, flags, words = [], {}, iter(words[1:])
    for word in words:
        name, _, value = word.partition("=")
        if word.startswith("-"):
            assert re.fullmatch(f"{_WITH_VALUE}|{_SWITCHES}", name), f"these tests do not know the flag {name}"
            flags[name] = (value or next(words)) if re.fullmatch(_WITH_VALUE, name) else None
        else:
            rest.append(word)
    assert re.fullmatch(_VERBS, rest[0]), f"these tests do not know the verb {rest[0]}"
    verb = rest[: 2 if rest[0] in ("rollout", "set") else 1]
    settings = [word for word in rest if "=" in word or word.endswith("-")]
    named = [word for word in rest[len(verb) :] if word not in settings]
    if named and "/" not in named[0]:
        named = [f"{kind}/{name}" for kind in named[0].split(",") for name in named[1:] or [""]]
    return Kubectl(verb, [tuple(word.split("/")) for word in named], settings, flags)


def check(words):
    verb, targets, settings, flags = parse(words)
    for kind, name in targets:
        schema = BUILT_IN[kind.removesuffix("s")] if kind.removesuffix("s") in BUILT_IN else schema_of(kind)
        if verb == ["explain"]:
            field_of(schema, kind.partition(".")[2])
        if name and flags.get("-n") == "capmox-py-system" and not is_placeholder(name):
            assert is_in_source(name), f"the release has no {name}"
        if "-p" in flags:
            _check_patch(flags["-p"], flags.get("--type"), schema)
        if "." in (columns := flags.get("-o", "")):
            _check_paths(columns, schema)
        if condition := flags.get("--for", "").partition("condition=")[2]:
            assert not crd_of(kind)["spec"]["names"]["kind"].startswith("Proxmox") or is_in_source(f'"{condition}"')
    for key in re.findall(
        r"[\w.-]+\.x-k8s\.io/[\w-]*\w", " ".join([*settings, flags.get("-l", ""), flags.get("-p", "")])
    ):
        assert is_in_source(key) or is_in_source(f'"{key.removeprefix("capmox-py.cluster.x-k8s.io/")}"'), key


def _check_patch(text, patch_type, schema):
    if patch_type != "json":
        assert list(problems(yaml.safe_load(text), schema)) == []
        return
    for operation in json.loads(text):
        assert operation["op"] in ("add", "remove", "replace", "test")
        path, index = re.fullmatch(r"(.*?)(/-|/\d+)?", operation["path"]).groups()
        field = field_of(schema, re.sub(r"/(\d+/)?", ".", path))
        if operation["op"] != "remove":
            assert list(problems(operation["value"], field["items"] if index else field, path, is_whole=True)) == []


def _check_paths(columns, schema):
    """Checks the fields in `-o jsonpath=` and `-o custom-columns=`."""
    for path in re.findall(r"\.(?:spec|status)[\w.]*", re.sub(r"\[.*?\]", "", columns)):
        field_of(schema, path)
