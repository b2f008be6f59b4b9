"""Which addresses an in-cluster IP pool may hand out. They are kept as ranges, since an IPv6 pool is vast."""

from collections.abc import Callable
from ipaddress import ip_address, ip_network

from capmox_py.kube.capi import GLOBAL_IN_CLUSTER_IP_POOL
from capmox_py.kube.objects import Key, Object, key_of


def pool_id_of(obj: Object) -> tuple[str, Key]:
    """Returns the kind and key of a claim's or an address's pool."""
    reference = obj["spec"]["poolRef"]
    namespace = "" if reference["kind"] == GLOBAL_IN_CLUSTER_IP_POOL.kind else key_of(obj).namespace
    return reference["kind"], Key(namespace, reference["name"])


def address_number(address: str) -> int:
    return int(ip_address(address.strip()))


class Pool:
    """A pool's usable addresses. Raises ValueError if the spec holds something that is no address."""

    def __init__(self, spec: Object) -> None:
        entries = sorted(spec.get("addresses") or [], key=lambda entry: _range_of(entry).start)
        if not entries or spec.get("prefix") is None:
            raise ValueError("a pool needs addresses and a prefix")
        lowest = entries[0].split("-")[0].split("/")[0].strip()
        subnet = ip_network(f"{lowest}/{spec['prefix']}", strict=False)
        withheld = [*spec.get("excludedAddresses", []), *filter(None, [spec.get("gateway")])]
        if not spec.get("allocateReservedIPAddresses"):
            withheld += [str(subnet[0]), str(subnet[-1])] if subnet.version == 4 else [str(subnet[0])]
        self._address_type = type(subnet[0])
        self._ranges: list[range] = []
        for entry in map(_range_of, entries):
            self._ranges = [*_without(self._ranges, entry), entry]
        for entry in map(_range_of, withheld):
            self._ranges = _without(self._ranges, entry)
        self._ranges.sort(key=lambda part: part.start)

    def __contains__(self, address: str) -> bool:
        number = address_number(address)
        return any(number in part for part in self._ranges)

    @property
    def size(self) -> int:
        return sum(part.stop - part.start for part in self._ranges)

    def lowest_free(self, is_taken: Callable[[int], object]) -> str | None:
        free = (number for part in self._ranges for number in part if not is_taken(number))
        return next((str(self._address_type(number)) for number in free), None)


def _range_of(entry: str) -> range:
    """Returns the numbers of an entry, which is one address, `first-last`, or a CIDR."""
    first, dash, last = entry.partition("-")
    if dash:
        return range(address_number(first), address_number(last) + 1)
    network = ip_network(entry.strip(), strict=False)
    return range(int(network[0]), int(network[-1]) + 1)


def _without(ranges: list[range], gap: range) -> list[range]:
    before = [range(part.start, min(part.stop, gap.start)) for part in ranges]
    after = [range(max(part.start, gap.stop), part.stop) for part in ranges]
    return [part for part in before + after if part]
