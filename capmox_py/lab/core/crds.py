"""Minimal CRDs for Cluster API's and other providers' kinds. They check nothing, so any version's manifest fits."""

from collections.abc import Sequence

from capmox_py.kube import capi
from capmox_py.kube.objects import Object
from capmox_py.kube.resources import Resource

CONTROL_PLANE_GROUP = "controlplane.cluster.x-k8s.io"
BOOTSTRAP_GROUP = "bootstrap.cluster.x-k8s.io"
ADDONS_GROUP = "addons.cluster.x-k8s.io"

# The providers besides kubeadm whose control planes the stand-in plays, by the first word of their kinds.
OTHER_PROVIDERS = ("Talos", "RKE2", "KThrees", "K0s")
_THEIR_VERSIONS = ("v1beta2", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha1")


def _resource(group: str, kind: str, plural: str = "") -> Resource:
    return Resource(group, "v1beta2", kind, plural or f"{kind.lower()}s")


CONTROL_PLANE = _resource(CONTROL_PLANE_GROUP, "KubeadmControlPlane")
CONFIG_TEMPLATE = _resource(BOOTSTRAP_GROUP, "KubeadmConfigTemplate")
OTHER_CONTROL_PLANES = [_resource(CONTROL_PLANE_GROUP, f"{provider}ControlPlane") for provider in OTHER_PROVIDERS]

# Users' manifests hold these. They can be applied, and nothing acts on them.
_ONLY_STORED = [
    _resource(BOOTSTRAP_GROUP, "KubeadmConfig"),
    _resource(CONTROL_PLANE_GROUP, "KubeadmControlPlaneTemplate"),
    _resource(capi.GROUP, "ClusterClass", "clusterclasses"),
    _resource(ADDONS_GROUP, "ClusterResourceSet"),
]
_OTHERS_ONLY_STORED = [
    *(
        _resource(BOOTSTRAP_GROUP, f"{provider}{kind}")
        for provider in ("Talos", "RKE2", "KThrees", "K0sWorker")
        for kind in ("Config", "ConfigTemplate")
    ),
    _resource(BOOTSTRAP_GROUP, "K0sControllerConfig"),
    *(_resource(CONTROL_PLANE_GROUP, f"{provider}ControlPlaneTemplate") for provider in OTHER_PROVIDERS),
    _resource(CONTROL_PLANE_GROUP, "K0smotronControlPlane"),
    _resource(CONTROL_PLANE_GROUP, "KamajiControlPlane"),
    _resource(ADDONS_GROUP, "HelmChartProxy", "helmchartproxies"),
    _resource(capi.GROUP, "MachineDrainRule"),
    _resource(capi.GROUP, "MachinePool"),
]

_REPLICA_COLUMNS = {
    "Desired": ".spec.replicas",
    "Current": ".status.replicas",
    "Ready": ".status.readyReplicas",
    "Up-to-date": ".status.upToDateReplicas",
}
_POOL_COLUMNS = {
    "Addresses": ".spec.addresses",
    "Free": ".status.ipAddresses.free",
    "Used": ".status.ipAddresses.used",
}
_MACHINE_COLUMNS = {
    "Cluster": ".spec.clusterName",
    "Phase": ".status.phase",
    "Failure domain": ".spec.failureDomain",
    "Provider ID": ".spec.providerID",
    "Up-to-date": '.status.conditions[?(@.type=="UpToDate")].status',
}


def core_crds() -> list[Object]:
    return [
        crd_for(capi.CLUSTER, {"Phase": ".status.phase", "Endpoint": ".spec.controlPlaneEndpoint.host"}, "cl"),
        crd_for(capi.MACHINE, _MACHINE_COLUMNS, "ma"),
        crd_for(capi.MACHINE_DEPLOYMENT, {"Cluster": ".spec.clusterName"} | _REPLICA_COLUMNS, "md"),
        crd_for(capi.MACHINE_SET, {"Cluster": ".spec.clusterName"} | _REPLICA_COLUMNS, "ms"),
        crd_for(capi.MACHINE_HEALTH_CHECK, {"Cluster": ".spec.clusterName"}, "mhc"),
        crd_for(CONTROL_PLANE, _REPLICA_COLUMNS, "kcp"),
        crd_for(capi.IP_ADDRESS_CLAIM, {"Pool": ".spec.poolRef.name", "Address": ".status.addressRef.name"}),
        crd_for(capi.IP_ADDRESS, {"Address": ".spec.address", "Pool": ".spec.poolRef.name"}),
        crd_for(capi.IN_CLUSTER_IP_POOL, _POOL_COLUMNS),
        crd_for(capi.GLOBAL_IN_CLUSTER_IP_POOL, _POOL_COLUMNS),
        crd_for(CONFIG_TEMPLATE, {}),
        *(crd_for(resource, {}, warning=_only_stored(resource)) for resource in _ONLY_STORED),
    ]


def other_providers_crds() -> list[Object]:
    """Returns the CRDs that only users' own files need."""
    played = "the lab makes the Machines of a {}, and gives them placeholder bootstrap data"
    return [
        *(
            crd_for(resource, _REPLICA_COLUMNS, versions=_THEIR_VERSIONS, warning=played.format(resource.kind))
            for resource in OTHER_CONTROL_PLANES
        ),
        *(crd_for(each, {}, versions=_THEIR_VERSIONS, warning=_only_stored(each)) for each in _OTHERS_ONLY_STORED),
    ]


def _only_stored(resource: Resource) -> str:
    return f"the lab stores a {resource.kind}, and does not act on it"


def crd_for(
    resource: Resource, columns: dict[str, str], *short_names: str, versions: Sequence[str] = (), warning: str = ""
) -> Object:
    """Returns a CRD that serves `versions`, or else the resource's and the one before. kubectl prints the `warning`."""
    subresources: Object = {"status": {}}
    if "Desired" in columns:
        subresources["scale"] = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    version = {
        "served": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": subresources,
        "additionalPrinterColumns": [
            *({"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()),
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
    }
    if warning:
        version |= {"deprecated": True, "deprecationWarning": warning}
    versions = versions or (resource.version, resource.version.removesuffix("2") + "1")
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(resource)},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {
                "kind": resource.kind,
                "plural": resource.plural,
                "shortNames": list(short_names),
                "categories": ["cluster-api"],
            },
            "versions": [version | {"name": name, "storage": name == resource.version} for name in versions],
        },
    }
