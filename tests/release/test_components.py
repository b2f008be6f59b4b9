"""The components and their variables, as a real API server takes them."""

import base64
import copy
from contextlib import closing

import pytest

from capmox_py.kube.client import Client
from capmox_py.kube.errors import Forbidden
from capmox_py.kube.objects import Key, dig, key_of
from capmox_py.kube.resources import SECRET, Resource
from capmox_py.onboarding.settings import CONFIG_MAP, CREDENTIALS, SETTINGS, VARIABLES, move_variables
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


@pytest.fixture
def install(strict, manager):
    """Does what clusterctl and the init container do. Returns the controller's variables, and the CA file's text."""

    def install(components):
        shipped = the(components, "Secret")
        strict.delete(SECRET, key_of(shipped))
        strict.create(SECRET, shipped)
        move_variables(manager, NAMESPACE)
        data = strict.get(SECRET, Key(NAMESPACE, CREDENTIALS))["data"]
        secret = {key: base64.b64decode(value or "").decode() for key, value in data.items()}
        (container,) = the(components, "Deployment")["spec"]["template"]["spec"]["containers"]
        keys = {entry["name"]: dig(entry, "valueFrom", "secretKeyRef", "key") for entry in container["env"]}
        variables = {name: secret[key] for name, key in keys.items() if key in secret}
        return variables | strict.get(CONFIG_MAP, Key(NAMESPACE, SETTINGS)).get("data", {}), secret["root_ca"]

    strict.delete(SECRET, Key(NAMESPACE, CREDENTIALS))
    strict.delete(CONFIG_MAP, Key(NAMESPACE, SETTINGS))
    return install


def test_no_variable_is_required(strict, components, install):
    spec = dry_run(strict, the(components, "Deployment"))["spec"]
    assert spec["replicas"] == 1
    assert spec["template"]["spec"]["tolerations"] == [{"key": "node-role.kubernetes.io/control-plane"}]
    assert "nodeSelector" not in spec["template"]["spec"]
    assert install(components) == ({}, "")


def test_awkward_values_arrive_unchanged(strict, release, install):
    components = read(release / "infrastructure-components.yaml", **AWKWARD)
    spec = dry_run(strict, the(components, "Deployment"))["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], pod["nodeSelector"]) == (2, {"role": "infra"})
    assert pod["tolerations"] == [{"key": "infra", "operator": "Exists"}, {"key": "spot"}]
    variables, ca = install(components)
    assert (len(variables), variables["CAPMOX_PY_LOG_LEVEL"]) == (8, "debug")
    assert variables.items() <= AWKWARD.items()
    assert ca == "-----BEGIN CERTIFICATE-----\n"


def test_an_upgrade_changes_only_the_variables_that_it_is_given(release, components, install):
    variables, ca = install(read(release / "infrastructure-components.yaml", **AWKWARD))
    assert install(components) == (variables, ca)
    rotated = {"PROXMOX_SECRET": "new"}
    assert install(read(release / "infrastructure-components.yaml", **rotated)) == (variables | rotated, ca)


def test_a_new_user_replaces_the_token_that_would_outrank_it(release, install):
    install(read(release / "infrastructure-components.yaml", PROXMOX_TOKEN="a@pve!t", PROXMOX_SECRET="s"))
    login = {"PROXMOX_USER": "root@pam", "PROXMOX_PASSWORD": "p"}
    assert install(read(release / "infrastructure-components.yaml", **login)) == (login, "")


def test_a_restart_keeps_an_admins_edit(strict, manager, release, install):
    install(read(release / "infrastructure-components.yaml", **AWKWARD))
    edited = strict.patch(SECRET, Key(NAMESPACE, CREDENTIALS), {"stringData": {"secret": "rotated"}})
    move_variables(manager, NAMESPACE)
    assert strict.get(SECRET, Key(NAMESPACE, CREDENTIALS))["data"] == edited["data"]
    assert "data" not in strict.get(SECRET, Key(NAMESPACE, VARIABLES))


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
        eventually(lambda: may(client, "get secrets") and may(client, "create secrets", NAMESPACE))
        eventually(lambda: may(client, "create leases.coordination.k8s.io", NAMESPACE))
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
        ("create secrets", "default", False),
        ("patch configmaps another", NAMESPACE, False),
        ("patch machines.cluster.x-k8s.io", "", True),
        ("delete machines.cluster.x-k8s.io", "", True),  # to preempt
        ("delete machinesets.cluster.x-k8s.io", "", False),
        ("patch proxmoxquotas.infrastructure.cluster.x-k8s.io", "", False),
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
