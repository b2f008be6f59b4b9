"""Reads a management cluster, with capmox-py's CRDs or with CAPMOX's."""

import base64
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capmox_py.api import kinds, names
from capmox_py.api.v1alpha1.conversion import convert
from capmox_py.kube import capi
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Forbidden, NotFound
from capmox_py.kube.objects import Key, Object, dig, group_of
from capmox_py.kube.resources import SECRET, Resource
from capmox_py.planning.manifests.objects import LIVE, Manifest
from capmox_py.planning.messages import Notify

_OURS = [
    capi.infrastructure(kind, namespaced=kind not in kinds.CLUSTER_SCOPED) for kind in kinds.MODELS[names.API_VERSION]
]
_OTHERS = (capi.CLUSTER, capi.MACHINE, capi.IN_CLUSTER_IP_POOL, capi.GLOBAL_IN_CLUSTER_IP_POOL)
_RESOURCES = {resource.kind: resource for resource in (*_OURS, *_OTHERS)}
_GROUP_VERSIONS = ("v1beta2", "v1beta1", "v1alpha3")  # Talos still serves the last


class Live:
    """Each kind is listed once, when it is first asked for."""

    def __init__(self, kubeconfig: Path, notify: Notify) -> None:
        self._notify = notify
        self._client = Client.connect(kubeconfig)
        self._listed: dict[str, list[Manifest]] = {}
        from kubernetes.config import list_kube_config_contexts

        self.namespace: str | None = dig(list_kube_config_contexts(str(kubeconfig))[1], "context", "namespace")

    def of(self, kind: str) -> list[Manifest]:
        if kind not in self._listed:
            self._listed[kind] = [Manifest(LIVE, obj) for obj in self._list(kind)]
        return self._listed[kind]

    def groups(self) -> list[Manifest]:
        """Returns the control planes, of the kinds that the Clusters name, and the MachineDeployments."""
        references = filter(None, (dig(each.obj, "spec", "controlPlaneRef") for each in self.of("Cluster")))
        kinds = sorted({(group_of(each), each["kind"]) for each in references})
        planes = [Resource(group, capi.CLUSTER.version, kind, f"{kind.lower()}s") for group, kind in kinds]
        for resource in (*planes, capi.MACHINE_DEPLOYMENT):
            if resource.kind not in self._listed:
                self._listed[resource.kind] = [Manifest(LIVE, obj) for obj in self._list_groups(resource)]
        return [manifest for resource in (*planes, capi.MACHINE_DEPLOYMENT) for manifest in self._listed[resource.kind]]

    def secret(self, key: Key) -> dict[str, bytes] | None:
        secret = self._client.find(SECRET, key)
        return secret and {name: base64.b64decode(value) for name, value in dig(secret, "data", default={}).items()}

    def _list_groups(self, resource: Resource) -> list[Object]:
        for version in _GROUP_VERSIONS:
            try:
                with suppress(NotFound):
                    return self._client.list(replace(resource, version=version))
            except Forbidden as error:
                self._notify("warning", f"{error.message}; each {resource.kind} is taken to be like its newest machine")
                break
        return []

    def _list(self, kind: str) -> list[Object]:
        """Returns the objects of a kind, or none if it is not served, as ProxmoxHost is not by CAPMOX.

        CAPMOX before 0.8 and Cluster API before 1.11 serve only the older version.
        """
        if (resource := _RESOURCES.get(kind)) is None:
            return []
        with suppress(NotFound):
            return self._client.list(resource)
        with suppress(NotFound):
            if resource not in _OURS:
                return self._client.list(replace(resource, version="v1beta1"))
            old = self._client.list(replace(resource, version=names.OLD_VERSION))
            return [convert(obj, names.API_VERSION) for obj in old]
        if kind == "ProxmoxMachine":
            self._notify("warning", "the cluster has no kind ProxmoxMachine; is --kubeconfig the management cluster's?")
        return []
