"""A live Datacenter without servers: its Proxmox is the scheduler tests' lab, and its clock is moved by hand."""

from dataclasses import replace

from capmox_py.kube.objects import Key
from capmox_py.placement.datacenter import Datacenter
from capmox_py.proxmox.inventory_cache import Change
from capmox_py.scheduler.charges import PlacedMachine
from tests.clock import ManualClock
from tests.scheduler.builders import a_datacenter, a_member, a_request, host_of

POOL = {"ipv4Config": {"addresses": ["192.0.2.20-192.0.2.99"], "prefix": 24, "gateway": "192.0.2.1"}}


def a_lab(hosts=1, **host):
    return a_datacenter(hosts, **host).template(agent=1)


def request(name, member=None, cluster=None, **fields):
    return a_request(a_member(name, **member or {}), cluster=POOL | (cluster or {}), **fields)


def key(name):
    return Key("default", name)


class Live:
    """It also stands for the login whose inventory the Datacenter reads."""

    def __init__(self, lab):
        self.lab, self.clock, self.woken = lab, ManualClock(), []
        self.inventory = lab.inventory()
        self.datacenter = Datacenter("ca", 1, lambda: lab.host_objects, self._wake, self.clock)

    def reserve(self, request):
        return self.datacenter.reserve(request, self)

    def place(self, request, vmid=None):
        """Reserves room for the machine and, if it gets a host, writes its record. Returns that host."""
        decision = self.reserve(request)
        if decision.placement:
            self.datacenter.charge(key(request.member.name), PlacedMachine(request.member, decision.placement), vmid)
            self.datacenter.stop_waiting(key(request.member.name))
        return host_of(decision)

    def start_deleting(self, name):
        machine = self.datacenter.snapshot(self).machine(key(name))
        self.datacenter.charge(key(name), replace(machine, member=replace(machine.member, deleting=True)), None)

    def remove(self, name):
        self.datacenter.charge(key(name), None, None)

    def poll(self):
        """Returns the machines that the lab's changes wake."""
        old, self.inventory = self.inventory.listing, self.lab.inventory()
        new, self.woken = self.inventory.listing, []
        vmids = (vmid for vmid in old.guests | new.guests if old.guests.get(vmid) != new.guests.get(vmid))
        self.datacenter.listing_changed(Change(old, new, frozenset(vmids)))
        return list(self.woken)

    def _wake(self, key, _):
        self.woken.append(key.name)
