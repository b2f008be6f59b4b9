"""`capmox-py survive`."""

from typing import Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT
from capmox_py.cli.output import console, print_json
from capmox_py.cli.progress import Tracker


def survive(
    files: options.Files = None,
    more_files: options.MoreFiles = None,
    by: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Lose all the hosts with one value of this label at a time.")
    ] = None,
    without_host: options.WithoutHost = None,
    add_host: options.AddHost = None,
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show what the loss of each host, or of each rack, does to every cluster.

    It first places the manifests' machines as `plan` does, and changes nothing. The exit status is 1 if a loss would
    cost a control plane its quorum or leave a machine without a host, or if a machine has none to begin with.

    \b
    Examples:
      capmox-py survive --kubeconfig ~/.kube/config
      capmox-py survive -f cluster.yaml hosts.yaml --by topology.kubernetes.io/zone
      capmox-py survive --kubeconfig ~/.kube/config --without-host pve1 -o json
    """
    track = Tracker()
    from capmox_py.cli.forecasting import forecasting, require_input
    from capmox_py.cli.views.survive import as_json, as_tables
    from capmox_py.planning import survive, usage
    from capmox_py.planning.what_if import WhatIf

    paths, what_if = options.manifest_paths(files, more_files), WhatIf.parse(without_host, add_host)
    require_input(paths, kubeconfig)
    with forecasting(paths, kubeconfig, simulate, what_if, needs_machines=not kubeconfig) as forecast:
        losses = survive.losses(forecast.state, by)
        forecast.place_all(track)
        scenarios = survive.rehearse(forecast, losses, track)
    if output == options.Format.JSON:
        print_json(as_json(scenarios))
    else:
        console().print(as_tables(scenarios, by, len(forecast.waiting), usage.of(forecast.state)))
    if forecast.waiting or any(scenario.problems for scenario in scenarios):
        raise typer.Exit(DOES_NOT_FIT)
