"""Finds the template VM that a machine names, and its copies."""

import re
from contextlib import suppress
from itertools import groupby

from capmox_py.api.machine import ProxmoxMachineSpec, TemplateSelector
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Inventory, Needs
from capmox_py.scheduler.decision import INVALID_CONFIGURATION, TEMPLATE_AMBIGUOUS, TEMPLATE_NOT_FOUND, Unplaceable
from capmox_py.scheduler.snapshot import Snapshot

_VERSION_TAG = re.compile(r"v\d+\.\d+\.\d+.*")


def at_version(machine: ProxmoxMachineSpec, version: str | None) -> ProxmoxMachineSpec:
    """Returns the spec with the Kubernetes version among its tags, if `useMachineVersion` asks for that."""
    selector = machine.template_selector
    if not (version and selector and selector.use_machine_version):
        return machine
    tags = [*selector.match_tags, f"v{version.removeprefix('v')}"]
    selector = selector.model_copy(update={"match_tags": tags, "use_machine_version": None})
    return machine.model_copy(update={"template_selector": selector})


def find_templates(machine: ProxmoxMachineSpec, snapshot: Snapshot) -> list[Guest]:
    """Returns the template's copies, sorted by host. Raises Unplaceable if there is none, or a host has two."""
    if machine.template_selector and machine.template_selector.use_machine_version:
        return _of_any_version(machine, snapshot)
    if machine.template_selector:
        return _by_tags(machine.template_selector, snapshot)
    if machine.template_id is None:
        message = "the machine names no template; set templateSelector, or sourceNode and templateID"
        raise Unplaceable(INVALID_CONFIGURATION, message)
    return [_by_vmid(machine.template_id, machine.source_node, snapshot)]


def source_needs(machine: ProxmoxMachineSpec, templates: list[Guest], snapshot: Snapshot) -> Needs:
    """Asks for the configs that a clone would inherit, of those templates whose host answers."""
    hosts = snapshot.inventory.listing.hosts
    vmids = frozenset(each.vmid for each in templates if each.host in hosts and hosts[each.host].is_up)
    if machine.snap_name:
        return Needs(snapshots=frozenset((vmid, machine.snap_name) for vmid in vmids))
    return Needs(configs=vmids)


def source_configs(machine: ProxmoxMachineSpec, templates: list[Guest], inventory: Inventory) -> list[VmConfig]:
    """Returns the configs that a clone would inherit, as far as they have been read."""
    return list(filter(None, (inventory.source_config(each.vmid, machine.snap_name) for each in templates)))


def skips_agent(machine: ProxmoxMachineSpec) -> bool:
    return bool(machine.checks and machine.checks.skip_qemu_guest_agent)


def agent_problem(machine: ProxmoxMachineSpec, template: int, inventory: Inventory) -> str | None:
    config = inventory.source_config(template, machine.snap_name)
    if config and not config.is_on("agent") and not skips_agent(machine):
        fix = "turn it on in its options, or set checks.skipQemuGuestAgent"
        return f"template {template} has the QEMU guest agent turned off; {fix}"
    return None


def _by_vmid(vmid: int, source_node: str | None, snapshot: Snapshot) -> Guest:
    """Finds a template wherever it has moved. An ordinary VM can be cloned too, but only from where the spec says."""
    guest = snapshot.inventory.listing.guests.get(vmid)
    if guest is None:
        problem = f"there is no VM {vmid}; correct templateID, or grant VM.Audit on /vms/{vmid}"
    elif guest.is_container:
        problem = f"{vmid} is a container; set templateID to a VM template"
    elif guest.host != source_node and not guest.is_template:
        problem = (
            f"VM {vmid} is no template, and is on {guest.host}, not {source_node}; correct templateID or sourceNode"
        )
    else:
        return guest
    raise Unplaceable(TEMPLATE_NOT_FOUND, problem)


def _of_any_version(machine: ProxmoxMachineSpec, snapshot: Snapshot) -> list[Guest]:
    """Serves questions about a machine template, which has no version of its own."""
    found: list[Guest] = []
    for version in sorted({tag for each in snapshot.templates for tag in each.tags if _VERSION_TAG.fullmatch(tag)}):
        with suppress(Unplaceable):
            found += find_templates(at_version(machine, version), snapshot)
    if not found:
        message = "no template has the tags of matchTags and a version, such as v1.34.0; tag one"
        raise Unplaceable(TEMPLATE_NOT_FOUND, message)
    return found


def _by_tags(selector: TemplateSelector, snapshot: Snapshot) -> list[Guest]:
    tags = frozenset(tag.lower() for tag in selector.match_tags)
    matches = supersets = [template for template in snapshot.templates if tags <= template.tags]
    if selector.match_policy == "exact":
        matches = [template for template in supersets if template.tags == tags]
    elif selector.match_policy == "bestSubset" and supersets:
        fewest = min(len(template.tags) for template in supersets)
        matches = [template for template in supersets if len(template.tags) == fewest]
    if not matches:
        raise Unplaceable(TEMPLATE_NOT_FOUND, _no_match(tags, supersets, snapshot))
    matches = sorted(matches, key=lambda template: (template.host, template.vmid))
    for host, group in groupby(matches, lambda template: template.host):
        if len(vmids := [str(template.vmid) for template in group]) > 1:
            raise Unplaceable(
                TEMPLATE_AMBIGUOUS,
                f"templates {' and '.join(vmids)} on {host} match the tags {_listed(tags)} equally well; "
                "retag all but one, or add a tag to matchTags",
            )
    return matches


def _no_match(tags: frozenset[str], supersets: list[Guest], snapshot: Snapshot) -> str:
    if supersets:
        nearest = min(supersets, key=lambda template: (len(template.tags), template.vmid))
        return (
            f"no template has exactly the tags {_listed(tags)}; {nearest.vmid} also has "
            f"{_listed(nearest.tags - tags)}: add that to matchTags, or set matchPolicy to bestSubset"
        )
    message = f"no template has the tags {_listed(tags)}; correct matchTags, tag a template, or grant VM.Audit on it"
    # After five minutes, the rows of a host that is down no longer say which guests are templates.
    down = frozenset(name for name, host in snapshot.inventory.listing.hosts.items() if not host.is_up)
    return f"{message} (it could be on a host that is down: {_listed(down)})" if down else message


def _listed(words: frozenset[str]) -> str:
    return ", ".join(sorted(words))
