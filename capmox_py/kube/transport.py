"""Credentials and HTTP, which is all that we take from the `kubernetes` package."""

import json
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import urllib3
import yaml

from capmox_py.kube.errors import KubeError, Unavailable, error_for

CONNECT_TIMEOUT_SECONDS = 5


class _Connection(urllib3.connection.HTTPSConnection):
    """Checks chain and host name. It lacks Python 3.13's VERIFY_X509_STRICT, which refuses CAs that kubectl takes."""

    def connect(self) -> None:
        self.ssl_context = urllib3.util.create_urllib3_context(cert_reqs=urllib3.util.resolve_cert_reqs(self.cert_reqs))
        self.ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not (self.ca_certs or self.ca_cert_data):
            self.ssl_context.load_default_certs()
        super().connect()


class _Pool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Connection


class Transport:
    def __init__(self, kubeconfig: Path | None, pool_size: int) -> None:
        # The import takes a tenth of a second, which commands that never reach Kubernetes are spared.
        from kubernetes.client import ApiClient, ApiException, Configuration

        configuration = Configuration()
        _load_credentials(kubeconfig, configuration)
        configuration.retries = False  # urllib3's retries would multiply every timeout
        configuration.keep_alive = True
        configuration.connection_pool_maxsize = pool_size
        self.url: str = configuration.host
        self._tls_failure: type[Any] = ApiException  # how the package wraps one
        self._api = ApiClient(configuration)
        self._api.user_agent = "capmox-py"
        pools = self._api.rest_client.pool_manager
        pools.pool_classes_by_scheme = pools.pool_classes_by_scheme | {"https": _Pool}

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        timeout_seconds: float,
        body: object = None,
        content_type: str = "application/json",
    ) -> urllib3.HTTPResponse:
        """Returns a successful response with its body unread. Query parameters that are None are left out."""
        with self.translating_errors():
            request = self._api.param_serialize(
                method,
                path,
                query_params=[(name, value) for name, value in query.items() if value is not None],
                header_params={"Content-Type": content_type, "Accept": "application/json"},
                body=body,
                auth_settings=["BearerToken"],
            )
            timeouts = (min(CONNECT_TIMEOUT_SECONDS, timeout_seconds), timeout_seconds)
            response: urllib3.HTTPResponse = self._api.call_api(*request, _request_timeout=timeouts).response
            if response.status >= 300:
                raise error_for(response.status, _message_of(response, path))
            return response

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError, json.JSONDecodeError) as error:
            raise Unavailable(0, f"cannot reach the Kubernetes API at {self.url}: {error}") from error
        except self._tls_failure as error:
            raise Unavailable(0, f"cannot reach the Kubernetes API at {self.url}: {error.reason}") from error

    def close(self) -> None:
        self._api.rest_client.close()


def _load_credentials(kubeconfig: Path | None, configuration: Any) -> None:
    from kubernetes import config

    files = str(kubeconfig or os.environ.get("KUBECONFIG", ""))
    in_cluster = not files and "KUBERNETES_SERVICE_HOST" in os.environ
    files = files or str(Path.home() / ".kube" / "config")
    source = "the pod's service account" if in_cluster else f"the kubeconfig {files}"
    try:
        if in_cluster:
            config.load_incluster_config(configuration)
        elif any(Path(file).expanduser().exists() for file in files.split(os.pathsep)):
            config.load_kube_config(files, client_configuration=configuration, persist_config=False)
        else:
            raise FileNotFoundError("no such file")
    except yaml.YAMLError:
        # The parser's message may quote a line that holds a token.
        raise KubeError(0, f"cannot use {source}: it is not valid YAML") from None
    except Exception as error:  # the loader checks little, so a file of the wrong shape raises anything
        raise KubeError(0, f"cannot use {source}: {error}") from error


def _message_of(response: urllib3.HTTPResponse, path: str) -> str:
    """Returns the message of the server's Status object. An unknown path or a proxy sends none."""
    try:
        return str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        return f"the Kubernetes API answers {response.status} {response.reason} for {path}"
