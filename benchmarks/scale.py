"""A controller with many machines, all of which it has provisioned itself: at rest, restarted, and with a line."""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import baseline
from benchmarks.bed import NO_CHECKS, bed, show, standing
from capmox_py.api.record import read_record
from capmox_py.controllers.cache import PROXMOX_CLUSTER, PROXMOX_MACHINE, PROXMOX_QUOTA
from capmox_py.controllers.machine.health import LAG_SECONDS
from capmox_py.kube import capi
from capmox_py.kube.objects import annotations_of, key_of
from tests.waiting import eventually

WINDOW_SECONDS = 60
DEPLOYMENT_SIZE = 100


def measure(machines):
    with bed(hosts=32) as lab:
        _provision(lab, machines)
        with window(lab, "idle"):
            time.sleep(WINDOW_SECONDS)
        _show_memory(lab, "resident memory")

        lab.replica.kill()
        old = {key: version for key, version in _versions(lab).items() if key[0] == PROXMOX_MACHINE.kind}
        vmids = set(map(str, lab.vms()))
        lab.pve.calls.clear()
        _restart(lab, machines)
        _fill_line(lab, machines // 4)
        with window(lab, f"{machines // 4} more waiting"):
            time.sleep(WINDOW_SECONDS)
        _show_memory(lab, "resident memory with those")
        written = len(old.items() - _versions(lab).items())
        asked = len(vmids & {str(call.params.get("vmid")) for call in lab.pve.calls})
        show("old machines written to, and asked about, since the restart", f"{written} and {asked}")
        _restart_as_baseline(lab, machines)  # last, since it rewrites their status


def _provision(lab, machines):
    lab.run_controller()
    started = time.monotonic()
    for group in range(machines // DEPLOYMENT_SIZE):
        lab.deployment(f"pool{group}", DEPLOYMENT_SIZE, checks=NO_CHECKS, schedulerHints=standing(group))
    show(f"provisioning {machines} machines", f"{lab.until_provisioned(machines) - started:.0f} s")
    eventually(lambda: not lab.pve.isos(), timeout=600, interval=1)
    lab.until_counted(machines)
    rest(lab)


def _restart_as_baseline(lab, machines):
    """Lets the baseline take the machines over. To provision as many itself would double the benchmark's time."""
    lab.delete("large", capi.MACHINE_DEPLOYMENT)
    eventually(lambda: len(lab.list(PROXMOX_MACHINE)) <= machines + 1, timeout=600, interval=5)
    lab.replica.kill()
    lab.run_controller(program=baseline.capmox_py())
    _until_all_are_seen(lab, machines)
    _show_memory(lab, "baseline's resident memory after a restart")


def _restart(lab, machines):
    lab.machine("youngest", checks=NO_CHECKS)  # its name sorts last, and so does not bring it to the front
    eventually(lambda: lab.get("youngest")["metadata"]["ownerReferences"])
    started = time.monotonic()
    lab.run_controller()
    eventually(lambda: read_record(annotations_of(lab.get("youngest"))), timeout=120, interval=0.1)
    show("restart to the placement of a new machine", f"{time.monotonic() - started:.1f} s")
    _until_all_are_seen(lab, machines)
    _show_memory(lab, "resident memory after the restart")


def _fill_line(lab, waiting):
    """They outrank every other machine, so each looks for victims. No host is large enough even without those."""
    lab.deployment("large", waiting, memoryMiB=2**21, schedulerHints={"priority": 10})
    eventually(lambda: metric(lab, "capmox_py_line_length") == waiting, timeout=600, interval=1)
    rest(lab)


def _until_all_are_seen(lab, machines):
    eventually(lambda: _reconciles(lab) >= machines, timeout=120, interval=1)
    rest(lab, seconds=5)


def _show_memory(lab, measure):
    show(measure, f"{lab.replica.resident_mib * 2**20 / 1e6:.0f} MB")


@contextmanager
def window(lab, what):
    versions, calls = _versions(lab), lab.pve.calls.total
    reconciles, cpu_seconds = _reconciles(lab), _cpu_seconds(lab)
    yield
    share = (_cpu_seconds(lab) - cpu_seconds) / WINDOW_SECONDS
    calls, reconciles = lab.pve.calls.total - calls, _reconciles(lab) - reconciles
    written = sum(versions.get(key) != version for key, version in _versions(lab).items())
    figures = f"{written} objects written, {calls} Proxmox calls, {reconciles:.0f} reconciles, {share:.1%} of a core"
    show(f"{what}, for {WINDOW_SECONDS} s", figures)


def rest(lab, seconds=LAG_SECONDS + 5):
    """Waits until the queues are empty, and then by default for the longest timer that provisioning leaves behind."""
    eventually(lambda: metric(lab, "capmox_py_queue_depth") == 0, timeout=600, interval=1)
    time.sleep(seconds)


def _versions(lab):
    objects = (obj for kind in (PROXMOX_MACHINE, PROXMOX_CLUSTER, PROXMOX_QUOTA) for obj in lab.list(kind))
    return {(obj["kind"], key_of(obj)): obj["metadata"]["resourceVersion"] for obj in objects}


def _reconciles(lab):
    return metric(lab, "capmox_py_reconciles_total", controller="machine")


def metric(lab, name, **labels):
    with build_opener(ProxyHandler({})).open(f"http://{lab.metrics_address}/metrics", timeout=60) as answer:
        families = list(text_string_to_metric_families(answer.read().decode()))
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def _cpu_seconds(lab):
    fields = Path(f"/proc/{lab.replica.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
