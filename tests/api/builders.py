"""Small valid objects, as JSON."""

from capmox_py.api import names

OLD, NEW = names.OLD_API_VERSION, names.API_VERSION
POOL = {"addresses": ["192.0.2.20-192.0.2.99"], "prefix": 24, "gateway": "192.0.2.1"}


def an_object(kind, spec, version=NEW):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "sample"}, "spec": spec}


def a_cluster(version=NEW, **spec):
    base = {"controlPlaneEndpoint": {"host": "192.0.2.10", "port": 6443}, "dnsServers": ["192.0.2.1"]}
    return an_object("ProxmoxCluster", base | spec, version)


def a_machine(version=NEW, **spec):
    network = nics({}) if version == NEW else {"default": {"bridge": "vmbr0", "model": "virtio"}}
    return an_object("ProxmoxMachine", {"sourceNode": "pve1", "templateID": 9000, "network": network} | spec, version)


def a_host(**spec):
    return an_object("ProxmoxHost", spec)


def a_quota(**spec):
    return an_object("ProxmoxQuota", {"namespaces": ["dev"]} | spec)


def as_template(obj):
    return an_object(f"{obj['kind']}Template", {"template": {"spec": obj["spec"]}}, obj["apiVersion"])


def nics(*devices, **network):
    named = [{"name": f"net{index}", "bridge": "vmbr0"} | device for index, device in enumerate(devices)]
    return {"networkDevices": named} | network


def a_pool_ref(name):
    return {"apiGroup": names.IPAM_GROUP, "kind": "InClusterIPPool", "name": name}


def numa_nodes(*cpu_lists):
    return [{"id": index, "cpus": cpus, "memoryMiB": 1024} for index, cpus in enumerate(cpu_lists)]
