"""The model for each kind, in each version that is served."""

from capmox_py.api import cluster, host, leftover, machine, names, quota, templates
from capmox_py.api.meta import Object
from capmox_py.api.v1alpha1 import cluster as old_cluster
from capmox_py.api.v1alpha1 import machine as old_machine

MODELS: dict[str, dict[str, type[Object]]] = {
    names.OLD_API_VERSION: {
        "ProxmoxCluster": old_cluster.ProxmoxCluster,
        "ProxmoxClusterTemplate": old_cluster.ProxmoxClusterTemplate,
        "ProxmoxMachine": old_machine.ProxmoxMachine,
        "ProxmoxMachineTemplate": old_machine.ProxmoxMachineTemplate,
    },
    names.API_VERSION: {
        "ProxmoxCluster": cluster.ProxmoxCluster,
        "ProxmoxClusterTemplate": templates.ProxmoxClusterTemplate,
        "ProxmoxMachine": machine.ProxmoxMachine,
        "ProxmoxMachineTemplate": templates.ProxmoxMachineTemplate,
        "ProxmoxHost": host.ProxmoxHost,
        "ProxmoxQuota": quota.ProxmoxQuota,
        "ProxmoxLeftover": leftover.ProxmoxLeftover,
    },
}
CLUSTER_SCOPED = ("ProxmoxHost", "ProxmoxQuota")


def plural(kind: str) -> str:
    return f"{kind.lower()}s"
