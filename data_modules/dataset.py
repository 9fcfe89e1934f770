"""A table with its target, roles and split. Per-row vectors are in memory; features are read in chunks."""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from itertools import chain
from typing import Any, Concatenate, ParamSpec

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.memory import SMALL_BYTES, affordable_threads, release_freed_memory
from tercet.data_modules.scanning import Block, Result, scan, scan_array
from tercet.data_modules.settings import DataSettings
from tercet.data_modules.splits import Splitter
from tercet.data_modules.table import Array, Chunk, Table, Values, compact, concatenate, find_column

Arguments = ParamSpec("Arguments")

DROPPED, TRAIN, VALID, TEST = range(4)
PARTS = {"train": TRAIN, "valid": VALID, "test": TEST}


@dataclass(frozen=True)
class Tables:
    """The table and, after its rows, those of a separate test file."""

    main: Table
    test: Table | None = None
    # The first columns of the main table, if the caller holds them as one float64 array.
    numbers: Array | None = field(default=None, kw_only=True)
    _begun: dict[tuple[str, ...], Iterator[Chunk]] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_rows(self) -> int:
        return self.main.n_rows + (self.test.n_rows if self.test else 0)

    def places_in_numbers(self, names: Sequence[str]) -> dict[str, int] | None:
        """None unless `numbers` has all these columns."""
        if self.numbers is None:
            return None
        places = dict(zip(self.main.types, range(self.numbers.shape[1]), strict=False))
        return {name: places[name] for name in names} if places.keys() >= set(names) else None

    def peek(self, names: Sequence[str]) -> Chunk:
        """The first chunk. The next pass over these columns goes on from it, because starting one is slow."""
        chunks = self.chunks(names)
        first = next(chunks)
        self._begun[tuple(names)] = chain([first], chunks)
        return first

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        return self._begun.pop(tuple(names), None) or self._read(names)

    def _read(self, names: Sequence[str]) -> Iterator[Chunk]:
        yield from self.main.chunks(names)
        if self.test is not None:
            there = {name: find_column(name, self.test, "data.test_path") for name in names}
            for chunk in self.test.chunks(list(there.values())):
                columns = {name: chunk.columns[alias] for name, alias in there.items()}
                yield Chunk(chunk.start + self.main.n_rows, chunk.n_rows, columns)

    def column(self, name: str) -> Values:
        if self.main.types[name].kind != "number":
            return concatenate([chunk.columns[name] for chunk in self.chunks([name])])
        column = np.empty(self.n_rows)  # filled in place: joining pieces would need twice the memory
        for chunk in self.chunks([name]):
            column[chunk.start : chunk.start + chunk.n_rows] = np.asarray(chunk.columns[name])
        return column

    def place(self, row: int) -> str:
        """A row as the user would count it."""
        return f"row {row + 1}" if row < self.main.n_rows else f"row {row - self.main.n_rows + 1} of the test file"


@dataclass(frozen=True, eq=False)
class Offsets:
    """A forecast's values in each row. A model learns (target − offset) / scale, with recent rows weighted more."""

    forecast: Any  # the feature that gives them for new rows
    offset: Array
    scale: Array
    recency: Array


@dataclass(frozen=True, eq=False)
class Dataset:
    settings: DataSettings
    tables: Tables
    roles: Mapping[str, str]  # of every column: a feature's role, or target, weight, group, dropped, ...
    named: Mapping[str, str]  # the target, weight, exposure, group and time columns
    inputs: tuple[str, ...]  # the columns that features may come from
    target: Target
    y: Array  # in the table's units, or class numbers
    weight: Array | None
    splitter: Splitter
    part: Array  # DROPPED, TRAIN, VALID or TEST
    dropped: Counter[str]
    outliers: Array  # the rows dropped as outliers
    exposure: Array | None = None
    offsets: Offsets | None = None
    spread: Callable[..., Iterator[Any]] | None = None  # does `scan_anywhere` on a cluster
    memory_limit: int = sys.maxsize  # in bytes
    held: Block | None = None  # the inputs of some rows, in memory, which spare passes over the table
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def remember(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """For a result that follows from `key`, but is computed from more. Otherwise, use `per_dataset`."""
        if key not in self.memo:
            self.memo[key] = compute()
        result: Result = self.memo[key]
        return result

    def rows(self, part: int) -> Array:
        return np.flatnonzero(self.part == part)

    def rows_with_outliers(self, wanted: Array) -> Array:
        """Outliers leave training only. Any score on held-out rows must face them."""
        wanted = wanted.copy()
        wanted[self.outliers] = True
        return np.flatnonzero(wanted)

    def count(self, part: int) -> int:
        return int(np.count_nonzero(self.part == part))

    @property
    def judged_part(self) -> int:
        """The rows that judge a run: the test rows, or else the validation rows, or else the training rows."""
        return next(part for part in (TEST, VALID, TRAIN) if self.count(part))

    def scan(
        self, wanted: Array, function: Callable[[Block], Result], names: Sequence[str], width: int
    ) -> Iterator[Result]:
        """`function` of each block of the wanted rows. `width` is how many numbers it makes of a row."""
        numbers, held = self.tables.numbers, self.held
        if held and held.covers(np.flatnonzero(wanted), names):
            chunk = Chunk(0, len(held.rows), {name: held.columns[name] for name in names})
            return scan(
                [chunk],
                wanted[held.rows],
                max(width, len(names)),
                lambda block: function(replace(block, rows=held.rows[block.rows])),
            )
        if numbers is not None and (places := self.tables.places_in_numbers(names)) and wanted.any():
            return scan_array(numbers, places, wanted, width or len(names) // 8, function)  # a view costs no memory
        return scan(
            self._chunks(names), wanted, max(width, len(names)), function, affordable_threads(self.memory_limit)
        )

    def gather(self, rows: Array, names: Sequence[str]) -> dict[str, Values]:
        """These columns of these rows, which are in order, in memory."""
        if self.held and self.held.covers(rows, names):
            places = np.searchsorted(self.held.rows, rows)
            return {name: self.held.columns[name][places] for name in names}
        pieces: dict[str, list[Values]] = {name: [] for name in names}
        for chunk in self._chunks(names):
            first, end = np.searchsorted(rows, [chunk.start, chunk.start + chunk.n_rows])
            for name, column in pieces.items():
                column.append(compact(chunk.columns[name][rows[first:end] - chunk.start]))
        return {name: concatenate(column) for name, column in pieces.items()}

    def _chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        if is_large := 8 * len(self.y) * len(names) > SMALL_BYTES:
            release_freed_memory(self.memory_limit)
        yield from self.tables.chunks(names)
        if is_large:
            release_freed_memory(self.memory_limit)

    def scan_anywhere(
        self, wanted: Array, function: Callable[["Dataset", Block], Result], names: Sequence[str], width: int
    ) -> Iterator[Result]:
        """Like `scan`, for a function that can run on another machine: it uses only the block's rows of its dataset."""
        if self.spread:
            return self.spread(self, wanted, function, names, width)
        return self.scan(wanted, partial(function, self), names, width)

    def resplit(self, train: Array, valid: Array, test: Array) -> "Dataset":
        """The same table with other rows in each part."""
        part = np.full_like(self.part, DROPPED)
        part[train], part[valid], part[test] = TRAIN, VALID, TEST
        return replace(self, part=part, outliers=self.outliers[:0], offsets=None)

    def training_targets(self, rows: Array) -> Array:
        """What a model learns for these rows, unscaled: the target, its logarithm or its rate, less any forecast."""
        y = self.target.forward(self.y[rows])
        if self._rate_unit is not None:
            y = y / self._rate_unit[rows]
        elif self.offsets:
            y = (y - self.offsets.offset[rows]) / self.offsets.scale[rows]
        return y

    def with_offsets(self, outputs: Array, rows: Array | slice) -> Array:
        """Outputs (rows, 1) for the target itself, from those for `training_targets`."""
        if self.offsets:
            outputs = self.offsets.offset[rows, None] + self.offsets.scale[rows, None] * outputs
        return outputs if self.exposure is None else outputs + np.log(self.exposure[rows, None])

    @cached_property
    def _rate_unit(self) -> Array | None:
        """Under a log link, a forecast is one more exposure."""
        if not (self.offsets and self.target.has_log_link):
            return self.exposure
        unit: Array = np.exp(self.offsets.offset) * (1.0 if self.exposure is None else self.exposure)
        return unit

    @cached_property
    def loss_weight(self) -> Array | None:
        """What each row counts for in training: its weight times its class's, its recency or a power of its exposure.

        With that power, the deviance of a row's rate is the deviance of its target, so no backend needs an offset.
        """
        weight = self.weight
        if self.offsets:
            weight = self.offsets.recency * (1.0 if weight is None else weight)
        if self._rate_unit is not None and self.target.variance_power:
            return self._rate_unit ** (2 - self.target.variance_power) * (1.0 if weight is None else weight)
        if not (self.settings.class_weight and self.target.classes):
            return weight
        weight = np.ones(len(self.y)) if self.weight is None else self.weight
        classes = np.nan_to_num(self.y).astype(np.intp)
        train = self.part == TRAIN
        totals = np.bincount(classes[train], weight[train], len(self.target.classes))
        balance = totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
        balanced: Array = weight * balance[classes]
        return balanced


def per_dataset(
    function: Callable[Concatenate[Dataset, Arguments], Result],
) -> Callable[Concatenate[Dataset, Arguments], Result]:
    """Remembers results for as long as the dataset lives, so that the trials of a sweep share the work."""

    @wraps(function)
    def remembered(dataset: Dataset, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        key = (function.__qualname__, args, tuple(kwargs.items()))
        return dataset.remember(key, lambda: function(dataset, *args, **kwargs))

    return remembered
