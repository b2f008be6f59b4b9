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
    """Charges a VM less than its full size. The full size is its limit, and the charge is its request."""

    memory_request_to_limit_percent: Percent = 0
    """The percentage of a VM's memory that is charged to its host. That amount also becomes the VM's `balloon`, which
    Proxmox can shrink it to. 0 charges all the memory."""
    limit_cpu_to_memory_percent: Natural32 = 0
    """Sets a VM's CPUs from its memory, in place of the machine's own. 100 gives one core for each GiB. 0 leaves the
    CPUs as they are."""
    cpu_request_to_limit_percent: Percent = 0
    """The percentage of a VM's CPU limit that is charged to its host. That amount also sets the VM's `cpuunits`, at 100
    for each core. 0 charges the whole limit."""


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
    """The smallest, largest and default size of a machine."""

    min: Resources | None = None
    """The smallest size that a machine may have. `resourceOverride` never lowers a charge below it."""
    max: _SomeResources | None = None
    """The largest size that a machine may have."""
    default: _SomeResources | None = None
    """The size of a machine whose spec gives none. It replaces the template's size. `cpu` is rounded up to whole
    cores."""

    rules = tuple(
        _in_order(lower, upper, field)
        for lower, upper in (("min", "max"), ("min", "default"), ("default", "max"))
        for field in ("memoryMiB", "cpu")
    )
