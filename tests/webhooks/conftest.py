"""The shared API server, whose admission webhooks pass over the objects that have the label SCHEMA_ONLY."""

import pytest

from capmox_py.kube.errors import KubeError
from capmox_py.kube.objects import key_of
from capmox_py.lab.kubernetes.webhooks import REGISTRATION
from tests.api.builders import a_cluster
from tests.webhooks.serving import SCHEMA_ONLY, Api


@pytest.fixture(scope="module")
def api(api_server, kube):
    (registration,) = kube.list(REGISTRATION)
    selector = {"objectSelector": {"matchExpressions": [{"key": SCHEMA_ONLY, "operator": "DoesNotExist"}]}}
    kube.patch(REGISTRATION, key_of(registration), {"webhooks": [each | selector for each in registration["webhooks"]]})
    api = Api(kube, api_server)
    api_server.wait_until("admission", lambda: _refuses(api, {}) and not _refuses(api, {SCHEMA_ONLY: ""}))
    yield api
    api.remove_applied()  # other tests look at every namespace


def _refuses(api, labels):
    try:
        api.try_out(a_cluster(controlPlaneEndpoint=None), labels=labels)
    except KubeError as error:
        return "denied the request" in error.message
    return False
