"""`capmox-py doctor`."""

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT, CommandError
from capmox_py.cli.output import complain, console, print_json


def doctor(
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Check connection, TLS, privileges, templates and storage.

    It names each fix, and changes nothing. With --kubeconfig it also checks the clusters and machine templates, and
    finds VMs and ISOs that no machine owns. The exit status is 1 if a check fails.

    \b
    Examples:
      capmox-py doctor
      capmox-py doctor --kubeconfig ~/.kube/config
    """
    from capmox_py.cli.connect import credentials_for
    from capmox_py.cli.views.doctor import as_json, as_report
    from capmox_py.doctor.examine import examine
    from capmox_py.planning.manifests.catalog import Catalog

    catalog = Catalog([], kubeconfig, complain)
    with credentials_for(simulate) as credentials:
        found, connected = examine(credentials, catalog)
    if output == options.Format.JSON:
        print_json(as_json(found))
    elif connected:
        console().print(as_report(found), soft_wrap=True)
    if not connected:
        raise CommandError("; ".join(finding.message for finding in found))
    if any(finding.status == "fail" for finding in found):
        raise typer.Exit(DOES_NOT_FIT)
