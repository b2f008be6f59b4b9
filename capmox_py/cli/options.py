"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from capmox_py.cli.errors import CommandError


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="Print tables, or JSON for scripts.")]
Simulate = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Ask a simulator of the datacenter in this lab file, in place of Proxmox."),
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Also read this management cluster. Without it, Kubernetes is never asked."),
]
RequiredKubeconfig = Annotated[Path, typer.Option(metavar="FILE", help="The management cluster's kubeconfig.")]
Files = Annotated[
    list[Path] | None,
    typer.Option("--filename", "-f", metavar="FILE...", help="Manifests: files, folders, or - for stdin."),
]
WithoutHost = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Suppose that this host is gone. Repeat it for more.")
]
AddHost = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=LIKE", help="Suppose one more host, empty and like an existing one. Repeat it for more."
    ),
]
# An option cannot take a varying number of values, so the rest of `-f a b c` arrives as arguments.
MoreFiles = Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="FILE")]


def manifest_paths(files: list[Path] | None, more: list[Path] | None) -> list[Path]:
    if more and len(files or ()) > 1:  # their order decides who is placed first, and the parser has lost it
        raise CommandError("give -f once before all the files, or before each of them")
    return [*(files or ()), *(more or ())]
