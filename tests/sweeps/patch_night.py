"""A whole patch night: three clusters on five hosts, each of which is drained, switched off and on, and uncordoned."""

import json
from collections import Counter

from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST
from capmox_py.kube import capi
from capmox_py.kube.objects import key_of
from tests.controllers.moves import LIVE, all_joined
from tests.controllers.rig import a_lab
from tests.waiting import eventually

CLUSTERS = {"prod": {"memoryMiB": 16384}, "stage": {"storage": "local-lvm", "full": True}, "dev": {}}  # their workers
HOSTS = [f"pve{n}" for n in range(1, 6)]


def play(rig, run, **timing):
    """`run` takes a command's arguments and returns its stdout. It fails unless the exit status is 0."""
    _provision(rig)
    rig.pve.set_timing(**timing)
    before = _identities(rig)

    assert f": {_hosts(rig).count('pve1')} would migrate." in run("drain", "pve1", "--dry-run")
    for host in HOSTS:
        assert f"{host} is drained: no machine is left" in run("drain", host)
        assert host not in _hosts(rig)
        _switch(rig, host, "offline", seen_as="offline")
        _switch(rig, host, "online", seen_as="unschedulable")
        run("uncordon", host)

    assert json.loads(run("rebalance", "--apply", "-o", "json"))["moves"]
    assert json.loads(run("rebalance", "-o", "json")) == {"moves": []}

    assert _identities(rig) == before
    assert {write.action for write in rig.writes()} == {"migrate"}
    assert [name for name in before if rig.condition(name)["reason"] != "Provisioned"] == []
    assert sorted(Counter(_hosts(rig))) == HOSTS
    for name in CLUSTERS:
        rig.reaches("Spread", name, type="ControlPlaneSpread", resource=PROXMOX_CLUSTER)


def _provision(rig):
    rig.start(a_lab(len(HOSTS)))
    for number, (name, spec) in enumerate(CLUSTERS.items(), 1):
        pool = {"addresses": [f"198.18.{number}.20-198.18.{number}.50"], "prefix": 24, "gateway": f"198.18.{number}.1"}
        endpoint = {"host": f"198.18.{number}.10", "port": 6443}
        rig.cluster(
            name, control_plane=f"{name}-cp", schedulerHints=LIVE, ipv4Config=pool, controlPlaneEndpoint=endpoint
        )
        rig.control_plane(f"{name}-cp", 3)
        rig.deployment(f"{name}-workers", 2, name, **spec)
    all_joined(rig, 5 * len(CLUSTERS))
    rig.pve.calls.clear()


def _switch(rig, host, state, seen_as):
    rig.pve.set_host(host, state)
    eventually(lambda: rig.get(host, PROXMOX_HOST)["status"]["state"] == seen_as)


def _hosts(rig):
    return [vm.host for vm in rig.vms().values()]


def _identities(rig):
    """A Machine that is replaced has another UID, and a VM that is restarted has another boot."""
    machines = {key_of(each).name: each["metadata"]["uid"] for each in rig.list(capi.MACHINE)}
    return {name: (uid, rig.vm(name).vmid, rig.vm(name).status, rig.vm(name).boot) for name, uid in machines.items()}
