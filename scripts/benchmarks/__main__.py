import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import (
    accuracy,
    arena,
    budgets,
    calls,
    commands,
    epochs,
    explaining,
    features,
    future,
    growth,
    likelihoods,
    linear,
    memory,
    sweeps,
    tables,
)

BENCHMARKS = {
    "recipe": linear.recipe,
    "commands": commands.each_command,
    "runs": commands.listing,
    "calls": calls.each_call,
    "features": features.features,
    "large": linear.large,
    "memory": memory.on_disk,
    "estimators": linear.estimators,
    "likelihoods": likelihoods.likelihoods,
    "tables": tables.reading_and_predicting,
    "epochs": epochs.usual_shapes,
    "shapes": epochs.other_shapes,
    "own": epochs.own_models,
    "gpu": epochs.on_gpu,
    "sweeps": sweeps.sweeps,
    "cluster": sweeps.cluster,
    "tune": sweeps.searches,
    "mlp": accuracy.mlp,
    "ensemble": accuracy.ensemble,
    "arena": arena.arena,
    "unseen": arena.unseen_tables,
    "sizes": arena.sizes,
    "wide": budgets.wide,
    "budget": budgets.ten_seconds,
    "predict": budgets.predicting,
    "future": future.future,
    "intervals": future.intervals,
    "explain": explaining.explain,
    "growth": growth.tenfold,
}

listing = "\n".join(f"  {name:<14}{function.__doc__}" for name, function in BENCHMARKS.items())
parser = argparse.ArgumentParser("scripts/benchmark", epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks to run (default: all)")
parser.add_argument("--tables", type=Path, help="a folder with meta.json, NAME.train.csv.gz and NAME.test.csv.gz")
parser.add_argument("--gigabytes", type=float, default=memory.GIGABYTES, help="memory: the size of the table")
parser.add_argument("--max-memory", type=float, default=memory.MAX_MEMORY, help="memory: the limit, in gigabytes")
parser.add_argument("--cases", nargs="+", default=(), help="memory: only the cases with these words, such as mlp torch")
arguments = parser.parse_args()
memory.GIGABYTES, memory.MAX_MEMORY, memory.WORDS = arguments.gigabytes, arguments.max_memory, arguments.cases
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"no such benchmark: {', '.join(unknown)}")
if arguments.tables:
    accuracy.TABLES = arguments.tables.resolve()

print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in arguments.names or BENCHMARKS:
    print(f"\n== {name}: {BENCHMARKS[name].__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        BENCHMARKS[name]()
        os.chdir(Path(folder).parent)
