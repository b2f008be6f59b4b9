"""What reaches the terminal. Names come from Proxmox and from manifests, so none may act as markup or as an escape."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

_PIPE_WIDTH = 100_000  # a pipe has no edge to wrap or cut at


def console(*, stderr: bool = False) -> Console:
    """Plain in a pipe, and without colour under NO_COLOR. Pass foreign strings through `text`."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if is_terminal else _PIPE_WIDTH
    )


def text(value: object, style: str = "") -> Text:
    """One line, with each control character spelt out."""
    return Text(_printable(str(value)), style)


def _printable(line: str) -> str:
    return line if line.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def table(*headers: str, right: Iterable[str] = ()) -> Table:
    """In the manner of kubectl. A cell that is too wide for the terminal folds, and is never cut."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        made.add_column(header, justify="right" if header in right else "left", overflow="fold")
    return made


@dataclass(frozen=True)
class LongTable:
    """Looks like `table`. Rich takes a second for 2,000 rows, so it lays out only a table that must be folded."""

    headers: Sequence[str]
    rows: Sequence[Sequence[tuple[str, str]]]  # each cell's text and style
    right: Sequence[str] = ()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = list(zip([(header, "bold") for header in self.headers], *self.rows, strict=True))
        widths = [max(cell_len(_printable(value)) for value, _ in set(column)) for column in columns]
        if sum(widths) + 2 * (len(widths) - 1) > options.max_width:
            folded = table(*self.headers, right=self.right)
            for row in self.rows:
                folded.add_row(*(text(*cell) for cell in row))
            yield folded
            return

        @cache
        def laid_out(index: int, value: str, style: str) -> Segment:
            gap = " " * (widths[index] - cell_len(value := _printable(value)))
            padded = gap + value if self.headers[index] in self.right else value + gap
            return Segment(padded + ("  " if index < len(widths) - 1 else "\n"), console.get_style(style or "none"))

        for cells in zip(*columns, strict=True):
            yield from (laid_out(index, *cell) for index, cell in enumerate(cells))


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2), flush=True)


def complain(level: str, message: object) -> None:
    """An `error`, `warning` or `note`, on stderr, where it does not disturb what a script reads."""
    style = {"error": "bold red", "warning": "yellow", "note": "cyan"}[level]
    console(stderr=True).print(Text.assemble((f"{level}: ", style), text(message)), soft_wrap=True)


def brief(refusal: str) -> str:
    """Returns the scheduler's message up to the host that comes closest. The JSON has the rest."""
    return ". ".join(refusal.split(". ")[:2])


def gib(mib: int) -> str:
    """Without the unit, and with a decimal only where there is one."""
    return f"{mib / 1024:.1g}" if mib < 100 else f"{mib / 1024:.1f}".removesuffix(".0")
