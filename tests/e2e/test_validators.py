"""Every network shape, judged by netplan and Ignition themselves."""

import json
import subprocess

import pytest

from capmox_py.bootstrap.seed import Payload, build_seed
from tests.bootstrap.builders import SHAPES, an_identity, files_of

every_shape = pytest.mark.parametrize("network", SHAPES.values(), ids=SHAPES)


@every_shape
def test_netplan_accepts_the_network_config(network, e2e_cache, tmp_path):
    config = tmp_path / "etc/netplan/50-cloud-init.yaml"
    config.parent.mkdir(parents=True)
    config.touch(0o600)
    config.write_bytes(files_of(build_seed(Payload(b"#cloud-config", None), an_identity(), network))["network-config"])
    root = e2e_cache / "validators"

    result = subprocess.run(
        [root / "usr/libexec/netplan/generate", "--root-dir", tmp_path],
        env={"LD_LIBRARY_PATH": next(root.rglob("libnetplan.so*")).parent},
        capture_output=True,
        text=True,
    )

    assert (result.returncode, result.stderr) == (0, "")
    for interface in network.interfaces:
        unit = (tmp_path / f"run/systemd/network/10-netplan-{interface.name}.network").read_text()
        assert f"MACAddress={interface.mac}\n" in unit
        assert unit.count("\nAddress=") == len(interface.addresses)
        assert unit.count("[Route]") == len(interface.routes)
        assert unit.count("[RoutingPolicyRule]") == len(interface.rules)


@every_shape
@pytest.mark.parametrize("version", ["3.0.0", "3.3.0"])
def test_ignition_accepts_the_config(network, version, e2e_cache, tmp_path):
    theirs = {
        "ignition": {"version": version},
        "storage": {"files": [{"path": "/etc/hostname", "mode": 0o644, "contents": {"source": "data:,theirs"}}]},
    }
    seed = build_seed(Payload(json.dumps(theirs).encode(), "ignition"), an_identity(), network)
    config = tmp_path / "config.json"
    config.write_bytes(files_of(seed)["user-data"])

    result = subprocess.run([e2e_cache / "validators/usr/bin/ignition-validate", config], capture_output=True)

    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")  # an unknown key is only a warning
