import json

import pytest
import yaml

from tests.cli.builders import SAMPLES, a_cluster, a_host, a_simulator, error_of, run


def hosts(env, *objects):
    result = run(env, "hosts", "-f", "-", "-o", "json", stdin=yaml.safe_dump_all(objects))
    return {host["name"]: host for host in json.loads(result.stdout)["hosts"]}


def test_budgets_follow_the_cluster_and_the_host(env):
    cluster = a_cluster(schedulerHints={"memoryAdjustment": 150, "cpuAdjustment": 400, "countStoppedGuests": False})
    found = hosts(env, cluster, a_host("oak", reservedMemoryMiB=8192))
    assert found["oak"]["memoryMiB"] == {"capacity": 131072, "budget": 184320, "charged": 51200}
    assert found["oak"]["cpuMilli"] == {"capacity": 32000, "budget": 128000, "charged": 8000}
    assert [node["memoryMiB"]["charged"] for node in found["oak"]["numaNodes"]] == [51200, 0]
    assert found["oak"]["largestGuests"] == [{"name": "orders-db", "vmid": 201, "memoryMiB": 51200, "stopped": False}]
    assert (found["ash"]["memoryMiB"]["charged"], found["ash"]["largestGuests"]) == (0, [])


def test_bars(env):
    output = run(env, "hosts").stdout
    assert "host     ███████░░░░░░░ 32/64 GiB" in output
    assert "NUMA 0~  ███████████░░░ 50/64 GiB" in output
    assert "staging 32 GiB (stopped)" in output
    assert "takes no machines: it is in HA maintenance" in output


def test_a_name_stays_text(pve):
    name = "[bold]:smile:\x1b[2J" + "x" * 200
    pve.add_guest(300, "yew", {"hostname": name, "memory": 1024}, type="lxc")
    pve.refresh_listing()
    assert name.replace("\x1b", r"\x1b") in run(pve.env(), "hosts").stdout


def test_a_login_that_sees_too_little_is_told_so(pve):
    result = run(pve.add_token("blind@pve!t", {"/vms/800": ["VM.Audit"]}), "hosts")
    assert "blind@pve!t lacks VM.Audit on /vms" in result.stderr
    assert "grant Sys.Audit on /nodes/oak" in result.stdout


def test_discover_prints_manifests_that_hosts_takes(env):
    result = run(env, "discover")
    found = list(yaml.safe_load_all(result.stdout))
    assert "ESTIMATE" in result.stdout
    assert "orders-db" not in result.output
    assert found[0]["spec"]["numaNodes"] == [
        {"id": 0, "cpus": "0-3,8-11", "memoryMiB": 32768},
        {"id": 1, "cpus": "4-7,12-15", "memoryMiB": 32768},
    ]
    ash = hosts(env, *found)["ash"]  # it has one socket
    assert (ash["topology"], len(ash["numaNodes"])) == ("declared", 2)


def test_discover_goes_on_past_a_host_that_is_down():
    lab = [{"name": "Oak", "memoryGiB": 8, "cpus": 2}, {"name": "elm", "memoryGiB": 8, "cpus": 2, "state": "offline"}]
    with a_simulator(hosts=lab, guests=[]) as pve:
        result = run(pve.env(), "discover")
    manifest = yaml.safe_load(result.stdout)
    assert (result.exit_code, manifest["metadata"]["name"], manifest["spec"]["node"]) == (1, "oak", "Oak")
    assert "elm is left out: it is offline" in result.stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_discover_reads_numactl_without_proxmox(newline):
    output = (SAMPLES / "numactl.txt").read_text().replace("\n", newline)
    assert yaml.safe_load(run({}, "discover", "oak", "--numactl", "-", stdin=output).stdout)["spec"]["numaNodes"] == [
        {"id": 0, "cpus": "0-3,8-11", "memoryMiB": 31900, "distances": [10, 21, 14]},
        {"id": 1, "cpus": "4-7,12-15", "memoryMiB": 16120, "distances": [21, 10, 24]},
        {"id": 2, "cpus": "", "memoryMiB": 8192, "distances": [14, 24, 10]},
    ]


def test_discover_refuses_what_it_cannot_use(env):
    cut_short = (SAMPLES / "numactl.txt").read_text().partition("node 1")[0]
    assert "is not one whole output" in error_of(run({}, "discover", "oak", "--numactl", "-", stdin=cut_short))
    assert "name the host" in error_of(run({}, "discover", "--numactl", "-"))
    assert error_of(run(env, "discover", "fir")) == "there is no host fir; Proxmox lists ash, elm, oak, yew"


def test_a_cluster_can_be_chosen_and_a_host_says_by_how_much_it_is_over(env):
    clusters = yaml.safe_dump_all([a_cluster("dev"), a_cluster("prod", schedulerHints={"memoryAdjustment": 25})])
    assert "over by" not in run(env, "hosts", "-f", "-", stdin=clusters).stdout
    assert "over by  18 GiB" in run(env, "hosts", "-f", "-", "--cluster", "prod", stdin=clusters).stdout
    result = run(env, "hosts", "-f", "-", "--cluster", "test", stdin=clusters)
    assert error_of(result) == "there is no cluster test; there are default/dev, default/prod"


def test_devices_are_shown_with_their_holders_and_so_is_storage():
    storages = [{"name": "tank", "type": "rbd", "content": ["images"], "sizeGiB": 1000, "usedGiB": 152}]
    with a_simulator(pciMappings=[{"name": "gpu", "devices": {"ash": 2}}], storages=storages) as pve:
        pve.edit_guest(203, hostpci0="mapping=gpu", hostpci1="mapping=gpu")
        output = run(pve.env(), "hosts").stdout
    assert "device   2 of gpu, held by staging (2, stopped)" in output
    assert "storage  tank 152/1000 GiB" in output
