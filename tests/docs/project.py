"""The project's own files, for the names and paths that the manual takes from them."""

import re
from functools import cache

from tests.docs.pages import PROJECT

FOLDERS = ("benchmarks", "capmox_py", "config", "docs", "examples", "hack", "tests")


@cache
def files(*folders):
    found = (path for folder in folders for path in sorted((PROJECT / folder).rglob("*")))
    return [path for path in found if path.is_file() and "__pycache__" not in path.parts]


@cache
def _source():
    return "\n".join(path.read_text() for path in files("capmox_py", "config"))


def is_in_source(text):
    return re.search(rf"{re.escape(text)}(?![\w-])", _source()) is not None
