"""A controller with many machines, all of which it has provisioned itself: at rest, restarted, and with a queue."""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bed import NO_CHECKS, bed, show
from capmox_py.api.record import read_record
from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube.objects import annotations_of, key_of
from tests.waiting import eventually

WINDOW_SECONDS = 60
DEPLOYMENT_SIZE = 100


def measure(machines):
    with bed(hosts=32) as lab:
        lab.run_controller()
        started = time.monotonic()
        for index in range(machines // DEPLOYMENT_SIZE):
            lab.deployment(f"pool{index}", DEPLOYMENT_SIZE, checks=NO_CHECKS)
        show(f"provisioning {machines} machines", f"{lab.until_provisioned(machines) - started:.0f} s")
        rest(lab)
        with window(lab, "idle"):
            time.sleep(WINDOW_SECONDS)
        show("resident memory", f"{lab.replica.resident_mib * 2**20 / 1e6:.0f} MB")
        _restart(lab)

        waiting = machines // 4
        lab.deployment("large", waiting, memoryMiB=2**21)
        eventually(lambda: metric(lab, "capmox_py_waiting_machines") == waiting, timeout=600, interval=1)
        rest(lab)
        with window(lab, f"{waiting} more waiting"):
            time.sleep(WINDOW_SECONDS)


def _restart(lab):
    lab.replica.kill()
    before = _versions(lab)
    lab.machine("newcomer", checks=NO_CHECKS)
    eventually(lambda: lab.get("newcomer")["metadata"]["ownerReferences"])
    lab.pve.calls.clear()
    started = time.monotonic()
    lab.run_controller()
    record = eventually(lambda: read_record(annotations_of(lab.get("newcomer"))), timeout=120, interval=0.1)
    show("restart to the placement of a new machine", f"{time.monotonic() - started:.1f} s")
    rest(lab)
    after = _versions(lab)
    written = sum(before[key] != after[key] for key in before if key.name != "c")  # the cluster lists the newcomer
    asked = {str(call.params.get("vmid")) for call in lab.pve.calls} - {"None", "9000", str(record.vmid)}
    show("old machines written to, and asked about in Proxmox", f"{written} and {len(asked)}")
    show("resident memory after the restart", f"{lab.replica.resident_mib * 2**20 / 1e6:.0f} MB")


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


def rest(lab):
    """Until no machine has been reconciled for longer than any timer that provisioning leaves behind."""
    while True:
        before = _reconciles(lab)
        time.sleep(35)
        if _reconciles(lab) == before:
            return


def _versions(lab):
    return {key_of(obj): obj["metadata"]["resourceVersion"] for obj in [*lab.list(), *lab.list(PROXMOX_CLUSTER)]}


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
