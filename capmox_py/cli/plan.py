"""`capmox-py plan`."""

from typing import Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT, CommandError
from capmox_py.cli.output import complain, console, print_json


def plan(
    files: options.Files = None,
    more_files: options.MoreFiles = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show each host's refusal or scores.")] = False,
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show where the machines of these manifests would go, and why.

    It runs the controller's own scheduler and changes nothing. The exit status is 1 if a machine would have to wait.
    With --kubeconfig and no files, it shows the live machines that wait.

    \b
    Examples:
      capmox-py plan -f cluster.yaml hosts.yaml --explain
      clusterctl generate cluster demo | capmox-py plan -f -
      capmox-py plan -f more-workers.yaml --kubeconfig ~/.kube/config
      capmox-py plan --explain --kubeconfig ~/.kube/config
      capmox-py plan -f cluster.yaml --simulate lab.yaml -o json
    """
    from capmox_py.cli.connect import connect
    from capmox_py.cli.views.plan import as_json, as_tables
    from capmox_py.planning.expand import expand
    from capmox_py.planning.findings import warn_of_findings
    from capmox_py.planning.manifests.catalog import Catalog
    from capmox_py.planning.place import place, place_waiting
    from capmox_py.planning.state import DatacenterState

    if not (paths := options.manifest_paths(files, more_files)) and not kubeconfig:
        raise CommandError("name the manifests with -f FILE, or with -f - for stdin")
    catalog = Catalog(paths, kubeconfig, complain)
    groups = expand(catalog) if paths else []
    with connect(simulate) as client:
        state = DatacenterState(client, catalog)
        outcomes = place(groups, state)
        if not outcomes and (explain or not paths):
            outcomes = place_waiting(state)
        warn_of_findings(outcomes, state)
    errors = [error for outcome in outcomes if (error := outcome.input_error)]
    if errors and len(errors) == len(outcomes):
        raise errors[0]
    if output == options.Format.JSON:
        print_json(as_json(outcomes))
    else:
        console().print(as_tables(outcomes, explain=explain))
    if errors:
        raise errors[0]
    if not all(outcome.decision.placement for outcome in outcomes):
        raise typer.Exit(DOES_NOT_FIT)
