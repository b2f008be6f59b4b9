import gzip

import pytest
import yaml

from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.seed import Payload, build_seed, check_payload
from tests.bootstrap.builders import SHAPES, UUID, V4, V6, a_network, an_identity, files_of

CLOUD_CONFIG = Payload(b"#cloud-config\n", "cloud-config")


def read(file, shape="IPv4", **identity):
    return files_of(build_seed(CLOUD_CONFIG, an_identity(**identity), SHAPES[shape]))[file]


def test_the_seed_is_a_nocloud_volume():
    seed = build_seed(CLOUD_CONFIG, an_identity(), SHAPES["IPv4"])
    assert seed[0x8028:0x8048].rstrip() == b"cidata"  # the label in the primary volume descriptor
    assert sorted(files_of(seed)) == ["meta-data", "network-config", "user-data", "vendor-data"]


@pytest.mark.parametrize(
    "payload",
    [
        pytest.param(Payload(b"## template: jinja\n#cloud-config\r\nx: {{ ds.a }} \n\n", "cloud-config"), id="kubeadm"),
        pytest.param(Payload(b"version: v1alpha1\nmachine: {}", None), id="Talos and k3s write no format"),
        pytest.param(Payload(b"#cloud-config\n", ""), id="RKE2 may write an empty one"),
        pytest.param(Payload(gzip.compress(b"#cloud-config\n"), "cloud-config"), id="not text"),
        pytest.param(Payload(bytes(range(256)) * 4096, None), id="as large as a Secret"),
    ],
)
def test_user_data_arrives_byte_for_byte(payload):
    assert files_of(build_seed(payload, an_identity(), SHAPES["IPv4"]))["user-data"] == payload.data


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (Payload(b"#!/bin/sh", "shell"), "format is 'shell'"),
        (Payload(b"", None), "empty"),
        (Payload(b"\n", ""), "empty"),
    ],
)
def test_unusable_payloads_are_refused(payload, message):
    with pytest.raises(BootstrapError, match=message):
        check_payload(payload)
    with pytest.raises(BootstrapError, match=message):
        build_seed(payload, an_identity(), SHAPES["IPv4"])


def test_a_payload_does_not_print_its_data():
    assert repr(Payload(b"join-token", "ignition")) == "Payload(format='ignition')"


def test_meta_data():
    assert yaml.safe_load(read("meta-data", uuid=UUID.upper(), zone="rack-a", inject_provider_id=True)) == {
        "instance-id": UUID,
        "local-hostname": "worker-0",
        "hostname": "worker-0",
        "provider-id": f"proxmox://{UUID}",
        "kubernetes-version": "v1.34.3",
        "proxmox_node": "pve1",
        "zone": "rack-a",
    }


def test_meta_data_leaves_out_what_is_not_asked_for():
    keys = yaml.safe_load(read("meta-data", kubernetes_version=None)).keys()
    assert keys == {"instance-id", "local-hostname", "hostname", "proxmox_node", "zone"}


@pytest.mark.parametrize("text", ["no", "y", "1e3", "0o17", "1.30", "null", "2026-01-01", "a: b\nc: d"])
def test_strings_stay_strings_in_any_yaml_dialect(text):
    document = yaml.compose(read("meta-data", name=text, host=text, zone=text, kubernetes_version=text))
    texts = [text.replace(".", "-")] * 2 + [text] * 3
    assert [(value.value, value.style) for _, value in document.value[1:]] == [(each, '"') for each in texts]


def test_an_all_digit_mac_is_not_a_number():
    ethernets = yaml.safe_load(read("network-config", "all-digit MAC"))["network"]["ethernets"]
    assert ethernets["eth0"]["match"] == {"macaddress": "12:34:56:12:34:56"}


def test_dhcp_identifies_the_guest_by_its_mac():
    assert yaml.safe_load(read("network-config", "DHCP"))["network"]["ethernets"] == {
        "eth0": {"match": {"macaddress": "BC:24:11:00:00:01"}, "dhcp4": True, "dhcp6": True, "dhcp-identifier": "mac"}
    }


def test_network_config():
    assert yaml.safe_load(read("network-config", "everything")) == yaml.safe_load("""
        network:
          version: 2
          renderer: networkd
          ethernets:
            eth0:
              match: {macaddress: "BC:24:11:00:00:01"}
              dhcp4: false
              dhcp6: false
              addresses: [192.0.2.10/24, "2001:db8::10/64"]
              routes:
                - {to: 0.0.0.0/0, via: 192.0.2.1, metric: 100}
                - {to: "::/0", via: "2001:db8::1", metric: 100}
                - {to: 10.8.0.0/16, via: 192.0.2.9, table: 400}
                - {to: 203.0.113.7/32, scope: link, metric: 0}
              routing-policy: [{to: 10.8.0.0/16, from: 192.0.2.0/24, priority: 100, table: 400}]
              nameservers: {addresses: [192.0.2.53]}
              mtu: 9000
            eth1:
              match: {macaddress: "BC:24:11:00:00:02"}
              dhcp4: false
              dhcp6: false
              addresses: [198.51.100.10/24]
              routes: [{to: 0.0.0.0/0, via: 198.51.100.1, metric: 200}]
              nameservers: {addresses: [198.51.100.53]}
          vrfs:
            vrf-blue:
              table: 500
              interfaces: [eth1]
              routes: [{to: 10.9.0.0/16, via: 198.51.100.9, table: 500}]
              routing-policy: [{from: 198.51.100.0/24, table: 500}]
    """)


@pytest.mark.parametrize(
    ("name", "hostname"),
    [
        ("prod.eu-workers-x7", "prod-eu-workers-x7"),
        ("a" * 63, "a" * 63),
        ("a" * 64, "a" * 54 + "-ffe054fe"),
    ],
)
def test_the_host_name_is_one_label(name, hostname):
    meta_data = yaml.safe_load(read("meta-data", name=name))
    assert (meta_data["local-hostname"], meta_data["hostname"]) == (hostname, hostname)


def test_talos_gets_an_all_zero_gateway_for_a_route_on_the_link():
    network = a_network({"routes": [{"to": "203.0.113.0/24"}, {"to": "2001:db8:1::/64"}]}, net0=[V4, V6])

    def gateways(data):
        config = yaml.safe_load(files_of(build_seed(Payload(data, None), an_identity(), network))["network-config"])
        return [route.get("via") for route in config["network"]["ethernets"]["eth0"]["routes"][2:]]

    assert gateways(b"version: v1alpha1\ndebug: false\nmachine:\n  type: worker\n") == ["0.0.0.0", "::"]
    assert gateways(b"#cloud-config\nwrite_files:\n- content: |\n    version: v1alpha1\n    machine: x\n") == [None] * 2
