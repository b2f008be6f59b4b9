"""The objects that a command knows of: those of the files, laid over those of the cluster as if they were applied."""

from functools import cache
from pathlib import Path

from capmox_py.api.kinds import CLUSTER_SCOPED
from capmox_py.kube.objects import Key
from capmox_py.planning.manifests.core import Reference
from capmox_py.planning.manifests.live import Live
from capmox_py.planning.manifests.objects import Manifest, read_manifests
from capmox_py.planning.manifests.problems import did_you_mean, nearest
from capmox_py.planning.messages import InputError, Notify


class Catalog:
    def __init__(self, paths: list[Path], kubeconfig: Path | None, notify: Notify) -> None:
        manifests = read_manifests(paths, notify)
        self.notify: Notify = cache(notify)  # so that each line is told once
        self.live = Live(kubeconfig, notify) if kubeconfig else None
        namespace = (self.live and self.live.namespace) or "default"
        files: dict[tuple[str, Key], Manifest] = {}
        for manifest in (_in_namespace(manifest, namespace) for manifest in manifests):
            if (earlier := files.get((manifest.kind, manifest.key))) and earlier.obj != manifest.obj:
                notify("warning", f"{manifest}: replaces the one of that name in {earlier.source}")
            files[manifest.kind, manifest.key] = manifest
        self.files = list(files.values())
        self.of = cache(self._of)

    def in_files(self, kind: str) -> list[Manifest]:
        return [manifest for manifest in self.files if manifest.kind == kind]

    def in_cluster(self, kind: str) -> list[Manifest]:
        return self.live.of(kind) if self.live else []

    def follow(self, origin: Manifest, field: str, reference: Reference) -> Manifest:
        key = Key(reference.namespace or origin.key.namespace, reference.name)
        if found := self.of(reference.kind).get(key):
            return found
        raise self._missing(origin, field, reference.kind, key)

    def _of(self, kind: str) -> dict[Key, Manifest]:
        return {manifest.key: manifest for manifest in (*self.in_cluster(kind), *self.in_files(kind))}

    def _missing(self, origin: Manifest, field: str, kind: str, key: Key) -> InputError:
        problem = f"{field}: there is no {kind} {key.name}"
        if elsewhere := [other.namespace for other in self.of(kind) if other.name == key.name]:
            return origin.error(f"{problem} in the namespace {key.namespace}, only in {', '.join(elsewhere)}")
        guess = nearest(key.name, (other.name for other in self.of(kind) if other.namespace == key.namespace))
        where = "in the files or the cluster" if self.live else "in the files"
        return origin.error(f"{problem} {where}{did_you_mean(guess)}")


def _in_namespace(manifest: Manifest, default: str) -> Manifest:
    metadata = manifest.obj["metadata"]
    namespace = "" if manifest.kind in CLUSTER_SCOPED else metadata.get("namespace") or default
    if namespace == metadata.get("namespace"):
        return manifest  # with what has been read of it
    return Manifest(manifest.source, manifest.obj | {"metadata": metadata | {"namespace": namespace}})
