"""Other divisions of a dataset's rows. Each is a dataset of its own, so its encoding is fitted afresh."""

from dataclasses import replace

import numpy as np

from tercet.data_modules.dataset import DROPPED, TRAIN, Dataset, per_dataset
from tercet.data_modules.encoding.dates import days_since_1970
from tercet.data_modules.preparation import check_trainable
from tercet.data_modules.splits import Splitter
from tercet.data_modules.table import Array, are_clock_times
from tercet.errors import DataError

LATEST_SHARE = 0.2
MIN_DATES = 5


@per_dataset
def fold_datasets(dataset: Dataset, n_folds: int, valid_share: float) -> list[Dataset]:
    """Each fold of the training rows as test rows. Validation rows, for stopping, come from the other folds."""
    rows = dataset.rows_with_outliers(dataset.part == TRAIN)
    blocks, folds = dataset.splitter.folds(rows, n_folds)
    try:
        return [_divide(dataset, rows[np.isin(blocks, own)], rows[blocks == held], valid_share) for own, held in folds]
    except DataError as error:
        raise DataError(f"One of the {n_folds} folds cannot be trained; try fewer trainer.folds. {error}") from None


@per_dataset
def all_rows(dataset: Dataset) -> Dataset:
    rows = np.flatnonzero(dataset.part != DROPPED)
    return _divide(dataset, rows, rows[:0], 0)


def latest_rows_held_out(dataset: Dataset, valid_share: float) -> tuple[str, Dataset] | None:
    """The first date column and the split by it, unless the dataset is split by time already."""
    for name in dataset.tables.main.types if dataset.splitter.times is None else ():
        if dataset.roles[name] == "date" and not are_clock_times(dates := dataset.tables.column(name)):
            days = days_since_1970(np.asarray(dates))
            rows = dataset.rows_with_outliers(dataset.part != DROPPED)
            rows = rows[(rows < dataset.tables.main.n_rows) & ~np.isnan(days[rows])]
            if len(np.unique(days[rows])) >= MIN_DATES:
                by_time = replace(dataset, splitter=Splitter(dataset.splitter.seed, times=days))
                latest = by_time.splitter.hold_out(rows, LATEST_SHARE)
                return name, _divide(by_time, _without(rows, latest), latest, valid_share)
    return None


def _divide(dataset: Dataset, rows: Array, test: Array, valid_share: float) -> Dataset:
    rows = _without(rows, dataset.outliers)
    valid = dataset.splitter.hold_out(rows, valid_share if dataset.splitter.n_units(rows) > 1 else 0)
    divided = dataset.resplit(_without(rows, valid), valid, test)
    check_trainable(divided)
    return divided


def _without(rows: Array, others: Array) -> Array:
    return rows[np.isin(rows, others, invert=True, kind="table")] if len(others) else rows
