"""A Proxmox as its installer leaves it, with Ceph added: no role, token or template."""

import shlex

from capmox_py.lab.pve import LabSpec, Simulator
from tests.cli.builders import run

HOSTS = ["pve1", "pve2", "pve3"]
STORAGES = [
    {"name": "local", "type": "dir", "content": ["iso", "vztmpl", "backup"], "sizeGiB": 90},
    {"name": "local-lvm", "type": "lvmthin", "content": ["images", "rootdir"]},
    {"name": "ceph", "type": "rbd", "content": ["images"]},
]


def a_bare_proxmox(**keys):
    hosts = [{"name": name, "memoryGiB": 128, "cpus": 32} for name in HOSTS]
    pve = Simulator(LabSpec.model_validate({"hosts": hosts, "storages": STORAGES, "bridges": ["vmbr0"]} | keys))
    pve.hurry()
    return pve


def exported(stdout):
    """Returns the variables of lines that must all be exports."""
    lines = [shlex.split(line) for line in stdout.splitlines()]
    assert all(len(words) == 2 and words[0] == "export" for words in lines), stdout
    return dict(words[1].split("=", 1) for words in lines)


def set_up(pve):
    """Returns an environment with only the URL and what `setup` prints."""
    result = run(pve.env("root@pam"), "setup")
    assert result.exit_code == 0, result.stderr
    return {"PROXMOX_URL": pve.url} | exported(result.stdout)
