import sys
from contextlib import closing
from pathlib import Path

import pytest
import structlog
import yaml

from capmox_py.kube.client import Client
from capmox_py.kube.objects import group_of
from capmox_py.kube.resources import NAMESPACE, Resource
from tests.controllers.rig import JOIN_TOKEN, RBAC, Rig, SteppedRig
from tests.stepped.world import stepped_world, wants_servers

ACCOUNT = "capmox-py-system", "capmox-py-manager"


@pytest.fixture(scope="session")
def controller_kubeconfig(api_server):
    """With the rights that the shipped RBAC gives the pod, and no more."""
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ACCOUNT[0]}}
    api_server.client.apply(NAMESPACE, namespace, "test")
    for file in ("manager.yaml", "leader-election.yaml"):
        for obj in yaml.safe_load_all((RBAC / file).read_text()):
            kind = obj["kind"]
            resource = Resource(group_of(obj), "v1", kind, f"{kind.lower()}s", not kind.startswith("Cluster"))
            api_server.client.apply(resource, obj, "test")
    return api_server.kubeconfig_for(*ACCOUNT)


@pytest.fixture
def logs():
    """Everything that is logged during a test, which must hold no crash and no bootstrap data."""
    entries = []

    def keep(_, level, entry):
        entries.append({"level": level, **entry})
        return entry

    before = structlog.get_config()
    processors = [structlog.contextvars.merge_contextvars, structlog.processors.format_exc_info, keep]
    structlog.reset_defaults()
    output = structlog.WriteLoggerFactory(sys.stdout)  # not that of a command which the test runs meanwhile
    structlog.configure([*processors, structlog.dev.ConsoleRenderer(colors=False)], logger_factory=output)
    yield entries
    structlog.configure(**before)
    assert [entry for entry in entries if "exception" in entry and entry["level"] != "debug"] == []
    assert JOIN_TOKEN not in str(entries)


@pytest.fixture
def rig(request, logs):
    """In this folder it is stepped, unless the test is marked `servers`. Elsewhere it has real servers."""
    if wants_servers(request.node) or request.path.parent != Path(__file__).parent:
        kube, kubeconfig, namespace = map(request.getfixturevalue, ("kube", "controller_kubeconfig", "namespace"))
        with closing(Client.connect(kubeconfig, strict=True)) as client, closing(Rig(kube, client, namespace)) as rig:
            yield rig
    else:
        with stepped_world() as world, closing(SteppedRig(world)) as rig:
            yield rig


@pytest.fixture
def stepped(logs):
    """A rig that is always stepped. It has the shipped settings, so its waits are ten times as patient."""
    with stepped_world(patience=10) as world, closing(SteppedRig(world, defaults={})) as rig:
        yield rig
