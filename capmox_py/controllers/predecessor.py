"""Holds off all reconciles while CAPMOX runs. Two controllers on one ProxmoxMachine would each clone it a VM."""

import threading
from datetime import datetime, timedelta

import structlog

from capmox_py.clock import Clock
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Forbidden, KubeError
from capmox_py.kube.lease import Renewals
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.kube.resources import LEASE
from capmox_py.threads import IDLE_SECONDS, THREADS

CAPMOX_LEASE = "controller-leader-elect-capmox"
LONGEST_SECONDS = 60  # CAPMOX renews every 2 s, so a Lease that stands still this long is left over, whatever it says
MAX_CLOCK_SKEW = timedelta(minutes=10)
_SELECTOR = f"metadata.name={CAPMOX_LEASE}"

log = structlog.get_logger()


class Predecessor:
    def __init__(self, kube: Client, poll_seconds: float, stopped: threading.Event, clock: Clock) -> None:
        self._clock = clock
        self._renewals: dict[Key, Renewals] = {}
        self._kube = kube
        self._poll_seconds = poll_seconds
        self._stopped = stopped
        self._gone = threading.Event()
        self._last_said = ""

    @property
    def is_running(self) -> bool:
        return not self._gone.is_set()

    def start(self) -> None:
        """Keeps watch for good, since CAPMOX may be started again."""
        THREADS.start("capmox-lease", self._watch)

    def wait_gone(self, timeout: float | None) -> bool:
        return self._gone.wait(timeout)

    def step(self) -> None:
        """Reads CAPMOX's Leases once. It may be installed in any namespace."""
        try:
            leases = {key_of(each): each for each in self._kube.list(LEASE, field_selector=_SELECTOR)}
        except Forbidden as error:
            self._say("cannot tell whether CAPMOX is running; make sure that it is not", error.message)
            self._gone.set()
        except KubeError as error:
            self._say("cannot reach Kubernetes; retrying", error.message)
        else:
            self._judge(leases)

    def _watch(self) -> bool:
        self.step()
        return not self._stopped.wait(min(self._poll_seconds, 1 if self.is_running else IDLE_SECONDS))

    def _judge(self, leases: dict[Key, Object]) -> None:
        self._renewals = {key: self._renewals.get(key) or self._follow(lease) for key, lease in leases.items()}
        held = [f"{who} holds the Lease {key}" for key in leases if (who := self._renewals[key].holder(leases[key]))]
        if held:
            self._gone.clear()
            wait = f"once it is no longer renewed, work starts within {LONGEST_SECONDS} s"
            self._say("not reconciling while CAPMOX is running; stop it", f"{held[0]}; {wait}")
        else:
            self._last_said = ""
            self._gone.set()

    def _follow(self, lease: Object) -> Renewals:
        """Starts to time a Lease. One that was left long ago, or never renewed, has expired at once."""
        renewals = Renewals(self._clock, LONGEST_SECONDS)
        renewals.holder(lease)
        try:
            age = self._clock.now() - datetime.fromisoformat(dig(lease, "spec", "renewTime", default=""))
        except ValueError:
            age = timedelta.max
        if age > MAX_CLOCK_SKEW:
            renewals.expire()
        return renewals

    def _say(self, message: str, cause: str) -> None:
        if message != self._last_said and not self._stopped.is_set():
            log.warning(message, cause=cause)
        self._last_said = message
