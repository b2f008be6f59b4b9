"""Chooses the hosts that get a copy of a template, and where each keeps the image meanwhile. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from capmox_py.datacenter.inventory import Listing, Storage
from capmox_py.findings.words import listed
from capmox_py.onboarding.errors import OnboardingError
from capmox_py.proxmox.administration import StorageDefinition


@dataclass(frozen=True)
class Target:
    storage: Storage  # for the template's disk
    staging: Storage  # for the image

    @property
    def host(self) -> str:
        return self.storage.host


def choose_targets(listing: Listing, storage: str, hosts: Sequence[str]) -> tuple[list[Target], list[str]]:
    """Returns the targets, and why other hosts are left out. A host that the user names is never left out."""
    rows = {row.host: row for row in listing.storages.values() if row.name == storage and "images" in row.content}
    if not rows:
        names = sorted({row.name for row in listing.storages.values() if "images" in row.content})
        choices = f"choose one of {listed(names)}" if names else "grant Datastore.Audit on it"
        raise OnboardingError(f"the login sees no storage {storage} that takes VM disks; {choices}")
    targets, left_out = [], []
    for host in dict.fromkeys(hosts or sorted(rows)):
        try:
            targets.append(_target(listing, host, rows.get(host), storage))
        except OnboardingError as error:
            left_out.append(str(error))
    if left_out and (hosts or not targets):
        raise OnboardingError("; ".join(left_out))
    return (targets[:1], []) if targets[0].storage.shared else (targets, left_out)


def _target(listing: Listing, host: str, row: Storage | None, storage: str) -> Target:
    if host not in listing.hosts:
        raise OnboardingError(f"there is no host {host}, only {listed(sorted(listing.hosts))}")
    if not listing.hosts[host].is_up:
        raise OnboardingError(f"{host} is {listing.hosts[host].state}")
    if row is None or not row.active:
        raise OnboardingError(f"the storage {storage} is not active on {host}")
    places = [each for each in listing.storages.values() if each.host == host and each.active and takes_images(each)]
    if not places:
        raise OnboardingError(f"{host} has no active storage with the content type import (`capmox-py setup` adds it)")
    # A shared one first, so that the image is fetched once for all hosts.
    return Target(row, max(places, key=lambda each: (each.shared, each.total_bytes - each.used_bytes, each.name)))


def takes_images(storage: Storage | StorageDefinition) -> bool:
    return "import" in storage.content and storage.type != "esxi"  # that one only offers another hypervisor's VMs
