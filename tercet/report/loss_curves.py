"""A run's losses by epoch, each with the loss of the weights that were kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.storage.logbook import read_history
from tercet.storage.result_scores import curve_ends

TITLES = {"valid_loss": "Validation loss", "train_loss": "Training loss"}


@dataclass(frozen=True)
class Curve:
    losses: Array
    saved: float | None  # None for a run that saved no model
    best_epoch: int | None  # if the weights of one epoch before the last were kept


def read_curves(folder: Path, result: Mapping[str, Any]) -> dict[str, Curve]:
    """By their column in history.csv, and only those that have a value."""
    history, ends = read_history(folder), curve_ends(result)
    # An ensemble's members each have a best epoch of their own.
    went_back = "out_of_fold" not in result and 0 < result.get("best_epoch", 0) < len(history["epoch"])
    return {
        column: Curve(history[column], ends.get(column), result["best_epoch"] if went_back else None)
        for column in TITLES
        if np.isfinite(history[column]).any()
    }
