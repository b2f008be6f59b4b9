"""The components and their variables, as a real API server takes them."""

import base64
import copy
from contextlib import closing

import pytest

from capmox_py.kube.client import Client
from capmox_py.kube.errors import Forbidden
from capmox_py.kube.objects import key_of
from capmox_py.kube.resources import SECRET, Resource
from tests.release.files import NAMESPACE, dry_run, read, the
from tests.waiting import eventually

ACCESS_REVIEW = Resource("authorization.k8s.io", "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)
AWKWARD = {
    "PROXMOX_URL": "https://[2001:db8::1]:8006, https://pve2:8006",
    "PROXMOX_TOKEN": "!capmox@pve!capi",
    "PROXMOX_SECRET": "12345678",
    "PROXMOX_USER": "no",
    "PROXMOX_PASSWORD": "'a\": #b \\n ${c} {é ",
    "PROXMOX_INSECURE": "true",
    "PROXMOX_CA_B64": base64.b64encode(b"-----BEGIN CERTIFICATE-----\n").decode(),
    "CAPMOX_PY_REPLICAS": "2",
    "CAPMOX_PY_TOLERATIONS": "[{key: infra, operator: Exists}, {key: spot}]",
    "CAPMOX_PY_NODE_SELECTOR": "{role: infra}",
    "CAPMOX_PY_LOG_LEVEL": "debug",
    "CAPMOX_PY_ALLOW_CROSS_NAMESPACE_CREDENTIALS": "true",
}


def environment(strict, components):
    """The variables that the kubelet would take from the Secret and the ConfigMap, and the CA file's text."""
    data = dry_run(strict, the(components, "Secret"))["data"]
    secret = {key: base64.b64decode(value or "").decode() for key, value in data.items()}
    (manager,) = the(components, "Deployment")["spec"]["template"]["spec"]["containers"]
    references = {entry["name"]: entry.get("valueFrom", {}).get("secretKeyRef") for entry in manager["env"]}
    variables = {name: secret[reference["key"]] for name, reference in references.items() if reference}
    return variables | dry_run(strict, the(components, "ConfigMap"))["data"], secret["root_ca"]


def test_no_variable_is_required(strict, components):
    spec = dry_run(strict, the(components, "Deployment"))["spec"]
    assert spec["replicas"] == 1
    assert spec["template"]["spec"]["tolerations"] == [{"key": "node-role.kubernetes.io/control-plane"}]
    assert "nodeSelector" not in spec["template"]["spec"]
    variables, ca = environment(strict, components)
    assert {name: value for name, value in variables.items() if value} == {
        "PROXMOX_INSECURE": "false",
        "CAPMOX_PY_ALLOW_CROSS_NAMESPACE_CREDENTIALS": "false",
    }
    assert ca == ""


def test_awkward_values_arrive_unchanged(strict, release):
    components = read(release / "infrastructure-components.yaml", **AWKWARD)
    spec = dry_run(strict, the(components, "Deployment"))["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], pod["nodeSelector"]) == (2, {"role": "infra"})
    assert pod["tolerations"] == [{"key": "infra", "operator": "Exists"}, {"key": "spot"}]
    assert "--log-level=debug" in pod["containers"][0]["args"]
    variables, ca = environment(strict, components)
    assert len(variables) == 7
    assert variables.items() <= AWKWARD.items()
    assert ca == "-----BEGIN CERTIFICATE-----\n"


def test_the_service_is_valid(strict, components):
    assert dry_run(strict, the(components, "Service"))["spec"]["ports"][0]["port"] == 443


def test_the_pod_meets_the_restricted_level(strict, components):
    spec = copy.deepcopy(the(components, "Deployment")["spec"]["template"]["spec"])
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "manager"}, "spec": spec}
    assert dry_run(strict, pod)["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]

    del spec["securityContext"]["seccompProfile"]  # shows that the namespace does enforce it
    with pytest.raises(Forbidden, match='violates PodSecurity "restricted'):
        dry_run(strict, pod)


@pytest.fixture(scope="module")
def manager(installed):
    with closing(Client.connect(installed.kubeconfig_for(NAMESPACE, "capmox-py-manager"))) as client:
        eventually(lambda: may(client, "get secrets") and may(client, "create leases.coordination.k8s.io", NAMESPACE))
        yield client


def may(client, request, namespace=""):
    verb, kind, *name = request.split()
    resource, _, group = kind.partition(".")
    attributes = {"verb": verb, "group": group, "resource": resource, "name": "".join(name), "namespace": namespace}
    review = {"metadata": {}, "spec": {"resourceAttributes": attributes}}
    return client.create(ACCESS_REVIEW, review)["status"]["allowed"]


@pytest.mark.parametrize(
    ("request_", "namespace", "allowed"),
    [
        ("list secrets", "", False),
        ("watch secrets", NAMESPACE, False),
        ("create secrets", NAMESPACE, False),
        ("patch machines.cluster.x-k8s.io", "", True),
        ("delete machines.cluster.x-k8s.io", "", False),
        ("patch clusters.cluster.x-k8s.io", "", False),
        ("delete proxmoxmachines.infrastructure.cluster.x-k8s.io", "", False),
        ("patch proxmoxhosts.infrastructure.cluster.x-k8s.io", "", False),
        ("update leases.coordination.k8s.io capmox-py-leader", NAMESPACE, True),
        ("update leases.coordination.k8s.io capmox-py-leader", "default", False),
        ("list leases.coordination.k8s.io controller-leader-elect-capmox", "", True),
        ("list leases.coordination.k8s.io", "", False),
    ],
)
def test_the_managers_rights(manager, request_, namespace, allowed):
    assert may(manager, request_, namespace) is allowed


def test_the_manager_can_give_a_secret_an_owner(manager, strict):
    secret = strict.create(SECRET, {"metadata": {"namespace": "default", "name": "credentials"}})
    owner = {"apiVersion": "example.com/v1", "kind": "Owner", "name": "owner", "uid": "1"}
    patched = manager.patch(SECRET, key_of(secret), {"metadata": {"ownerReferences": [owner]}})
    assert patched["metadata"]["ownerReferences"] == [owner]
