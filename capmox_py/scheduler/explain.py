"""A decision in a few sentences, for a condition or an Event.

They hold no figure that drifts by itself, such as a storage's use, so a condition is rewritten only on a real change.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from capmox_py.api.placement import Placement
from capmox_py.scheduler.charges import Charge
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Refusal
from capmox_py.scheduler.hosts import HostView
from capmox_py.scheduler.rule import Rule

_NEAREST_MISSES = 5
_LARGEST_HOLDERS = 3


def placed(placement: Placement, feasible: int, hosts: int) -> str:
    nodes = placement.numa.nodes if placement.numa else []
    binding = f" on NUMA node{'s' if len(nodes) > 1 else ''} {', '.join(map(str, nodes))}" if nodes else ""
    return f"{feasible}/{hosts} hosts fit; chose {placement.host}{binding}"


def waiting(cycle: CycleState, rules: Sequence[Rule], refusals: Mapping[str, Refusal], remarks: Collection[str]) -> str:
    """Counts the refusals, names the hosts that come closest, and says who holds what the closest one lacks."""
    order = {rule.name: index for index, rule in enumerate(rules)}
    counts = Counter(refusal.rule for refusal in refusals.values())
    counted = ", ".join(f"{counts[name]} {name}" for name in sorted(counts, key=lambda n: (-counts[n], -order[n])))

    def distance(host: HostView) -> tuple[bool, bool, int, int, int, int, str]:
        """Hosts that the user ruled out go last, after those that are down. Then the fewest failed rules decide."""
        first = refusals[host.name]
        rule = rules[order[first.rule]]
        is_ruled_out, is_unknown = rule.is_users_choice, not (host.row.is_up and host.capacity.memory_mib)
        has_no_vm = rule.needs_vm and host.name not in cycle.deliveries
        later = () if is_unknown or has_no_vm else rules[order[first.rule] + 1 :]
        failed = [first, *_refusals(cycle, later, host)]
        lasting = sum(each.is_lasting for each in failed)
        return is_ruled_out, is_unknown, len(failed), lasting, -order[first.rule], first.shortfall, host.name

    nearest = heapq.nsmallest(_NEAREST_MISSES, cycle.candidates, key=distance)
    alike: dict[str, list[str]] = {}
    for host in nearest:
        alike.setdefault(refusals[host.name].message, []).append(host.name)
    sentences = [f"{', '.join(hosts)}: {message}" for message, hosts in alike.items()]
    if nearest and (held := rules[order[refusals[nearest[0].name].rule]].holders(nearest[0])):
        sentences.insert(1, held)
    return ". ".join(
        [
            f"0/{len(refusals)} hosts fit: {counted or ('there is no other' if cycle.move else 'Proxmox lists none')}",
            *sentences,
            *remarks,
        ]
    )


def _refusals(cycle: CycleState, rules: Sequence[Rule], host: HostView) -> list[Refusal]:
    """Asks each rule in turn. Once the template has failed to reach the host, there is no VM for the rest to judge."""
    found = []
    for rule in rules:
        if refusal := rule.filter(host):
            found.append(refusal)
        if rule.needs_vm and host.name not in cycle.deliveries:
            break
    return found


def largest_holders(
    cycle: CycleState, host: HostView, what: str, share: Callable[[Charge], int], shown: Callable[[int], str] = str
) -> str | None:
    """Names the guests that have the largest share of something on a host."""
    holders = (charge for charge in host.charges.each if share(charge))
    largest = heapq.nsmallest(_LARGEST_HOLDERS, holders, key=lambda each: (-share(each), each.name, each.vmid or 0))
    names = [f"{_name(each, cycle)} ({shown(share(each))}{', stopped' * each.is_stopped})" for each in largest]
    return f"The largest holders of {what} on {host.name}: {', '.join(names)}" if names else None


def _name(charge: Charge, cycle: CycleState) -> str:
    """Returns the guest's name. Another namespace's machine is named only to a login that sees its VM anyway."""
    is_known = charge.namespace == cycle.request.member.namespace or charge.vmid in cycle.inventory.listing.guests
    return charge.name if is_known else "a machine of another namespace"
