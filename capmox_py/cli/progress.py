"""Shows on stderr how far a slow command has come. A quick one shows nothing."""

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from capmox_py.cli.output import complain, console
from capmox_py.clock import SYSTEM_CLOCK, Clock

T = TypeVar("T")

QUIET_SECONDS = 2
_REDRAW_SECONDS = 0.1
_LINE_SECONDS = 10  # between two lines, where stderr is no terminal


class Tracker:
    """Draws a bar on a terminal. In a log it writes a line now and then, unless it is `only_on_terminal`."""

    def __init__(self, clock: Clock = SYSTEM_CLOCK, *, only_on_terminal: bool = False) -> None:
        self._now = clock.monotonic
        self._due = self._now() + QUIET_SECONDS
        self._writes_lines = not only_on_terminal

    def __call__(self, items: Sequence[T], doing: str, /) -> Iterator[T]:
        columns = TextColumn(doing), BarColumn(), MofNCompleteColumn()
        bar = Progress(*columns, console=console(stderr=True), auto_refresh=False, transient=True)
        task = bar.add_task(doing, total=len(items))
        try:
            for done, item in enumerate(items):
                if (now := self._now()) >= self._due and sys.stderr.isatty():
                    bar.start()
                    bar.update(task, completed=done, refresh=True)
                    self._due = now + _REDRAW_SECONDS
                elif now >= self._due and self._writes_lines:
                    complain("note", f"{doing}: {done} of {len(items)}")
                    self._due = now + _LINE_SECONDS
                yield item
        finally:
            if bar.live.is_started:
                bar.stop()
