"""From files to checked objects. Ours get every check that the API server and the webhooks would make."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from pydantic import ValidationError

from capmox_py.api import kinds, names
from capmox_py.api.base import Model
from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachine
from capmox_py.api.v1alpha1.conversion import convert
from capmox_py.api.validation import check_cluster, check_machine
from capmox_py.findings.addresses import POOL_KINDS
from capmox_py.kube.objects import Key, Object, dig, group_of, key_of
from capmox_py.planning.manifests import core
from capmox_py.planning.manifests.documents import STDIN, name_of, read_documents, shown
from capmox_py.planning.manifests.problems import did_you_mean, in_one_line, nearest, problems_in, unfilled_variables
from capmox_py.planning.messages import InputError, Notify

LIVE = "the cluster"  # the source of an object that is in no file
_SUFFIXES = (".yaml", ".yml", ".json")
_OUR_KINDS = kinds.MODELS[names.API_VERSION]

M = TypeVar("M", bound=Model)


@dataclass(frozen=True, eq=False)
class Manifest:
    source: str  # a file's name, or LIVE
    obj: Object
    _read: dict[tuple[type[Model], bool], Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def kind(self) -> str:
        return str(self.obj["kind"])

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def is_live(self) -> bool:
        return self.source == LIVE

    def read(self, model: type[M], *, exactly: bool = False) -> M:
        """Returns the object as that model. A Proxmox kind loses its status, which may be an older release's."""
        if (model, exactly) not in self._read:
            obj = self.obj | {"status": None} if self.kind in _OUR_KINDS else self.obj
            extra: Literal["forbid"] | None = "forbid" if exactly else None
            try:
                self._read[model, exactly] = model.model_validate(obj, extra=extra, by_name=False)
            except ValidationError as error:
                raise self.error(*problems_in(error, model)) from error
        return cast(M, self._read[model, exactly])

    def error(self, *problems: str) -> InputError:
        return InputError(f"{self}: {in_one_line(problems)}")

    def __str__(self) -> str:
        return f"{self.source}: {self.kind} {dig(self.obj, 'metadata', 'name', default='without a name')}"


def read_manifests(paths: Iterable[Path], notify: Notify) -> list[Manifest]:
    """Returns the objects that play a part in placement, in file order, with our kinds converted to v1alpha2."""
    found = (
        Manifest(name_of(file), obj)
        for path in paths
        for file in _files(path)
        for number, document in enumerate(read_documents(file, notify), 1)
        for obj in _objects(document, f"{name_of(file)}: document {number}")
    )
    return [checked for manifest in found if (checked := _checked(manifest))]


def _files(path: Path) -> list[Path]:
    """Returns the file, or a folder's manifests. As for kubectl, its subfolders do not count."""
    try:
        if path == STDIN or not path.is_dir():
            return [path]
        files = sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and not file.is_dir())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not files:
        raise InputError(f"{path}: has no file that ends in {', '.join(_SUFFIXES)}")
    return files


def _objects(document: Any, where: str) -> Iterator[Object]:
    if document is None:
        return
    if not isinstance(document, dict):
        problem = next(unfilled_variables(document), f"must be a Kubernetes object, not {shown(document)}")
        raise InputError(f"{where}: {problem}")
    for key in ("kind", "apiVersion"):
        if not (isinstance(document.get(key), str) and document[key]):
            typo = nearest(key, document.keys() - {key})
            advice = f" (is {typo} meant?)" if typo else "; a lab file goes after --simulate" * ("hosts" in document)
            raise InputError(f"{where}: {key}: is required{advice}")
    if document["kind"] == "List" or (document["kind"].endswith("List") and "items" in document):
        items = document.get("items", {}) or []
        if "items" not in document or not isinstance(items, list):
            raise InputError(f"{where}: items: must be a list")
        for index, item in enumerate(items):
            yield from _objects(item, f"{where}: items[{index}]")
    else:
        yield document


def _checked(manifest: Manifest) -> Manifest | None:
    _check_type(manifest)
    if manifest.kind in _OUR_KINDS:
        checked = _ours(manifest)
    elif model := core.model_for(manifest.obj):
        checked = _of_core(manifest, model)
    elif manifest.kind in POOL_KINDS:  # it only feeds warnings, so a mistake in its spec is left to its provider
        manifest.read(core.AnyObject)
        checked = manifest
    else:
        return None
    if not dig(checked.obj, "metadata", "name"):
        raise manifest.error("metadata.name: is required")
    return checked


def _check_type(manifest: Manifest) -> None:
    """Raises InputError for a misspelt kind or group, which must not pass for an unrelated one."""
    kind, api_version, group = manifest.kind, manifest.obj["apiVersion"], group_of(manifest.obj)
    if problems := list(unfilled_variables({"apiVersion": api_version, "kind": kind})):
        raise manifest.error(*problems)
    if kind in _OUR_KINDS:
        served = [version for version, models in kinds.MODELS.items() if kind in models]
        if api_version not in served:
            raise manifest.error(f"apiVersion: must be {' or '.join(served)}, not {shown(api_version)}")
        return
    if group == names.GROUP and (guess := nearest(kind, _OUR_KINDS, cutoff=0.85)):
        raise manifest.error(f"kind: unknown kind{did_you_mean(guess)}")
    if group == names.CORE_GROUP and (guess := nearest(kind, core.MODELS, cutoff=0.85)) not in (kind, None):
        raise manifest.error(f"kind: unknown kind{did_you_mean(guess)}")
    if kind == "MachineDeployment" and group != names.CORE_GROUP:
        raise manifest.error(f"apiVersion: must be in the group {names.CORE_GROUP}, not {shown(api_version)}")


def _ours(manifest: Manifest) -> Manifest:
    if problems := list(unfilled_variables(manifest.obj)):
        raise manifest.error(*problems)
    manifest.read(kinds.MODELS[manifest.obj["apiVersion"]][manifest.kind], exactly=True)
    converted = convert(manifest.obj | {"status": None}, names.API_VERSION) | {"status": manifest.obj.get("status")}
    manifest = Manifest(manifest.source, converted)
    # A machine template is checked when it is expanded, since one of a ClusterClass need not be complete.
    if manifest.kind == "ProxmoxCluster":
        problems = check_cluster(manifest.read(ProxmoxCluster).spec)
    elif manifest.kind == "ProxmoxMachine":
        problems = check_machine(manifest.read(ProxmoxMachine).spec)
    if problems:
        raise manifest.error(*problems)
    return manifest


def _of_core(manifest: Manifest, model: type[Model]) -> Manifest:
    """Checks one of Cluster API's objects. Fields that are not read hold shell scripts, so a `${` is fine there."""
    read = {"replicas": dig(manifest.obj, "spec", "replicas")}
    if problems := list(unfilled_variables(read, ("spec",))):
        raise manifest.error(*problems)
    if problems := list(unfilled_variables(manifest.read(model).dump())):
        raise manifest.error(*problems)
    return manifest
