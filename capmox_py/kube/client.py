"""The verbs of the Kubernetes API, on plain dicts. Every request has a timeout, and none is retried here."""

from __future__ import annotations

import builtins
import copy
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import urllib3

from capmox_py.kube.errors import NotFound, error_for
from capmox_py.kube.objects import Key, Object, dig, is_deleting, key_of
from capmox_py.kube.resources import Resource
from capmox_py.kube.transport import Transport

PAGE_SIZE = 200  # bounds how many decoded objects a list holds in memory at once


class Page(NamedTuple):
    items: list[Object]
    resource_version: str


class Client:
    """Calls the API. Threads can share it, and every failure is a `KubeError`."""

    def __init__(self, transport: Transport, strict: bool, timeout_seconds: float) -> None:
        self._transport = transport
        self._write_options = {"fieldValidation": "Strict" if strict else None}
        self._timeout_seconds = timeout_seconds

    @classmethod
    def connect(cls, kubeconfig: Path | None, pool_size: int = 32, *, strict: bool = False) -> Client:
        """Loads credentials from `kubeconfig`, else $KUBECONFIG, else the pod's service account, else ~/.kube/config.

        `pool_size` should cover the threads that share the client, each informer included. With `strict`, the server
        refuses unknown fields that it would otherwise drop.
        """
        return cls(Transport(kubeconfig, pool_size), strict, timeout_seconds=30)

    def with_timeout(self, seconds: float) -> Client:
        """Returns a client on the same connections, with another timeout."""
        client = copy.copy(self)
        client._timeout_seconds = seconds
        return client

    def close(self) -> None:
        self._transport.close()

    def serves(self, resource: Resource) -> bool:
        """Returns whether the API server knows the kind. Asking takes no right on it."""
        with suppress(NotFound):
            known = self._call("GET", resource.path().rpartition("/")[0], {})["resources"]
            return any(each["name"] == resource.plural for each in known)
        return False

    def get(self, resource: Resource, key: Key) -> Object:
        return self._call("GET", resource.path(*key), {})

    def find(self, resource: Resource, key: Key) -> Object | None:
        try:
            return self.get(resource, key)
        except NotFound:
            return None

    def list(
        self,
        resource: Resource,
        namespace: str | None = None,
        label_selector: str | None = None,
        field_selector: str | None = None,
    ) -> builtins.list[Object]:
        return [obj for page in self.pages(resource, namespace, label_selector, field_selector) for obj in page.items]

    def pages(
        self,
        resource: Resource,
        namespace: str | None = None,
        label_selector: str | None = None,
        field_selector: str | None = None,
    ) -> Iterator[Page]:
        """Yields one consistent, current snapshot, in at least one page."""
        query = {"limit": PAGE_SIZE, "labelSelector": label_selector, "fieldSelector": field_selector}
        while True:
            answer = self._call("GET", resource.path(namespace), query)
            # The items of a built-in kind come without their type.
            yield Page([_typed(resource, obj) for obj in answer["items"]], answer["metadata"]["resourceVersion"])
            query["continue"] = answer["metadata"].get("continue")
            if not query["continue"]:
                return

    def create(
        self, resource: Resource, obj: Object, *, subresource: str | None = None, dry_run: bool = False
    ) -> Object:
        """Creates the object. `apiVersion` and `kind` may be left out of it."""
        query = self._write_options | {"dryRun": "All" if dry_run else None}
        below = (obj["metadata"]["name"], subresource) if subresource else ()
        return self._call(
            "POST", resource.path(dig(obj, "metadata", "namespace"), *below), query, _typed(resource, obj)
        )

    def patch(
        self,
        resource: Resource,
        key: Key,
        merge_patch: Object,
        *,
        resource_version: str | None = None,
        subresource: str | None = None,
    ) -> Object:
        """Sends a JSON merge patch. With `resource_version`, raises Conflict if the object has changed since."""
        if resource_version is not None:
            metadata = merge_patch.get("metadata", {}) | {"resourceVersion": resource_version}
            merge_patch = merge_patch | {"metadata": metadata}
        path = resource.path(*key, subresource) if subresource else resource.path(*key)
        return self._call("PATCH", path, self._write_options, merge_patch, "application/merge-patch+json")

    def apply(self, resource: Resource, obj: Object, manager: str) -> Object:
        """Applies the object on the server's side, and takes its fields over from any other manager."""
        query = self._write_options | {"fieldManager": manager, "force": "true"}
        path = resource.path(*key_of(obj))
        return self._call("PATCH", path, query, _typed(resource, obj), "application/apply-patch+yaml")

    def delete(self, resource: Resource, key: Key, *, uid: str | None = None) -> Object | None:
        """Returns the object if finalizers keep it, and None if it is gone, now or already.

        With `uid`, raises Conflict if another object has taken its name.
        """
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
        try:
            answer = self._call("DELETE", resource.path(*key), {}, options)
        except NotFound:
            return None
        return answer if is_deleting(answer) else None

    def watch(self, resource: Resource, namespace: str | None, resource_version: str, seconds: int) -> Watch:
        """Streams the changes after `resource_version`, until the server ends the stream after `seconds`."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "timeoutSeconds": seconds,
        }
        # A frozen server never ends the stream, so we keep a limit of our own.
        response = self._transport.send("GET", resource.path(namespace), query, seconds + self._timeout_seconds)
        return Watch(self._transport, response)

    def _call(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        body: Object | None = None,
        content_type: str = "application/json",
    ) -> Object:
        response = self._transport.send(method, path, query, self._timeout_seconds, body, content_type)
        with self._transport.translating_errors():
            answer: Object = response.json()
        return answer


class Watch:
    """Yields (type, object), where the type is ADDED, MODIFIED, DELETED or BOOKMARK."""

    def __init__(self, transport: Transport, response: urllib3.HTTPResponse) -> None:
        self._transport = transport
        self._response = response

    def __iter__(self) -> Iterator[tuple[str, Object]]:
        try:
            with self._transport.translating_errors():
                for line in self._response:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise error_for(event["object"]["code"], event["object"]["message"])
                    yield event["type"], event["object"]
        finally:
            self._response.close()
            self._response.release_conn()

    def interrupt(self) -> None:
        """Wakes the thread that is reading. Any thread may call it, also after the stream has ended."""
        with suppress(OSError, ValueError, RuntimeError):
            self._response.shutdown()


def _typed(resource: Resource, obj: Object) -> Object:
    return {"apiVersion": resource.api_version, "kind": resource.kind} | obj
