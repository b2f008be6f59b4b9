"""How long `plan`, `capacity` and `survive` take as whole processes, beside the baseline's `plan`."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import baseline
from benchmarks.manifests import LARGE_GROUPS, SMALL_GROUPS, Shape, write_input

OURS = [sys.executable, "-m", "capmox_py"]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    table: bytes


def _run(program: list[str], command: str, folder: Path) -> Run:
    arguments = [*program, command, "-f", "clusters.yaml", "--simulate", "lab.yaml"]
    started = time.monotonic()
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        table = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    assert table, arguments
    return Run(time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6, table)


def _compare(shape: Shape, commands: list[str], rounds: int) -> None:
    """The programs take turns, so that a busy moment weighs on all alike."""
    programs = {"baseline's plan": (baseline.capmox_py(), "plan"), **{name: (OURS, name) for name in commands}}
    with TemporaryDirectory() as folder:
        write_input(Path(folder), shape)
        turns = [{name: _run(*each, Path(folder)) for name, each in programs.items()} for _ in range(rounds)]
    seconds = {name: statistics.median(turn[name].seconds for turn in turns) for name in programs}
    is_same = turns[0]["plan"].table == turns[0]["baseline's plan"].table
    print(f"{shape}; the two plans print {'the same' if is_same else 'DIFFERENT TABLES'}")
    for name, run in turns[0].items():
        speed = seconds["baseline's plan"] / seconds[name]
        print(f"  {name:16} {seconds[name]:6.1f} s  {speed:5.1f} times as fast  {run.megabytes:5.0f} MB", flush=True)


def plan_2000() -> None:
    _compare(Shape(50, 2000, SMALL_GROUPS), ["plan", "capacity", "survive"], rounds=3)
    _compare(Shape(50, 2000, LARGE_GROUPS), ["plan"], rounds=3)


def plan_5000() -> None:
    _compare(Shape(500, 5000, SMALL_GROUPS), ["plan"], rounds=1)
