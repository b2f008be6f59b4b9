"""The names of CAPMOX, Cluster API and capmox-py itself. Stored objects carry them, so none may change."""

from typing import Final

GROUP: Final = "infrastructure.cluster.x-k8s.io"
VERSION: Final = "v1alpha2"
API_VERSION: Final = f"{GROUP}/{VERSION}"
OLD_VERSION: Final = "v1alpha1"
OLD_API_VERSION: Final = f"{GROUP}/{OLD_VERSION}"

# CAPMOX
CLUSTER_FINALIZER = "proxmoxcluster.infrastructure.cluster.x-k8s.io"
MACHINE_FINALIZER = "proxmoxmachine.infrastructure.cluster.x-k8s.io"
SECRET_FINALIZER = "proxmoxcluster.infrastructure.cluster.x-k8s.io/secret"
ZONE_LABEL = "topology.kubernetes.io/proxmox-zone"
DEFAULT_ZONE = "default"
IP_FAMILY_ANNOTATION = "ipam.capmox.cluster.x-k8s.io/ip-family"
GATEWAY_METRIC_ANNOTATION = "ipam.capmox.cluster.x-k8s.io/gateway-metric"
OLD_GATEWAY_METRIC_ANNOTATION = "metric"
POOL_REF_COUNTER_ANNOTATION = "ipam.capmox.cluster.x-k8s.io/pool-ref-counter"
DEFAULT_GATEWAY_ANNOTATION = "ipam.capmox.cluster.x-k8s.io/default-gateway"

# Cluster API
CORE_GROUP = "cluster.x-k8s.io"
IPAM_GROUP = "ipam.cluster.x-k8s.io"
CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
DEPLOYMENT_NAME_LABEL = "cluster.x-k8s.io/deployment-name"
SET_NAME_LABEL = "cluster.x-k8s.io/set-name"
WATCH_FILTER_LABEL = "cluster.x-k8s.io/watch-filter"
MOVE_LABEL = "clusterctl.cluster.x-k8s.io/move"
PAUSED_ANNOTATION = "cluster.x-k8s.io/paused"
DELETE_FOR_MOVE_ANNOTATION = "clusterctl.cluster.x-k8s.io/delete-for-move"
MANAGED_BY_ANNOTATION = "cluster.x-k8s.io/managed-by"
REMEDIATE_ANNOTATION = "cluster.x-k8s.io/remediate-machine"
CLONED_FROM_ANNOTATION = "cluster.x-k8s.io/cloned-from-name"
DRY_RUN_ANNOTATION = "topology.cluster.x-k8s.io/dry-run"
CONVERSION_DATA_ANNOTATION = "cluster.x-k8s.io/conversion-data"

# Kubernetes
HOSTNAME_LABEL = "kubernetes.io/hostname"

# capmox-py
ANNOTATION_PREFIX = "capmox-py.cluster.x-k8s.io/"
MOVE_TO_ANNOTATION = ANNOTATION_PREFIX + "move-to"
HOST_LABEL = "proxmox.node.cluster.x-k8s.io/host"  # on a Machine. Cluster API copies labels of this domain to the Node
