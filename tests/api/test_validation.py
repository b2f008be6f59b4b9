import pytest

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.api.validation import check_cluster, check_machine
from tests.api.builders import POOL, a_cluster, a_machine, nics


def endpoint(host):
    return {"controlPlaneEndpoint": {"host": host, "port": 6443}}


def pool(**fields):
    return {"ipv4Config": POOL | fields}


def routes(*entries):
    return nics({"routes": list(entries)})


def rule(**fields):
    return nics({"routingPolicy": [fields]})


def vrf(**fields):
    return {"name": "blue", "table": 500} | fields


def blamed(problems, below):
    return [problem.partition(": ")[0].removeprefix(below) for problem in problems]


HOST = "controlPlaneEndpoint.host"
CLUSTERS = {
    "DHCP needs no pool": ({}, []),
    "endpoint just below the pool": (endpoint("192.0.2.19") | pool(), []),
    "endpoint at the pool's end": (endpoint("192.0.2.99") | pool(), [HOST]),
    "endpoint in a CIDR": (pool(addresses=["192.0.2.8/30"]), [HOST]),
    "IPv6 endpoint beside an IPv4 pool": (endpoint("::c000:214") | pool(), []),
    "DNS name": (endpoint("API.example.com"), []),
    "single label": (endpoint("api"), []),
    "URL": (endpoint("https://example.com"), [HOST]),
    "mistyped address": (endpoint("192.0.2.300"), [HOST]),
    "no endpoint": ({"controlPlaneEndpoint": None}, [HOST]),
    "endpoint left to the control plane": ({"controlPlaneEndpoint": None, "externalManagedControlPlane": True}, []),
    "backward range": (pool(addresses=["192.0.2.9-192.0.2.5"]), ["ipv4Config.addresses[0]"]),
    "mixed pool": (pool(addresses=["192.0.2.5", "2001:db8::5"]), ["ipv4Config.addresses"]),
    "gateway of another family": (pool(gateway="2001:db8::1"), ["ipv4Config.gateway"]),
    "long prefix": (pool(prefix=64), ["ipv4Config.prefix"]),
    "name server by name": ({"dnsServers": ["dns.example.com"]}, ["dnsServers[0]"]),
    "name server with an interface": ({"dnsServers": ["fe80::1%eth0"]}, ["dnsServers[0]"]),
    "two IPv4 pools for one zone": (pool() | {"ipv6Config": POOL}, ["ipv6Config"]),
    "zones whose pools would have one name": (
        {"zoneConfig": [{"zone": zone, "dnsServers": ["192.0.2.1"]} | pool() for zone in ("Rack_A", "rack-a", "b")]},
        ["zoneConfig[1].ipv4Config"],
    ),
    "zone's gateway": (
        {"zoneConfig": [{"zone": "a", "dnsServers": ["192.0.2.1"]} | pool(gateway="router")]},
        ["zoneConfig[0].ipv4Config.gateway"],
    ),
}


@pytest.mark.parametrize(("spec", "fields"), CLUSTERS.values(), ids=CLUSTERS)
def test_cluster(spec, fields):
    assert blamed(check_cluster(ProxmoxCluster.model_validate(a_cluster(**spec)).spec), "spec.") == fields


NIC = "networkDevices[0]"
ROUTE, RULE = f"{NIC}.routes[0]", f"{NIC}.routingPolicy[0]"
DEFAULT = {"to": "default", "via": "192.0.2.1"}
NETWORKS = {
    "eleven NICs": (nics(*[{}] * 11), []),
    "no NIC": (nics(), ["networkDevices"]),
    "gap": (nics({}, {"name": "net2"}), ["networkDevices"]),
    "two defaults": (nics({"defaultIPv6": True}, {"defaultIPv6": True}), ["networkDevices"]),
    "a default for each family": (nics({"defaultIPv4": True}, {"defaultIPv6": True}), []),
    "the bridge's MTU": (nics({"mtu": 1, "linkMtu": 1280}), []),
    "small MTUs": (nics({"mtu": 1279, "linkMtu": 1}), [f"{NIC}.mtu", f"{NIC}.linkMtu"]),
    "options in the bridge": (nics({"bridge": "vmbr0,tag=5"}), [f"{NIC}.bridge"]),
    "bad name server": (nics({"dnsServers": ["1.1.1"]}), [f"{NIC}.dnsServers[0]"]),
    "route to nowhere": (routes({"via": "192.0.2.1"}), [f"{ROUTE}.to"]),
    "bad destination": (routes({"to": "10.0.0.0/33"}), [f"{ROUTE}.to"]),
    "CIDR as gateway": (routes({"to": "10.0.0.0/8", "via": "192.0.2.1/24"}), [f"{ROUTE}.via"]),
    "gateway with an interface": (routes({"to": "default", "via": "fe80::1%eth0"}), [f"{ROUTE}.via"]),
    "destination with an interface": (routes({"to": "fe80::%eth0/64"}), [f"{ROUTE}.to"]),
    "mixed route": (routes({"to": "10.0.0.0/8", "via": "2001:db8::1"}), [ROUTE]),
    "default of no family": (routes({"to": "default"}), [f"{ROUTE}.is6"]),
    "is6 against the gateway": (routes(DEFAULT | {"is6": True}), [ROUTE]),
    "a default route for each family": (routes(DEFAULT, {"to": "all", "is6": True}), []),
    "one route spelt twice": (routes(DEFAULT, {"to": "0.0.0.0/0", "table": 254}), [f"{NIC}.routes[1]"]),
    "two metrics": (routes(DEFAULT, DEFAULT | {"metric": 5}), []),
    "two tables": (nics({"routes": [DEFAULT]}, {"routes": [DEFAULT]}, vrfs=[vrf(interfaces=["net1"])]), []),
    "one route twice in a VRF, whatever table it names": (
        nics({}, vrfs=[vrf(routes=[DEFAULT, DEFAULT | {"table": 5}])]),
        ["vrfs[0].routes[1]"],
    ),
    "a VRF's route that names the main table": (
        nics({"routes": [DEFAULT]}, vrfs=[vrf(routes=[DEFAULT | {"table": 254}])]),
        [],
    ),
    "rule's family from its other end": (rule(to="all", table=5, **{"from": "2001:db8::/64"}), []),
    "rule without ends": (rule(table=5), [RULE]),
    "rule without table": (rule(to="10.0.0.1"), [f"{RULE}.table"]),
    "rule against its VRF": (
        nics({}, vrfs=[vrf(routingPolicy=[{"to": "10.0.0.1", "table": 5}, {"to": "10.0.0.2"}])]),
        ["vrfs[0].routingPolicy[0].table"],
    ),
    "more queues than Proxmox takes": (nics({"queues": 65}, {"queues": 64}), [f"{NIC}.queues"]),
    "unknown NIC": (nics({}, vrfs=[vrf(interfaces=["net1"])]), ["vrfs[0].interfaces[0]"]),
    "NIC in two VRFs": (
        nics({}, vrfs=[vrf(interfaces=["net0"]), vrf(name="red", table=501, interfaces=["net0"])]),
        ["vrfs[1].interfaces[0]"],
    ),
    "VRF named like a NIC": (nics({}, vrfs=[vrf(name="eth0")]), ["vrfs[0].name"]),
}


def machine_problems(**spec):
    return check_machine(ProxmoxMachineSpec.model_validate(a_machine(**spec)["spec"]))


@pytest.mark.parametrize(("network", "fields"), NETWORKS.values(), ids=NETWORKS)
def test_network(network, fields):
    assert blamed(machine_problems(network=network), "spec.network.") == fields


def test_a_data_disk_cannot_be_the_boot_disk():
    volume = {"disk": "scsi0", "sizeGb": 20}
    assert machine_problems(disks={"bootVolume": volume, "additionalVolumes": [volume]}) == [
        "spec.disks.additionalVolumes[0].disk: scsi0 is the boot volume"
    ]


def test_a_spec_from_a_template_may_lack_a_source_or_have_two():
    assert machine_problems(templateID=None) == [
        "spec: needs either templateSelector, or both sourceNode and templateID"
    ]
    assert machine_problems(templateSelector={"matchTags": ["a"]}) == [
        "spec: needs exactly one of sourceNode and templateSelector"
    ]
