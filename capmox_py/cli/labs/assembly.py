"""Starts the parts of a lab together, and stops them in the opposite order."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from capmox_py.api.crd import CONVERT_PATH, crds
from capmox_py.cli.errors import CommandError
from capmox_py.controllers.manager import Manager
from capmox_py.controllers.settings import Settings
from capmox_py.kube.client import Client
from capmox_py.lab.core import Core, core_crds, other_providers_crds
from capmox_py.lab.kubernetes import ApiServer, LabError, Webhooks
from capmox_py.webhooks.registration import validating_configuration
from capmox_py.webhooks.server import WebhookServer

WEBHOOKS = Webhooks(WebhookServer, crds, CONVERT_PATH, validating_configuration)
# Once a node counts as joined, its ISO is taken away. A real guest that nobody has checked may not have read it yet.
REAL_BOOT_SECONDS = 120


@contextmanager
def management_cluster(state_dir: Path, *, is_real: bool = False) -> Iterator[ApiServer]:
    """Runs a Kubernetes API with the webhooks and the stand-in for core. A real lab keeps its objects."""
    try:
        with ExitStack() as parts:
            server = ApiServer(state_dir, keep=is_real)
            server.start([*core_crds(), *other_providers_crds()], WEBHOOKS)
            parts.callback(server.stop)
            kube = parts.enter_context(closing(Client.connect(server.kubeconfig, pool_size=64)))
            core = Core(kube, boot_seconds=REAL_BOOT_SECONDS if is_real else 0)
            core.start()
            parts.callback(core.stop)
            yield server
    except LabError as error:
        raise CommandError(str(error)) from error


@contextmanager
def controller(server: ApiServer, settings: Settings) -> Iterator[None]:
    with closing(Client.connect(server.kubeconfig)) as kube:
        manager = Manager(kube, settings)
        try:
            manager.start()
            yield
        finally:
            manager.stop()
