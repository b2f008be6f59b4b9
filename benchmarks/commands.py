"""How long `plan`, `capacity` and `survive` take as whole processes, beside the baseline's `plan`."""

import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import baseline
from benchmarks.manifests import LARGE_GROUPS, SMALL_GROUPS, Shape, write_input

OURS = [sys.executable, "-m", "capmox_py"]

# A process inherits its parent's peak memory, so a small one starts the command and reports on it.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.monotonic()
subprocess.run(sys.argv[1:])
print(time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    table: bytes  # without the messages below it, whose wording has changed


def _run(program: list[str], command: str, folder: Path) -> Run:
    arguments = [*program, command, "-f", "clusters.yaml", "--simulate", "lab.yaml"]
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *arguments], cwd=folder, capture_output=True, check=True)
    assert done.stdout, done.stderr
    seconds, peak_kib = map(float, done.stderr.splitlines()[-1].split())
    return Run(seconds, peak_kib * 1024 / 1e6, done.stdout.partition(b"\n\n")[0])


def _compare(shape: Shape, commands: list[str], rounds: int) -> None:
    """The programs take turns, so that a busy moment weighs on all alike."""
    programs = {"baseline's plan": (baseline.capmox_py(), "plan"), **{name: (OURS, name) for name in commands}}
    with TemporaryDirectory() as folder:
        write_input(Path(folder), shape)
        turns = [{name: _run(*each, Path(folder)) for name, each in programs.items()} for _ in range(rounds)]
    seconds = {name: statistics.median(turn[name].seconds for turn in turns) for name in programs}
    is_same = turns[0]["plan"].table == turns[0]["baseline's plan"].table
    print(f"{shape}; the two plans choose {'the same' if is_same else 'DIFFERENT'} hosts")
    for name, run in turns[0].items():
        speed = seconds["baseline's plan"] / seconds[name]
        print(f"  {name:16} {seconds[name]:6.1f} s  {speed:5.1f} times as fast  {run.megabytes:5.0f} MB", flush=True)


def plan_2000() -> None:
    _compare(Shape(50, 2000, SMALL_GROUPS), ["plan"], rounds=5)
    _compare(Shape(50, 2000, LARGE_GROUPS), ["plan"], rounds=5)


def forecasts() -> None:
    _compare(Shape(50, 2000, SMALL_GROUPS), ["plan", "capacity", "survive"], rounds=1)


def plan_5000() -> None:
    _compare(Shape(500, 5000, SMALL_GROUPS), ["plan"], rounds=1)
