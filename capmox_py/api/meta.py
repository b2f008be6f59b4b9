"""The types of Kubernetes itself that the kinds embed."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from capmox_py.api import names
from capmox_py.api.base import ATOMIC, NOT_EMPTY, Json, Keywords, Model, Natural64, Unique, cel

_NAME = r"([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]"
_PREFIX = r"([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?"

LabelKey = Annotated[str, Field(max_length=317, pattern=f"^{_PREFIX}{_NAME}$")]
OptionalLabelKey = Annotated[str, Field(max_length=317, pattern=f"^({_PREFIX}{_NAME})?$")]
LabelValue = Annotated[str, Field(max_length=63, pattern=f"^({_NAME})?$")]

# A YAML reader makes a datetime of an unquoted timestamp.
Time = Annotated[
    str,
    BeforeValidator(lambda value: value.isoformat() if isinstance(value, datetime) else value),
    Keywords({"format": "date-time"}),
]


class OwnerReference(Model):
    api_version: str
    kind: str
    name: str
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class ObjectMeta(Model):
    name: str = ""
    generate_name: str | None = None
    namespace: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)
    owner_references: list[OwnerReference] = Field(default_factory=list)
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int | None = None
    managed_fields: list[Json] | None = None
    self_link: str | None = None


class Object(Model):
    api_version: str = names.API_VERSION
    kind: str
    metadata: ObjectMeta = Field(default_factory=ObjectMeta)


class Condition(Model):
    """One aspect of an object's state."""

    type: str = Field(max_length=316, pattern=f"^{_PREFIX}(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$")
    """The aspect, such as `Ready`."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str = Field(min_length=1, max_length=1024, pattern=r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$")
    """The cause in one CamelCase word, for programs."""
    message: str = Field(max_length=32768)
    """The cause, for people."""
    last_transition_time: Time
    """When `status` last changed."""
    observed_generation: Natural64 | None = None
    """The `metadata.generation` that the controller saw when it set this condition."""


Conditions = Annotated[list[Condition], Field(max_length=32), Unique("type")]


class Provisioning(Model):
    """What Cluster API waits for before it goes on."""

    provisioned: bool | None = None
    """Becomes true when provisioning has finished, and then stays true. Later problems show in the conditions."""


Initialization = Annotated[Provisioning, NOT_EMPTY]


class NameReference(Model):
    """An object in the same namespace."""

    name: str = ""
    """The object's name."""


LocalRef = Annotated[NameReference, ATOMIC]


class LabelRequirement(Model):
    """A test of one label."""

    key: LabelKey
    """The label to test."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How to test it. `NotIn` also passes when the label is missing."""
    values: list[LabelValue] | None = None
    """The values for `In` and `NotIn`."""

    rules = (
        cel(
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && self.values.size() > 0)",
            lambda self: (self.operator in ("In", "NotIn")) == bool(self.values),
            "In and NotIn need values; Exists and DoesNotExist take none",
            field="values",
        ),
    )

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Model):
    """Selects objects by their labels. All its parts must match, so an empty selector selects everything."""

    match_labels: dict[str, LabelValue] | None = None
    """Labels that must have exactly these values."""
    match_expressions: list[LabelRequirement] | None = Field(default=None, max_length=64)
    """Further tests that the labels must pass."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return (self.match_labels or {}).items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions or ()
        )
