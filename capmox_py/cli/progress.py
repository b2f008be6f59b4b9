"""Shows how far a command has come, while it works."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from capmox_py.cli.output import complain, console, text
from capmox_py.clock import SYSTEM_CLOCK, Clock

T = TypeVar("T")

QUIET_SECONDS = 2
_REDRAW_SECONDS = 0.1
_LINE_SECONDS = 10  # between two lines, where stderr is no terminal


class Tracker:
    """Draws a bar once a loop proves slow. A log gets a line now and then, unless it is `only_on_terminal`."""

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


@contextmanager
def stage(title: str) -> Iterator[Callable[[float], None]]:
    """Draws a bar for a piece of work, or writes its title to a log. Yields the function that takes its share done."""
    if not sys.stderr.isatty():
        tell(title, stderr=True)
        yield lambda _: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console(stderr=True), redirect_stdout=False) as bar:
        work = bar.add_task(text(title).plain, total=None)
        yield lambda share: bar.update(work, total=1, completed=share)
        bar.update(work, total=1, completed=1)


def tell(message: str, style: str = "", *, stderr: bool = False) -> None:
    """Prints one line, which the terminal's width does not break."""
    console(stderr=stderr).print(text(message, style), soft_wrap=True)
