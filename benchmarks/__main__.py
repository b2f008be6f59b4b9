"""Runs the benchmarks that are named, or all of them."""

import argparse

from benchmarks import commands, decisions, drain, line, provisioning, quality, rebalancing, scale
from capmox_py.cli.logs import LogFormat, LogLevel, configure_logging

BENCHMARKS = {
    "one": provisioning.one_machine,
    "counts": provisioning.counts,
    "burst": provisioning.burst,
    "scale-200": lambda: scale.measure(200),
    "scale-2000": lambda: scale.measure(2000),
    "decisions": decisions.main,
    "plan-2000": commands.plan_2000,
    "plan-5000": commands.plan_5000,
    "forecasts": commands.forecasts,
    "line": line.decisions,
    "line-live": line.live,
    "quality": quality.main,
    "rebalance": rebalancing.main,
    "drain": drain.main,
}

parser = argparse.ArgumentParser(prog="hack/bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
names = parser.parse_args().names or list(BENCHMARKS)
if unknown := [name for name in names if name not in BENCHMARKS]:
    parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
configure_logging(LogFormat.TEXT, LogLevel.ERROR)
for name in names:
    print(f"\n{name}", flush=True)
    BENCHMARKS[name]()
