"""`capmox-py hosts`."""

from typing import Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.output import complain, console, print_json


def hosts(
    files: options.Files = None,
    more_files: options.MoreFiles = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show this cluster's budgets. It may be NAMESPACE/NAME.")
    ] = None,
    without_host: options.WithoutHost = None,
    add_host: options.AddHost = None,
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show each host's memory and CPU against budget, its devices and storage.

    The budgets follow the ProxmoxCluster and the ProxmoxHosts in the manifests. Machines in the manifests are not
    charged; `plan` is for that. It changes nothing.

    \b
    Examples:
      capmox-py hosts
      capmox-py hosts -f cluster.yaml hosts.yaml
      capmox-py hosts --kubeconfig ~/.kube/config --cluster prod -o json
    """
    from capmox_py.cli.connect import connect
    from capmox_py.cli.views.hosts import as_bars
    from capmox_py.planning import usage
    from capmox_py.planning.manifests.catalog import Catalog
    from capmox_py.planning.state import DatacenterState
    from capmox_py.planning.what_if import WhatIf

    what_if = WhatIf.parse(without_host, add_host)
    catalog = Catalog(options.manifest_paths(files, more_files), kubeconfig, complain)
    settings = usage.budget_settings(catalog, cluster)
    with connect(simulate) as client:
        state = DatacenterState(client, catalog, what_if, is_simulated=bool(simulate))
        rows = usage.measure(state.gather(usage.needs), settings, state.placer.quotas)
    if output == options.Format.JSON:
        print_json({"hosts": rows})
    else:
        console().print(as_bars(rows))
