"""A decision in a few sentences, for a condition or an Event.

They hold no figure that drifts by itself, such as a storage's use, so a condition is rewritten only on a real change.
"""

from collections import Counter
from collections.abc import Collection

from capmox_py.api.placement import Placement
from capmox_py.scheduler.cycle import CycleState
from capmox_py.scheduler.decision import Verdict
from capmox_py.scheduler.rules import RULES
from capmox_py.scheduler.rules.allowed import unknown_hosts

_NEAREST_MISSES = 5


def placed(placement: Placement, feasible: int, hosts: int) -> str:
    nodes = placement.numa.nodes if placement.numa else []
    binding = f" on NUMA node{'s' if len(nodes) > 1 else ''} {', '.join(map(str, nodes))}" if nodes else ""
    return f"{feasible}/{hosts} hosts fit; chose {placement.host}{binding}"


def waiting(verdicts: Collection[Verdict], cycle: CycleState) -> str:
    """A miss is the nearer the more rules the host passed, and then the less it lacked."""
    progress = {rule.name: index for index, rule in enumerate(RULES)}
    refusals = {verdict.host: verdict.refusal for verdict in verdicts if verdict.refusal}
    counts = Counter(refusal.rule for refusal in refusals.values())
    rules = sorted(counts, key=lambda rule: (-counts[rule], -progress[rule]))
    nearest = sorted(refusals, key=lambda host: (-progress[refusals[host].rule], refusals[host].shortfall, host))

    alike: dict[str, list[str]] = {}
    for host in nearest[:_NEAREST_MISSES]:
        alike.setdefault(refusals[host].message, []).append(host)
    sentences = [
        f"0/{len(verdicts)} hosts fit: {', '.join(f'{counts[rule]} {rule}' for rule in rules) or 'Proxmox lists none'}",
        *(f"{', '.join(hosts)}: {message}" for message, hosts in alike.items()),
    ]
    if problem := unknown_hosts(cycle.request.allowed_nodes, cycle.inventory.listing):
        sentences.append(problem)
    return ". ".join(sentences)
