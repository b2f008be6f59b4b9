"""The command line, run against a stepped rig. The world moves while a command pauses between two looks."""

import io
from contextlib import contextmanager, redirect_stdout
from copy import copy
from types import SimpleNamespace

import pytest

from capmox_py.cli import watching
from capmox_py.kube.client import Client
from tests.cli.builders import run
from tests.controllers import test_eviction_strategies
from tests.waiting import let_pass, now

LONGEST_SECONDS = 1800


def start(rig, *arguments, **spec):
    """Returns the names of workers that have joined on pve1, once the controller's listing shows their VMs."""
    names = test_eviction_strategies.start(rig, *arguments, **spec)
    rig.polls(1)
    return names


def command(rig, *arguments, meanwhile=lambda seconds: None, env=None):
    """`meanwhile` is called at each pause, with the seconds for which the command has run."""
    began = now()

    def sleep(seconds):
        with redirect_stdout(io.StringIO()):  # the controller's log
            let_pass(max(seconds, 2))  # each look costs the test more than the command's pace is worth
            meanwhile(now() - began)
        assert now() - began < LONGEST_SECONDS, f"{arguments} does not end"

    with pytest.MonkeyPatch.context() as patch, management_cluster(rig) as live:
        patch.setattr(watching, "time", SimpleNamespace(sleep=sleep))
        return run(rig.pve.env() if env is None else env, *arguments, *live)


@contextmanager
def management_cluster(rig):
    """Yields the arguments that lead a command to the rig's Kubernetes API."""
    client = copy(rig.kube)
    client.close = lambda: None  # the rig goes on using its connections
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Client, "connect", lambda _: client)
        patch.setattr("kubernetes.config.list_kube_config_contexts", lambda _: ([], {}))
        yield "--kubeconfig", "management"


def interrupt_after(seconds):
    def meanwhile(elapsed):
        if elapsed >= seconds:
            raise KeyboardInterrupt

    return meanwhile


def lines(rig, text):
    """Returns the lines without the namespace, and with one space between columns."""
    return [" ".join(line.split()) for line in text.replace(f"{rig.namespace}/", "").splitlines() if line]
