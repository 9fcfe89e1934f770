"""Training from a table on disk, against the same in memory."""

import json
import os
import shutil
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import BACKENDS, Timing, tercet
from tercet.storage.checkpoint import Checkpoint

GIGABYTES, MAX_MEMORY, WORDS = 3.0, 1.0, ()  # the options of the command set them
N_COLUMNS = 100
OWN = ["--config-dir", ".", "model=own", "model.width=128"]
CASES = {
    **{f"mlp {backend}": ["model=mlp", "trainer.epochs=3"] for backend in BACKENDS},
    **{f"huber {backend}": ["model.loss=huber"] for backend in BACKENDS},
    **{f"own {backend}": [*OWN, "trainer.epochs=2"] for backend in BACKENDS[1:]},
    "batches numpy": ["trainer.batch_size=1024", "trainer.epochs=3"],
    "mae numpy": ["model.loss=mae"],
    "ensemble numpy": ["model=ensemble", "trainer.epochs=1"],
}


def on_disk():
    """a Parquet file of --gigabytes under --max-memory: an epoch, and the peak of the whole process with its report"""
    inputs.write_parquet("table.parquet", int(GIGABYTES * 1e9 / (8 * N_COLUMNS)), N_COLUMNS)
    Path("model").mkdir()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", ".")])
    for case, settings in CASES.items():
        if set(WORDS) <= set(case.split()):
            backend = case.split()[1]
            Path("model/own.yaml").write_text(f"_target_: benchmarks.peers.network_epochs.{backend}_network")
            (disk, loss), (memory, same) = (
                _train(f"backend={backend}", *settings, limit=it) for it in (MAX_MEMORY, 1e3)
            )
            numbers = "the same test loss" if loss == same else f"test losses {loss:.9g} and {same:.9g}"
            print(f"{case:<18}on disk {disk!s:<20}in memory {memory!s:<20}", end="")
            print(f"ratio {disk.seconds / memory.seconds:.2f}, {numbers}", flush=True)


def _train(*settings, limit):
    """An epoch's time with the process's peak, and the test loss."""
    whole = tercet(
        "train", "table.parquet", "--target", "y", "out=run", *settings, f"trainer.max_memory={limit}", repeats=1
    )
    result, seconds = json.loads(Path("run/result.json").read_text()), Checkpoint.load(Path("run")).seconds["main"]
    shutil.rmtree("run")
    return Timing(seconds / result["epochs"], whole.megabytes), result["metrics"]["test"]["loss"]
