"""The chaos run of a shared fleet: three teams compete for two hosts, Proxmox misbehaves, and the controller dies.

All is judged from what the API server shows. `prod` comes and goes, `dev` is preemptible under a quota and wants more
than the quota allows, and `qa` has the lowest priority but has not opted in.
"""

import random
from collections import Counter
from contextlib import ExitStack, closing

from capmox_py.controllers.cache import PROXMOX_MACHINE
from capmox_py.kube import capi
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import dig, is_deleting, key_of
from capmox_py.kube.resources import NAMESPACE
from capmox_py.placement.requests import own_record
from tests.controllers.rig import Rig, a_lab
from tests.waiting import eventually, let_pass

GIB = 1024
SMALL_GIB, DEV_HARD = 16, 7  # two hosts hold 8 small machines, of which qa has one
ROUND_SECONDS = 120


class Teams:
    def __init__(self, rig, seed, start, kill):
        """`start` starts a controller for all namespaces, and `kill` ends it at once."""
        self._rig, self._start, self._kill = rig, start, kill
        self._random = random.Random(seed)
        self._teams = {}
        self._charged = set()  # dev's machines that have a record
        self._deleted_by_us, self._victims = set(), set()
        self.violations, self.figures = [], Counter()

    def run(self, rounds):
        with ExitStack() as cleanup:
            self._set_up(cleanup)
            for _ in range(rounds):
                self._round()
            self._kill()
        return self.violations

    def _set_up(self, cleanup):
        rig = self._rig
        rig.start(a_lab(hosts=2), controller=False)
        for number, (team, priority) in enumerate({"prod": 100, "dev": 1000, "qa": -1}.items()):
            name = f"{rig.namespace}-{team}"
            rig.kube.create(NAMESPACE, {"metadata": {"name": name}})
            own = self._teams[team] = cleanup.enter_context(closing(Rig(rig.kube, None, name)))
            own.simulate = lambda _: rig.pve
            pool = {
                "addresses": [f"198.18.{number}.20-198.18.{number}.250"],
                "prefix": 24,
                "gateway": f"198.18.{number}.1",
            }
            own.start(controller=False).cluster(schedulerHints={"priority": priority}, ipv4Config=pool)
        hard = {"memory": f"{DEV_HARD * SMALL_GIB}Gi"}
        rig.quota("dev", namespaces=[self._teams["dev"].namespace], hard=hard, maxPriority=10, preemptible=True)
        for resource, handler in ((PROXMOX_MACHINE, self._record_changed), (capi.MACHINE, self._machine_changed)):
            informer = Informer(rig.kube, resource)
            informer.subscribe(handler)
            informer.start()
            cleanup.callback(informer.stop)
        self._start()
        self._teams["qa"].deployment("w", 1, memoryMiB=SMALL_GIB * GIB)
        self._teams["qa"].all_provisioned(1)
        self._teams["dev"].deployment("w", DEV_HARD + 2, memoryMiB=SMALL_GIB * GIB)
        for path in ("*/clone", "*/status/start"):
            rig.pve.faults.lose_reply("POST", path, probability=0.1, times=None)
        rig.pve.faults.refuse("GET", "/cluster/resources", probability=0.02, times=None)

    def _round(self):
        """prod asks for a large machine on full hosts, and the controller dies at some point of what follows."""
        draw, prod, dev = self._random, self._teams["prod"], self._teams["dev"]
        eventually(lambda: len(self._provisioned(dev)) == DEV_HARD, ROUND_SECONDS, 0.1)
        needed, before = draw.choice([2, 3]), len(self._victims)
        name = f"large{self.figures['rounds']}"
        prod.deployment(name, 1, memoryMiB=needed * SMALL_GIB * GIB)
        if draw.random() < 0.5:
            eventually(lambda: len(self._victims) > before, ROUND_SECONDS, 0.005)
        else:
            let_pass(draw.uniform(0, 0.5))
        self._kill()
        self._start()
        eventually(lambda: self._provisioned(prod), ROUND_SECONDS, 0.1)
        if (count := len(self._victims) - before) != needed:
            self.violations.append(f"{count} machines were preempted for {name}, which needed {needed}")
        self.figures.update(rounds=1, kills=1, victims=count)
        self._deleted_by_us |= set(map(key_of, prod.list(capi.MACHINE)))
        prod.delete(name, capi.MACHINE_DEPLOYMENT)
        eventually(lambda: not prod.list(), ROUND_SECONDS, 0.1)

    def _provisioned(self, team):
        return [each for each in team.list() if dig(each, "status", "initialization") and not is_deleting(each)]

    def _record_changed(self, old, new):
        key = key_of(new or old)
        if key.namespace == self._teams["dev"].namespace:
            (self._charged.add if new and own_record(new) else self._charged.discard)(key)
            if len(self._charged) > DEV_HARD:
                self.violations.append(f"{key} took the quota past hard")

    def _machine_changed(self, old, new):
        key = key_of(new or old)
        if key.namespace not in {team.namespace for team in self._teams.values()}:
            return  # earlier tests leave Machines on this API server, some of them half deleted
        if (new is None or is_deleting(new)) and key not in self._deleted_by_us:
            self._victims.add(key)
            if key.namespace != self._teams["dev"].namespace:
                self.violations.append(f"{key} was preempted, and is not preemptible")
