"""Release 0.1.0, taken from this repository's history, to measure beside today's code."""

import compileall
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

COMMIT = "401b1c4"


@cache
def _folder() -> TemporaryDirectory[str]:
    """Both get their bytecode, as an installed package has."""
    folder = TemporaryDirectory()
    archive = subprocess.run(["git", "archive", COMMIT], capture_output=True, check=True).stdout
    subprocess.run(["tar", "--extract", "--directory", folder.name], input=archive, check=True)
    for package in (Path("capmox_py"), Path(folder.name, "capmox_py")):
        compileall.compile_dir(package, quiet=1)
    return folder


def python() -> list[str]:
    """Returns the command of a Python that imports the release's modules, with today's dependencies."""
    return ["env", f"PYTHONPATH={_folder().name}", sys.executable, "-P"]


def capmox_py() -> list[str]:
    return [*python(), "-m", "capmox_py"]
