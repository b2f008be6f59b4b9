"""`capmox-py plan`."""

from typing import Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT
from capmox_py.cli.output import console, print_json
from capmox_py.cli.progress import Tracker


def plan(
    files: options.Files = None,
    more_files: options.MoreFiles = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show each host's refusal or scores.")] = False,
    rollout: Annotated[bool, typer.Option("--rollout", help="Also play a rolling update of every group.")] = False,
    without_host: options.WithoutHost = None,
    add_host: options.AddHost = None,
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show where the machines of these manifests would go, and why.

    It runs the controller's own scheduler and changes nothing. The exit status is 1 if a machine would have to wait,
    or a rollout would stall. With --kubeconfig and no machine in the files, it shows the live machines that wait.

    \b
    Examples:
      capmox-py plan -f cluster.yaml hosts.yaml --explain
      clusterctl generate cluster demo | capmox-py plan -f -
      capmox-py plan -f more-workers.yaml --kubeconfig ~/.kube/config
      capmox-py plan --explain --kubeconfig ~/.kube/config
      capmox-py plan --rollout --without-host pve1 --kubeconfig ~/.kube/config
      capmox-py plan -f cluster.yaml --simulate lab.yaml -o json
    """
    track = Tracker(only_on_terminal=True)
    from capmox_py.cli.forecasting import forecasting, require_input
    from capmox_py.cli.views import rollouts as rollout_views
    from capmox_py.cli.views.plan import as_json, as_tables
    from capmox_py.planning import usage
    from capmox_py.planning.rollouts import rollouts
    from capmox_py.planning.what_if import WhatIf

    paths, what_if = options.manifest_paths(files, more_files), WhatIf.parse(without_host, add_host)
    require_input(paths, kubeconfig)
    asks_of_live = kubeconfig and (not paths or rollout or without_host or add_host)
    with forecasting(paths, kubeconfig, simulate, what_if, needs_machines=not asks_of_live) as forecast:
        forecast.plan(track, explains=explain)
        rolled = rollouts(forecast, of_all=rollout, track=track)
    outcomes, shows_rollouts = forecast.planned, rollout or bool(rolled)
    if output == options.Format.JSON:
        print_json(as_json(outcomes) | ({"rollouts": rollout_views.as_json(rolled)} if shows_rollouts else {}))
    else:
        if shows_rollouts:
            console().print(rollout_views.as_tables(rolled, usage.of(forecast.state)))
        if outcomes or not shows_rollouts:
            console().print(*[""] * shows_rollouts, as_tables(outcomes, explain=explain))
    forecast.raise_input_error()
    if forecast.waiting or not all(each.completes for each in rolled):
        raise typer.Exit(DOES_NOT_FIT)
