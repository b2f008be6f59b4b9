"""A cluster's rules for the size of its machines: defaults, bounds and overcommit."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from capmox_py.api.base import INT32, Constraint, Model, Natural32, cel

Percent = Annotated[int, Field(ge=0, le=100), INT32]

INT_OR_STRING = {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}


def quantity_format(pattern: str, max_length: int, message: str) -> GetPydanticSchema:
    """Returns the annotation for a Kubernetes quantity: an integer of 0 or more, or a string of this pattern."""
    forms = core_schema.int_schema(ge=0, strict=True), core_schema.str_schema(pattern=pattern, strict=True)
    parser = core_schema.union_schema([*forms], custom_error_type="quantity", custom_error_message=message)
    schema = INT_OR_STRING | {"pattern": pattern, "minimum": 0, "maxLength": max_length}
    return GetPydanticSchema(lambda *_: parser, lambda *_: dict(schema))


_CPU = quantity_format(
    r"^([0-9]{1,9}m?|[0-9]{0,9}\.[0-9]{1,3})$", 16, 'must be a number of CPUs, such as 2, "1.5" or 500m'
)


class ResourceOverride(Model):
    """Derives what a VM is guaranteed from its size. A percentage of 0 skips its step."""

    memory_request_to_limit_percent: Percent = 0
    """The share of a VM's memory that is charged to its host and set as its `balloon` floor."""
    limit_cpu_to_memory_percent: Natural32 = 0
    """Sets the CPU limit from the memory: 100 is one core for each GiB."""
    cpu_request_to_limit_percent: Percent = 0
    """The share of a VM's CPU limit that is charged to its host and set as its `cpuunits`, at 100 a core."""


class Resources(Model):
    """An amount of memory and CPU."""

    memory_mib: Natural32 | None = None
    """Memory in MiB."""
    cpu: Annotated[int | str, _CPU] | None = None
    """CPUs, such as `2`, `"1.5"` or `500m`."""

    @property
    def cpu_milli(self) -> int | None:
        if self.cpu is None:
            return None
        text = str(self.cpu)
        return int(text[:-1]) if text.endswith("m") else int(Decimal(text) * 1000)


def _in_order(lower: str, upper: str, field: str) -> Constraint:
    """Returns the rule that `lower`'s `field` is not above `upper`'s, where both are set."""
    low, high = f"self.{lower}.{field}", f"self.{upper}.{field}"
    if field == "cpu":
        attribute, comparison = "cpu_milli", f"!quantity(string({low})).isGreaterThan(quantity(string({high})))"
    else:
        attribute, comparison = "memory_mib", f"{low} <= {high}"

    def holds(self: Any) -> bool:
        first, second = (getattr(getattr(self, bound), attribute, None) for bound in (lower, upper))
        return first is None or second is None or first <= second

    return cel(
        f"!has(self.{lower}) || !has({low}) || !has(self.{upper}) || !has({high}) || {comparison}",
        holds,
        f"must not be above {upper}.{field}",
        field=f"{lower}.{field}",
    )


_SomeResources = Annotated[
    Resources,
    cel(
        "!has(self.memoryMiB) || self.memoryMiB > 0", lambda self: self.memory_mib != 0, "must be above 0", "memoryMiB"
    ),
    cel(
        "!has(self.cpu) || quantity(string(self.cpu)).isGreaterThan(quantity('0'))",
        lambda self: self.cpu_milli != 0,
        "must be above 0",
        "cpu",
    ),
]


class LimitRange(Model):
    """Bounds and defaults for the size of a machine. One outside the bounds gets a condition and no VM."""

    min: Resources | None = None
    """The least that a machine may have or request."""
    max: _SomeResources | None = None
    """The most that a machine may have."""
    default: _SomeResources | None = None
    """The size of a machine that states none, in place of its template's. `cpu` is rounded up to whole cores."""

    rules = tuple(
        _in_order(lower, upper, field)
        for lower, upper in (("min", "max"), ("min", "default"), ("default", "max"))
        for field in ("memoryMiB", "cpu")
    )
