"""A Debian guest boots under QEMU from an ISO that the controller uploaded, and reports what cloud-init made of it."""

import base64
import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass, replace

import pytest

from capmox_py.bootstrap import cloud_init, verdict
from capmox_py.bootstrap.seed import Payload, build_seed
from tests.bootstrap.builders import MACS, SHAPES, an_identity
from tests.controllers.conftest import controller_kubeconfig, logs, rig

__all__ = ["controller_kubeconfig", "logs", "rig"]

LONG = pytest.mark.skipif("E2E_LONG" not in os.environ, reason="each boot takes a minute; run hack/e2e --long")
USER_DATA = b"""\
## template: jinja
#cloud-config
write_files:
  - path: /report
    content: |
      echo "report hostname $(cat /proc/sys/kernel/hostname)"
      echo "report addresses $(ip -json -4 address show scope global)"
      echo "report routes $(ip -json -4 route show default)"
      echo "report metadata {{ ds.meta_data.instance_id }} {{ ds.meta_data.proxmox_node }}"
runcmd: [sh /report > /dev/ttyS1]
power_state: {mode: poweroff}
"""


SENTINEL = "/run/cluster-api/bootstrap-success.complete"
KUBEADM = f"""\
## template: jinja
#cloud-config
runcmd:
  - mkdir -p /run/cluster-api /etc/kubernetes
  - kubeadm() {{ touch /etc/kubernetes/kubelet.conf; }}
  - kubeadm join && echo success > {SENTINEL}
  - echo a later command
"""
ASK = """\
{command} > /run/out 2> /run/err
echo "report stdout $(base64 -w0 /run/out)"
echo "report stderr $(base64 -w0 /run/err)"
echo "report hostname $(cat /proc/sys/kernel/hostname)"
echo "report address $(ip -brief -4 address show scope global | grep -o '[0-9.]*/[0-9]*')"
echo "report key $(cat /etc/ssh/ssh_host_ed25519_key.pub)"
"""


@dataclass(frozen=True)
class Machine:
    """A VM's ISO and MAC, and what its guest should end up with."""

    iso: bytes
    mac: str
    name: str
    uuid: str
    host: str
    address: str  # with its prefix length
    gateway: str


@pytest.fixture
def machine(rig):
    """As the controller has made it on the simulator."""
    rig.start()
    rig.core.hold_nodes()
    rig.cluster()
    rig.secret("report", value=USER_DATA, format="cloud-config")
    rig.provisioned(rig.machine("worker-0", bootstrap="report"))
    vm, [iso] = rig.vm("worker-0"), rig.pve.isos()
    mac = re.search(r"virtio=([\w:]+)", vm.config["net0"])[1]
    return Machine(iso.data, mac, vm.name, vm.uuid, vm.host, "192.0.2.20/24", "192.0.2.1")


def boot(guest, machine, folder, script=None):
    """Runs the guest until it powers off. The second serial port carries the report, so no log line can split it.

    The disk stays in `folder` for the next boot. The ISO is where the controller puts it on VirtIO SCSI.
    """
    if not (folder / "disk.img").exists():
        subprocess.run(["cp", "--sparse=always", guest / "disk.img", folder], check=True)
    (folder / "seed.iso").write_bytes(machine.iso)
    (folder / "script").write_text((script or "").ljust(4096, "\n"))
    options = [
        ("-accel", "tcg"),
        ("-m", "1024"),
        ("-display", "none"),
        ("-serial", "file:console.log"),
        ("-serial", "file:report.log"),
        ("-kernel", guest / "kernel"),
        ("-initrd", guest / "initrd"),
        ("-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1"),
        ("-drive", "file=disk.img,format=raw,if=virtio,cache=unsafe"),
        *([("-drive", "file=script,format=raw,if=virtio")] if script else []),
        ("-drive", "if=none,id=seed,media=cdrom" + (",file=seed.iso,format=raw" if machine.iso else "")),
        ("-device", "virtio-scsi-pci"),
        ("-device", "scsi-cd,drive=seed,scsi-id=0,lun=30"),
        ("-nic", f"user,restrict=on,model=virtio-net-pci,mac={machine.mac}"),
    ]
    arguments = [word for option in options for word in option]
    subprocess.run(["nice", "qemu-system-x86_64", "-no-reboot", *arguments], cwd=folder, check=True, timeout=900)
    return dict(re.findall(r"report (\w+) (.*)", (folder / "report.log").read_text()))


def test_the_guest_takes_its_hostname_address_and_route(machine, e2e_cache, tmp_path):
    report = boot(e2e_cache / "guest", machine, tmp_path)

    assert report.get("hostname") == machine.name, f"see {tmp_path}/console.log"
    addresses = [address for link in json.loads(report["addresses"]) for address in link["addr_info"]]
    assert [f"{address['local']}/{address['prefixlen']}" for address in addresses] == [machine.address]
    assert [(route["gateway"], route["metric"]) for route in json.loads(report["routes"])] == [(machine.gateway, 100)]
    assert report["metadata"] == f"{machine.uuid} {machine.host}"


def a_node(user_data):
    payload = Payload(user_data.encode(), "cloud-config")
    iso = build_seed(payload, an_identity(name="prod.eu-worker-0"), SHAPES["IPv4"])
    return payload, Machine(iso, MACS["net0"], "prod-eu-worker-0", "", "", "192.0.2.10/24", "192.0.2.1")


def ask(guest, payload, machine, folder):
    """Boots the guest, and returns the controller's verdict with the guest's name, address and host key."""
    report = boot(guest / "guest", machine, folder, ASK.format(command=shlex.join(verdict.command(payload))))
    output = (base64.b64decode(report[stream]).decode() for stream in ("stdout", "stderr"))
    return verdict.judge(payload, *output), [report[fact] for fact in ("hostname", "address", "key")]


def test_a_node_keeps_its_address_and_host_key_through_a_boot_without_the_iso(e2e_cache, tmp_path):
    payload, machine = a_node(KUBEADM)
    found, identity = ask(e2e_cache, payload, machine, tmp_path)
    assert found == verdict.Verdict("bootstrapped")
    assert [*identity[:2], identity[2].split()[0]] == [machine.name, machine.address, "ssh-ed25519"]

    found, after_reboot = ask(e2e_cache, payload, replace(machine, iso=b""), tmp_path)
    assert after_reboot == identity
    assert (found.state, "which a reboot removes" in found.message) == ("unknown", True)


@LONG
def test_without_the_vendor_data_it_would_lose_both(e2e_cache, tmp_path, monkeypatch):
    monkeypatch.setattr(cloud_init, "VENDOR_DATA", b"")
    payload, machine = a_node(KUBEADM)
    _, (_, address, key) = ask(e2e_cache, payload, machine, tmp_path)
    _, (_, next_address, next_key) = ask(e2e_cache, payload, replace(machine, iso=b""), tmp_path)
    assert (next_address != address, next_key != key) == (True, True)


@LONG
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        pytest.param(
            "touch /etc",
            "echo error execution phase preflight; return 1; /etc",
            "execution phase preflight",
            id="kubeadm",
        ),
        pytest.param("a later command", "${#array[@]}", "Missing end of comment tag", id="Jinja"),
    ],
)
def test_a_failure_that_cloud_init_calls_done_is_found_with_its_cause(e2e_cache, tmp_path, old, new, cause):
    payload, machine = a_node(KUBEADM.replace(old, new))
    found, _ = ask(e2e_cache, payload, machine, tmp_path)
    assert (found.reason, cause in found.message) == ("BootstrapFailed", True), found
