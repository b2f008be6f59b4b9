import json
import subprocess
from contextlib import contextmanager

import trustme

from capmox_py.api.kinds import CLUSTER_SCOPED, plural
from capmox_py.kube.objects import key_of
from capmox_py.kube.resources import Resource
from capmox_py.webhooks.server import WebhookServer

SCHEMA_ONLY = "schema-only"  # a label that keeps an object from the admission webhooks


def issue_certificate(folder):
    """Writes tls.crt and tls.key, and returns their authority."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    return authority


@contextmanager
def serving(cert_dir):
    server = WebhookServer("127.0.0.1", 0, cert_dir)
    server.start()
    try:
        yield server
    finally:
        server.stop()


def resource_of(obj):
    group, version = obj["apiVersion"].split("/")
    return Resource(group, version, obj["kind"], plural(obj["kind"]), obj["kind"] not in CLUSTER_SCOPED)


def with_metadata(obj, **fields):
    return obj | {"metadata": obj["metadata"] | {"namespace": "default"} | fields}


class Api:
    def __init__(self, client, server):
        self.client, self._server = client, server
        self._applied = {}  # by UID

    def try_out(self, obj, **metadata):
        return self.client.create(resource_of(obj), with_metadata(obj, **metadata), dry_run=True)

    def apply(self, obj, name):
        applied = self.client.apply(resource_of(obj), with_metadata(obj, name=name), "test")
        self._applied[applied["metadata"]["uid"]] = applied
        return applied

    def remove_applied(self):
        for obj in self._applied.values():
            self.client.delete(resource_of(obj), key_of(obj))

    def kubectl(self, *arguments, stdin=None):
        kubeconfig = self._server.kubeconfig
        command = [self._server.bin_dir / "kubectl", "--kubeconfig", kubeconfig, "--cache-dir", kubeconfig.parent]
        return subprocess.run([*command, *arguments], input=json.dumps(stdin), capture_output=True, text=True)
