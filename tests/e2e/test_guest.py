"""A Debian guest boots under QEMU from an ISO that the controller uploaded, and reports what cloud-init made of it."""

import json
import re
import subprocess
from dataclasses import dataclass

import pytest

from tests.controllers.conftest import controller_kubeconfig, logs, rig

__all__ = ["controller_kubeconfig", "logs", "rig"]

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


def boot(guest, machine, folder):
    """Runs the guest until it powers off. The second serial port carries the report, so no log line can split it."""
    (folder / "seed.iso").write_bytes(machine.iso)
    options = [
        ("-accel", "tcg"),
        ("-m", "1024"),
        ("-display", "none"),
        ("-serial", "file:console.log"),
        ("-serial", "file:report.log"),
        ("-kernel", guest / "kernel"),
        ("-initrd", guest / "initrd"),
        ("-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1"),
        ("-drive", f"file={guest}/disk.img,format=raw,if=virtio,snapshot=on"),
        ("-drive", "file=seed.iso,if=none,id=seed,media=cdrom,format=raw"),
        ("-device", "virtio-scsi-pci"),
        ("-device", "scsi-cd,drive=seed"),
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
