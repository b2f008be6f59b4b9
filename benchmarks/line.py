"""A long line of waiting machines: how soon a freed host reaches the right one, and what the line costs at rest."""

import time

from benchmarks.bed import NO_CHECKS, bed, show
from benchmarks.scale import WINDOW_SECONDS, metric, rest, window
from capmox_py.api.record import read_record
from capmox_py.controllers.cache import PROXMOX_HOST
from capmox_py.kube.objects import annotations_of
from tests.placement.builders import a_lab
from tests.placement.sharing import Shared, key_of
from tests.waiting import eventually

WAITING = 500
HOSTS = 32


def a_line(groups, waiting=WAITING):
    """Returns a full fleet with a line. Only the last in line will fit where the first machine is."""
    fleet = Shared(a_lab(HOSTS, gib=256))
    for number in range(HOSTS * 8):
        fleet.ask(f"dev/old-{number}", 32, 1 if number % 8 else 0, allowedNodes=[f"pve{number // 8 + 1}"])
    for number in range(waiting - 1):
        group = number * groups // waiting
        fleet.ask(f"team{group % 5}/g{group}-{number}", 64 + group % 100, priority=1)
    fleet.ask("team0/last", 32, priority=1)
    return fleet


def offer(fleet):
    """Frees room, and reconciles as the controller's queue would until the last in line has it. Returns how many."""
    urgent = []
    fleet.datacenter._wake = lambda key, is_urgent: (urgent if is_urgent else fleet.woken).append(key)
    fleet.woken.clear()
    fleet.finish("dev/old-0")
    count = 0
    while not fleet.host("team0/last"):
        fleet.reconcile(fleet.waiting[(urgent or fleet.woken).pop(0)])
        count += 1
    return count


def decisions():
    """Placement alone, without servers."""
    for groups in (1, 10, 50):
        fleet = a_line(groups)
        woken = len(fleet.poll())
        started = time.process_time()
        reconciles = offer(fleet)
        offered = time.process_time()
        for asked in sorted(fleet.waiting.values(), key=lambda each: key_of(each.member)):
            fleet.reconcile(asked)
        show(
            f"{WAITING} waiting in {groups} groups",
            f"placed after {1000 * (offered - started):.0f} ms and {reconciles} reconciles; the rest asked again in "
            f"{1000 * (time.process_time() - offered):.0f} ms; an idle poll wakes {woken}",
        )


def live():
    """The controller as a process. The last in line fits only on a host that is closed, and then opened."""
    with bed(hosts=HOSTS) as lab:
        lab.host("pve1", unschedulable=True)
        lab.run_controller()
        for index in range(10):
            size = WAITING // 10 - (index == 0)
            lab.deployment(f"large{index}", size, memoryMiB=2**21, schedulerHints={"priority": index})
        eventually(lambda: metric(lab, "capmox_py_line_length") == WAITING - 1, timeout=600, interval=1)
        lab.reaches("WaitingForHost", lab.machine("last", allowedNodes=["pve1"], checks=NO_CHECKS))
        rest(lab)
        with window(lab, f"{WAITING} waiting"):
            time.sleep(WINDOW_SECONDS)

        started = time.monotonic()
        lab.patch("pve1", {"spec": {"unschedulable": False}}, PROXMOX_HOST)
        eventually(lambda: read_record(annotations_of(lab.get("last"))), interval=0.02)
        show("from the host's opening to the record of the last in line", f"{time.monotonic() - started:.2f} s")
