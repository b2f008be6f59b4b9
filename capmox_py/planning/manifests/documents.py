"""From a file to plain data, read as kubectl reads it, and within limits."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from capmox_py.planning.messages import InputError, Notify

MAX_FILE_MIB = 32
MAX_DEPTH = 100
MAX_VALUES = 1_000_000  # in one file, with each alias counted as all that it stands for

STDIN = Path("-")
VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}")

# JSON may write a character such as an emoji as two escapes, which YAML refuses.
_ESCAPE = re.compile(rb"(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})|\\.")
_TAG = "tag:yaml.org,2002:"
# Kubernetes' reader has no dates and no base 60, takes y and n for booleans, and needs no point in 1e3.
_SCALARS = {
    "null": "|~|null|Null|NULL",
    "bool": "[yYnN]|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
    "int": r"[-+]?(0b[01][01_]*|0o?[0-7][0-7_]*|0x[0-9a-fA-F][0-9a-fA-F_]*|0|[1-9][0-9_]{0,30})",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}
_PATTERNS = [(_TAG + kind, re.compile(f"({pattern})$")) for kind, pattern in _SCALARS.items()]
RESOLVERS = dict.fromkeys(["", *"~nNyYtTfFoO+-.0123456789<"], _PATTERNS)  # by first character; all else is text

# What pasting leaves in a line, for which the parser's own words do not name the cause.
_HABITS = {
    r"^ *\t": "is indented with a tab; YAML takes only spaces",
    r"^```": "is a Markdown fence; remove it",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = RESOLVERS
    bool_values = yaml.CSafeLoader.bool_values | {"y": True, "n": False}

    def construct_number(self, node: yaml.ScalarNode) -> int | float:
        """Manifests reach the API server as JSON, where 4.0 is 4."""
        number = self.construct_yaml_float(node)
        return int(number) if number.is_integer() else number

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Keys are text, as in JSON."""
        self.flatten_mapping(node)
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be text; quote braces", problem_mark=key.start_mark)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


_Loader.add_constructor(_TAG + "float", _Loader.construct_number)


class Dumper(yaml.SafeDumper):
    """Quotes what Kubernetes would not read as text, such as a host named `y`."""

    yaml_implicit_resolvers = RESOLVERS

    def ignore_aliases(self, data: object) -> bool:
        return True


def as_yaml(document: object) -> str:
    """Returns YAML that reads back as it was written, with each innermost list or mapping on one line."""
    return yaml.dump(document, Dumper=Dumper, sort_keys=False, default_flow_style=None, width=120)


def name_of(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


def read_documents(path: Path, notify: Notify) -> list[Any]:
    """Returns the file's documents. An empty one is None."""
    data = read_bytes(path)
    if data.lstrip().startswith(b"{"):  # kubectl takes it for JSON
        data = _ESCAPE.sub(lambda found: json.loads(b'"%s"' % found[0]).encode() if found[1] else found[0], data)
    try:
        _check_limits(data)
        roots = list(yaml.compose_all(data, _Loader))
        for key in (key for root in roots for key in _repeated_keys(root)):
            where = f"{name_of(path)}: line {key.start_mark.line + 1}"
            notify("warning", f"{where}: {key.value} is given again; as for kubectl, only the last one counts")
        return [_Loader(b"").construct_document(root) for root in roots]
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{name_of(path)}: {_explained(error, data)}") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:  # from a tag such as !!int
        reason = f"{error.reason}; save it as UTF-8" if isinstance(error, yaml.reader.ReaderError) else error
        raise InputError(f"{name_of(path)}: is not YAML or JSON: {reason}") from error


def unfilled(variable: str) -> str:
    return f"${{{variable}}} is not filled in; run the file through `clusterctl generate yaml`"


def shown(value: object) -> str:
    """A value as a message quotes it."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    quoted = json.dumps(value, default=str, ensure_ascii=False)
    return quoted if len(quoted) <= 60 else f"{quoted[:57]}..."


def read_bytes(path: Path) -> bytes:
    limit = MAX_FILE_MIB * 2**20
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with path.open("rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {name_of(path)}: {error.strerror}") from error
    if len(data) > limit:
        raise InputError(f"{name_of(path)}: is larger than the limit of {MAX_FILE_MIB} MiB")
    return data


def _check_limits(data: bytes) -> None:
    """Checks the parser's events, before anything is built. An alias counts as all that it stands for."""
    count = 0
    open_collections: list[tuple[str | None, int]] = []  # anchor, and the count at the start
    heights = [0]  # how many levels lie below the document, and below each open collection
    anchors: dict[str | None, tuple[int, int]] = {}  # each one's size and height
    for event in yaml.parse(data, _Loader):
        problem, size, height = None, 1, 0
        if isinstance(event, yaml.AliasEvent):
            size, height = anchors.get(event.anchor, (1, 0))
            if any(anchor == event.anchor for anchor, _ in open_collections):
                problem = f"the alias *{event.anchor} is inside its own anchor"
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            heights.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            size, height = 0, heights.pop() + 1
            anchors[anchor] = count - start, height
        count += size
        heights[-1] = max(heights[-1], height)
        if len(open_collections) + height > MAX_DEPTH:
            problem = f"is nested deeper than the limit of {MAX_DEPTH} levels"
        if count > MAX_VALUES:
            problem = f"has more than the limit of {MAX_VALUES:,} values, counting what aliases stand for"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def _repeated_keys(node: yaml.Node) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _repeated_keys(item)
    elif isinstance(node, yaml.MappingNode):
        seen: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if key.tag == _TAG + "str" and seen.setdefault(key.value, key) is not key:
                yield key
            yield from _repeated_keys(value)


def _explained(error: yaml.MarkedYAMLError, data: bytes) -> str:
    """A variable's braces break the syntax inside `[...]` and `{...}`, and the parser's words do not say so."""
    assert error.problem_mark
    number = error.problem_mark.line
    line = b"".join(data.splitlines()[number : number + 1]).decode(errors="replace")
    if variable := VARIABLE.search(line):
        return f"line {number + 1}: {unfilled(variable[1])}"
    if habit := next((advice for pattern, advice in _HABITS.items() if re.search(pattern, line)), None):
        return f"line {number + 1}: {habit}"
    if pasted := re.search(rb"(?m)(^ *|:)\xc2\xa0", b"\n".join(data.splitlines()[: number + 1])):
        number = pasted.string.count(b"\n", 0, pasted.end())  # the parser stumbles only on a later line
        return f"line {number + 1}: has a no-break space; replace it with a plain one"
    context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    return f"line {number + 1}: {error.problem}{context}"
