"""Connects the API server to webhooks that run in this process. The lab cannot import them: it is given them."""

import base64
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from capmox_py.kube.objects import Object
from capmox_py.kube.resources import Resource
from capmox_py.lab.kubernetes.credentials import Credentials

REGISTRATION = Resource(
    "admissionregistration.k8s.io",
    "v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    namespaced=False,
)


class Server(Protocol):
    @property
    def port(self) -> int: ...
    def start(self) -> None: ...
    def stop(self) -> None: ...


@dataclass(frozen=True)
class Webhooks:
    server: Callable[[str, int, Path], Server]  # from a host, a port, and a folder with tls.crt and tls.key
    crds: Callable[[Object], list[Object]]  # from the conversion webhook's clientConfig
    convert_path: str
    registration: Callable[[Callable[[str], Object]], Object]  # from the clientConfig for each path

    def serve(self, credentials: Credentials, cleanup: ExitStack) -> tuple[list[Object], Object]:
        """Starts the server, and returns the CRDs and the registration that point at it."""
        server = self.server("127.0.0.1", 0, credentials.cert_file.parent)
        server.start()
        cleanup.callback(server.stop)
        ca_bundle = base64.b64encode(credentials.ca_file.read_bytes()).decode()

        def client_config(path: str) -> Object:
            return {"url": f"https://127.0.0.1:{server.port}{path}", "caBundle": ca_bundle}

        return self.crds(client_config(self.convert_path)), self.registration(client_config)
