"""What a fit holds in memory even with its table on disk, so that a limit that is too low is refused at once."""

import math

import numpy as np

from tercet.data_modules.dataset import Dataset
from tercet.errors import ConfigError
from tercet.trainers.losses import SquaredError
from tercet.trainers.settings import TrainSettings

# All in bytes, and rounded from the peaks of whole runs.
PROGRAM = {"numpy": 350e6, "torch": 450e6, "tensorflow": 350e6}
TENSORFLOW_LIBRARIES = 750e6  # they come on top of a limit, most of which they would fill alone
# For each row of the table, by what trains on it: targets, row numbers and outputs.
ROW = {"least squares": 30, "network": 45, "smooth loss": 50, "loss with a corner": 110, "ensemble": 150}
ROW_PER_CLASS, ROW_PER_FOLD = 16, 14
BATCH_COPIES = 2
# A pass over a large table holds its chunks, and only a fraction of what the rows take at the most.
PASS, PASS_WITH_TEXT, PASS_PER_CELL, ROW_FRACTION_IN_PASS = 250e6, 400e6, 25, 0.6


def needed_memory(dataset: Dataset, settings: TrainSettings) -> float:
    row_bytes = ROW[_method(dataset, settings)] + ROW_PER_FOLD * (settings.trainer.folds or 0)
    row_bytes += ROW_PER_CLASS * dataset.target.d_out * bool(dataset.target.classes)
    rows, has_text = row_bytes * len(dataset.y), "text" in dataset.roles.values()
    chunks = min(PASS_WITH_TEXT if has_text else PASS, PASS_PER_CELL * len(dataset.y) * len(dataset.inputs))
    return PROGRAM[settings.backend.name] + max(rows, chunks + ROW_FRACTION_IN_PASS * rows)


def check_memory(dataset: Dataset, settings: TrainSettings, batch_cells: int = 0) -> None:
    """`batch_cells` is how many inputs one step needs at once."""
    needed = needed_memory(dataset, settings) + BATCH_COPIES * batch_cells * np.dtype(settings.dtype).itemsize
    if needed > dataset.memory_limit:
        remedy = ", or take smaller steps with trainer.batch_size=1024" if batch_cells else ""
        raise ConfigError(
            f"This run needs about {math.ceil(needed / 1e7) / 100:g} GB of memory, even with its table on disk, but "
            f"trainer.max_memory allows {dataset.memory_limit / 1e9:.3g} GB. Raise that{remedy}."
        )


def _method(dataset: Dataset, settings: TrainSettings) -> str:
    if settings.model.name != "linear":
        return "ensemble" if settings.model.name == "ensemble" else "network"
    loss = settings.model.loss_for(dataset.target)
    if loss == SquaredError():
        return "network" if settings.trainer.batch_size else "least squares"
    return "smooth loss" if loss.smooth else "loss with a corner"
