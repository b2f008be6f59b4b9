"""`capmox-py snapshot`."""

from capmox_py.cli import options
from capmox_py.cli.output import complain, print_json
from capmox_py.cli.progress import Tracker

_HEADING = (
    "# A datacenter for --simulate. It has the names of hosts, guests and volumes, but no notes, keys or passwords.\n"
)


def snapshot(
    files: options.Files = None,
    more_files: options.MoreFiles = None,
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Print the datacenter as a lab file, for a rehearsal or a bug report.

    It changes nothing, and the file holds no note, key, password or token. With manifests, the file also has each
    ProxmoxHost's number of NUMA nodes, and the VM snapshots that machines name in snapName.

    \b
    Examples:
      capmox-py snapshot > lab.yaml
      capmox-py survive --simulate lab.yaml --kubeconfig ~/.kube/config
    """
    track = Tracker()
    from capmox_py.cli.connect import connect
    from capmox_py.planning.lab_file import lab_file
    from capmox_py.planning.manifests.catalog import Catalog
    from capmox_py.planning.manifests.documents import as_yaml
    from capmox_py.planning.state import DatacenterState

    catalog = Catalog(options.manifest_paths(files, more_files), kubeconfig, complain)
    with connect(simulate) as client:
        lab = lab_file(DatacenterState(client, catalog), track)
    if output == options.Format.JSON:
        print_json(lab)
    else:
        print(_HEADING + as_yaml(lab), end="", flush=True)
