"""Parameter validation, with the rules and the texts of Proxmox's JSON schema checker."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from capmox_py.lab.pve import properties

MISSING = "property is missing and it is not optional"
UNKNOWN = "property is not defined in schema and the schema does not allow additional properties"
_SYNTAX = {"boolean": r"[01]", "integer": r"[+-]?\d+", "number": r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"}

Format = Callable[[str], None]
"""Raises ValueError with Proxmox's detail if the text is malformed."""


@dataclass(frozen=True)
class Field:
    type: str = "string"
    required: bool = False
    minimum: int | None = None
    maximum: int | None = None
    max_length: int | None = None
    pattern: str | None = None
    enum: tuple[str, ...] = ()
    format: Format | None = None
    requires: str | None = None
    since: int = 8
    """The first major version that knows the parameter."""
    only_in_8: tuple[str, ...] = ()
    only_in_9: tuple[str, ...] = ()
    """The words of `enum` that the other version lacks."""

    def of_version(self, version: int) -> "Field":
        lacking = self.only_in_9 if version < 9 else self.only_in_8
        return replace(self, enum=tuple(word for word in self.enum if word not in lacking)) if lacking else self

    def check(self, raw: object) -> Any:
        """Returns `raw` in this field's type, or raises ValueError."""
        if self.type == "array":
            return [str(item) for item in raw] if isinstance(raw, list) else [str(raw)]
        if isinstance(raw, list | dict):
            raise ValueError(f"type check ('{self.type}') failed - got {'ARRAY' if isinstance(raw, list) else 'HASH'}")
        text = str(int(raw) if isinstance(raw, bool) else raw)
        if self.type == "string":
            return self._check_text(text)
        if not re.fullmatch(_SYNTAX[self.type], text):
            raise ValueError(f"type check ('{self.type}') failed - got '{text}'")
        number = int(text) if text.lstrip("+-").isdigit() else float(text)
        if self.minimum is not None and number < self.minimum:
            raise ValueError(f"value must have a minimum value of {self.minimum}")
        if self.maximum is not None and number > self.maximum:
            raise ValueError(f"value must have a maximum value of {self.maximum}")
        return number

    def _check_text(self, text: str) -> str:
        if self.enum and text not in self.enum:
            raise ValueError(f"value '{text}' does not have a value in the enumeration '{', '.join(self.enum)}'")
        if self.pattern and not re.fullmatch(self.pattern, text):
            raise ValueError("value does not match the regex pattern")
        if self.max_length is not None and len(text) > self.max_length:
            raise ValueError(f"value may only be {self.max_length} characters long")
        if self.format:
            try:
                self.format(text)
            except ValueError as error:
                raise ValueError(f"invalid format - {error}") from None
        return text


Fields = Mapping[str, Field]


def integer(minimum: int | None = None, maximum: int | None = None) -> Field:
    return Field("integer", minimum=minimum, maximum=maximum)


def choice(words: str) -> Field:
    return Field(enum=tuple(words.split()))


def required(field: Field) -> Field:
    return replace(field, required=True)


def named(pattern: str, complaint: str, *, many: bool = False, max_length: int | None = None) -> Field:
    """Returns a field for one of Proxmox's named formats, or with `many` for a list in that format."""

    def check(text: str) -> None:
        for item in properties.split_list(text) if many else [text]:
            if not re.fullmatch(pattern, item, re.IGNORECASE | re.ASCII):
                raise ValueError(complaint.format(item))

    return Field(format=check, max_length=max_length)


def property_string(fields: Fields, default_key: str = "", max_length: int | None = None) -> Field:
    def check(text: str) -> None:
        given: dict[str, str] = {}
        for part in filter(str.strip, text.split(",")):
            [(key, value)] = properties.parse(part, default_key).items()
            if not key:
                raise ValueError("value without key, but schema does not define a default key")
            if not value:
                raise ValueError("missing key in comma-separated list property")
            if key in given:
                raise ValueError(f"duplicate key in comma-separated list property: {key}")
            is_word = fields.get(key) is FLAG and value.lower() in properties.TRUE_WORDS + properties.FALSE_WORDS
            given[key] = str(int(properties.is_on(value))) if is_word else value
        if errors := examine(fields, given)[1]:
            raise ValueError("\n".join(["format error", *(f"{key}: {why}" for key, why in errors.items())]))

    return Field(format=check, max_length=max_length)


def examine(fields: Fields, given: Mapping[str, object], version: int = 9) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the values that pass, in their types, and what is wrong with the others."""
    values = {}
    errors = {name: MISSING for name, field in fields.items() if field.required and name not in given}
    for name, raw in given.items():
        field = fields.get(name)
        if field is None or field.since > version:
            errors[name] = UNKNOWN
        elif field.requires and field.requires not in given:
            errors[field.requires] = f"missing property - '{name}' requires this property"
        else:
            try:
                values[name] = field.of_version(version).check(raw)
            except ValueError as error:
                errors[name] = str(error)
    return values, errors


LABEL = r"[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
TEXT = Field()
FLAG = Field("boolean")
FLAG_SINCE_9 = Field("boolean", since=9)
NUMBER = Field("number")
VMID = integer(100, 999_999_999)
DIGEST = Field(max_length=40)
HOST = named(LABEL, "value does not look like a valid node name")
DNS_NAME = named(rf"({LABEL}\.)*{LABEL}", "value does not look like a valid DNS name")
STORAGE = named(r"[a-z][a-z0-9_.-]*[a-z0-9]", "storage ID '{}' contains illegal characters")
POOL = named(r"[\w.-]+(/[\w.-]+){0,2}", "pool name '{}' contains invalid characters")
CONFIG_ID = named(r"[a-z][\w-]+", "invalid configuration ID '{}'")
CONFIG_IDS = named(r"[a-z][\w-]+", "invalid configuration ID '{}'", many=True)
SNAPSHOT = replace(CONFIG_ID, max_length=40)
