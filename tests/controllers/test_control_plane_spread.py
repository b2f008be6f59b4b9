from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST, PROXMOX_MACHINE
from tests.controllers.rig import a_lab, a_machine_spec
from tests.waiting import eventually

SPREAD = {"name": "c", "type": "ControlPlaneSpread", "resource": PROXMOX_CLUSTER}


def a_member(rig, name, **fields):
    """A control plane labels the ProxmoxMachine as well as the Machine."""
    labels = {names.CONTROL_PLANE_LABEL: ""}
    rig.create(PROXMOX_MACHINE, name, {"labels": labels}, spec=a_machine_spec(**fields))
    rig.owner_for(name, labels=labels)


def control_plane_on(rig, *hosts):
    for number, host in enumerate(hosts):
        a_member(rig, f"cp{number}", allowedNodes=[host])
    rig.all_provisioned(len(hosts))


def test_the_condition_follows_the_machines_and_leaves_the_cluster_ready(rig):
    rig.start()
    rig.cluster()
    control_plane_on(rig, "pve1", "pve1", "pve2")
    rig.reaches("SameHost", **SPREAD, saying="host pve1 holds 2 of the 3")
    assert rig.condition(**SPREAD)["status"] == "False"
    assert rig.condition("c", resource=PROXMOX_CLUSTER)["status"] == "True"

    rig.delete("cp0")
    eventually(lambda: rig.condition(**SPREAD) == {})

    a_member(rig, "cp3")
    rig.provisioned("cp3")
    rig.reaches("Spread", **SPREAD)


def test_a_rack_counts_only_once_the_cluster_has_three(rig):
    rig.start(a_lab(hosts=4))
    for host, rack in {"pve1": "a", "pve2": "a", "pve3": "b", "pve4": "b"}.items():
        rig.host(host, {"rack": rack})
    rig.cluster(failureDomainKey="rack")
    control_plane_on(rig, "pve1", "pve2", "pve3")
    rig.reaches("Spread", **SPREAD)

    rig.patch("pve4", {"metadata": {"labels": {"rack": "c"}}}, PROXMOX_HOST)
    rig.reaches("SameFailureDomain", **SPREAD, saying="failure domain a holds 2 of the 3")


def test_a_machine_counts_although_only_its_machine_has_the_label(rig):
    rig.start()
    rig.cluster()
    for name in "abc":
        rig.machine(name, labels={names.CONTROL_PLANE_LABEL: ""}, allowedNodes=["pve1"])
    rig.reaches("SameHost", **SPREAD, saying="holds 3 of the 3")
