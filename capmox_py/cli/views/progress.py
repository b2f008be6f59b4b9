"""A progress bar on stderr. A pipe gets a line for each piece of work instead."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from capmox_py.cli.output import console, text


@contextmanager
def stage(title: str) -> Iterator[Callable[[float], None]]:
    """Shows a piece of work while it lasts. Yields the function that takes its share done, from 0 to 1."""
    if not sys.stderr.isatty():
        console(stderr=True).print(text(title))
        yield lambda _: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console(stderr=True), redirect_stdout=False) as bar:
        work = bar.add_task(text(title).plain, total=None)
        yield lambda share: bar.update(work, total=1, completed=share)
        bar.update(work, total=1, completed=1)
