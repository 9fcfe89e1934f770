"""Lets any engine train on tables that stay on disk, by handing it only the rows that its next work needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tercet.data_modules.disk_array import DiskArray
from tercet.data_modules.encoding.matrix import Rows
from tercet.data_modules.table import Array
from tercet.trainers.contract import PIECE_CELLS, Engine, Job, Objective, Plan, Rates, State, Trace, WeightedRows
from tercet.trainers.losses import Loss
from tercet.trainers.shape import Shape

CreateObjective = Callable[[Shape, Loss, WeightedRows, str], Objective]


class PagingEngine:
    """Row numbers count through the `tables`, as if they were joined. The job needs only a row or so."""

    def __init__(self, create_engine: Callable[[], Engine], job: Job, tables: Sequence[Rows]) -> None:
        self._engine, self._tables = create_engine(), tables
        self._few_rows = job.x, job.y
        self._starts = np.cumsum([0, *(len(table.y) for table in tables[:-1])])

    def load(self, rates: Rates, state: State) -> None:
        self._engine.load(rates, state)

    def load_rows(self, x: Array, y: Array) -> None:
        self._engine.load_rows(x, y)

    def run(self, plan: Plan) -> Trace:
        (rows,) = plan.rows  # more than one epoch's would not fit
        return self._engine.run(replace(plan, rows=self._page_in(rows)[None]))

    def state(self) -> State:
        return self._engine.state()

    def outputs(self, weights: Array, rows: Array) -> Array:
        return self._engine.outputs(weights, self._page_in(rows))

    def _page_in(self, rows: Array) -> Array:
        """Loads each member's rows (K, ...), and gives their positions among the loaded ones."""
        self.load_rows(*self._few_rows)  # frees the last ones first
        table_of_member = np.searchsorted(self._starts, rows.reshape(len(rows), -1)[:, 0], side="right") - 1
        xs, ys, positions = list[Array](), [], np.empty(rows.shape, np.int32)
        for number in np.unique(table_of_member):
            table, members = self._tables[number], table_of_member == number
            wanted = rows[members].ravel() - self._starts[number]
            x, found = (
                table.x.gather(wanted) if isinstance(table.x, DiskArray) else (table.x[wanted], np.arange(len(wanted)))
            )
            y = np.empty(len(x), table.y.dtype)
            y[found] = table.y[wanted]
            positions[members] = (found + sum(map(len, xs))).reshape(-1, *rows.shape[1:])
            xs.append(x)
            ys.append(y)
        self.load_rows(join(xs), join(ys))
        return positions


def in_pieces(create_objective: CreateObjective) -> CreateObjective:
    """For a backend that holds all its rows at once. On the CPU, rows in memory are cut alike, so as to round alike."""

    def create(shape: Shape, loss: Loss, rows: WeightedRows, device: str) -> Objective:
        def pieces() -> Iterator[Objective]:
            blocks = rows.blocks(-(-PIECE_CELLS // (shape.d_in + shape.d_out)))
            return (create_objective(shape, loss, block, device) for block in blocks)

        on_disk = isinstance(rows.x, DiskArray)
        if device != "cpu" and not on_disk:
            return create_objective(shape, loss, rows, device)
        kept = [] if on_disk else list(pieces())

        def objective(weights: Array) -> tuple[float, Array]:
            losses, gradients = zip(*(piece(weights) for piece in kept or pieces()), strict=True)
            return sum(losses), np.sum(gradients, axis=0)

        return objective

    return create


def join(arrays: Sequence[Array]) -> Array:
    """Without a copy, if there is only one."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
