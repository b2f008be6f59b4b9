"""How many more machines of each group fit, on which hosts, and what stops the next."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from capmox_py.findings import addresses
from capmox_py.planning.expand import Group
from capmox_py.planning.filling import Capacity, Filling
from capmox_py.planning.findings import find_pool
from capmox_py.planning.forecast import Forecast
from capmox_py.planning.messages import InputError, Track, counted
from capmox_py.planning.newcomers import PLENTY, Newcomers
from capmox_py.planning.plain import PlainSize, plain_groups, with_blank_template

# A group's first machines each get a decision of their own. That is slow, so the rest are counted in bulk.
_DECISIONS_EACH = 100
_DECISIONS_IN_ALL = 600


def of_groups(forecast: Forecast, track: Track) -> list[Capacity]:
    """Counts each group by itself, so the counts are alternatives and do not add up."""
    groups, state, found = _groups_to_count(forecast), forecast.state, []
    for group in track(groups, "counting groups"):
        newcomers = Newcomers(group, state, forecast.revision_of(group))
        filling = Filling(newcomers, state.placer, forecast.machines_of(group))
        found.append(filling.count(min(_DECISIONS_EACH, _DECISIONS_IN_ALL // len(groups))))
        for shortage in _shortages(forecast, found[-1], newcomers.spare_vmids):
            state.catalog.notify("warning", f"{group.origin}: {shortage}")
    return found


def of_size(forecast: Forecast, size: PlainSize, track: Track) -> list[Capacity]:
    """Counts plain VMs, for each cluster by itself."""
    state, found = forecast.state, []
    for group in track(plain_groups(size, state.catalog, forecast.is_elsewhere), "counting clusters"):
        newcomers = Newcomers(forecast.supposed(group), state, size.name, with_blank_template)
        placer = replace(state.placer, snapshot=with_blank_template(state.placer.snapshot))
        found.append(Filling(newcomers, placer, []).count(_DECISIONS_EACH))
    return found


def _groups_to_count(forecast: Forecast) -> list[Group]:
    """Returns the groups and the lone machine templates. Only if there are none, it returns the ProxmoxMachines."""
    singles = [group for group in forecast.stated if group.replicas is None]
    templates = [group for group in singles if group.origin.kind != "ProxmoxMachine"]
    if groups := [*forecast.groups, *templates] or singles:
        return groups
    raise InputError("there is no control plane, MachineDeployment or machine template to count; try --size 8Gi,4")


def _shortages(forecast: Forecast, count: Capacity, spare_vmids: float) -> Iterator[str]:
    """Yields which VMIDs and addresses would run out first. They are easily widened, so they lower no count."""
    group, is_endless = count.group, count.more is None
    if (limits := group.spec.vm_id_range) and spare_vmids < (math.inf if count.more is None else count.more):
        yield f"vmIDRange {limits.start} to {limits.end} has VMIDs for only {counted(int(spare_vmids), 'more machine')}"
    successors = ((each, forecast.successor_of(each)) for each in forecast.machines_beside(group))
    demands = [addresses.Demand(like.spec.network, each.failure_domain, 1) for each, like in successors if like]
    further = {group.failure_domain: PLENTY} if is_endless else count.by_domain
    demands += [addresses.Demand(group.spec.network, domain, machines) for domain, machines in further.items()]
    find = partial(find_pool, forecast.state.catalog, group.member.namespace)
    cluster = addresses.with_named_pools(addresses.Cluster("", group.cluster), demands, find)
    for pool, usable, wanted in addresses.exhausted(cluster, demands):
        total = "" if is_endless else f" of the {wanted} that its cluster would have"
        yield f"{pool} has addresses for only {counted(usable, 'machine')}{total}"
