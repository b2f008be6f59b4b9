"""Inputs for the bootstrap tests, and the network shapes that the real consumers check in tests/e2e."""

import io
from dataclasses import replace
from urllib.parse import unquote

import pycdlib

from capmox_py.api.network import NetworkSpec
from capmox_py.bootstrap.identity import Identity
from capmox_py.bootstrap.network import Address, plan_network

UUID = "0f6e3c52-7a1b-4c0d-9e8f-123456789abc"
MACS = {"net0": "BC:24:11:00:00:01", "net1": "BC:24:11:00:00:02"}
V4 = Address("192.0.2.10", 24, "192.0.2.1", 100)
V6 = Address("2001:db8::10", 64, "2001:db8::1", 100)
SECOND_V4 = Address("198.51.100.10", 24, "198.51.100.1", 200)


def an_identity(**changes):
    return replace(Identity("worker-0", UUID, "pve1", "default", "v1.34.3", inject_provider_id=False), **changes)


def a_network(*devices, vrfs=None, macs=MACS, dns=("192.0.2.53",), **addresses):
    """Devices are written as in a manifest, and named net0, net1. Their addresses are given by those names."""
    named = [{"name": f"net{number}", **device} for number, device in enumerate(devices or [{}])]
    return plan_network(NetworkSpec.model_validate({"networkDevices": named, "vrfs": vrfs}), macs, addresses, dns)


def files_of(seed):
    iso = pycdlib.PyCdlib()
    iso.open_fp(io.BytesIO(seed))
    files = {}
    for name in next(iso.walk(rr_path="/"))[2]:
        with iso.open_file_from_iso(rr_path=f"/{name}") as file:
            files[name] = file.read()
    return files


def ignition_files(config):
    return {
        file["path"]: unquote(file["contents"]["source"].removeprefix("data:,")) for file in config["storage"]["files"]
    }


SHAPES = {
    "IPv4": a_network(net0=[V4]),
    "IPv6": a_network(net0=[V6], dns=["2001:db8::53"]),
    "dual stack": a_network(net0=[V4, V6]),
    "DHCP": a_network({"dhcp4": True, "dhcp6": True}, dns=[]),
    "DHCP beside a static address": a_network({"dhcp4": True}, net0=[V6]),
    "a NIC without an address": a_network({}, {}, net0=[V4]),
    "gateway outside the subnet": a_network(net0=[replace(V4, prefix=32)]),
    "all-digit MAC": a_network(net0=[V4], macs={"net0": "12:34:56:12:34:56"}),
    "VRF named like a boolean": a_network({}, {}, vrfs=[{"name": "off", "table": 7}], net0=[V4]),
    "everything": a_network(
        {
            "linkMtu": 9000,
            "routes": [{"to": "10.8.0.0/16", "via": "192.0.2.9", "table": 400}, {"to": "203.0.113.7", "metric": 0}],
            "routingPolicy": [{"to": "10.8.0.0/16", "from": "192.0.2.0/24", "priority": 100, "table": 400}],
        },
        {"dnsServers": ["198.51.100.53"]},
        vrfs=[
            {
                "name": "vrf-blue",
                "table": 500,
                "interfaces": ["net1"],
                "routes": [{"to": "10.9.0.0/16", "via": "198.51.100.9"}],
                "routingPolicy": [{"from": "198.51.100.0/24"}],
            }
        ],
        net0=[V4, V6],
        net1=[SECOND_V4],
    ),
}
