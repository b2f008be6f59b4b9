"""Builders for Cluster API objects, and a provider that provisions whatever core hands it."""

from contextlib import suppress

from capmox_py.kube import capi
from capmox_py.kube.controller import Controller
from capmox_py.kube.errors import NotFound
from capmox_py.kube.informer import Informer
from capmox_py.kube.objects import Key, dig, is_deleting, key_of
from capmox_py.lab.core.crds import CONTROL_PLANE, CONTROL_PLANE_GROUP
from tests.waiting import eventually

FAKE_CLUSTER, FAKE_MACHINE, FAKE_TEMPLATE = KINDS = [
    capi.infrastructure(kind) for kind in ("FakeCluster", "FakeMachine", "FakeMachineTemplate")
]
PROVISIONED = {"initialization": {"provisioned": True}}


def reference(resource, name):
    return {"apiGroup": resource.group, "kind": resource.kind, "name": name}


class World:
    def __init__(self, kube, namespace, core):
        self.kube, self.namespace, self.core = kube, namespace, core
        self.history = []  # (old, new) for every change to a Machine
        self._machines = Informer(kube, capi.MACHINE, namespace=namespace)
        self._provider = Controller("fake", self._provision, workers=1)
        self._machines.subscribe(lambda old, new: self.history.append((old, new)))
        self._machines.subscribe(lambda old, new: self._provider.queue.add(key_of(new or old)))

    def start(self):
        for part in (self._machines, self._provider, self.core):
            part.start()

    def stop(self):
        for part in (self.core, self._provider, self._machines):
            part.stop()

    def _provision(self, key):
        machine = self._machines.get(key)
        if dig(machine, "spec", "bootstrap", "dataSecretName") and not is_deleting(machine):
            name = machine["spec"]["infrastructureRef"]["name"]
            status = PROVISIONED | {"addresses": [{"type": "InternalIP", "address": "192.0.2.7"}]}
            with suppress(NotFound):
                self.patch(FAKE_MACHINE, name, {"spec": {"providerID": f"fake://{name}"}})
                self.patch(FAKE_MACHINE, name, {"status": status}, subresource="status")

    def create(self, resource, name, spec, **metadata):
        namespace = self.namespace if resource.namespaced else ""
        return self.kube.create(resource, {"metadata": {"namespace": namespace, "name": name} | metadata, "spec": spec})

    def get(self, resource, name):
        return self.kube.get(resource, Key(self.namespace, name))

    def list(self, resource, selector=None):
        return self.kube.list(resource, self.namespace, selector)

    def patch(self, resource, name, patch, **options):
        return self.kube.patch(resource, Key(self.namespace, name), patch, **options)

    def delete(self, resource, name):
        self.kube.delete(resource, Key(self.namespace, name))

    def add_cluster(self, control_planes=0, domains=(), **spec):
        for template in ("v1", "v2"):
            self.create(FAKE_TEMPLATE, template, {"template": {"spec": {"image": template}}})
        self.create(FAKE_CLUSTER, "c", {"controlPlaneEndpoint": {"host": "192.0.2.1", "port": 6443}})
        status = PROVISIONED | {"failureDomains": [{"name": name, "controlPlane": True} for name in domains]}
        self.patch(FAKE_CLUSTER, "c", {"status": status}, subresource="status")
        if control_planes:
            spec["controlPlaneRef"] = {"apiGroup": CONTROL_PLANE_GROUP, "kind": CONTROL_PLANE.kind, "name": "cp"}
            template = {"spec": {"infrastructureRef": reference(FAKE_TEMPLATE, "v1")}}
            self.create(
                CONTROL_PLANE, "cp", {"replicas": control_planes, "version": "v1.34.3", "machineTemplate": template}
            )
        self.create(capi.CLUSTER, "c", {"infrastructureRef": reference(FAKE_CLUSTER, "c")} | spec)

    def add_deployment(self, replicas, **metadata):
        config = {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfigTemplate", "name": "md"}
        machine = {
            "clusterName": "c",
            "bootstrap": {"configRef": config},
            "infrastructureRef": reference(FAKE_TEMPLATE, "v1"),
        }
        spec = {"clusterName": "c", "replicas": replicas, "selector": {}, "template": {"spec": machine}}
        return self.create(capi.MACHINE_DEPLOYMENT, "md", spec, **metadata)

    def running(self, count, image="v1"):
        """Waits until there are exactly that many Machines, all running that image."""

        def check():
            machines = self.list(capi.MACHINE)
            assert [machine["status"]["phase"] for machine in machines] == ["Running"] * count
            assert [fake["spec"]["image"] for fake in self.list(FAKE_MACHINE)] == [image] * count
            assert len(self._machines.keys()) == count
            return machines

        return eventually(check)

    def comings_and_goings(self):
        return "".join("+" if old is None else "-" for old, new in self.history if None in (old, new))
