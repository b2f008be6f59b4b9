"""Keeps us from reconciling while CAPMOX does. Two controllers on one ProxmoxMachine would each clone it a VM."""

import threading

import structlog

from capmox_py.kube.client import Client
from capmox_py.kube.errors import Forbidden, KubeError
from capmox_py.kube.lease import live_holder
from capmox_py.kube.objects import key_of
from capmox_py.kube.resources import LEASE

CAPMOX_LEASE = "controller-leader-elect-capmox"

log = structlog.get_logger()


class Predecessor:
    def __init__(self, kube: Client, poll_seconds: float, stopped: threading.Event) -> None:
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
        threading.Thread(target=self._watch, name="capmox-lease", daemon=True).start()

    def wait_gone(self, timeout: float | None) -> bool:
        return self._gone.wait(timeout)

    def _watch(self) -> None:
        while not self._stopped.is_set():
            try:
                self._check()
            except Forbidden as error:
                self._say("cannot tell whether CAPMOX is running; make sure that it is not", error.message)
                self._gone.set()
            except KubeError as error:
                self._say("cannot reach Kubernetes; retrying", error.message)
            self._stopped.wait(self._poll_seconds if self._gone.is_set() else min(self._poll_seconds, 1))

    def _check(self) -> None:
        for lease in self._kube.list(LEASE, field_selector=f"metadata.name={CAPMOX_LEASE}"):
            if holder := live_holder(self._kube, key_of(lease), self._stopped, min(self._poll_seconds, 1)):
                self._gone.clear()
                self._say("not reconciling while CAPMOX is running; stop it", f"{holder} renews {key_of(lease)}")
                return
        self._last_said = ""
        self._gone.set()

    def _say(self, message: str, cause: str) -> None:
        if message != self._last_said and not self._stopped.is_set():
            log.warning(message, cause=cause)
        self._last_said = message
