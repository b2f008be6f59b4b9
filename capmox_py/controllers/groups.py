"""What Cluster API would make a group's next machine from, and which Machines it would replace on request."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import ValidationError

from capmox_py.api import names
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.meta import LabelSelector
from capmox_py.controllers.context import Context
from capmox_py.findings.machine import software_of
from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Forbidden, KubeError, NotFound
from capmox_py.kube.objects import Key, Object, dig, group_of, is_deleting, key_of, owner_of
from capmox_py.kube.resources import Resource
from capmox_py.placement.requests import template_reference
from capmox_py.scheduler.request import DEFAULT_DELETION_ORDER, Member
from capmox_py.scheduler.templates import at_version


def next_spec(
    kube: Client, find_template: Callable[[Key], Object | None], namespace: str, group: Object | None
) -> ProxmoxMachineSpec | None:
    """Returns the spec in the machine template of the MachineSet or control plane that a reference names.

    None means that the group or its template cannot be read. The caller then goes by one of the group's machines.
    """
    with suppress(Forbidden, ValidationError):
        if group and (obj := _find(kube, namespace, group)):
            template = find_template(Key(namespace, dig(template_reference(obj), "name", default="")))
            spec = ProxmoxMachineSpec.model_validate(dig(template, "spec", "template", "spec"))
            return at_version(spec, software_of(obj).version)
    return None


def wanted_replicas(context: Context, member: Member) -> int | None:
    """Returns how many machines Cluster API wants this one's group to have. None means that it cannot be told."""
    cluster = context.cache.clusters.get(Key(member.namespace, member.cluster))
    if cluster is None or is_deleting(cluster):
        return 0
    if member.is_control_plane:
        group = dig(cluster, "spec", "controlPlaneRef")
    else:
        kind = capi.MACHINE_DEPLOYMENT if member.deployment else capi.MACHINE_SET
        name = member.deployment or member.labels.get(names.SET_NAME_LABEL)
        group = {"apiVersion": kind.api_version, "kind": kind.kind, "name": name} if name else None
    try:
        obj = _find(context.kube, member.namespace, group) if group else None
    except KubeError:
        return None
    replicas: int | None = dig(obj, "spec", "replicas") if obj and not is_deleting(obj) else 0
    return replicas


def _find(kube: Client, namespace: str, reference: Object) -> Object | None:
    stated, kind = reference.get("apiVersion", "").partition("/")[2], reference["kind"]
    versions = [stated] if stated else ["v1beta2", "v1beta1"]
    resources = (Resource(group_of(reference), version, kind, f"{kind.lower()}s") for version in versions)
    return next(filter(None, (kube.find(each, Key(namespace, reference["name"])) for each in resources)), None)


def deletion_order(context: Context, machine: Object) -> str:
    """Returns the `deletion.order` of a Machine's MachineSet, or Cluster API's default."""
    with suppress(Forbidden, NotFound):
        if owner := owner_of(machine, capi.GROUP, capi.MACHINE_SET.kind):
            machine_set = context.kube.get(capi.MACHINE_SET, Key(key_of(machine).namespace, owner["name"]))
            return str(dig(machine_set, "spec", "deletion", "order") or DEFAULT_DELETION_ORDER)
    return DEFAULT_DELETION_ORDER


def health_checks(kube: Client, cluster: Key) -> list[LabelSelector]:
    """Returns the selectors of the cluster's MachineHealthChecks."""
    checks = kube.list(capi.MACHINE_HEALTH_CHECK, cluster.namespace)
    ours = (check for check in checks if dig(check, "spec", "clusterName") == cluster.name)
    return [LabelSelector.model_validate(dig(check, "spec", "selector", default={})) for check in ours]
