"""ProxmoxQuota: the share of the fleet that some namespaces have, and what they may ask for."""

import re
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from capmox_py.api.base import INT64, Int32, Model, Unique, cel_only, refusal
from capmox_py.api.meta import Conditions, Object
from capmox_py.api.sizing import Percent, quantity_format

EVERY_OTHER_NAMESPACE = "*"

_RESOURCE = "^(memory|cpu|machines|storage|pci/[A-Za-z][-A-Za-z0-9_]*)$"
_RESOURCES = "memory, cpu, machines, storage and pci/<mapping>"
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_FACTORS = {"m": Decimal("0.001"), "": 1, **{letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}} | _BINARY
_QUANTITY = rf"^([0-9]{{1,19}}(?:\.[0-9]{{1,3}})?)({'|'.join(filter(None, _FACTORS))})?$"

_Quantity = Annotated[
    int | str, quantity_format(_QUANTITY, 32, 'must be a quantity of 0 or more, such as 60, "1.5" or 512Gi')
]
_Namespace = Annotated[str, Field(max_length=63, pattern=r"^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$")]
_Cap = Annotated[int, Field(ge=1), INT64]

# The spec's validator makes this check in Python, where it can name the key.
_KNOWN_RESOURCES = cel_only(f"self.all(name, name.matches('{_RESOURCE}'))", f"may have only {_RESOURCES}")


def in_base_units(resource: str, quantity: int | str) -> Decimal:
    """Returns a quantity in the unit that its resource is counted in: bytes, thousandths of a CPU, or pieces."""
    match = re.match(_QUANTITY, str(quantity))
    value = Decimal(match[1]) * _FACTORS[match[2] or ""] if match else Decimal(quantity)
    return value * 1000 if resource == "cpu" else value


def as_quantity(resource: str, amount: int) -> str:
    """Returns an amount in base units as Kubernetes writes it."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if resource in ("memory", "storage") and amount:
        for suffix, factor in reversed(_BINARY.items()):
            if amount % factor == 0:
                return f"{amount // factor}{suffix}"
    return str(amount)


class ProxmoxQuotaSpec(Model):
    """What the machines of some namespaces may have, together."""

    namespaces: Annotated[list[_Namespace], Field(min_length=1, max_length=1024), Unique()]
    """The namespaces that share the quota. `*` stands for every namespace that no other quota names."""
    hard: Annotated[dict[str, _Quantity], Field(max_length=64), _KNOWN_RESOURCES] | None = None
    """The most that the VMs of these namespaces may have together. The keys are `memory`, `cpu` (vCPUs), `machines`,
    `storage` (the sum of the disks' sizes) and `pci/<mapping>`. Each VM counts at its full size, even with a
    `resourceOverride`."""
    max_memory_adjustment: _Cap | None = None
    """The highest `memoryAdjustment` that applies to these machines, whether a cluster or a ProxmoxHost sets it. It
    also replaces an adjustment of 0, which would turn the check off."""
    max_cpu_adjustment: _Cap | None = None
    """The highest `cpuAdjustment` that applies to these machines, whether a cluster or a ProxmoxHost sets it. It also
    replaces an adjustment of 0, which is the default."""
    min_request_percent: Percent | None = None
    """The lowest `memoryRequestToLimitPercent` and `cpuRequestToLimitPercent` that apply to these machines. A
    percentage of 0 stays, because it charges the full size."""
    max_priority: Int32 | None = None
    """The highest priority that these machines get. A higher one is lowered to this."""
    preemptible: bool = False
    """Makes every worker in these namespaces preemptible."""

    @cached_property
    def limits(self) -> dict[str, int]:
        """Returns `hard` in base units."""
        return {resource: int(in_base_units(resource, value)) for resource, value in (self.hard or {}).items()}

    @model_validator(mode="after")
    def _check_hard(self) -> Self:
        for resource, value in (self.hard or {}).items():
            if not re.fullmatch(_RESOURCE, resource):
                raise refusal(f"unknown resource; a quota counts {_RESOURCES}", "hard", resource)
            if resource != "cpu" and str(value).endswith("m"):
                raise refusal(f"{value} counts in thousandths, which only cpu can; is Mi meant?", "hard", resource)
            if resource not in ("memory", "storage") and in_base_units(resource, value) % 1:
                unit = "thousandths of a CPU" if resource == "cpu" else "pieces"
                raise refusal(f"{value} is no whole number of {unit}", "hard", resource)
        return self


class ProxmoxQuotaStatus(Model):
    """What the controller has counted."""

    conditions: Conditions | None = None
    """Whether the quota applies to all the namespaces that it names."""
    used: dict[str, str] | None = None
    """What the machines of the quota's namespaces use, by resource."""


class ProxmoxQuota(Object):
    """Limits the machines of some namespaces. It is cluster-scoped, so a team cannot edit its own quota."""

    kind: Literal["ProxmoxQuota"] = "ProxmoxQuota"
    spec: ProxmoxQuotaSpec
    """The namespaces and their limits."""
    status: ProxmoxQuotaStatus | None = None
    """What the controller has counted."""
