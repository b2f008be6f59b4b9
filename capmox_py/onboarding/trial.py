"""Takes one small VM through its whole life, and removes it however that goes."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from capmox_py.controllers.connection import Session
from capmox_py.controllers.settings import Settings
from capmox_py.controllers.wait import Trouble, Wait, as_wait
from capmox_py.datacenter.inventory import Guest, Listing
from capmox_py.kube.controller import Again
from capmox_py.onboarding.errors import OnboardingError
from capmox_py.onboarding.trial_machine import managed_vm
from capmox_py.onboarding.trial_steps import Skipped, TrialSteps
from capmox_py.placement.datacenter import Datacenter
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.errors import ProxmoxError
from capmox_py.proxmox.inventory_cache import InventoryCache
from capmox_py.proxmox.outages import Outages
from capmox_py.proxmox.poller import Poller

_LOOK_SECONDS = 0.5  # between two looks at a step that nothing wakes, and at whether to stop


@dataclass(frozen=True)
class Patience:
    guest_seconds: float = 300  # a guest on a network without DHCP waits two minutes for a lease
    task_seconds: float = 3600
    trouble_seconds: float = 60  # for how long a removal that fails is tried again
    settings: Settings = Settings()  # noqa: RUF009


@dataclass(frozen=True)
class StepResult:
    step: str
    status: str  # ok, warn, skip or fail
    seconds: float
    message: str


def run(
    client: Client, template: int | None, stop: threading.Event, tell: Callable[[StepResult], None], patience: Patience
) -> list[StepResult]:
    """Tells each step's result as it comes. `stop` ends the trial between two writes, and the VM is then removed."""
    clock = client.transport.clock
    datacenter = Datacenter(client.transport.fingerprint(), 1, tuple, lambda *_: None, clock)
    with closing(Poller(clock)) as poller:
        poller.start()
        session = Session(client, InventoryCache(client), poller, datacenter, Outages(Settings({}).poll_seconds, clock))
        return _Trial(session, _templates(session.listing, template), stop, patience).run(tell)


def _templates(listing: Listing, vmid: int | None) -> list[Guest]:
    """Returns the templates to try, those with tags first: they are the ones that machines select."""
    found = [row for row in listing.guests.values() if row.is_template and not row.is_container]
    if vmid and not (found := [row for row in found if row.vmid == vmid]):
        raise OnboardingError(f"the login sees no VM template {vmid}")
    return sorted(found, key=lambda row: (not row.tags, row.vmid))


class _Trial:
    def __init__(self, session: Session, templates: list[Guest], stop: threading.Event, patience: Patience) -> None:
        self._stop, self._patience = stop, patience
        self._woken = threading.Event()
        self._warnings: list[str] = []
        self._results: list[StepResult] = []
        self._vm = managed_vm(session, patience.settings, self._woken.set, self._warnings.append)
        self._steps = TrialSteps(self._vm, templates)
        self._now = self._vm.context.clock.monotonic

    def run(self, tell: Callable[[StepResult], None]) -> list[StepResult]:
        steps, for_task, for_guest = self._steps, self._patience.task_seconds, self._patience.guest_seconds
        life = (
            ("place", steps.ensure_placed, for_task),
            ("clone", steps.ensure_cloned, for_task),
            ("iso", steps.ensure_iso_uploaded, for_task),
            ("start", steps.ensure_started, for_task),
            ("agent", steps.await_agent, for_guest),
            ("cloud-init", steps.await_cloud_init, for_guest),
            ("eject", steps.ensure_ejected, for_task),
            ("migrate", steps.ensure_migrated, for_task),
        )
        try:
            for name, step, seconds in life:
                result = self._take(name, partial(self._repeat, step, seconds))
                tell(result)
                if result.status == "fail" or self._stop.is_set():
                    break
        finally:  # also after a bug, or when the reader of the output has gone
            removal = self._take("destroy", self._remove)
        tell(removal)
        return self._results

    def _take(self, name: str, work: Callable[[], str]) -> StepResult:
        started = self._now()
        try:
            message = work()
            status, message = ("warn", "; ".join(self._warnings)) if self._warnings else ("ok", message)
        except Skipped as reason:
            status, message = "skip", str(reason)
        except Trouble as failure:
            status, message = "fail", "; ".join([str(failure), *self._warnings])
        self._warnings.clear()
        self._results.append(StepResult(name, status, round(self._now() - started, 1), message))
        return self._results[-1]

    def _repeat(self, step: Callable[[], str], seconds: float) -> str:
        """Repeats a step until it is done. Trouble ends the trial, although the controller would try again."""
        deadline, doing = self._now() + seconds, "Proxmox was busy"
        while not self._stop.is_set():
            outcome = self._attempt(step)
            if isinstance(outcome, str):
                return outcome
            if isinstance(outcome, Trouble):
                raise outcome
            doing = outcome.message or doing
            if self._now() > deadline:
                raise Trouble("", f"gave up after {seconds:g} s: {doing}")
            self._pause(outcome)
        raise Skipped("interrupted")

    def _remove(self) -> str:
        self._vm.memory.retries.setback = None
        started = well_at = self._now()
        while not isinstance(outcome := self._attempt(self._steps.ensure_destroyed), str):
            if not isinstance(outcome, Trouble) and self._vm.memory.retries.setback is None:
                well_at = self._now()
            is_hopeless = isinstance(outcome, Trouble) and self._now() - well_at >= self._patience.trouble_seconds
            if is_hopeless or self._now() - started > self._patience.task_seconds:
                raise Trouble("", f"{outcome.message}. {self._what_is_left()}")
            self._pause(outcome)
        return outcome

    def _what_is_left(self) -> str:
        record = self._vm.record
        iso = f", and the file {record.iso.volume}" if record.iso else ""
        return f"Remove by hand what is left: VM {record.vmid} ({record.name}) on {self._vm.host}{iso}"

    def _attempt(self, step: Callable[[], str]) -> str | Wait:
        """Runs a step as one reconcile would."""
        self._woken.clear()
        self._vm.writes.collect()
        try:
            self._revive_hosts()
            self._vm.session.inventory_cache.refresh(self._patience.settings.poll_seconds)
            return step()
        except (Wait, ProxmoxError) as error:
            return as_wait(error)

    def _revive_hosts(self) -> None:
        """Probes a host that has failed to answer, since the client sends it nothing else until then."""
        transport = self._vm.session.client.transport
        if self._vm.store.record and self._vm.host in transport.hosts.silent():
            transport.probe(self._vm.host)
            transport.hosts.resume(self._vm.host, 0)

    def _pause(self, wait: Wait) -> None:
        self._woken.wait(min(wait.then.seconds, _LOOK_SECONDS) if isinstance(wait.then, Again) else _LOOK_SECONDS)
