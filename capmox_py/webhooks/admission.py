"""Decides admission requests: the rules that need more than one object's schema."""

from dataclasses import dataclass, field

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.base import Json
from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.kinds import MODELS
from capmox_py.api.machine import ProxmoxMachine
from capmox_py.api.meta import Object
from capmox_py.api.templates import ProxmoxClusterTemplate, ProxmoxMachineTemplate
from capmox_py.api.validation import check_cluster, check_machine, describe

_TEMPLATE_SPEC = "spec.template.spec"


@dataclass(frozen=True)
class AdmissionResult:
    problems: list[str] = field(default_factory=list)  # any of these refuses the request
    warnings: list[str] = field(default_factory=list)


def review(kind: str, request: Json) -> AdmissionResult:
    new, old = request["object"], request.get("oldObject")
    if not old:
        return _judge(kind, new)
    # Only new mistakes count. An object that was stored with one must still get its finalizers and IDs, and be mended.
    result, known = _judge(kind, new), _judge(kind, old)
    return AdmissionResult(
        [problem for problem in result.problems if problem not in known.problems] + _check_change(kind, request),
        result.warnings if new.get("spec") != old.get("spec") else [],
    )


def _parse(kind: str, obj: Json) -> Object:
    return MODELS[names.API_VERSION][kind].model_validate({"spec": obj.get("spec")})


def _judge(kind: str, obj: Json) -> AdmissionResult:
    """Checks one object. A template only gets warnings, because a ClusterClass's patches may yet put it right."""
    try:
        # The API server has checked the schema, but only of the version that was sent, and not all rules fit in CEL.
        parsed = _parse(kind, obj)
    except ValidationError as error:
        return AdmissionResult(describe(error))
    match parsed:
        case ProxmoxCluster():
            return AdmissionResult(check_cluster(parsed.spec))
        case ProxmoxMachine():
            return AdmissionResult(check_machine(parsed.spec))
        case ProxmoxClusterTemplate():
            return AdmissionResult(warnings=check_cluster(parsed.spec.template.spec, _TEMPLATE_SPEC))
        case ProxmoxMachineTemplate():
            spec = parsed.spec.template.spec
            result = AdmissionResult(warnings=check_machine(spec, _TEMPLATE_SPEC))
            if spec.provider_id:
                result.problems.append(f"{_TEMPLATE_SPEC}.providerID: names one VM, so a template cannot have it")
            if spec.virtual_machine_id:
                result.warnings.append(f"{_TEMPLATE_SPEC}.virtualMachineID: names one existing VM; use vmIDRange")
            return result
    return AdmissionResult()


def _check_change(kind: str, request: Json) -> list[str]:
    new, old = request["object"], request["oldObject"]
    if kind == "ProxmoxMachine" and _tags(new) != _tags(old):
        return ["spec.tags: cannot be changed"]
    if kind == "ProxmoxMachineTemplate" and not _is_topology_dry_run(request) and _spec(kind, new) != _spec(kind, old):
        return ["spec: cannot be changed; make a new template and point to that, which rolls the machines"]
    return []


def _tags(machine: Json) -> set[str]:
    return set(machine.get("spec", {}).get("tags", ()))


def _spec(kind: str, obj: Json) -> object:
    """Returns the spec with its defaults, which an object that has just been converted may lack."""
    try:
        return _parse(kind, obj)
    except ValidationError:
        return obj.get("spec")


def _is_topology_dry_run(request: Json) -> bool:
    """Returns whether Cluster API is only trying a change out, to learn whether it needs a new template."""
    annotations = request["object"].get("metadata", {}).get("annotations", {})
    return bool(request.get("dryRun")) and names.DRY_RUN_ANNOTATION in annotations
