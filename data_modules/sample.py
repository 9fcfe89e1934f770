"""A few thousand rows that stand for a dataset in pictures."""

from dataclasses import dataclass

import numpy as np

from tercet.data_modules.dataset import PARTS, Dataset, per_dataset
from tercet.data_modules.table import Array, Values

ROWS_PER_PART = 2000
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Sample:
    rows: Array  # their numbers in the table
    part: Array  # DROPPED marks outliers
    y: Array
    outputs: Array  # (rows, d_out), as Predictor.outputs gives them
    columns: dict[str, Values]


def spread_rows(wanted: Array, limit: int) -> Array:
    """At most `limit` of the rows that the mask marks, the same each time."""
    n_wanted = int(np.count_nonzero(wanted))
    if n_wanted <= limit:
        return np.flatnonzero(wanted)
    random = np.random.default_rng(0)
    tried = random.choice(len(wanted), min(len(wanted), int(1.2 * limit * len(wanted) / n_wanted)), replace=False)
    rows: Array = np.sort(tried[wanted[tried]][:limit])
    return rows


@per_dataset
def sample_mask(dataset: Dataset) -> Array:
    """Some rows of each part, and outliers in their true proportion to the training rows."""
    limit = max(100, min(ROWS_PER_PART, MAX_CELLS // (3 * max(len(dataset.inputs), 1))))
    mask = np.zeros(len(dataset.part), dtype=bool)
    for name, part in PARTS.items():
        wanted = dataset.part == part
        wanted[dataset.outliers] = name == "train"
        mask[spread_rows(wanted, limit)] = True
    return mask
