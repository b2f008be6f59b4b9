"""Who is still on a host that is being drained."""

from capmox_py.datacenter.inventory import Guest
from capmox_py.scheduler.request import Member
from capmox_py.scheduler.snapshot import Snapshot


def machines_left(snapshot: Snapshot, host: str) -> list[Member]:
    """Returns our machines on the host, by name, with those that are migrating from it or to it."""
    found = (each.member for each in snapshot.machines_on(host) if each.member.supposed is None)
    return sorted(found, key=lambda member: (member.namespace, member.name))


def other_guests(snapshot: Snapshot, host: str) -> list[Guest]:
    """Returns the guests on the host that are none of our machines, and that are not known to be stopped."""
    ours = {each.vmid for each in snapshot.machines()}
    rows = (row for _, row in sorted(snapshot.inventory.listing.guests.items()) if row.host == host)
    return [row for row in rows if row.vmid not in ours and not row.is_template and row.status != "stopped"]
