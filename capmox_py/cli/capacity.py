"""`capmox-py capacity`."""

from typing import Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT
from capmox_py.cli.output import console, print_json
from capmox_py.cli.progress import Tracker


def capacity(
    files: options.Files = None,
    more_files: options.MoreFiles = None,
    size: Annotated[
        str | None, typer.Option(metavar="MEMORY,VCPUS", help="Count plain VMs of this size instead, such as 32Gi,8.")
    ] = None,
    without_host: options.WithoutHost = None,
    add_host: options.AddHost = None,
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show how many more machines of each group fit, where, and what stops the next.

    It first places the manifests' machines as `plan` does, and changes nothing. Each group is counted by itself. The
    exit status is 1 if a machine would have to wait before any is added.

    \b
    Examples:
      capmox-py capacity --kubeconfig ~/.kube/config
      capmox-py capacity -f cluster.yaml --add-host pve4=pve1
      capmox-py capacity --size 32Gi,8 -o json
    """
    track = Tracker()
    from capmox_py.cli.forecasting import forecasting, require_input
    from capmox_py.cli.views.capacity import as_json, as_tables
    from capmox_py.planning import capacity, usage
    from capmox_py.planning.plain import PlainSize
    from capmox_py.planning.what_if import WhatIf

    paths, what_if = options.manifest_paths(files, more_files), WhatIf.parse(without_host, add_host)
    plain = None if size is None else PlainSize.parse(size)
    if not plain:
        require_input(paths, kubeconfig)
    with forecasting(paths, kubeconfig, simulate, what_if, needs_machines=not (plain or kubeconfig)) as forecast:
        forecast.place_all(track)
        counts = capacity.of_size(forecast, plain, track) if plain else capacity.of_groups(forecast, track)
    if output == options.Format.JSON:
        print_json(as_json(counts))
    else:
        console().print(as_tables(counts, usage.of(forecast.state)))
    if forecast.waiting:
        raise typer.Exit(DOES_NOT_FIT)
