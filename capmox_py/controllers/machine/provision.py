"""From a ProxmoxMachine to a running VM: place, clone, claim, configure, start, check, and only then say so."""

import time
from datetime import UTC, datetime

from capmox_py.controllers.machine import addresses, clone, guest, prepare, tasks
from capmox_py.controllers.machine.claims import Claim
from capmox_py.controllers.machine.proof import Seen, prove
from capmox_py.controllers.machine.subject import Subject
from capmox_py.controllers.machine.writes import Act
from capmox_py.controllers.wait import Wait
from capmox_py.kube.controller import Again

_ADDRESS_GRACE_SECONDS = 1


def provision(subject: Subject) -> None:
    """Returns once the record says that the machine is provisioned."""
    if subject.recorded is None:
        clone.clone(subject)
    claims = addresses.claim_addresses(subject)  # while the clone runs
    tasks.await_tasks(subject)
    prepare.recover_from_start(subject)
    tasks.report_failures(subject)
    seen = None if subject.record.uuid else _obtain_vm(subject, claims)
    if subject.record.addresses is None:
        addresses.await_addresses(subject, claims)
        subject.amend(addresses=addresses.by_nic(subject, claims))
    if Act.START not in subject.progress.done:
        prepare.prepare_and_start(subject, seen or prove(subject), claims)
    _finish(subject, guest.check_guest(subject))


def _obtain_vm(subject: Subject, claims: list[Claim]) -> Seen:
    # An address that is a moment behind its clone goes into the same write as the UUID, which saves a look too.
    cloned_at = subject.progress.off_at
    seconds = cloned_at + _ADDRESS_GRACE_SECONDS - time.monotonic() if cloned_at else 0
    if seconds > 0 and not all(claim.address for claim in claims):
        raise Wait(then=Again(seconds))
    seen = clone.find_clone(subject)
    if seen is None:
        clone.clone(subject)
        tasks.await_tasks(subject)
    assert seen
    clone.check_is_whole(subject, seen)
    subject.amend(uuid=clone.uuid_of(seen), addresses=addresses.by_nic(subject, claims))
    return seen


def _finish(subject: Subject, found: dict[str, list[str]]) -> None:
    # From here on the machine is charged where it is listed, so a listing from the middle of its clone must go.
    survey, record = subject.link.survey, subject.record
    row = survey.listing.guests.get(record.vmid)
    if row and row.host != subject.progress.host:
        survey.refresh()
    subject.amend(addresses=found, provisioned=True)
    subject.progress.running_at, subject.progress.setback = time.monotonic(), None
    subject.progress.drop_probe()
    created = datetime.fromisoformat(subject.obj["metadata"]["creationTimestamp"])
    subject.context.metrics.provision_seconds.observe((datetime.now(UTC) - created).total_seconds())
