"""Plays cert-manager and the kubelet: runs a provider's Deployment as a process, and leads its webhooks there."""

import base64
import itertools
import os
import socket
import subprocess

import trustme

from capmox_py.kube.objects import Key, annotations_of, dig, key_of
from capmox_py.kube.resources import CRD, SECRET, Resource
from capmox_py.lab.kubernetes.webhooks import REGISTRATION
from capmox_py.onboarding.settings import CONFIG_MAP
from tests.waiting import eventually

DEPLOYMENT = Resource("apps", "v1", "Deployment", "deployments")
SERVICE = Resource("", "v1", "Service", "services")
ISSUER, CERTIFICATE = (
    Resource("cert-manager.io", "v1", kind, f"{kind.lower()}s") for kind in ("Issuer", "Certificate")
)
MUTATION = Resource(REGISTRATION.group, "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False)

_ports = itertools.count(20000)  # all are free in the suite's network namespace


class Pod:
    """The program gets the Deployment's arguments, variables, volumes and ServiceAccount."""

    def __init__(self, server, deployment, command, folder):
        self._server, self._kube, self._command, self._folder = server, server.client, command, folder
        self._namespace, self._spec = key_of(deployment).namespace, deployment["spec"]["template"]["spec"]
        self._port, self._process = next(_ports), None
        self.log = folder / "log"
        folder.mkdir(exist_ok=True)

    def start(self, *flags):
        """`flags` come last, and so replace the Deployment's."""
        self._kubeconfig = self._server.kubeconfig_for(self._namespace, self._spec["serviceAccountName"])
        self._connect_webhooks()
        for container in self._spec.get("initContainers", []):
            assert self._run(container).wait(120) == 0, self.log.read_text()
        [container] = self._spec["containers"]
        [certificates] = [mount["name"] for mount in container["volumeMounts"] if "cert" in mount["name"]]
        local = [f"--webhook-cert-dir={self._folder / certificates}", f"--webhook-port={self._port}"]
        self._process = self._run(container, *local, f"--health-addr=127.0.0.1:{next(_ports)}", *flags)

    def wait_until_serving(self):
        def is_listening():
            if self._process.poll() is not None:
                raise RuntimeError(self.log.read_text()[-2000:])
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self._port)) == 0

        eventually(is_listening, timeout=120)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(60)

    def _run(self, container, *flags):
        self.env = {"PATH": os.environ["PATH"], "KUBECONFIG": str(self._kubeconfig)} | self._variables(container)
        for mount in container.get("volumeMounts", []):
            if folder := self._mount(mount["name"]):
                self.env = {name: value.replace(mount["mountPath"], str(folder)) for name, value in self.env.items()}
        command = ["setpriv", "--pdeathsig=KILL", *self._command, *container["args"], *flags]
        with self.log.open("a") as log:
            return subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _variables(self, container):
        variables = {}
        for source in container.get("envFrom", []):
            config_map = self._kube.find(CONFIG_MAP, Key(self._namespace, source["configMapRef"]["name"]))
            variables |= dig(config_map, "data", default={})
        for entry in container.get("env", []):
            match entry:
                case {"value": value}:
                    variables[entry["name"]] = value
                case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}:
                    variables[entry["name"]] = self._namespace
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}} if key in (data := self._secret(name)):
                    variables[entry["name"]] = data[key].decode()
        return variables

    def _mount(self, name):
        """Writes a Secret's volume to a folder, and returns that."""
        [volume] = [volume for volume in self._spec["volumes"] if volume["name"] == name]
        if secret := volume.get("secret"):
            data = self._secret(secret["secretName"])
            paths = {item["key"]: item["path"] for item in secret.get("items", [])} or {key: key for key in data}
            (self._folder / name).mkdir(exist_ok=True)
            for key, path in paths.items():
                (self._folder / name / path).write_bytes(data[key])
        return secret and self._folder / name

    def _secret(self, name):
        data = dig(self._kube.find(SECRET, Key(self._namespace, name)), "data", default={})
        return {key: base64.b64decode(value or "") for key, value in data.items()}

    def _connect_webhooks(self):
        """The API server still calls the Service by its name, and checks that name against the Certificate's."""
        [certificate], [service] = (self._kube.list(kind, self._namespace) for kind in (CERTIFICATE, SERVICE))
        authority = trustme.CA()
        leaf = authority.issue_cert(*certificate["spec"]["dnsNames"])
        files = {"tls.crt": leaf.cert_chain_pems[0].bytes().decode(), "tls.key": leaf.private_key_pem.bytes().decode()}
        metadata = Key(self._namespace, certificate["spec"]["secretName"])._asdict()
        self._kube.apply(SECRET, {"metadata": metadata, "stringData": files}, "cert-manager")
        self._kube.patch(SERVICE, key_of(service), {"spec": {"type": "ExternalName", "externalName": "localhost"}})
        for resource in (CRD, REGISTRATION, MUTATION):
            for obj in self._kube.list(resource, label_selector=_provider_selector(service)):
                if annotations_of(obj).get("cert-manager.io/inject-ca-from") == str(key_of(certificate)):
                    self._inject(resource, obj, base64.b64encode(authority.cert_pem.bytes()).decode())

    def _inject(self, resource, obj, ca_bundle):
        conversion = dig(obj, "spec", "conversion", "webhook")
        for webhook in obj.get("webhooks") or filter(None, [conversion]):
            webhook["clientConfig"]["caBundle"] = ca_bundle
            webhook["clientConfig"]["service"]["port"] = self._port
        if conversion:
            self._kube.patch(resource, key_of(obj), {"spec": {"conversion": {"webhook": conversion}}})
        elif "webhooks" in obj:
            self._kube.patch(resource, key_of(obj), {"webhooks": obj["webhooks"]})


def provider_of(obj):
    return obj["metadata"]["labels"]["cluster.x-k8s.io/provider"]


def _provider_selector(obj):
    return f"cluster.x-k8s.io/provider={provider_of(obj)}"
