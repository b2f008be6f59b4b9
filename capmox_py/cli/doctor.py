"""`capmox-py doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT, CommandError
from capmox_py.cli.output import complain, console, print_json


def doctor(
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
    trial: Annotated[
        bool, typer.Option("--trial", help="Also make one small VM, take it through its life, and remove it.")
    ] = False,
    template: Annotated[
        int | None, typer.Option(metavar="VMID", min=100, help="The trial's template. By default, the first with tags.")
    ] = None,
) -> None:
    """Check connection, TLS, privileges, templates and storage.

    It names each fix, and only --trial changes anything. With --kubeconfig it also checks the clusters and machine
    templates, and finds VMs and ISOs that no machine owns. The exit status is 1 if a check or a step fails.

    \b
    Examples:
      capmox-py doctor
      capmox-py doctor --trial
      capmox-py doctor --kubeconfig ~/.kube/config
    """
    from capmox_py.cli.connect import credentials_for
    from capmox_py.cli.trial import run_trial
    from capmox_py.cli.views.doctor import as_report
    from capmox_py.doctor.examine import examine
    from capmox_py.planning.manifests.catalog import Catalog

    if template and not trial:
        raise CommandError("--template is for --trial")
    catalog, prints = Catalog([], kubeconfig, complain), output != options.Format.JSON
    with credentials_for(simulate) as credentials:
        found, connected = examine(credentials, catalog)
        if connected and prints:
            console().print(as_report(found), soft_wrap=True)
        steps, interrupted = run_trial(credentials, template, prints=prints) if connected and trial else ([], False)
    if not prints:
        print_json({"checks": list(map(asdict, found))} | ({"trial": list(map(asdict, steps))} if trial else {}))
    if interrupted:
        raise KeyboardInterrupt
    if not connected:
        raise CommandError("; ".join(finding.message for finding in found))
    if any(finding.status == "fail" for finding in found) or any(step.status == "fail" for step in steps):
        raise typer.Exit(DOES_NOT_FIT)
