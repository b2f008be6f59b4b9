"""What `plan`, `capacity` and `survive` share: from their options to a forecast, while Proxmox is connected."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capmox_py.cli.connect import connect
from capmox_py.cli.errors import CommandError
from capmox_py.cli.output import complain
from capmox_py.planning.forecast import Forecast, stated_groups
from capmox_py.planning.manifests.catalog import Catalog
from capmox_py.planning.state import DatacenterState
from capmox_py.planning.what_if import WhatIf


def require_input(paths: list[Path], kubeconfig: Path | None) -> None:
    if not paths and not kubeconfig:
        raise CommandError("name the manifests with -f FILE, or with -f - for stdin, or a cluster with --kubeconfig")


@contextmanager
def forecasting(
    paths: list[Path], kubeconfig: Path | None, simulate: Path | None, what_if: WhatIf, *, needs_machines: bool
) -> Iterator[Forecast]:
    """Reads the files before it connects, so that a mistake in them is told at once."""
    catalog = Catalog(paths, kubeconfig, complain)
    groups = stated_groups(catalog, required=needs_machines)
    with connect(simulate) as client:
        yield Forecast(DatacenterState(client, catalog, what_if, is_simulated=bool(simulate)), groups)
