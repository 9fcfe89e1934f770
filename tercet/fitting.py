"""Trains one model on features and a target that are apart in memory, with no folder and no scoring."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tercet.config.settings import Config
from tercet.data_modules.preparation import prepare_dataset
from tercet.data_modules.table import Array, Chunk, ColumnType, Table, Unreadable, find_column, fold
from tercet.errors import DivergedError, noting_bugs
from tercet.runs.scheduler import train_trials
from tercet.runs.trial import Trial
from tercet.runs.validation_rows import with_valid_size
from tercet.trainers.predictor import Predictor


class Widened:
    """A table with further columns of numbers. Joining them for real would copy the table."""

    def __init__(self, table: Table, more: Mapping[str, Array]) -> None:
        self._table, self._more = table, more
        self.n_rows, self.skipped, self.notes = table.n_rows, table.skipped, table.notes
        self.types = {**table.types, **dict.fromkeys(more, ColumnType("number"))}

    @property
    def unreadable(self) -> Mapping[str, Unreadable]:
        return self._table.unreadable

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        for chunk in self._table.chunks([name for name in names if name not in self._more]):
            rows = slice(chunk.start, chunk.start + chunk.n_rows)
            yield replace(
                chunk,
                columns={name: self._more[name][rows] if name in self._more else chunk.columns[name] for name in names},
            )

    def cells(self) -> Iterator[Any]:
        return self._table.cells()


@noting_bugs()
def fit_trial(
    config: Config,
    table: Table,
    y: Array,
    weight: Array | None,
    guess_ids: bool,
    cells: Array | None,
    start: Predictor | None,
) -> Trial:
    """A finished trial. `y` holds values or class numbers. `cells` is the table as a float64 array, if it is one."""
    data = with_valid_size(config.settings, table.n_rows)
    if data.features is None and not guess_ids:
        left_out = {find_column(name, table, "data.drop") for name in data.drop} | {data.group}
        left_out |= {find_column(data.exposure, table, "data.exposure")} if data.exposure else set()
        data = replace(data, features=tuple(name for name in table.types if name not in left_out))
    target, weight_name = _free_name("y", table), _free_name("sample_weight", table)
    more = {target: y} if weight is None else {target: y, weight_name: weight}
    data = replace(data, target=target, weight=None if weight is None else weight_name)
    dataset = prepare_dataset(Widened(table, more), data, None, config.settings.model.variance_power)
    tables = replace(dataset.tables, numbers=cells)
    dataset = replace(dataset, tables=tables, memory_limit=config.settings.trainer.memory_limit)
    start = start and start.with_target(replace(start.scorer.target, column=target))
    trial = Trial(config, dataset, number=0, start=start)  # with a number, it skips the fits that only give scores
    train_trials([trial])
    if trial.failure:
        raise trial.failure
    if message := trial.divergence():
        raise DivergedError(message)
    return trial


def _free_name(name: str, table: Table) -> str:
    taken = set(map(fold, table.types))
    while name in taken:
        name += "_"
    return name
