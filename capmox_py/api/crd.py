"""The CustomResourceDefinitions, made from the models. `hack/generate` writes them out; the lab applies them."""

from copy import deepcopy

from capmox_py.api import names
from capmox_py.api.base import Json
from capmox_py.api.kinds import CLUSTER_SCOPED, MODELS, plural
from capmox_py.api.schema import crd_schema

CONVERT_PATH = "/convert"

_STAND_FOR_VMS = ("ProxmoxMachine", "ProxmoxLeftover")
_SHORT_NAMES = {"ProxmoxMachine": "moxm", "ProxmoxClusterTemplate": "pct", "ProxmoxMachineTemplate": "pmt"}


def _column(name: str, path: str, type_: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": type_, "jsonPath": path} | ({"priority": 1} if wide else {})


def _used_and_hard(name: str, resource: str, *, wide: bool = False) -> list[Json]:
    return [
        _column(name, f".status.used.{resource}", wide=wide),
        _column(f"Max_{name}", f".spec.hard.{resource}", wide=wide),
    ]


_READY = '.status.conditions[?(@.type=="Ready")]'
_CLUSTER = _column("Cluster", r".metadata.labels.cluster\.x-k8s\.io/cluster-name")
_AGE = _column("Age", ".metadata.creationTimestamp", "date")
_MESSAGE = _column("Message", f"{_READY}.message", wide=True)
_NUMA = _column("NUMA", ".status.numaNodes")

_COLUMNS = {
    "ProxmoxCluster": [
        _CLUSTER,
        _column("Ready", f"{_READY}.status"),
        _column("Endpoint", ".spec.controlPlaneEndpoint.host"),
        _AGE,
        _MESSAGE,
    ],
    "ProxmoxMachine": [
        _CLUSTER,
        _column("Ready", f"{_READY}.status"),
        _column("Node", ".status.proxmoxNode"),
        _column("VMID", ".spec.virtualMachineID", "integer"),
        _NUMA,
        _column("Step", f"{_READY}.reason"),
        _column("Address", '.status.addresses[?(@.type=="InternalIP")].address'),
        _AGE,
        _column("Provider_ID", ".spec.providerID", wide=True),
        _column("Machine", '.metadata.ownerReferences[?(@.kind=="Machine")].name', wide=True),
        _MESSAGE,
    ],
    "ProxmoxHost": [
        _column("State", ".status.state"),
        _column("Machines", ".status.machines", "integer"),
        _column("Memory_MiB", ".status.capacity.memoryMiB", "integer"),
        _column("Charged_MiB", ".status.charged.memoryMiB", "integer"),
        _column("Charged_%", ".status.charged.memoryPercent", "integer"),
        _column("Threads", ".status.capacity.threads", "integer"),
        _column("Charged_CPU", ".status.charged.cpu"),
        _AGE,
        _column("NUMA_Nodes", ".status.capacity.numaNodes", "integer", wide=True),
        _column("Datacenter", ".status.datacenter", wide=True),
        _MESSAGE,
    ],
    "ProxmoxLeftover": [
        _CLUSTER,
        _column("Node", ".status.proxmoxNode"),
        _column("VMID", ".spec.virtualMachineID", "integer"),
        _column("Step", f"{_READY}.reason"),
        _column("Address", ".status.addresses[0]"),
        _AGE,
        _column("Provider_ID", ".spec.providerID", wide=True),
        _MESSAGE,
    ],
    "ProxmoxQuota": [
        _column("Ready", f"{_READY}.status"),
        *_used_and_hard("Machines", "machines"),
        *_used_and_hard("Memory", "memory"),
        *_used_and_hard("CPU", "cpu"),
        _AGE,
        *_used_and_hard("Storage", "storage", wide=True),
        _column("Namespaces", ".spec.namespaces", wide=True),
        _MESSAGE,
    ],
}


def crds(conversion: Json | None = None) -> list[Json]:
    """Returns all the CRDs. They serve v1alpha1 only if `conversion`, the webhook's clientConfig, is given."""
    return [deepcopy(_crd(kind, conversion)) for kind in MODELS[names.API_VERSION]]


def _crd(kind: str, conversion: Json | None) -> Json:
    is_global = kind in CLUSTER_SCOPED
    spec: Json = {
        "group": names.GROUP,
        "names": {
            "kind": kind,
            "listKind": f"{kind}List",
            "singular": kind.lower(),
            "plural": plural(kind),
            "categories": ["cluster-api", "proxmox"] if is_global or kind in _STAND_FOR_VMS else ["cluster-api"],
        }
        | ({"shortNames": [_SHORT_NAMES[kind]]} if kind in _SHORT_NAMES else {}),
        "scope": "Cluster" if is_global else "Namespaced",
        "versions": [_version(kind, names.VERSION)],
    }
    if conversion and kind in MODELS[names.OLD_API_VERSION]:
        spec["versions"].insert(0, _version(kind, names.OLD_VERSION))
        spec["conversion"] = {
            "strategy": "Webhook",
            "webhook": {"clientConfig": conversion, "conversionReviewVersions": ["v1"]},
        }
    # No Cluster owns a host or a quota, so `clusterctl move` has to be told to take it along.
    contracts = {f"{names.CORE_GROUP}/{contract}": names.VERSION for contract in ("v1beta1", "v1beta2")}
    labels = {names.MOVE_LABEL: ""} if is_global else contracts
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(kind)}.{names.GROUP}", "labels": labels},
        "spec": spec,
    }


def _version(kind: str, version: str) -> Json:
    model = MODELS[f"{names.GROUP}/{version}"][kind]
    stored = version == names.VERSION
    entry: Json = {"name": version, "served": True, "storage": stored}
    if "status" in model.model_fields:
        entry["subresources"] = {"status": {}}
    if columns := [column for column in _COLUMNS.get(kind, ()) if stored or column is not _NUMA]:
        entry["additionalPrinterColumns"] = columns
    # Cluster API tries a ClusterClass's change on the old template first, and a CEL rule cannot excuse that dry run.
    # A v1alpha1 ProxmoxCluster holds machines' specs as patterns too, and a ClusterClass changes it in place.
    is_pattern = kind.endswith("Template") or (kind == "ProxmoxCluster" and not stored)
    return entry | {"schema": {"openAPIV3Schema": crd_schema(model, transition_rules=not is_pattern)}}
