"""Minimal CRDs for the kinds around ours. They check nothing, so v1beta1 manifests fit as well as v1beta2 ones."""

from capmox_py.kube import capi
from capmox_py.kube.objects import Object
from capmox_py.kube.resources import Resource

CONTROL_PLANE_GROUP = "controlplane.cluster.x-k8s.io"
BOOTSTRAP_GROUP = "bootstrap.cluster.x-k8s.io"

CONTROL_PLANE = Resource(CONTROL_PLANE_GROUP, "v1beta2", "KubeadmControlPlane", "kubeadmcontrolplanes")
CONFIG_TEMPLATE = Resource(BOOTSTRAP_GROUP, "v1beta2", "KubeadmConfigTemplate", "kubeadmconfigtemplates")

# Users' manifests hold these. They can be applied, and nothing acts on them.
_ONLY_STORED = [
    Resource(BOOTSTRAP_GROUP, "v1beta2", "KubeadmConfig", "kubeadmconfigs"),
    Resource(CONTROL_PLANE_GROUP, "v1beta2", "KubeadmControlPlaneTemplate", "kubeadmcontrolplanetemplates"),
    Resource(capi.GROUP, "v1beta2", "ClusterClass", "clusterclasses"),
    Resource("addons.cluster.x-k8s.io", "v1beta2", "ClusterResourceSet", "clusterresourcesets"),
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
        crd_for(capi.MACHINE_HEALTH_CHECK, {"Cluster": ".spec.clusterName"}, "mhc"),
        crd_for(CONTROL_PLANE, _REPLICA_COLUMNS, "kcp"),
        crd_for(capi.IP_ADDRESS_CLAIM, {"Pool": ".spec.poolRef.name", "Address": ".status.addressRef.name"}),
        crd_for(capi.IP_ADDRESS, {"Address": ".spec.address", "Pool": ".spec.poolRef.name"}),
        crd_for(capi.IN_CLUSTER_IP_POOL, _POOL_COLUMNS),
        crd_for(capi.GLOBAL_IN_CLUSTER_IP_POOL, _POOL_COLUMNS),
        *(crd_for(resource, {}) for resource in [CONFIG_TEMPLATE, *_ONLY_STORED]),
    ]


def crd_for(resource: Resource, columns: dict[str, str], *short_names: str) -> Object:
    subresources: Object = {"status": {}}
    if resource in (capi.MACHINE_DEPLOYMENT, CONTROL_PLANE):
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
    older = resource.version.removesuffix("2") + "1"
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
            "versions": [
                version | {"name": resource.version, "storage": True},
                version | {"name": older, "storage": False},
            ],
        },
    }
