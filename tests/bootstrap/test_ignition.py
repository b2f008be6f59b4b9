import json
import traceback

import pytest
import yaml

from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.seed import Payload, build_seed, check_payload
from tests.bootstrap.builders import SECOND_V4, SHAPES, UUID, V4, V6, a_network, an_identity, files_of, ignition_files

both_versions = pytest.mark.parametrize("version", ["2.3.0", "3.3.0"])


def seed_files(version, network=SHAPES["IPv4"], name="worker-0", **sections):
    payload = Payload(json.dumps({"ignition": {"version": version}, **sections}).encode(), "ignition")
    return files_of(build_seed(payload, an_identity(name=name), network))


def extended(*arguments, **keywords):
    return json.loads(seed_files(*arguments, **keywords)["user-data"])


def networkd_units(version, network):
    """Each unit on one line, wherever this version keeps it."""
    config = extended(version, network)
    if version.startswith("2"):
        units = {unit["name"]: unit["contents"] for unit in config["networkd"]["units"]}
    else:
        assert "networkd" not in config
        units = {path.removeprefix("/etc/systemd/network/"): text for path, text in ignition_files(config).items()}
    return {name: " ".join(text.split()) for name, text in units.items() if not name.startswith("/")}


@pytest.mark.parametrize(("version", "fields"), [("2.3.0", {"filesystem": "root"}), ("3.4.0", {})])
def test_hostname_and_resolver(version, fields):
    config = extended(version)
    hostname = {"path": "/etc/hostname", "mode": 420, "overwrite": True, "contents": {"source": "data:,worker-0%0A"}}
    assert config["storage"]["files"][0] == hostname | fields
    assert config["systemd"]["units"] == [{"name": "systemd-resolved.service", "enabled": True}]


def test_the_network_is_left_to_ignition():
    assert yaml.safe_load(seed_files("2.3.0")["network-config"]) == {"version": 1, "config": []}


@both_versions
def test_variables_have_the_first_address_of_each_family(version):
    config = extended(version, a_network({}, {}, net0=[V4], net1=[SECOND_V4, V6]))
    assert ignition_files(config)["/etc/proxmox-env"].splitlines() == [
        "COREOS_CUSTOM_HOSTNAME=worker-0",
        f"COREOS_CUSTOM_INSTANCE_ID={UUID}",
        f"COREOS_CUSTOM_PROVIDER_ID=proxmox://{UUID}",
        "COREOS_CUSTOM_PRIVATE_IPV4=192.0.2.10/24",
        "COREOS_CUSTOM_PRIVATE_IPV6=2001:db8::10/64",
    ]


@both_versions
def test_the_variables_have_an_endpoint_that_came_from_a_pool(version):
    payload = Payload(json.dumps({"ignition": {"version": version}}).encode(), "ignition")
    seed = build_seed(payload, an_identity(control_plane_host="192.0.2.77"), SHAPES["IPv4"])
    variables = ignition_files(json.loads(files_of(seed)["user-data"]))["/etc/proxmox-env"]
    assert "COREOS_CUSTOM_CONTROL_PLANE_HOST=192.0.2.77" in variables.splitlines()


@both_versions
def test_networkd_units(version):
    assert networkd_units(version, SHAPES["everything"]) == {
        "00-eth0.network": "[Match] MACAddress=BC:24:11:00:00:01 [Link] MTUBytes=9000 [Network] DNS=192.0.2.53"
        " [Address] Address=192.0.2.10/24 [Address] Address=2001:db8::10/64"
        " [Route] Destination=0.0.0.0/0 Gateway=192.0.2.1 Metric=100"
        " [Route] Destination=::/0 Gateway=2001:db8::1 Metric=100"
        " [Route] Destination=10.8.0.0/16 Gateway=192.0.2.9 Table=400"
        " [Route] Destination=203.0.113.7/32 Metric=0"
        " [RoutingPolicyRule] To=10.8.0.0/16 From=192.0.2.0/24 Priority=100 Table=400",
        "01-eth1.network": "[Match] MACAddress=BC:24:11:00:00:02 [Network] VRF=vrf-blue DNS=198.51.100.53"
        " [Address] Address=198.51.100.10/24 [Route] Destination=0.0.0.0/0 Gateway=198.51.100.1 Metric=200",
        "00-vrf0.netdev": "[NetDev] Name=vrf-blue Kind=vrf [VRF] Table=500",
        "02-vrf2.network": "[Match] Name=vrf-blue [Route] Destination=10.9.0.0/16 Gateway=198.51.100.9 Table=500"
        " [RoutingPolicyRule] From=198.51.100.0/24 Table=500",
    }


@pytest.mark.parametrize(
    ("network", "settings"),
    [
        (a_network({"dhcp4": True}, dns=[]), "[Network] DHCP=ipv4 [DHCPv4] ClientIdentifier=mac"),
        (a_network({"dhcp6": True}, dns=[]), "[Network] DHCP=ipv6"),
        (SHAPES["DHCP"], "[Network] DHCP=yes [DHCPv4] ClientIdentifier=mac"),
        (SHAPES["gateway outside the subnet"], "Gateway=192.0.2.1 GatewayOnLink=yes Metric=100"),
    ],
)
def test_networkd_settings(network, settings):
    assert networkd_units("3.3.0", network)["00-eth0.network"].endswith(settings)


@both_versions
def test_the_users_entries_stay_and_are_not_doubled(version):
    files = [{"path": path, "contents": {"source": "data:,theirs"}} for path in ("/etc/hostname", "/etc/motd")]
    links = [{"path": "/etc/proxmox-env", "target": "/opt/env"}]
    units = [{"name": "kubeadm.service", "contents": "é"}, {"name": "systemd-resolved.service", "mask": True}]
    passwd = {"users": [{"name": "core"}]}
    config = extended(version, storage={"files": files, "links": links}, systemd={"units": units}, passwd=passwd)
    assert [file for file in config["storage"]["files"] if "/systemd/" not in file["path"]] == files
    assert (config["storage"]["links"], config["systemd"]["units"], config["passwd"]) == (links, units, passwd)


def test_drop_ins_join_our_units():
    dropins = [{"name": "extra.conf", "contents": "[Network]"}]
    config = extended(
        "2.3.0",
        networkd={"units": [{"name": "00-eth0.network", "dropins": dropins}]},
        systemd={"units": [{"name": "systemd-resolved.service", "dropins": dropins}]},
    )
    (unit,) = config["networkd"]["units"]
    assert unit["dropins"] == dropins
    assert "Address=192.0.2.10/24" in unit["contents"]
    assert config["systemd"]["units"] == [{"name": "systemd-resolved.service", "dropins": dropins, "enabled": True}]


def test_a_networkd_unit_of_the_users_stays():
    networkd = {"units": [{"name": "00-eth0.network", "contents": "theirs"}]}
    assert extended("2.3.0", networkd=networkd)["networkd"] == networkd


def test_null_is_an_absent_section():
    assert "/etc/hostname" in ignition_files(extended("2.3.0", storage={"files": None}, systemd=None, networkd={}))


@pytest.mark.parametrize("text", ["blue\nKind=dummy", "blue\r", "blue\\", "blue *"])
def test_no_string_can_add_a_setting(text):
    with pytest.raises(BootstrapError, match="systemd's Name"):
        extended("3.3.0", a_network(vrfs=[{"name": text, "table": 7}], net0=[V4]))
    with pytest.raises(BootstrapError, match="systemd's COREOS_CUSTOM_HOSTNAME"):
        extended("3.3.0", name=text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"#cloud-config\ntoken: s3cret", "not JSON"),
        (b'"s3cret\xff"', "not JSON"),
        pytest.param(b"[" * 100_000, "not JSON", id="too deep"),
        (b'["s3cret"]', "ignition.version"),
        (b'{"ignitionVersion": 1}', "ignition.version"),
        (b'{"ignition": {"version": "s3cret"}}', "ignition.version"),
        (b'{"ignition": {"version": "4.0.0"}}', "ignition.version"),
        (b'{"ignition": {"version": "3.3.0"}, "storage": "s3cret"}', "storage.files"),
        (b'{"ignition": {"version": "2.3.0"}, "systemd": {"units": ["s3cret"]}}', "systemd.units"),
    ],
)
def test_unusable_configs_are_refused_without_quoting_them(data, message):
    with pytest.raises(BootstrapError, match=message) as caught:
        check_payload(Payload(data, "ignition"))
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
