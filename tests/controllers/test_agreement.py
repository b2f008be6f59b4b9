"""`plan` and `doctor` say what the controller does."""

import json

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_HOST
from tests.cli.builders import an_object, placed, plan, run
from tests.controllers.commands import management_cluster
from tests.controllers.rig import a_lab, a_machine_spec, a_template
from tests.controllers.test_sharing import preempted, two_teams
from tests.waiting import eventually

CONTROL_PLANE = {names.CONTROL_PLANE_LABEL: ""}
DHCP_OFF = {"networkDevices": [{"name": "net0", "bridge": "vmbr0", "defaultIPv4": False}]}
ONE_VMID = {"start": 700, "end": 700}
MACHINES = {
    "control": {"labels": CONTROL_PLANE, "memoryMiB": 16384},
    "no-agent": {"templateID": 9001, "memoryMiB": 49152},
    "skips-agent": {"templateID": 9001, "memoryMiB": 49152, "checks": {"skipQemuGuestAgent": True}},
    "no-address": {"network": DHCP_OFF},
    "last-vmid": {"vmIDRange": ONE_VMID},
    "no-vmid": {"vmIDRange": ONE_VMID},
    "no-template": {"templateID": 9999},
    "tolerant": {"memoryMiB": 49152, "schedulerHints": {"tolerations": [{"key": "gpu", "operator": "Exists"}]}},
    "spread": {},
    "too-large": {"memoryMiB": 49152},
}


def a_manifest(rig, name, labels=None, **fields):
    labels = {names.CLUSTER_NAME_LABEL: "c"} | (labels or {})
    return an_object("ProxmoxMachine", name, a_machine_spec(**fields), namespace=rig.namespace, labels=labels)


def test_the_same_objects_get_the_same_hosts_and_refusals_from_plan_and_from_the_controller(rig):
    stranger = {"vmid": 500, "host": "pve1", "config": {"memory": 8192}}
    rig.start(a_lab(guests=[a_template(), a_template(9001, agent=0), stranger]))
    rig.host("pve3", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    rig.cluster(schedulerHints={"numa": {}})
    rig.reaches("TakesMachines", "pve3", resource=PROXMOX_HOST)
    objects = [rig.get("c", PROXMOX_CLUSTER), rig.get("pve3", PROXMOX_HOST)]
    result = plan(rig.pve.env(), objects + [a_manifest(rig, name, **fields) for name, fields in MACHINES.items()])
    planned = json.loads(result.stdout)["machines"]
    assert [each["name"] for each in planned if each["host"]] == [
        "control",
        "skips-agent",
        "last-vmid",
        "tolerant",
        "spread",
    ]

    for each in planned:
        name = rig.machine(each["name"], **MACHINES[each["name"]])
        if each["host"]:
            placement = eventually(lambda name=name: rig.record(name))["placement"]
            assert (placement["host"], placement["numa"]["nodes"]) == (each["host"], each["numaNodes"])
            rig.provisioned(name)
        else:
            eventually(lambda name=name, each=each: rig.condition(name).get("message") == each["message"])


def test_plan_leaves_room_to_a_waiting_control_plane_and_doctor_knows_a_closed_host(rig, api_server):
    rig.start(a_lab(hosts=2), controller=False)
    rig.host("pve2", unschedulable=True)
    rig.cluster()
    rig.machine("control", labels=CONTROL_PLANE, memoryMiB=40960)
    live = "--kubeconfig", api_server.kubeconfig

    workers = [a_manifest(rig, "large", memoryMiB=40960), a_manifest(rig, "small")]
    assert placed(plan(rig.pve.env(), workers, *live)) == {"large": None, "small": "pve1"}

    report = run(rig.pve.env(), "doctor", *live).stdout
    assert "1 of 2 hosts can take machines" in report
    assert "pve2 is marked unschedulable" in report


def test_plan_names_the_victims_that_the_controller_then_preempts_and_who_waits_for_whom(rig):
    two_teams(rig, dev=3, preemptible=True)
    prod, dev = ({names.CLUSTER_NAME_LABEL: cluster} for cluster in ("prod", "dev"))
    files = [a_manifest(rig, "small", dev), a_manifest(rig, "big", prod, memoryMiB=49152)]

    with management_cluster(rig) as live:
        big, small = json.loads(plan(rig.pve.env(), files, *live).stdout)["machines"]

    assert (big["holds"], len(big["preempts"]), small["behind"]) == ("pve1", 2, f"{rig.namespace}/big")
    assert small["hosts"][0]["refusal"]["rule"] == "priority"
    rig.provisioned(rig.machine("big", "prod", memoryMiB=49152))
    told = lambda name: "Preempted" in dict(rig.events(name.partition("/")[2]))  # noqa: E731
    eventually(lambda: all(map(told, big["preempts"])) and preempted(rig) == 2)
