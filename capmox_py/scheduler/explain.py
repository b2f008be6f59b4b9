"""A decision in a few sentences, for a condition or an Event.

They hold no figure that drifts by itself, such as a storage's use, so a condition is rewritten only on a real change.
"""

from collections import Counter
from collections.abc import Collection

from capmox_py.api.placement import Placement
from capmox_py.scheduler.decision import Verdict

_NEAREST_MISSES = 5


def placed(placement: Placement, feasible: int, hosts: int) -> str:
    nodes = placement.numa.nodes if placement.numa else []
    binding = f" on NUMA node{'s' if len(nodes) > 1 else ''} {', '.join(map(str, nodes))}" if nodes else ""
    return f"{feasible}/{hosts} hosts fit; chose {placement.host}{binding}"


def waiting(verdicts: Collection[Verdict], rule_names: list[str], remarks: Collection[str]) -> str:
    """Counts the refusals, and names the nearest misses: the hosts that passed most rules, and then lacked least."""
    progress = {name: index for index, name in enumerate(rule_names)}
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
    return ". ".join([*sentences, *remarks])
