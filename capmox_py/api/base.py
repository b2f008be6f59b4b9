"""What all our models share, so that one declaration yields both the CRD's schema and the same check in Python.

`plan` has no API server. Whatever the schema or a CEL rule refuses, the models must therefore refuse too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

Json = dict[str, Any]

_ACRONYMS = {"cpu": "CPU", "cpus": "CPUs", "id": "ID", "ip": "IP", "ipv4": "IPv4", "ipv6": "IPv6", "mib": "MiB"}


def json_name(attribute: str) -> str:
    """Kubernetes' spelling of an attribute's name: `memory_mib` is `memoryMiB`."""
    first, *rest = attribute.rstrip("_").split("_")
    return first + "".join(_ACRONYMS.get(word, word.capitalize()) for word in rest)


def refusal(message: str, *path: str | int) -> ValidationError:
    """An error for a validator to raise. It names the field at `path` below the value being checked."""
    error = PydanticCustomError("rule", "{message}", {"message": message})
    return ValidationError.from_exception_data("rule", [{"type": error, "loc": path, "input": None}])


class Constraint:
    """An annotation that adds keywords to a value's schema and makes the same check in Python."""

    def extend(self, schema: Json) -> Json:
        raise NotImplementedError

    def check(self, value: Any) -> Any:
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return self.extend(handler(schema))


class Keywords(Constraint):
    """Schema keywords that need no check in Python."""

    def __init__(self, keywords: Json) -> None:
        self.keywords = keywords

    def extend(self, schema: Json) -> Json:
        return schema | self.keywords


@dataclass(frozen=True)
class Rule(Constraint):
    """A CEL rule beside its Python twin. Annotate a field with it, or list it in a model's `rules`."""

    cel: str
    holds: Callable[[Any], object]
    message: str
    field: str | None = None  # the field to blame, below the value that the rule is on

    def extend(self, schema: Json) -> Json:
        rule = {"rule": self.cel, "message": self.message} | ({"fieldPath": f".{self.field}"} if self.field else {})
        return schema | {"x-kubernetes-validations": [*schema.get("x-kubernetes-validations", []), rule]}

    def check(self, value: Any) -> Any:
        if not self.holds(value):
            raise refusal(self.message, *(self.field.split(".") if self.field else ()))
        return value


class Unique(Constraint):
    """A list without duplicates: of whole items (a set), or of the attributes named (a map)."""

    def __init__(self, *keys: str) -> None:
        self.keys = keys

    def extend(self, schema: Json) -> Json:
        if not self.keys:
            return schema | {"x-kubernetes-list-type": "set"}
        return schema | {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [*map(json_name, self.keys)]}

    def check(self, value: Any) -> Any:
        seen = set()
        for index, item in enumerate(value):
            identity = tuple(getattr(item, key) for key in self.keys) or (item,)
            if identity in seen:
                raise refusal(f"duplicate of an earlier entry: {', '.join(map(str, identity))}", index)
            seen.add(identity)
        return value


class NotEmpty(Constraint):
    """An object with at least one field."""

    def extend(self, schema: Json) -> Json:
        return schema | {"minProperties": 1}

    def check(self, value: Any) -> Any:
        if not value.dump():
            raise refusal("must have at least one field")
        return value


class Width(Constraint):
    """An integer that Go can hold in so many bits."""

    def __init__(self, bits: int) -> None:
        self.bits = bits

    def extend(self, schema: Json) -> Json:
        return schema | {"format": f"int{self.bits}"}

    def check(self, value: Any) -> Any:
        if not -(2 ** (self.bits - 1)) <= value < 2 ** (self.bits - 1):
            raise refusal(f"must fit in {self.bits} bits")
        return value


ATOMIC = Keywords({"x-kubernetes-map-type": "atomic"})

INT32 = Width(32)
INT64 = Width(64)

Int32 = Annotated[int, INT32]
Int64 = Annotated[int, INT64]
Natural32 = Annotated[int, Field(ge=0), INT32]
Natural64 = Annotated[int, Field(ge=0), INT64]
Positive32 = Annotated[int, Field(ge=1), INT32]
Text = Annotated[str, Field(min_length=1)]
StringSet = Annotated[list[str], Unique()]
FilledStringSet = Annotated[list[str], Field(min_length=1), Unique()]


class Model(BaseModel):
    # Unknown fields are ignored, so that the controller can read objects of a newer release. To read a user's file,
    # call `model_validate(data, extra="forbid", by_name=False)`.
    model_config = ConfigDict(
        frozen=True,
        strict=True,
        alias_generator=json_name,
        validate_by_name=True,
        validate_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    rules: ClassVar[tuple[Rule, ...]] = ()

    def dump(self) -> Json:
        """The object as the Kubernetes API takes it."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """The API server reads a null as an absent field."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for rule in self.rules:
            rule.check(self)
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        reference = handler(schema)
        definition = handler.resolve_ref_schema(reference)
        definition.pop("x-kubernetes-validations", None)  # pydantic may come by more than once
        for rule in cls.rules:
            definition.update(rule.extend(definition))
        return reference
