"""Connects a command to the environment's Proxmox, or to a simulator that lives as long as the command."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from capmox_py.cli.errors import CommandError
from capmox_py.cli.simulate import read_lab
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials, from_environment


@contextmanager
def credentials_for(simulate: Path | None) -> Iterator[Credentials]:
    with ExitStack() as stack:
        environment = dict(os.environ)
        if simulate:
            spec = read_lab(simulate)
            from capmox_py.lab.pve import Simulator  # only now is the lab extra known to be there

            environment = stack.enter_context(Simulator(spec)).env()
        if (credentials := from_environment(environment)) is None:
            raise CommandError(
                "no Proxmox is named: set PROXMOX_URL, PROXMOX_TOKEN and PROXMOX_SECRET, or pass --simulate FILE"
            )
        yield credentials


@contextmanager
def connect(simulate: Path | None) -> Iterator[Client]:
    with credentials_for(simulate) as credentials:
        client = Client(credentials)
        with closing(client.transport):
            yield client
