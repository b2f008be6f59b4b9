"""A real API server, by the CRDs alone, and the models accept and refuse the same objects, and name the field."""

import re

import pytest
from pydantic import ValidationError

from capmox_py.api.kinds import MODELS
from capmox_py.api.validation import describe
from capmox_py.kube.errors import KubeError
from tests.api.builders import (
    OLD,
    POOL,
    a_cluster,
    a_host,
    a_machine,
    a_pool_ref,
    a_quota,
    as_template,
    nics,
    numa_nodes,
)
from tests.webhooks.serving import SCHEMA_ONLY


def hints(**fields):
    return a_cluster(schedulerHints=fields)


def tolerating(**toleration):
    return a_machine(schedulerHints={"tolerations": [toleration]})


def spread(copies=1, **fields):
    constraint = {"topologyKey": "example.com/rack", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"} | fields
    return hints(topologySpreadConstraints=[constraint] * copies)


def limits(**bounds):
    return a_cluster(limitRange=bounds)


def nic(**fields):
    return a_machine(network=nics(fields))


GOOD = {
    "cluster on DHCP": a_cluster(),
    "null for a field": a_machine(full=None, storage=None),
    "overcommit": hints(memoryAdjustment=300, cpuAdjustment=400, numa={}, hostSelector={}),
    "more than a core a GiB": a_cluster(resourceOverride={"limitCPUToMemoryPercent": 200}),
    "quantities in every form": limits(min={"cpu": "500m"}, default={"cpu": ".5"}, max={"cpu": 16, "memoryMiB": 8}),
    "tolerate everything": tolerating(operator="Exists"),
    "tolerate for a while": tolerating(key="a", effect="NoExecute", tolerationSeconds=60),
    "hard spread": spread(whenUnsatisfiable="DoNotSchedule", minDomains=3),
    "another provider's pool": nic(ipPoolRef=[{"apiGroup": "example.com", "kind": "NetboxPool", "name": "a"}]),
    "template without a source": as_template(a_machine(sourceNode=None, templateID=None)),
    "GPU and data disk": a_machine(
        pciDevices=[{"mapping": "gpu", "pcie": True}], disks={"additionalVolumes": [{"disk": "scsi1", "sizeGb": 1}]}
    ),
    "host with threads": a_host(numaNodes=numa_nodes("16-31,48-63", "0-15,32-47", "")),
    "host with interleaved CPUs": a_host(numaNodes=numa_nodes("0,2,4", "1,3,5")),
    "priority": hints(priority=-5, preemptible=True, maxMemoryUsePercent=90),
    "quota": a_quota(namespaces=["*", "a"], hard={"memory": "1.5Ti", "cpu": 400, "pci/gpu-a": "2"}, maxPriority=0),
    "largest host": a_host(numaNodes=numa_nodes(*(f"{n * 8}-{n * 8 + 7}" for n in range(32)))),
}

BAD = {
    "negative percentage": (hints(memoryAdjustment=-1), "spec.schedulerHints.memoryAdjustment"),
    "number as text": (hints(memoryAdjustment="95"), "spec.schedulerHints.memoryAdjustment"),
    "unknown policy": (hints(numa={"policy": "strict"}), "spec.schedulerHints.numa.policy"),
    "unknown strategy": (hints(strategy="Random"), "spec.schedulerHints.strategy"),
    "misspelt field": (hints(memoryAdjustmnt=95), "spec.schedulerHints.memoryAdjustmnt"),
    "over 100": (a_cluster(resourceOverride={"cpuRequestToLimitPercent": 101}), "cpuRequestToLimitPercent"),
    "no skew": (spread(maxSkew=0), "topologySpreadConstraints[0].maxSkew"),
    "soft minDomains": (spread(minDomains=2), "topologySpreadConstraints[0].minDomains"),
    "constraint twice": (spread(copies=2), "topologySpreadConstraints[1]"),
    "In nothing": (hints(hostSelector={"matchExpressions": [{"key": "a", "operator": "In"}]}), "[0].values"),
    "no key": (tolerating(value="a"), "tolerations[0].operator"),
    "Exists with a value": (tolerating(key="a", operator="Exists", value="b"), "tolerations[0].value"),
    "seconds without eviction": (tolerating(key="a", tolerationSeconds=5), "tolerations[0].tolerationSeconds"),
    "memory min above max": (limits(min={"memoryMiB": 9}, max={"memoryMiB": 8}), "limitRange.min.memoryMiB"),
    "CPU min above max": (limits(min={"cpu": "2001m"}, max={"cpu": 2}), "limitRange.min.cpu"),
    "default above max": (limits(default={"cpu": 10}, max={"cpu": "9"}), "limitRange.default.cpu"),
    "default of nothing": (limits(default={"cpu": "0m"}), "limitRange.default.cpu"),
    "negative CPU": (limits(min={"cpu": -1}), "limitRange.min.cpu"),
    "no quantity": (limits(max={"cpu": "many"}), "limitRange.max.cpu"),
    "overlapping CPUs": (a_host(numaNodes=numa_nodes("0-15", "15-23")), "spec.numaNodes"),
    "no CPU list": (a_host(numaNodes=numa_nodes("0..15")), "spec.numaNodes[0].cpus"),
    "taint twice": (a_host(taints=[{"key": "a", "effect": "NoExecute"}] * 2), "spec.taints[1]"),
    "unknown resource": (a_quota(hard={"memmory": "1Ti"}), "spec.hard"),
    "negative quantity": (a_quota(hard={"cpu": -1}), "spec.hard.cpu"),
    "misspelt quantity": (a_quota(hard={"memory": "1TB"}), "spec.hard.memory"),
    "quota for nobody": (a_quota(namespaces=[]), "spec.namespaces"),
    "no namespace's name": (a_quota(namespaces=["team-*"]), "spec.namespaces[0]"),
    "cap of nothing": (a_quota(maxMemoryAdjustment=0), "spec.maxMemoryAdjustment"),
    "endpoint without port": (a_cluster(controlPlaneEndpoint={"host": "a"}), "spec.controlPlaneEndpoint"),
    "empty pool": (a_cluster(ipv4Config=POOL | {"addresses": []}), "spec.ipv4Config.addresses"),
    "host twice": (a_cluster(allowedNodes=["a", "a"]), "spec.allowedNodes[1]"),
    "machine without a source": (a_machine(templateID=None), "templateSelector"),
    "two sources": (a_machine(templateSelector={"matchTags": ["a"]}), "exactly one of sourceNode"),
    "linked clone with storage": (a_machine(full=False, storage="a"), "spec.storage"),
    "odd memory": (a_machine(memoryMiB=1001), "spec.memoryMiB"),
    "backward VMIDs": (a_machine(vmIDRange={"start": 200, "end": 100}), "spec.vmIDRange.end"),
    "bad tag": (a_machine(tags=["a;b"]), "spec.tags[0]"),
    "disk twice": (a_machine(disks={"additionalVolumes": [{"disk": "scsi1", "sizeGb": 1}] * 2}), "Volumes[1]"),
    "tiny MTU": (nic(mtu=2), "networkDevices[0].mtu"),
    "pool without a group": (nic(ipPoolRef=[a_pool_ref("a") | {"apiGroup": None}]), "ipPoolRef[0].apiGroup"),
    "reserved priority": (nic(routingPolicy=[{"priority": 32766}]), "routingPolicy[0].priority"),
    "v1alpha1 with a field of v1alpha2": (a_machine(OLD, isoStorage="local"), "spec.isoStorage"),
}


def parse(obj):
    return MODELS[obj["apiVersion"]][obj["kind"]].model_validate(obj, extra="forbid", by_name=False)


@pytest.mark.parametrize("obj", GOOD.values(), ids=GOOD)
def test_both_accept_and_fill_in_the_same_defaults(api, obj):
    assert api.try_out(obj, labels={SCHEMA_ONLY: ""})["spec"] == parse(obj).spec.dump()


@pytest.mark.parametrize(("obj", "field"), BAD.values(), ids=BAD)
def test_both_refuse(api, obj, field):
    with pytest.raises(KubeError, match=re.escape(field)):
        api.try_out(obj, labels={SCHEMA_ONLY: ""})
    with pytest.raises(ValidationError) as refused:
        parse(obj)
    assert field in describe(refused.value)[0]
