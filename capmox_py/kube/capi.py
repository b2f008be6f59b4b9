"""The kinds of Cluster API and of its in-cluster IPAM provider, in their storage versions."""

from capmox_py.api import names
from capmox_py.kube.objects import Object, annotations_of, dig
from capmox_py.kube.resources import Resource

GROUP = names.CORE_GROUP
IPAM_GROUP = names.IPAM_GROUP

CLUSTER = Resource(GROUP, "v1beta2", "Cluster", "clusters")
MACHINE = Resource(GROUP, "v1beta2", "Machine", "machines")
MACHINE_DEPLOYMENT = Resource(GROUP, "v1beta2", "MachineDeployment", "machinedeployments")
MACHINE_SET = Resource(GROUP, "v1beta2", "MachineSet", "machinesets")
MACHINE_HEALTH_CHECK = Resource(GROUP, "v1beta2", "MachineHealthCheck", "machinehealthchecks")

IP_ADDRESS_CLAIM = Resource(IPAM_GROUP, "v1beta2", "IPAddressClaim", "ipaddressclaims")
IP_ADDRESS = Resource(IPAM_GROUP, "v1beta2", "IPAddress", "ipaddresses")
IN_CLUSTER_IP_POOL = Resource(IPAM_GROUP, "v1alpha2", "InClusterIPPool", "inclusterippools")
GLOBAL_IN_CLUSTER_IP_POOL = Resource(
    IPAM_GROUP, "v1alpha2", "GlobalInClusterIPPool", "globalinclusterippools", namespaced=False
)


def is_paused(obj: Object, cluster: Object | None) -> bool:
    """Returns whether to leave the object alone. What `clusterctl move` deletes counts too: it lives on elsewhere."""
    marks = annotations_of(obj).keys() & {names.PAUSED_ANNOTATION, names.DELETE_FOR_MOVE_ANNOTATION}
    return bool(marks or dig(cluster, "spec", "paused"))


def infrastructure(kind: str, *, namespaced: bool = True) -> Resource:
    """Returns a kind of the infrastructure group, with the plural that the contract prescribes."""
    return Resource(names.GROUP, names.VERSION, kind, f"{kind.lower()}s", namespaced)
