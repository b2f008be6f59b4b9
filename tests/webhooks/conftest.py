"""An API server of this folder's own, since its tests need both versions served and admission registered."""

import base64
from contextlib import closing

import pytest

from capmox_py.api.crd import CONVERT_PATH, crds
from capmox_py.kube.client import Client
from capmox_py.kube.errors import KubeError
from capmox_py.kube.resources import Resource
from capmox_py.lab.kubernetes.server import ApiServer
from capmox_py.webhooks.registration import validating_configuration
from tests.api.builders import a_cluster
from tests.webhooks.serving import SCHEMA_ONLY, Api, issue_certificate, serving

CONFIGURATION = Resource(
    "admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False
)


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("webhooks")
    ca_bundle = base64.b64encode(issue_certificate(folder).cert_pem.bytes()).decode()
    with serving(folder) as webhooks:

        def client_config(path):
            return {"url": f"https://127.0.0.1:{webhooks.port}{path}", "caBundle": ca_bundle}

        configuration = validating_configuration(client_config)
        for webhook in configuration["webhooks"]:
            webhook["objectSelector"] = {"matchExpressions": [{"key": SCHEMA_ONLY, "operator": "DoesNotExist"}]}

        server = ApiServer(folder)
        server.start(crds(client_config(CONVERT_PATH)))
        try:
            server.client.create(CONFIGURATION, configuration)
            with closing(Client.connect(server.kubeconfig, strict=True)) as client:
                api = Api(client, server)
                server.wait_until("admission", lambda: _refuses(api, a_cluster(controlPlaneEndpoint=None)))
                yield api
        finally:
            server.stop()


def _refuses(api, obj):
    try:
        api.try_out(obj)
    except KubeError as error:
        return "denied the request" in error.message
    return False
