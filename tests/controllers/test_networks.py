"""NICs and addresses, from the spec to the VM's config, the guest's ISO and the machine's status."""

from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually

IPV6 = {"addresses": ["2001:db8::10-2001:db8::20"], "prefix": 64, "gateway": "2001:db8::1"}


def pool(rig, name, first, last, gateway=None):
    spec = {"addresses": [f"{first}-{last}"], "prefix": 24} | ({"gateway": gateway} if gateway else {})
    rig.create(capi.IN_CLUSTER_IP_POOL, name, spec=spec)
    return [{"apiGroup": capi.IPAM_GROUP, "kind": "InClusterIPPool", "name": name}]


def nics(*devices, **network):
    return {"networkDevices": [{"name": f"net{n}", "bridge": f"vmbr{n}"} | d for n, d in enumerate(devices)]} | network


def addresses(machine):
    return [each["address"] for each in machine["status"]["addresses"] if each["type"] == "InternalIP"]


def test_several_nics_with_dual_stack_routes_and_a_vrf(rig):
    rig.start()
    rig.cluster(ipv6Config=IPV6)
    route = {"to": "203.0.113.0/24", "via": "198.51.100.1", "metric": 50}
    second = {"vlan": 30, "mtu": 9000, "linkMtu": 8950, "queues": 4, "routes": [route]}
    second["ipPoolRef"] = pool(rig, "storage", "198.51.100.20", "198.51.100.29")
    vrf = {"name": "vrf-blue", "table": 500, "interfaces": ["net2"], "routingPolicy": [{"from": "198.18.0.0/24"}]}
    third = {"model": "e1000", "ipPoolRef": pool(rig, "blue", "198.18.0.5", "198.18.0.9", "198.18.0.1")}
    machine = rig.provisioned(rig.machine(network=nics({}, second, third, vrfs=[vrf])))

    assert addresses(machine) == ["192.0.2.20", "2001:db8::10", "198.51.100.20", "198.18.0.5"]
    config, network = rig.vm().config, rig.seed()["network"]
    eth0, eth1, eth2 = network["ethernets"].values()
    assert set(config["net1"].upper().split(",")) == {
        f"VIRTIO={eth1['match']['macaddress'].upper()}",
        *("BRIDGE=VMBR1", "MTU=9000", "QUEUES=4", "TAG=30"),
    }
    assert config["net2"].upper().startswith(f"E1000={eth2['match']['macaddress'].upper()}")
    assert [each["via"] for each in eth0["routes"]] == ["192.0.2.1", "2001:db8::1"]
    assert (eth1["mtu"], eth1["routes"]) == (8950, [route])
    assert network["vrfs"]["vrf-blue"]["interfaces"] == ["eth2"]
    assert network["vrfs"]["vrf-blue"]["routing-policy"][0]["from"] == "198.18.0.0/24"


def test_a_first_nic_with_its_own_pool_gets_one_address_and_one_default_route(rig):
    rig.start()
    rig.cluster()
    own = pool(rig, "own", "198.51.100.20", "198.51.100.29", "198.51.100.1")

    assert addresses(rig.provisioned(rig.machine(network=nics({"ipPoolRef": own})))) == ["198.51.100.20"]
    assert [route["via"] for route in rig.seed()["network"]["ethernets"]["eth0"]["routes"]] == ["198.51.100.1"]
    assert len(rig.list(capi.IP_ADDRESS_CLAIM)) == 1

    both = rig.provisioned(rig.machine("both", network=nics({"ipPoolRef": own, "defaultIPv4": True})))
    assert addresses(both) == ["192.0.2.20", "198.51.100.21"]


def test_another_providers_pool_is_claimed_from_and_waited_for(rig):
    rig.start()
    rig.cluster()
    reference = {"apiGroup": "ipam.example.com", "kind": "NetBoxPool", "name": "rack"}
    rig.machine(network=nics({"ipPoolRef": [reference]}))
    rig.reaches("WaitingForStaticIPAllocation", saying="NetBoxPool rack")

    [claim] = rig.list(capi.IP_ADDRESS_CLAIM)
    name = claim["metadata"]["name"]
    spec = {"address": "203.0.113.7", "prefix": 24, "gateway": "203.0.113.1"}
    rig.create(capi.IP_ADDRESS, "lease-7", spec=spec | {"claimRef": {"name": name}, "poolRef": reference})
    status = {"status": {"addressRef": {"name": "lease-7"}}}
    rig.kube.patch(capi.IP_ADDRESS_CLAIM, rig.key(name), status, subresource="status")
    assert addresses(rig.provisioned()) == ["203.0.113.7"]


def test_dhcp_needs_no_pool_and_its_addresses_come_from_the_agent_without_the_vip(rig):
    rig.start()
    rig.cluster(ipv4Config=None)
    rig.pve.faults.before("GET", "*/network-get-interfaces", lambda _: rig.pve.add_address(100, "192.0.2.10/24"))
    machine = rig.provisioned(rig.machine(network=nics({"dhcp4": True, "dhcp6": True}, {"dhcp4": True})))

    reported = [address.partition("/")[0] for found in rig.vm().boot.addresses.values() for address in found]
    assert (len(reported), reported[0]) == (4, "192.0.2.10")
    assert addresses(machine) == reported[1:]
    assert rig.list(capi.IP_ADDRESS_CLAIM) == rig.list(capi.IN_CLUSTER_IP_POOL) == []
    rig.reaches("InvalidConfiguration", rig.machine("static"), saying="no NIC would get an address")


def test_a_new_lease_reaches_the_status_and_only_machines_with_dhcp_are_asked(rig):
    rig.start(poll_seconds=0.03)
    rig.cluster()
    [first] = addresses(rig.joined(rig.machine(network=nics({"dhcp4": True}))))
    rig.joined(rig.machine("static"))
    rig.pve.calls.clear()

    rig.pve.renew_leases(100)
    [[second]] = rig.vm().boot.addresses.values()
    eventually(lambda: addresses(rig.get()) == [second.partition("/")[0]] != [first])
    asked = {call.path for call in rig.pve.calls.matching("*", "*/qemu/*")}
    assert asked == {f"/nodes/{rig.vm().host}/qemu/100/agent/network-get-interfaces"}


def test_what_a_guest_cannot_tell_or_do_about_its_network_is_a_warning(rig):
    rig.start(a_lab(guests=[a_template() | {"behaviour": {"agent": "noInterfaces", "lacksNetplan": True}}]))
    rig.cluster()
    nic = {"dhcp4": True, "routingPolicy": [{"from": "198.18.0.0/24", "table": 7}]}

    assert addresses(rig.provisioned(rig.machine(network=nics(nic)))) == []
    assert "has been disabled" in eventually(lambda: dict(rig.events("m"))["AddressesUnknown"])
    assert "without netplan does not carry out routingPolicy" in dict(rig.events("m"))["NetworkFieldsIgnored"]


def test_an_exhausted_pool_is_named_and_widening_it_heals(rig):
    rig.start()
    rig.cluster(ipv4Config={"addresses": ["192.0.2.20"], "prefix": 24, "gateway": "192.0.2.1"})
    rig.provisioned(rig.machine("first"))
    rig.reaches("AddressPoolExhausted", rig.machine(), saying="InClusterIPPool c-v4-icip")

    rig.patch("c", {"spec": {"ipv4Config": {"addresses": ["192.0.2.20-192.0.2.21"]}}}, PROXMOX_CLUSTER)
    assert addresses(rig.provisioned()) == ["192.0.2.21"]


def test_a_zone_has_its_own_pool_and_a_missing_pool_is_named(rig):
    rig.start()
    zone_pool = {"addresses": ["198.51.100.20-198.51.100.29"], "prefix": 24, "gateway": "198.51.100.1"}
    rig.cluster(zoneConfig=[{"zone": "dmz", "ipv4Config": zone_pool, "dnsServers": ["198.51.100.53"]}])
    assert addresses(rig.provisioned(rig.machine(network=nics({}, zone="dmz")))) == ["198.51.100.20"]

    missing = [{"apiGroup": capi.IPAM_GROUP, "kind": "InClusterIPPool", "name": "later"}]
    rig.reaches("AddressPoolNotFound", rig.machine("early", network=nics({"ipPoolRef": missing})), saying="later")
    pool(rig, "later", "203.0.113.5", "203.0.113.9", "203.0.113.1")
    assert addresses(rig.provisioned("early")) == ["203.0.113.5"]
