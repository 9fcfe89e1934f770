"""Samples of a dataset's rows: a few thousand for pictures, and larger ones for fits that cannot hold them all."""

from dataclasses import dataclass

import numpy as np

from tercet.data_modules.dataset import PARTS, Dataset, per_dataset
from tercet.data_modules.table import Array, Values

ROWS_PER_PART, JUDGED_ROWS = 2000, 6000
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Sample:
    rows: Array  # their numbers in the table
    part: Array  # DROPPED marks outliers
    y: Array
    outputs: Array  # (rows, d_out), as Predictor.outputs gives them
    columns: dict[str, Values]

    def __getitem__(self, places: Array) -> "Sample":
        columns = {name: values[places] for name, values in self.columns.items()}
        return Sample(self.rows[places], self.part[places], self.y[places], self.outputs[places], columns)


def spread_rows(wanted: Array, limit: int) -> Array:
    """At most `limit` of the rows that the mask marks, the same each time."""
    n_wanted = int(np.count_nonzero(wanted))
    if n_wanted <= limit:
        return np.flatnonzero(wanted)
    random = np.random.default_rng(0)
    tried = random.choice(len(wanted), min(len(wanted), int(1.2 * limit * len(wanted) / n_wanted)), replace=False)
    rows: Array = np.sort(tried[wanted[tried]][:limit])
    return rows


def sample_of_folds(folds: Array, n_rows: int, seed: int) -> Array:
    """The places of about so many rows, in order, with some of every fold, however small."""
    if len(folds) <= n_rows:
        return np.arange(len(folds))
    chosen = np.random.default_rng(seed).choice(len(folds), n_rows, replace=False)
    return np.union1d(chosen, [np.argmax(folds == fold) for fold in range(folds.max() + 1)])


@per_dataset
def sample_mask(dataset: Dataset) -> Array:
    """Some rows of each part, and outliers in their true proportion to the training rows."""
    limit, mask = _affordable(dataset, ROWS_PER_PART), np.zeros(len(dataset.part), dtype=bool)
    for name, part in PARTS.items():
        wanted = dataset.part == part
        wanted[dataset.outliers] = name == "train"
        mask[spread_rows(wanted, limit)] = True
    return mask


@per_dataset
def judged_mask(dataset: Dataset) -> Array | None:
    """More of the rows that judge the run, with as many of each class as can be. None if the sample has them all."""
    wanted = dataset.part == dataset.judged_part
    if np.count_nonzero(wanted) <= _affordable(dataset, ROWS_PER_PART):
        return None
    room, mask = _affordable(dataset, JUDGED_ROWS), np.zeros(len(wanted), dtype=bool)
    if not dataset.target.classes:
        mask[spread_rows(wanted, room)] = True
        return mask
    rows, random = np.flatnonzero(wanted), np.random.default_rng(0)
    classes = dataset.y[rows].astype(np.int16)
    by_class = np.split(rows[np.argsort(classes, kind="stable")], np.cumsum(np.bincount(classes))[:-1])
    for n_done, members in enumerate(sorted(by_class, key=len)):  # what a rare class leaves goes to the others
        n_taken = min(len(members), max(room // (len(by_class) - n_done), 1))
        mask[random.choice(members, n_taken, replace=False)] = True
        room -= n_taken
    return mask


def _affordable(dataset: Dataset, n_rows: int) -> int:
    """Fewer rows of a wide table."""
    return max(100, min(n_rows, MAX_CELLS // (3 * max(len(dataset.inputs), 1))))
