"""What the controller adds to Proxmox's own time, and what one machine costs in calls and writes."""

import math
import time
from collections import Counter

from benchmarks.bed import NO_CHECKS, bed, show, standing
from capmox_py.controllers.settings import Settings
from tests.controllers.test_costs import MOST_CALLS, MOST_WRITES

CLONE_SECONDS = 20
BOOT_SECONDS = 20
BURST_CLONE_SECONDS = 5


def one_machine():
    with bed(hosts=3, clone=CLONE_SECONDS, boot=BOOT_SECONDS) as lab:
        lab.run_controller()
        created = time.monotonic()
        lab.machine("unchecked", checks=NO_CHECKS, schedulerHints=standing(1))
        seconds = lab.until_provisioned(1) - created
        show("creation to provisioned, checks off", f"{seconds:.2f} s, {seconds / CLONE_SECONDS:.3f} times the tasks")

        lab.pve.set_timing(clone=0)  # this figure begins after the clone
        lab.machine("checked", schedulerHints=standing(2))
        provisioned = lab.until_provisioned(2)
        ready = lab.writes("start")[-1].at + BOOT_SECONDS
        show("guest ready to provisioned, checks on", f"{provisioned - ready:.2f} s")
        lab.until_counted(2)


def counts():
    for hosts in (3, 32):
        with bed(hosts) as lab:
            writes = lab.count_kubernetes_writes()
            lab.start_controller()
            lab.joined(lab.machine("first", schedulerHints=standing(1)))
            time.sleep(3)  # so that the first one's summaries are written, and its listing is too old to share
            lab.core.hold_nodes()
            lab.pve.calls.clear()
            writes.clear()
            lab.provisioned(lab.machine(schedulerHints=standing(2)))
            calls = lab.pve.calls.total
            lab.core.release_nodes()
            lab.joined()
            figure = f"{calls}, and {lab.pve.calls.total - calls} to remove the ISO"
            show(f"Proxmox calls, {hosts} hosts (at most {MOST_CALLS} in all)", figure)
            lab.until_counted(2)
            time.sleep(2)
            show(f"Kubernetes writes, {hosts} hosts (at most {MOST_WRITES})", _by_kind(writes))
    with bed(hosts=3, clone=2, task=1.5, boot=2, cloud_init=2) as lab:
        lab.start_controller()
        lab.joined(lab.machine("first", schedulerHints=standing(1)))
        time.sleep(2)
        writes = lab.count_kubernetes_writes()
        lab.pve.calls.clear()
        lab.joined(lab.machine(schedulerHints=standing(2)))
        time.sleep(2)
        show("Proxmox calls in all, when every step takes about 2 s", lab.pve.calls.total)
        show(f"Kubernetes writes, when every step takes about 2 s (at most {MOST_WRITES})", _by_kind(writes))


def _by_kind(writes):
    return f"{len(writes)}: " + ", ".join(f"{count} {kind}" for kind, count in Counter(writes).most_common())


def burst(machines=100):
    with bed(hosts=10, clone=BURST_CLONE_SECONDS) as lab:
        lab.run_controller()
        created = time.monotonic()
        for group in range(4):
            lab.deployment(f"pool{group}", machines // 4, checks=NO_CHECKS, schedulerHints=standing(group))
        seconds = lab.until_provisioned(machines) - created
        floor = math.ceil(machines / Settings().clones_per_storage) * BURST_CLONE_SECONDS
        show(
            f"{machines} machines on one storage",
            f"{seconds:.0f} s, {seconds / floor:.2f} times the floor of {floor} s",
        )
        show("most calls in flight to one host", max(lab.pve.calls.peak_in_flight.values()))
        lab.until_counted(machines)
