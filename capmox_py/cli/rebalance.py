"""`capmox-py rebalance`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capmox_py.cli import options
from capmox_py.cli.errors import DOES_NOT_FIT
from capmox_py.cli.output import complain, console, print_json
from capmox_py.cli.progress import tell
from capmox_py.cli.watching import looks

if TYPE_CHECKING:
    from capmox_py.planning.rebalance import Proposal


def rebalance(
    kubeconfig: options.RequiredKubeconfig,
    max_moves: Annotated[int | None, typer.Option(metavar="N", min=0, help="Propose at most this many moves.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Carry the moves out, one after another.")] = False,
    output: options.Output = options.Format.TABLE,
) -> None:
    """Propose the live migrations that mend broken spread and even out load.

    It moves only machines whose evictionStrategy allows migration. Without --apply it changes nothing. With --apply,
    the exit status is 1 if a move is refused or keeps failing.

    \b
    Examples:
      capmox-py rebalance --kubeconfig ~/.kube/config
      capmox-py rebalance --kubeconfig ~/.kube/config --max-moves 5 --apply
    """
    from capmox_py.cli.connect import connect
    from capmox_py.cli.views.rebalance import as_json, as_tables, remarks
    from capmox_py.planning.live_rebalance import rebalance_live
    from capmox_py.planning.manifests.catalog import Catalog
    from capmox_py.planning.state import DatacenterState

    catalog, is_json = Catalog([], kubeconfig, complain), output == options.Format.JSON
    with connect(None) as client:
        result = rebalance_live(DatacenterState(client, catalog), max_moves)
    if is_json:
        print_json(as_json(result))
    else:
        console().print(as_tables(result, is_applied=apply))
    for remark in remarks(result):
        complain(*remark)
    if apply:
        try:
            _carry_out(result.proposals, kubeconfig, stderr=is_json)
        except KeyboardInterrupt:
            complain("note", "the move that was asked for goes on; run this again for the others")
            raise


def _carry_out(proposals: Sequence["Proposal"], kubeconfig: Path, *, stderr: bool) -> None:
    """Asks for each move in turn, and shows its progress. Each relies on those before it, so a failure ends it."""
    from capmox_py.kube.client import Client
    from capmox_py.maintenance.moving import ask_for, follow

    with closing(Client.connect(kubeconfig)) as kube:
        for number, each in enumerate(proposals, 1):
            lead, pace, said = f"[{number}/{len(proposals)}] {each.member}", looks(), ""
            progress = ask_for(kube, each)
            while progress.state == "waiting":
                if progress.detail not in ("", said):
                    tell(f"{lead}: {(said := progress.detail)}", stderr=stderr)
                progress = follow(kube, each, next(pace))
            if progress.state == "failed":
                complain("error", f"{each.member} has not moved to {each.target}: {progress.detail}")
                complain("note", "no further move was asked for; run this again for a new proposal")
                raise typer.Exit(DOES_NOT_FIT)
            tell(f"{lead} has moved from {each.source} to {each.target}", "green", stderr=stderr)
