"""`capmox-py hosts`."""

from capmox_py.cli import options
from capmox_py.cli.output import console, print_json


def hosts(
    files: options.Files = None,
    more_files: options.MoreFiles = None,
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show each host's memory, CPU and NUMA nodes against budget.

    The budgets follow the ProxmoxCluster and the ProxmoxHosts in the manifests. Machines in the manifests are not
    charged; `plan` is for that. It changes nothing.

    \b
    Examples:
      capmox-py hosts
      capmox-py hosts -f cluster.yaml hosts.yaml
      capmox-py hosts --kubeconfig ~/.kube/config -o json
    """
    from capmox_py.cli import usage
    from capmox_py.cli.connect import connect
    from capmox_py.cli.manifests.catalog import Catalog
    from capmox_py.cli.manifests.objects import read_manifests
    from capmox_py.cli.scene import Scene

    catalog = Catalog(read_manifests(options.manifest_paths(files, more_files)), kubeconfig)
    hints = usage.hints_in(catalog)
    with connect(simulate) as client:
        scene = Scene(client, catalog)
        scene.gather(usage.needs)
    rows = [usage.measure(host, hints) for host in scene.ledger.hosts()]
    if output == options.Format.JSON:
        print_json({"hosts": rows})
    else:
        console().print(usage.as_bars(rows))
