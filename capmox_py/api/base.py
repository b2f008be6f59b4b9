"""The base of every model. One declaration yields both the CRD's schema and the same check in Python.

`plan` has no API server. Whatever the schema or a CEL rule refuses, the models must therefore refuse too.
"""

from collections.abc import Callable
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
CEL_RULES = "x-kubernetes-validations"

_ACRONYMS = {"cpu": "CPU", "cpus": "CPUs", "id": "ID", "ip": "IP", "ipv4": "IPv4", "ipv6": "IPv6", "mib": "MiB"}


def json_name(attribute: str) -> str:
    """Returns Kubernetes' spelling of an attribute's name: `memory_mib` is `memoryMiB`."""
    first, *rest = attribute.rstrip("_").split("_")
    return first + "".join(_ACRONYMS.get(word, word.capitalize()) for word in rest)


def refusal(message: str, *path: str | int) -> ValidationError:
    """Returns an error for a validator to raise. It names the field at `path` below the value being checked."""
    error = PydanticCustomError("rule", "{message}", {"message": message})
    return ValidationError.from_exception_data("rule", [{"type": error, "loc": path, "input": None}])


def overlay(inner: Json, outer: Json) -> Json:
    """Returns two schemas as one. The outer one's keywords win, but the CEL rules of both apply."""
    rules = inner.get(CEL_RULES, []) + outer.get(CEL_RULES, [])
    return inner | outer | ({CEL_RULES: rules} if rules else {})


class Keywords:
    """An annotation that adds keywords to a value's schema."""

    def __init__(self, keywords: Json) -> None:
        self.keywords = keywords

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return overlay(handler(schema), self.keywords)


class Constraint(Keywords):
    """Keywords, and the same check in Python. `field` is the one to blame, below the value that is checked."""

    def __init__(self, keywords: Json, holds: Callable[[Any], object], message: str, field: str = "") -> None:
        self.keywords, self.holds, self.message, self.field = keywords, holds, message, field

    def check(self, value: Any) -> Any:
        if not self.holds(value):
            raise refusal(self.message, *filter(None, self.field.split(".")))
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, handler(source))


def cel(rule: str, holds: Callable[[Any], object], message: str, field: str = "") -> Constraint:
    """Returns a CEL rule with its twin in Python. Annotate a field with it, or list it in a model's `rules`."""
    entry = {"rule": rule, "message": message} | ({"fieldPath": f".{field}"} if field else {})
    return Constraint({CEL_RULES: [entry]}, holds, message, field)


def cel_only(rule: str, message: str) -> Keywords:
    """Returns a CEL rule that only the API server checks."""
    return Keywords({CEL_RULES: [{"rule": rule, "message": message}]})


class Unique(Constraint):
    """A list without duplicates: of whole items (a set), or of the attributes named (a map)."""

    def __init__(self, *keys: str) -> None:
        self.keys = keys
        as_map = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [*map(json_name, keys)]}
        self.keywords = as_map if keys else {"x-kubernetes-list-type": "set"}

    def check(self, value: Any) -> Any:
        seen = set()
        for index, item in enumerate(value):
            identity = tuple(getattr(item, key) for key in self.keys) or (item,)
            if identity in seen:
                raise refusal(f"duplicate of an earlier entry: {', '.join(map(str, identity))}", index)
            seen.add(identity)
        return value


ATOMIC = Keywords({"x-kubernetes-map-type": "atomic"})
NOT_EMPTY = Constraint({"minProperties": 1}, lambda model: model.dump(), "must have at least one field")
INT32 = Constraint({"format": "int32"}, lambda number: -(2**31) <= number < 2**31, "must fit in 32 bits")
INT64 = Constraint({"format": "int64"}, lambda number: -(2**63) <= number < 2**63, "must fit in 64 bits")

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
        defer_build=True,
    )

    rules: ClassVar[tuple[Constraint, ...]] = ()

    def dump(self) -> Json:
        """Returns the object as the Kubernetes API takes it."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """Treats a null as an absent field, as the API server does."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for rule in self.rules:
            rule.check(self)
        return self
