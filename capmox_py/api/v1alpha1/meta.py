"""What the v1alpha1 kinds share."""

from pydantic import Field

from capmox_py.api import meta, names
from capmox_py.api.base import Model
from capmox_py.api.templates import TemplateMetadata


class Object(meta.Object):
    api_version: str = names.OLD_API_VERSION


class Template(Model):
    metadata: TemplateMetadata | None = None
    """Labels and annotations for each object."""


class Condition(Model):
    """One aspect of an object's state, in the form of Cluster API's v1beta1."""

    type: str = Field(min_length=1, max_length=256)
    """The aspect, such as `Ready`."""
    status: str
    """`True`, `False` or `Unknown`."""
    severity: str | None = Field(default=None, max_length=32)
    """How bad a false condition is."""
    reason: str | None = Field(default=None, min_length=1, max_length=256)
    """The cause in one CamelCase word, for programs."""
    message: str | None = Field(default=None, min_length=1, max_length=10240)
    """The cause, for people."""
    last_transition_time: meta.Time
    """When `status` last changed."""


class Status(Model):
    conditions: list[Condition] | None = None
    """The object's state, with reasons."""
    failure_reason: str | None = None
    """Never set: no failure is final. See the conditions."""
    failure_message: str | None = None
    """Never set: no failure is final. See the conditions."""
