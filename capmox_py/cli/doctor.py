"""`capmox-py doctor`."""

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT, CommandError
from capmox_py.cli.output import console, print_json


def doctor(
    output: options.Output = options.Format.TABLE,
    simulate: options.Simulate = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Check connection, TLS, privileges, templates and storage.

    It names each fix, and changes nothing. With --kubeconfig it also finds VMs and ISOs that no machine owns, and the
    objects that capmox-py treats differently than CAPMOX does. The exit status is 1 if a check fails.

    \b
    Examples:
      capmox-py doctor
      capmox-py doctor --kubeconfig ~/.kube/config
    """
    from capmox_py.cli.checks import findings
    from capmox_py.cli.checks.examine import examine

    found, connected = examine(simulate, kubeconfig)
    if output == options.Format.JSON:
        print_json(findings.as_json(found))
    elif connected:
        console().print(findings.as_report(found), soft_wrap=True)
    if not connected:
        raise CommandError("; ".join(finding.message for finding in found))
    if any(finding.status == "fail" for finding in found):
        raise typer.Exit(DOES_NOT_FIT)
