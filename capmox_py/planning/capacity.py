"""How many more machines of each group fit, on which hosts, and what stops the next."""

from dataclasses import replace

from capmox_py.planning import supplies
from capmox_py.planning.expand import Group
from capmox_py.planning.filling import Capacity, Filling
from capmox_py.planning.forecast import Forecast
from capmox_py.planning.messages import InputError, Track, untracked
from capmox_py.planning.newcomers import Newcomers
from capmox_py.planning.plain import PlainSize, plain_groups, with_blank_template

# A group's first machines each get a decision of their own. That is slow, so the rest are counted in bulk.
_DECISIONS_EACH = 100
_DECISIONS_IN_ALL = 600


def of_groups(forecast: Forecast, track: Track = untracked) -> list[Capacity]:
    """Counts each group by itself, so the counts are alternatives and do not add up."""
    groups, state, found = _groups_to_count(forecast), forecast.state, []
    for group in track(groups, "counting groups"):
        newcomers = Newcomers(group, state, forecast.revision_of(group))
        filling = Filling(newcomers, state.placer, forecast.residents_of(group))
        found.append(filling.count(min(_DECISIONS_EACH, _DECISIONS_IN_ALL // len(groups))))
        for shortage in supplies.shortages(forecast, group, found[-1].by_domain if found[-1].obstacle else None):
            state.catalog.notify("warning", f"{group.origin}: {shortage}")
    return found


def of_size(forecast: Forecast, size: PlainSize, track: Track = untracked) -> list[Capacity]:
    """Counts plain VMs, for each cluster by itself."""
    state, found = forecast.state, []
    for group in track(plain_groups(size, state.catalog, forecast.is_elsewhere), "counting clusters"):
        newcomers = Newcomers(forecast.supposed(group), state, size.name, with_blank_template)
        placer = replace(state.placer, snapshot=with_blank_template(state.placer.snapshot))
        found.append(Filling(newcomers, placer, []).count(_DECISIONS_EACH))
    return found


def _groups_to_count(forecast: Forecast) -> list[Group]:
    """A lone machine template is a group. A ProxmoxMachine is one only if there is no other to ask about."""
    singles = [group for group in forecast.stated if group.replicas is None]
    templates = [group for group in singles if group.origin.kind != "ProxmoxMachine"]
    if groups := [*forecast.groups, *templates] or singles:
        return groups
    raise InputError("there is no control plane, MachineDeployment or machine template to count; try --size 8Gi,4")
