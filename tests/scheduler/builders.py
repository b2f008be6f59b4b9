"""Small datacenters and requests, written the way a user would write them. Sizes are in GiB unless named otherwise."""

import itertools

from capmox_py.api import names
from capmox_py.api.cluster import ProxmoxClusterSpec
from capmox_py.api.host import ProxmoxHost
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.inventory import Guest, Host, Inventory, Listing, Needs, Storage
from capmox_py.datacenter.properties import GIB
from capmox_py.scheduler.charges import PlacedMachine
from capmox_py.scheduler.needs import needs
from capmox_py.scheduler.request import Member, Request
from capmox_py.scheduler.schedule import schedule
from capmox_py.scheduler.snapshot import Snapshot

_serial = itertools.count()


class Datacenter:
    """Every host starts with the shared `ceph` for disks and its own `local` for ISOs.

    Like the controller, it shows the scheduler only what `needs` has asked for.
    """

    def __init__(self, name="lab"):
        self.name = name
        self.snapshot = Snapshot()
        self.hosts, self.guests, self.storages, self.configs, self.sockets = {}, {}, {}, {}, {}
        self.host_objects = []
        self.pci_devices = {}
        self.audited_storages = None

    def host(self, name, gib=64, threads=32, sockets=1, state="online", labels=None, **spec):
        self.hosts[name] = Host(name, state, gib and gib * 1024, threads)
        if sockets:
            self.sockets[name] = sockets
        self.storage("ceph", [name], type="rbd", shared=True)
        self.storage("local", [name], type="dir", content="iso")
        if labels or spec:
            self.host_objects.append(a_host_object(name, labels, **spec))
        return self

    def storage(self, name, hosts=None, type="lvmthin", shared=False, content="images", gib=1000, used=0, active=True):
        for host in hosts or self.hosts:
            kinds = frozenset(content.split(","))
            self.storages[host, name] = Storage(name, host, type, shared, kinds, active, gib * GIB, used * GIB)
        return self

    def guest(self, host, gib=0, vcpus=0, status="running", vmid=None, container=False, **options):
        vmid = vmid or 100 + len(self.guests)
        name = options.get("name", f"guest-{vmid}")
        self.guests[vmid] = Guest(vmid, host, container, name, status, gib * 1024, vcpus)
        self.configs[vmid] = a_config(memory=gib * 1024, cores=vcpus, **options)
        return self

    def bound_guest(self, host, node, gib, vcpus=1, **options):
        entry = f"cpus=0-{vcpus - 1},hostnodes={node},memory={gib * 1024},policy=bind"
        return self.guest(host, gib, vcpus, numa=1, numa0=entry, **options)

    def template(self, host="pve1", vmid=9000, tags="", **options):
        config = a_config(**{"template": 1, "memory": 2048, "cores": 2, "scsi0": "ceph:base-0,size=20G"} | options)
        tags = frozenset(properties.parse_tags(tags))
        self.guests[vmid] = Guest(vmid, host, False, "template", "stopped", config.memory_mib, config.cores, True, tags)
        self.configs[vmid] = config
        return self

    def listing(self):
        return Listing(dict(self.hosts), dict(self.guests), dict(self.storages))

    def inventory(self, listing=None, wanted=None):
        """Everything, or only what is `wanted`."""
        wanted = wanted or Needs(frozenset(self.configs), frozenset(self.sockets), pci_devices=True)
        return Inventory(
            listing or self.listing(),
            self.name,
            {vmid: self.configs[vmid] for vmid in wanted.configs if vmid in self.configs},
            {host: self.sockets[host] for host in wanted.sockets if host in self.sockets},
            self.pci_devices if wanted.pci_devices else {},
            self.audited_storages,
        )

    def observed(self):
        self.snapshot = self.snapshot.observe(self.inventory(), self.host_objects)
        return self.snapshot

    def assume(self, machine):
        self.snapshot = self.snapshot.with_machine(machine)

    def forget(self, member):
        self.snapshot = self.snapshot.forget(member.id)

    def view(self, name):
        return next(host for host in self.observed().hosts() if host.name == name)

    def needs(self, request):
        listing, wanted = self.listing(), Needs()
        while True:
            self.snapshot = self.snapshot.observe(self.inventory(listing, wanted), self.host_objects)
            wanted, before = needs(request, self.snapshot), wanted
            if wanted == before:
                return wanted

    def decide(self, request):
        self.needs(request)
        return schedule(request, self.snapshot)

    def place(self, request):
        """Decides, and charges the machine if it fits."""
        decision = self.decide(request)
        if decision.placement:
            self.assume(PlacedMachine(request.member, decision.placement))
        return decision

    def put(self, host, member=None, **request):
        """Places a machine on this host, whatever its taints."""
        hints = {"tolerations": [{"operator": "Exists"}]} | request.pop("hints", {})
        decision = self.place(a_request(member=member, allowedNodes=[host], hints=hints, **{"gib": 1} | request))
        assert decision.placement, decision.message
        return decision.placement


def a_datacenter(hosts=1, **host):
    """Equal hosts `pve1`, `pve2`..., and the template 9000 on the first."""
    datacenter = Datacenter()
    for number in range(1, hosts + 1):
        datacenter.host(f"pve{number}", **host)
    return datacenter.template()


def a_host_object(name, labels=None, **spec):
    return ProxmoxHost.model_validate({"metadata": {"name": name, "labels": labels}, "spec": spec}, extra="forbid")


def numa_nodes(count, gib=32, threads=16, distances=None):
    return [
        {
            "id": node,
            "cpus": f"{node * threads}-{(node + 1) * threads - 1}",
            "memoryMiB": gib * 1024,
            "distances": distances and distances[node],
        }
        for node in range(count)
    ]


def a_taint(text):
    """As kubectl writes it: `key=value:Effect`."""
    pair, effect = text.split(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value or None, "effect": effect}


def a_config(**options):
    return VmConfig({key: str(value) for key, value in options.items() if value is not None})


def a_member(name=None, deployment="workers", control_plane=False, labels=None, **fields):
    role = {names.DEPLOYMENT_NAME_LABEL: deployment} if deployment else {}
    role = {names.CONTROL_PLANE_LABEL: ""} if control_plane else role
    fields = {"namespace": "default", "cluster": "sample"} | fields
    return Member(name=name or f"machine-{next(_serial)}", labels=role | (labels or {}), **fields)


def a_machine(gib=4, vcpus=2, **spec):
    source = {} if "templateSelector" in spec else {"sourceNode": "pve1", "templateID": 9000}
    size = {"memoryMiB": gib and gib * 1024, "numSockets": vcpus and 1, "numCores": vcpus}
    network = {"network": {"networkDevices": [{"name": "net0", "bridge": "vmbr0"}]}}
    return ProxmoxMachineSpec.model_validate(source | size | network | spec, extra="forbid")


def a_cluster(hints=None, **spec):
    """Every host is a candidate, unless the hints set `hostSelector` to None."""
    hints = {"hostSelector": {}} | (hints or {})
    spec = {"dnsServers": ["192.0.2.1"], "schedulerHints": hints} | spec
    return ProxmoxClusterSpec.model_validate(spec, extra="forbid")


def a_request(member=None, hints=None, cluster=None, failure_domain=None, root_login=False, **machine):
    """`hints` are the cluster's, `cluster` is the rest of its spec, and all else goes to the machine."""
    specs = a_machine(**machine), a_cluster(hints, **cluster or {})
    return Request(member or a_member(), *specs, failure_domain, root_login)


def host_of(decision):
    return decision.placement and decision.placement.host


def refusals(decision):
    """By host, as `rule: message`."""
    return {each.host: f"{each.refusal.rule}: {each.refusal.message}" for each in decision.verdicts if each.refusal}


def feasible(decision):
    return [verdict.host for verdict in decision.verdicts if not verdict.refusal]


def scores(decision, rule):
    return [verdict.scores[rule] for verdict in decision.verdicts if not verdict.refusal]
