"""A model's refusal in words for the file's author: the field, what is wrong with it, and what was probably meant."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from capmox_py.planning.manifests.documents import VARIABLE, shown, unfilled

_SHOWN_PROBLEMS = 5
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text in quotes",
    "list": "a list",
    "dict": "a mapping",
    "model": "a mapping",
}

Location = Sequence[str | int]


def problems_in(error: ValidationError, model: type[BaseModel]) -> list[str]:
    """A misspelt field is told once, and not also as a missing one."""
    details, problems, meant = error.errors(), [], set()
    for detail in (detail for detail in details if detail["type"] == "extra_forbidden"):
        *parent, name = detail["loc"]
        guess = nearest(str(name), _fields_at(parent, model))
        meant.add((*parent, guess))
        problems.append(_at(detail["loc"], f"unknown field{did_you_mean(guess)}"))
    others = (detail for detail in details if detail["type"] != "extra_forbidden" and detail["loc"] not in meant)
    return problems + [_at(detail["loc"], _complaint(detail)) for detail in others]


def unfilled_variables(value: Any, location: Location = ()) -> Iterator[str]:
    """Notes and annotations are free text, in which a `${` can be meant."""
    if isinstance(value, str) and (variable := VARIABLE.search(value)):
        yield _at(location, unfilled(variable[1]))
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if step not in ("description", "annotations", "status", "managedFields"):
                yield from unfilled_variables(item, (*location, step))


def in_one_line(problems: Sequence[str]) -> str:
    rest = len(problems) - _SHOWN_PROBLEMS
    return "; ".join(problems[:_SHOWN_PROBLEMS]) + (f"; and {rest} more" if rest > 0 else "")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {each.lower(): each for each in known}
    matches = difflib.get_close_matches(name.lower()[:256], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(guess: str | None) -> str:
    return f" (did you mean {guess}?)" if guess else ""


def _at(location: Location, complaint: str) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")
    return f"{path}: {complaint}" if path else complaint


def _complaint(detail: ErrorDetails) -> str:
    kind, value = detail["type"], detail["input"]
    if kind == "missing":
        return "is required"
    subject, _, failure = kind.partition("_")
    if subject in _EXPECTED and failure in ("type", "parsing", "from_float"):
        return f"must be {_EXPECTED[subject]}, not {shown(value)}{_advice(subject, value)}"
    message = detail["msg"].removeprefix("Value error, ")
    for opening in ("Input should ", "String should ", "List should "):
        if message.startswith(opening):
            message = f"must {message.removeprefix(opening)}"
            return message if isinstance(value, list) else f"{message}, not {shown(value)}"
    return message


def _advice(subject: str, value: object) -> str:
    if subject not in ("int", "float") or not isinstance(value, str) or not value[:1].isdigit():
        return ""
    if value.endswith("%"):
        return " (leave out the % sign)"
    return " (leave out the quotes)" if value.isdigit() else " (write digits only, in the field's own unit)"


def _fields_at(location: Location, model: type[BaseModel]) -> list[str]:
    document = model.model_json_schema()

    def resolved(schema: dict[str, Any]) -> dict[str, Any]:
        schema = schema.get("anyOf", [schema])[0]
        return resolved(document["$defs"][schema["$ref"].rpartition("/")[2]]) if "$ref" in schema else schema

    schema = resolved(document)
    for step in location:
        field = schema.get("properties", {}).get(step) or schema.get("additionalProperties")
        schema = resolved((schema.get("items") if isinstance(step, int) else field) or {})
    return list(schema.get("properties", ()))
