import pytest
from rich.console import Console

from capmox_py.cli.output import LongTable, table, text

HEADERS = "NAME", "HOST", "CPUS"
ROWS = [
    [("a-rather-long-name", ""), ("pve1", "green"), ("2", "")],
    [("漢字", ""), ("[bold]\x1b", "bold red"), ("128", "")],
]


def printed(renderable, width):
    console = Console(width=width, markup=False, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()


@pytest.mark.parametrize("width", [80, 36, 35, 20])
def test_a_long_table_looks_like_any_other(width):
    plain = table(*HEADERS, right=["CPUS"])
    for row in ROWS:
        plain.add_row(*(text(*cell) for cell in row))

    assert printed(LongTable(HEADERS, ROWS, right=["CPUS"]), width) == printed(plain, width)
