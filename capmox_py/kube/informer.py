"""Keeps a cache of one kind current by listing and then watching, and writes through that cache."""

import random
import threading
import time
from collections.abc import Iterator, Mapping
from http import HTTPStatus

import structlog

from capmox_py.kube.client import Client, Page, Watch
from capmox_py.kube.errors import Expired, Forbidden, KubeError, NotFound, Unavailable
from capmox_py.kube.objects import Object, key_of
from capmox_py.kube.resources import Resource
from capmox_py.kube.store import Index, Store, Trim
from capmox_py.threads import THREADS

WATCH_SECONDS = 60  # with the client's timeout, bounds how long a silently dead connection goes unnoticed
FIRST_RETRY_SECONDS = 0.1
LONGEST_RETRY_SECONDS = 5

log = structlog.get_logger()


class Informer(Store):
    """A cache that gives each reader its own copy, never older than the last write made through it.

    `indexes` name functions that give the values to find an object by. `trim` returns the part of an object that is
    worth keeping, with its name, namespace, UID and resource version, and must not change the object itself. An
    `optional` kind counts as empty without its CRD.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        *,
        namespace: str | None = None,
        indexes: Mapping[str, Index] | None = None,
        trim: Trim | None = None,
        optional: bool = False,
    ) -> None:
        super().__init__(indexes or {}, trim)
        self.resource = resource
        self.error: KubeError | None = None  # why the cache is not following the server, while that lasts
        self._client = client
        self._optional = optional
        self._namespace = namespace if resource.namespaced else None
        self._synced = threading.Event()
        self._stopped = threading.Event()
        self._watch: Watch | None = None
        self._must_list = True
        self._retry_seconds = FIRST_RETRY_SECONDS

    def start(self) -> None:
        THREADS.start(f"informer-{self.resource.plural}", self._step)

    def wait_synced(self, timeout: float | None = None) -> bool:
        """Waits until the handlers have seen all of the first list. Returns False on a timeout."""
        return self._synced.wait(timeout)

    def stop(self) -> None:
        """Waits for a handler that is running, but not for the server. No handler is called afterwards."""
        self._stopped.set()
        if watch := self._watch:
            watch.interrupt()
        with self._changing:
            self._handlers = []

    def create(self, obj: Object) -> Object:
        return self._written(self._client.create(self.resource, obj))

    def patch(self, obj: Object, merge_patch: Object, *, precondition: bool, subresource: str | None = None) -> Object:
        """Sends the patch unless it is empty. With `precondition`, raises Conflict if `obj` is out of date."""
        if not merge_patch:
            return obj
        version = obj["metadata"]["resourceVersion"] if precondition else None
        return self._written(
            self._client.patch(
                self.resource, key_of(obj), merge_patch, resource_version=version, subresource=subresource
            )
        )

    def delete(self, obj: Object) -> None:
        """Deletes this very object: raises Conflict if another has taken its name."""
        if answer := self._client.delete(self.resource, key_of(obj), uid=obj["metadata"]["uid"]):
            self._written(answer)
        else:
            self.fold_deletion(obj)

    def _written(self, answer: Object) -> Object:
        answer["metadata"].pop("managedFields", None)
        if self._namespace in (None, "", key_of(answer).namespace):  # else no watch would keep it current
            self.fold_write(answer)
        return answer

    def _step(self) -> bool:
        started = time.monotonic()
        try:
            if self._must_list:
                self.fold_list(self._pages())
                self._synced.set()
                self._must_list = False
            self._follow()
        except Expired:
            self._must_list = True
        except KubeError as error:
            # After a broken connection the watch can resume. After a refusal it may never be able to.
            self._must_list |= not (isinstance(error, Unavailable) and error.status == 0)
            self._report(error)
        except Exception as error:
            self._must_list = True
            self._report(KubeError(0, f"unexpected answer: {error!r}"))
        seconds = FIRST_RETRY_SECONDS if time.monotonic() - started > WATCH_SECONDS / 2 else self._retry_seconds
        self._retry_seconds = min(2 * seconds, LONGEST_RETRY_SECONDS)
        return not self._stopped.wait(seconds * random.uniform(0.5, 1))

    def _pages(self) -> Iterator[Page]:
        try:
            yield from self._client.pages(self.resource, self._namespace)
        except Forbidden as error:
            # Rights that are older than a kind lack it. Once its CRD is there, it may have objects that matter.
            if self._optional and not self._client.serves(self.resource):
                raise NotFound(HTTPStatus.NOT_FOUND, error.message) from error
            raise
        if not self._synced.is_set():
            self.error = None

    def _follow(self) -> None:
        self._watch = self._client.watch(self.resource, self._namespace, str(self.position), WATCH_SECONDS)
        if self._stopped.is_set():
            self._watch.interrupt()
        if self.error:
            log.info("watching again", kind=self.resource.kind)
            self.error = None
        for kind, obj in self._watch:
            self.fold_event(kind, obj)
            THREADS.beat()

    def _report(self, error: KubeError) -> None:
        if isinstance(error, NotFound):
            error = NotFound(error.status, f"{self.resource} {self.resource.version} is not served; install its CRD")
            if self._optional:
                self._synced.set()
        elif isinstance(error, Forbidden):
            error = Forbidden(error.status, f"{error.message}; grant list and watch on {self.resource}")
        if not self._stopped.is_set() and (self.error is None or self.error.status != error.status):
            # An API server answers 429 for a moment while it fills its cache of a new kind.
            say = log.info if error.status == HTTPStatus.TOO_MANY_REQUESTS else log.warning
            say("cannot watch; retrying", kind=self.resource.kind, cause=error.message)
        self.error = error
