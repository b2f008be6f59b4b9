"""The `capmox-py` command: its subcommands, and the one place where a failure becomes a message and an exit status."""

import atexit
import gc
import sys
import warnings
from io import TextIOWrapper
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

from capmox_py import __version__
from capmox_py.cli import (
    capacity,
    demo,
    discover,
    doctor,
    drain,
    hosts,
    keep_settings,
    lab,
    plan,
    rebalance,
    run,
    setup,
    snapshot,
    survive,
    template,
)
from capmox_py.cli.errors import CANNOT_RUN, CommandError
from capmox_py.cli.output import complain
from capmox_py.kube.errors import KubeError
from capmox_py.onboarding.errors import OnboardingError
from capmox_py.planning.messages import InputError
from capmox_py.proxmox.errors import ProxmoxError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (CommandError, InputError, OnboardingError, ProxmoxError, KubeError) as error:
            complain("error", error)
            raise typer.Exit(CANNOT_RUN) from error


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

for command in (
    setup.setup,
    run.run,
    plan.plan,
    capacity.capacity,
    survive.survive,
    snapshot.snapshot,
    hosts.hosts,
    drain.drain,
    drain.uncordon,
    rebalance.rebalance,
    discover.discover,
    doctor.doctor,
    demo.demo,
):
    app.command()(command)
app.add_typer(lab.app, name="lab")
app.add_typer(template.template)
app.command(hidden=True)(keep_settings.keep_settings)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"capmox-py {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    ctx: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """A Cluster API infrastructure provider for Proxmox VE.

    Proxmox is named by PROXMOX_URL, with PROXMOX_TOKEN and PROXMOX_SECRET or PROXMOX_USER and PROXMOX_PASSWORD.
    PROXMOX_CA_FILE names its CA. The exit status is 0 if all is well, 1 if something does not fit or fails, and 2 for
    bad input or no connection.

    \b
    Examples:
      capmox-py demo                    see it work, without Proxmox or Kubernetes
      capmox-py setup                   make the controller's user and token in Proxmox
      capmox-py doctor                  check the login, its privileges, templates and storage
      capmox-py hosts                   see how full each host is
      capmox-py plan -f cluster.yaml    see where a cluster's machines would go
      capmox-py survive -f cluster.yaml see what the loss of each host would do
    """
    if ctx.invoked_subcommand in ("plan", "capacity", "survive", "rebalance"):
        gc.set_threshold(1_000_000)  # they keep most of what they make, so searching it for garbage is wasted time


def main() -> None:
    """Typer ends quietly on Ctrl-C, with status 130, and on a broken pipe."""
    # urllib3 would say this on every call to a Proxmox that the user chose not to verify. `doctor` says it once.
    warnings.filterwarnings("ignore", "Unverified HTTPS request")
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="surrogateescape")  # whatever the locale
    atexit.register(gc.freeze)  # or Python would search all its objects for garbage once more
    app(prog_name="capmox-py")
