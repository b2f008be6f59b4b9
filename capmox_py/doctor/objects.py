"""Holds the management cluster's objects against Proxmox, with the findings that `plan` and the controller give."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from capmox_py.api import names
from capmox_py.doctor.findings import Finding
from capmox_py.findings.machine import Software, software_of
from capmox_py.kube.objects import Key, annotations_of
from capmox_py.placement.requests import NO_CLUSTER, member_of, request_for
from capmox_py.planning import findings
from capmox_py.planning.machine_specs import MachineSpec, live_specs
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.manifests.objects import Manifest
from capmox_py.planning.state import DatacenterState, machines_by_infrastructure
from capmox_py.proxmox.client import Client
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import TEMPLATE_AMBIGUOUS, TEMPLATE_NOT_FOUND, Unplaceable, Warning
from capmox_py.scheduler.needs import template_needs
from capmox_py.scheduler.schedule import admitting_hosts
from capmox_py.scheduler.templates import at_version

# The check that a finding is listed under, if not `objects`.
_CHECKS = {"HostNotFound": "hosts", TEMPLATE_NOT_FOUND: "templates", TEMPLATE_AMBIGUOUS: "templates"}


def check(client: Client, catalog: Catalog) -> Iterator[Finding]:
    """Everything is a warning, since an object may be unused, or meant for another datacenter."""
    if catalog.live is None:
        return
    state, software = DatacenterState(client, catalog), _software_by_pattern(catalog)
    machines = [(member_of(each.obj, None), each.obj) for each in catalog.in_cluster("ProxmoxMachine")]
    found = list(findings.of_clusters(state, findings.live_demands(machines)))
    for stated in live_specs(catalog):
        used = software.get((stated.manifest.kind, stated.manifest.key)) or {Software()}
        found += ((stated.manifest, warning) for each in sorted(used) for warning in _examine(stated, each, state))
    yield from dict.fromkeys(_finding(*each) for each in found)
    if not found:
        yield Finding("objects", "ok", "the clusters and machine templates go with this datacenter")


def _finding(subject: Manifest, warning: Warning) -> Finding:
    return Finding(_CHECKS.get(warning.reason, "objects"), "warn", f"{subject.kind} {subject.key}: {warning.message}")


def _examine(stated: MachineSpec, software: Software, state: DatacenterState) -> Iterator[Warning]:
    spec = at_version(stated.spec, software.version)
    request = request_for(stated.manifest.obj, None, spec, stated.cluster or NO_CLUSTER, state.client.credentials)
    cycle, hosts = CycleState(request, state.gather(partial(template_needs, spec))), []
    try:
        if spec.template_selector or spec.template_id is not None:  # a ClusterClass fills in the source later
            hosts = [host.name for host in admitting_hosts(cycle) if next(cycle.routes.all_to(host), None)]
    except Unplaceable as error:
        yield Warning(error.reason, error.message)
    yield from findings.of_machine(state, request, software, hosts)


def _software_by_pattern(catalog: Catalog) -> dict[tuple[str, Key], set[Software]]:
    """A template does not say what its machines run. Their Machines do."""
    found, machines = defaultdict(set), machines_by_infrastructure(catalog)
    for manifest in catalog.in_cluster("ProxmoxMachine"):
        if machine := machines.get(manifest.key):
            name = annotations_of(manifest.obj).get(names.CLONED_FROM_ANNOTATION)
            stated = (
                ("ProxmoxMachineTemplate", manifest.key._replace(name=name)) if name else (manifest.kind, manifest.key)
            )
            found[stated].add(software_of(machine.obj))
    return found
