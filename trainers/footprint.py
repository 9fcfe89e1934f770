"""What a fit holds in memory even with its table on disk, so that a limit that is too low is refused at once."""

import math

import numpy as np

from tercet.data_modules.dataset import Dataset
from tercet.errors import ConfigError
from tercet.trainers.losses import SquaredError
from tercet.trainers.settings import TrainSettings

# All in bytes, and measured. TensorFlow's libraries, about 0.8 GB, are not counted: they would fill most limits alone.
PROGRAM = {"numpy": 250e6, "torch": 350e6, "tensorflow": 250e6}
# For each row of the table, by what trains on it: targets, row numbers and outputs.
ROW = {"least squares": 30, "network": 50, "smooth loss": 60, "loss with a corner": 110, "ensemble": 150}
ROW_PER_CLASS, ROW_PER_FURTHER_FIT = 16, 14
BATCH_COPIES = 2


def check_memory(dataset: Dataset, settings: TrainSettings, batch_cells: int = 0) -> None:
    """`batch_cells` is how many inputs one step needs at once."""
    row_bytes = ROW[_method(dataset, settings)] + ROW_PER_FURTHER_FIT * (settings.trainer.folds or 0)
    row_bytes += ROW_PER_CLASS * dataset.target.d_out * bool(dataset.target.classes)
    without_batch = PROGRAM[settings.backend.name] + row_bytes * len(dataset.y)
    needed = without_batch + BATCH_COPIES * batch_cells * np.dtype(settings.dtype).itemsize
    if needed > dataset.memory_limit:
        remedy = "fewer rows" if without_batch > dataset.memory_limit else "a smaller trainer.batch_size, such as 1024"
        remedy = f", or use {remedy}" if PROGRAM[settings.backend.name] < dataset.memory_limit else ""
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
