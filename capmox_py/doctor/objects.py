"""Holds the management cluster's objects against Proxmox, with the findings that `plan` and the controller give."""

from collections.abc import Iterator
from functools import partial

from capmox_py.api import names
from capmox_py.doctor.findings import Finding
from capmox_py.findings.machine import Software, machine_findings, machine_needs, software_of
from capmox_py.kube.objects import Key, annotations_of
from capmox_py.placement.requests import NO_CLUSTER, member_of, request_for
from capmox_py.planning import findings
from capmox_py.planning.grouping import grouped
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.specs import MachineSpec, live_specs
from capmox_py.planning.state import DatacenterState, machine_of
from capmox_py.proxmox.client import Client
from capmox_py.scheduler.decision import TEMPLATE_AMBIGUOUS, TEMPLATE_NOT_FOUND, Unplaceable, Warning
from capmox_py.scheduler.needs import template_needs
from capmox_py.scheduler.schedule import reachable_hosts
from capmox_py.scheduler.templates import at_version

# The check that a finding is listed under, if not `objects`.
_CHECKS = {"HostNotFound": "hosts", TEMPLATE_NOT_FOUND: "templates", TEMPLATE_AMBIGUOUS: "templates"}


def check(client: Client, catalog: Catalog) -> Iterator[Finding]:
    """Yields the findings. None is a failure, since an object may be unused, or meant for another datacenter."""
    if catalog.live is None:
        return
    state, software = DatacenterState(client, catalog), grouped(_software_in_use(catalog))
    machines = [(member_of(each.obj, None), each.obj) for each in catalog.in_cluster("ProxmoxMachine")]
    found = list(findings.of_clusters(state, findings.live_demands(machines)))
    for stated in live_specs(catalog):
        used = set(software[stated.manifest.kind, stated.manifest.key]) or {Software()}
        found += ((stated.manifest, warning) for each in sorted(used) for warning in _examine(stated, each, state))
    lines = ((_CHECKS.get(each.reason, "objects"), f"{it.kind} {it.key}: {each.message}") for it, each in found)
    yield from (Finding(check, "warn", message) for check, message in dict.fromkeys(lines))
    if not found:
        yield Finding("objects", "ok", "the clusters and machine templates go with this datacenter")


def _examine(stated: MachineSpec, software: Software, state: DatacenterState) -> Iterator[Warning]:
    spec = at_version(stated.spec, software.version)
    request = request_for(stated.manifest.obj, None, spec, stated.cluster or NO_CLUSTER, state.client.credentials)
    snapshot, hosts = state.gather(partial(template_needs, spec)), []
    try:
        if spec.template_selector or spec.template_id is not None:  # a ClusterClass fills in the source later
            hosts = [host.name for host in reachable_hosts(request, snapshot)]
    except Unplaceable as error:
        yield Warning(error.reason, error.message)
    yield from machine_findings(request, software, hosts, state.gather(partial(machine_needs, request, hosts)))


def _software_in_use(catalog: Catalog) -> Iterator[tuple[tuple[str, Key], Software]]:
    """Yields what each Machine runs, with the template or machine that holds its spec and does not say so."""
    for manifest in catalog.in_cluster("ProxmoxMachine"):
        if machine := machine_of(manifest, catalog):
            template = annotations_of(manifest.obj).get(names.CLONED_FROM_ANNOTATION)
            kind = "ProxmoxMachineTemplate" if template else manifest.kind
            yield (kind, Key(manifest.key.namespace, template or manifest.key.name)), software_of(machine)
