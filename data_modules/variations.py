"""Other divisions of a dataset's rows. Each is a dataset of its own, so its encoding is fitted afresh."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

import numpy as np

from tercet.data_modules.columns.levels import as_labels
from tercet.data_modules.columns.roles import find_repeating_id
from tercet.data_modules.dataset import DROPPED, PARTS, TRAIN, Dataset, Tables, per_dataset
from tercet.data_modules.encoding.dates import days_since_1970
from tercet.data_modules.preparation import check_trainable
from tercet.data_modules.reading.limits import KEPT_FRACTION
from tercet.data_modules.scanning import Block
from tercet.data_modules.splits import Splitter
from tercet.data_modules.table import Array, are_clock_times, compact, concatenate
from tercet.errors import DataError

HELD_SHARE = 0.2
MIN_DATES = 5
OVER_BUDGET = "time budget"  # why `thinned` drops rows


@per_dataset
def fold_datasets(dataset: Dataset, n_folds: int, valid_share: float) -> list[Dataset]:
    """Each fold of the training rows as test rows. Validation rows, for stopping, come from the other folds."""
    rows = dataset.rows_with_outliers(dataset.part == TRAIN)
    blocks, folds = dataset.splitter.folds(rows, n_folds)
    try:
        return [
            _divide(dataset, rows[np.isin(blocks, used)], rows[blocks == held], valid_share) for used, held in folds
        ]
    except DataError as error:
        raise DataError(f"One of the {n_folds} folds cannot be trained; try fewer trainer.folds. {error}") from None


@per_dataset
def all_rows(dataset: Dataset) -> Dataset:
    rows = np.flatnonzero(dataset.part != DROPPED)
    if dataset.splitter.times is not None:  # a test file may have rows without a time
        rows = rows[~np.isnan(dataset.splitter.times[rows])]
    return _divide(dataset, rows, rows[:0], 0)


def thinned(dataset: Dataset, n_train: float, whole: Container[int] = ()) -> Dataset:
    """With about so many training rows, and every class. The other parts shrink too, except the `whole` ones."""
    if (fraction := n_train / dataset.count(TRAIN)) >= 1:
        return dataset
    part, splitter = dataset.part.copy(), Splitter(dataset.splitter.seed, dataset.y if dataset.target.classes else None)
    for number in PARTS.values():
        if number not in whole and len(rows := dataset.rows(number)):
            kept = min(max(fraction, HELD_SHARE * n_train / len(rows)), 1)
            part[splitter.hold_out(rows, 1 - kept)] = DROPPED
    dropped = dataset.dropped + Counter({OVER_BUDGET: int(np.count_nonzero(part != dataset.part))})
    return _in_memory(replace(dataset, part=part, dropped=dropped, offsets=None))


def _in_memory(dataset: Dataset) -> Dataset:
    """If its rows take little room. A pass over the table would cost as much for a few rows as for all."""
    rows = dataset.rows_with_outliers(dataset.part != DROPPED)
    if 8 * len(rows) * len(dataset.inputs) > KEPT_FRACTION * dataset.memory_limit:
        return dataset
    wanted = np.isin(np.arange(len(dataset.part)), rows, kind="table")
    blocks = list(dataset.scan(wanted, lambda block: list(map(compact, block.columns.values())), dataset.inputs, 0))
    columns = dict(zip(dataset.inputs, map(concatenate, zip(*blocks, strict=True)), strict=True))
    return replace(dataset, held=Block(rows, columns))


def latest_rows_held_out(dataset: Dataset, valid_share: float, max_rows: int | None) -> tuple[str, Dataset] | None:
    """The first date column and the split by it, unless the dataset is split by time already."""
    for name in dataset.tables.main.types if dataset.splitter.times is None else ():
        if dataset.roles[name] == "date" and not are_clock_times(dates := dataset.tables.column(name)):
            days, rows = days_since_1970(np.asarray(dates)), _own_rows(dataset)
            rows = rows[~np.isnan(days[rows])]
            if len(np.unique(days[rows])) >= MIN_DATES:
                rows = np.sort(np.random.default_rng(0).permutation(rows)[:max_rows]) if max_rows else rows
                return name, _split_anew(dataset, Splitter(dataset.splitter.seed, times=days), rows, valid_share)
    return None


def unseen_ids_held_out(dataset: Dataset, valid_share: float, max_rows: int | None) -> tuple[str, Dataset] | None:
    """The column of repeating ids and the split by it, unless the dataset is split by groups or time already."""
    if dataset.splitter.times is not None or dataset.splitter.groups is not None:
        return None
    if not (name := find_repeating_id(dataset.tables.main, dataset.roles)):
        return None
    codes, rows = as_labels(Tables(dataset.tables.main).column(name)).codes, _own_rows(dataset)
    groups = np.pad(codes, (0, dataset.tables.n_rows - len(codes)))
    rows = rows[groups[rows] >= 0]
    splitter = replace(dataset.splitter, groups=groups)
    if max_rows and len(rows) > max_rows:
        rows = splitter.hold_out(rows, max_rows / len(rows))
    return name, _split_anew(dataset, splitter, rows, valid_share)


def _own_rows(dataset: Dataset) -> Array:
    """Those of the table itself, without a separate test file's."""
    rows = dataset.rows_with_outliers(dataset.part != DROPPED)
    return rows[: np.searchsorted(rows, dataset.tables.main.n_rows)]


def _split_anew(dataset: Dataset, splitter: Splitter, rows: Array, valid_share: float) -> Dataset:
    held = splitter.hold_out(rows, HELD_SHARE)
    return _divide(replace(dataset, splitter=splitter), _without(rows, held), held, valid_share)


def _divide(dataset: Dataset, rows: Array, test: Array, valid_share: float) -> Dataset:
    rows = _without(rows, dataset.outliers)
    valid = dataset.splitter.hold_out(rows, valid_share if dataset.splitter.n_units(rows) > 1 else 0)
    divided = dataset.resplit(_without(rows, valid), valid, test)
    check_trainable(divided)
    return divided


def _without(rows: Array, others: Array) -> Array:
    return rows[np.isin(rows, others, invert=True, kind="table")] if len(others) else rows
