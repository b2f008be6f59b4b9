"""A machine without Kubernetes: its spec, bootstrap data and record live in this process alone."""

import secrets
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from capmox_py.api.cluster import ProxmoxCluster
from capmox_py.api.machine import ProxmoxMachineSpec
from capmox_py.bootstrap.seed import Payload
from capmox_py.controllers.connection import Session
from capmox_py.controllers.context import Context
from capmox_py.controllers.machine.scope import MachineScope
from capmox_py.controllers.metrics import Metrics
from capmox_py.controllers.settings import Settings
from capmox_py.controllers.vm.authors import Author
from capmox_py.controllers.vm.managed import ManagedVm
from capmox_py.controllers.vm.memory import VmMemory
from capmox_py.controllers.vm.retries import Retries
from capmox_py.controllers.vm.store import RecordStore
from capmox_py.controllers.vm.writes import Clone, Writes
from capmox_py.datacenter.inventory import Guest
from capmox_py.kube.client import Client
from capmox_py.kube.objects import Key, Object
from capmox_py.placement.requests import NO_CLUSTER

MEMORY_MIB = 2048
# Like a real node's, it ends by writing Cluster API's sentinel, which shows that the guest has read the ISO.
_USER_DATA = b"""#cloud-config
runcmd:
  - mkdir -p /run/cluster-api && echo success > /run/cluster-api/bootstrap-success.complete
"""


class TrialScope(MachineScope):
    def require_payload(self, kube: Client) -> Payload:
        return Payload(_USER_DATA, "cloud-config")


@dataclass(frozen=True)
class _NoKubernetes:
    """Stands where the steps expect the management cluster. It hands on their warnings, and has nothing to ask."""

    warn: Callable[[str], None]

    def warning(self, obj: Object, reason: str, message: str) -> None:
        self.warn(message)

    def normal(self, obj: Object, reason: str, message: str) -> None:
        pass

    def note_row(self, key: Key, is_ours: bool | None) -> None:
        pass


def managed_vm(
    session: Session, settings: Settings, wake: Callable[[], None], warn: Callable[[str], None]
) -> ManagedVm:
    """Returns a VM that has no record yet."""
    clock, absent = session.client.transport.clock, cast(Any, _NoKubernetes(warn))
    context = Context(settings, absent, absent, absent, absent, absent, Metrics(), clock)
    metadata = {"namespace": "doctor", "name": f"capmox-py-trial-{secrets.token_hex(3)}", "uid": str(uuid.uuid4())}
    memory = VmMemory(metadata["uid"], Writes(wake, clock, clone=Clone.NONE), Retries(clock, settings.poll_seconds))
    return ManagedVm(context, session, RecordStore(None, {"metadata": metadata, "spec": {}}, Author(clock), memory))


def scope_for(vm: ManagedVm, template: Guest, *, dhcp: bool = True, **checks: bool) -> TrialScope:
    """Returns a small machine from that template, which any host may take. It keeps the template's bridge."""
    spec = {
        "sourceNode": template.host,
        "templateID": template.vmid,
        "allowedNodes": sorted(vm.session.listing.hosts),
        "description": "A trial by `capmox-py doctor --trial`. If no trial is running, remove this VM.",
        "memoryMiB": MEMORY_MIB,
        "numSockets": 1,
        "numCores": 1,
        "network": {"networkDevices": [{"name": "net0", "dhcp4": dhcp}]},
        "checks": checks,
    }
    cluster = ProxmoxCluster.model_construct(spec=NO_CLUSTER)
    return TrialScope(vm.store.obj, ProxmoxMachineSpec.model_validate(spec), cluster, None, None)
