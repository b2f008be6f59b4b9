"""Holds a delete inside the real API server, after it has found the object to have no finalizer."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from capmox_py.kube.objects import Key
from capmox_py.kube.resources import Resource
from tests.waiting import eventually

WEBHOOKS = Resource(
    "admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False
)


class _Reviewer(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.set()
        if review["request"]["operation"] == "DELETE":
            self.server.deleting.set()
            self.server.released.wait()
        body = json.dumps(review | {"response": {"uid": review["request"]["uid"], "allowed": True}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def deletion_under_way(api_server, resource, key):
    """The object is deleted when the block ends, whatever finalizers it has by then."""
    kube, credentials = api_server.client, api_server.credentials
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Reviewer)
    server.asked, server.deleting, server.released = threading.Event(), threading.Event(), threading.Event()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(credentials.cert_file, credentials.cert_file.with_name("tls.key"))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    kube.create(WEBHOOKS, _registration(resource, key, server.server_port, credentials.ca_file.read_bytes()))
    deleter = threading.Thread(target=kube.delete, args=(resource, key))
    try:
        # A webhook takes a moment to apply, which shows when an update reaches it.
        eventually(lambda: kube.patch(resource, key, {"metadata": {"labels": {"a": "b"}}}) and server.asked.is_set())
        deleter.start()
        assert server.deleting.wait(30)
        yield
    finally:
        server.released.set()
        deleter.join()
        kube.delete(WEBHOOKS, Key("", key.namespace))
        server.shutdown()
        server.server_close()


def _registration(resource, key, port, ca):
    rule = {"apiGroups": [resource.group], "apiVersions": ["*"], "resources": [resource.plural]}
    webhook = {
        "name": "hold.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{port}", "caBundle": base64.b64encode(ca).decode()},
        "rules": [rule | {"operations": ["UPDATE", "DELETE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": key.namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 30,
    }
    return {"metadata": {"name": key.namespace}, "webhooks": [webhook]}
