"""What a drain adds to the time of its migrations, with the command and the controller as processes of their own."""

import subprocess
import time

from benchmarks.bed import NO_CHECKS, bed, show, standing
from capmox_py.controllers.cache import PROXMOX_CLUSTER
from tests.controllers.moves import LIVE, all_joined
from tests.lab.running import CAPMOX_PY, clean_env

MACHINES = 6
MIGRATION_SECONDS = 10


def main():
    with bed(hosts=3, tasks={"qmigrate": MIGRATION_SECONDS}) as lab:
        lab.patch("c", {"spec": {"allowedNodes": ["pve1"], "schedulerHints": LIVE}}, PROXMOX_CLUSTER)
        lab.run_controller()
        for group in range(3):
            lab.deployment(f"pool{group}", MACHINES // 3, checks=NO_CHECKS, schedulerHints=standing(group))
        all_joined(lab, MACHINES)
        lab.until_counted(MACHINES)
        lab.patch("c", {"spec": {"allowedNodes": ["pve1", "pve2", "pve3"]}}, PROXMOX_CLUSTER)

        began = time.monotonic()
        command = [*CAPMOX_PY, "drain", "pve1", "--kubeconfig", str(lab.server.kubeconfig)]
        subprocess.run(command, env=clean_env(**lab.pve.env()), check=True, stdout=subprocess.DEVNULL)
        seconds, floor = time.monotonic() - began, len(lab.writes("migrate")) * MIGRATION_SECONDS
        show(f"drain of {MACHINES} machines", f"{seconds:.1f} s, {seconds / floor:.2f} times the migrations' {floor} s")
