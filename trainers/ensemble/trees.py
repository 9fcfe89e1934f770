"""The ensemble's trees: which encoded columns they get, and one forest for each fold."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, starmap

import numpy as np

from tercet.data_modules.dataset import Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Rank
from tercet.data_modules.encoding.matrix import Matrix, Rows
from tercet.data_modules.memory import affordable_rows
from tercet.data_modules.sample import sample_of_folds
from tercet.data_modules.scanning import block_rows, spans
from tercet.data_modules.table import Array
from tercet.data_modules.threads import count_threads, in_threads
from tercet.progress import tracked
from tercet.trainers.ensemble.boosting import Booster, Grown
from tercet.trainers.losses import Loss

SCOUTING_TREES, MOST_SCOUTING_TREES, SCOUTED_ROWS = 30, 200, 20_000
# While all folds grow at once, a row takes about so many bytes for each column, and for each output.
COLUMN_BYTES, OUTPUT_BYTES = 16, 500


@dataclass(frozen=True, eq=False)
class Folds:
    """The training rows of a matrix, each in the fold that holds it out."""

    matrix: Matrix
    of_row: Array
    count: int

    @cached_property
    def splits(self) -> list[tuple[Array, Array]]:
        """For each fold, the positions in the matrix of the rows outside and inside it. Its members share them."""
        train = self.matrix.train
        return [(train[self.of_row != fold], train[self.of_row == fold]) for fold in range(self.count)]

    def sample(self, n_rows: int, seed: int) -> "Folds":
        """About so many of the rows, in memory."""
        chosen, rows = sample_of_folds(self.of_row, n_rows, seed), self.matrix.rows
        train, positions = self.matrix.train[chosen], np.arange(len(chosen))
        data = Rows(rows.x[train], rows.y[train], None if rows.weight is None else rows.weight[train])
        return Folds(Matrix(data, self.matrix.source[train], positions, positions[:0]), self.of_row[chosen], self.count)


@per_dataset
def training_folds(dataset: Dataset, matrix: Matrix, most: int) -> Folds:
    of_row = dataset.splitter.inner_folds(matrix.source[matrix.train], most)
    return Folds(matrix, of_row, int(of_row.max()) + 1)


@per_dataset
def scout(dataset: Dataset, folds: Folds, encoder: Encoder, loss: Loss, seed: int, n_looks: int) -> list[Grown]:
    """A few quick trees for each of the first `n_looks` folds, from rows outside it, to guide its networks."""
    sample, d_out = folds.sample(SCOUTED_ROWS, seed), dataset.target.d_out
    booster = Booster(sample.matrix.rows, _column_choices(encoder)[0], loss, d_out)

    def look(fold: int) -> Grown:
        return booster.grow(*sample.splits[fold], _seed(seed, fold), min(SCOUTING_TREES * d_out, MOST_SCOUTING_TREES))

    return list(in_threads(look, range(n_looks)))


@per_dataset
def grow_trees(dataset: Dataset, folds: Folds, encoder: Encoder, loss: Loss, seed: int, seconds: float) -> list[Grown]:
    """For each fold, on the rows outside it, within about so many seconds.

    Effects are noisy, and mislead trees that could have found the same in the plain columns. So the first fold tries
    fewer and fewer of them for as long as that helps.
    """
    deadline, n_rows = time.perf_counter() + seconds, affordable_tree_rows(dataset, encoder)
    sample = folds.sample(n_rows, seed) if n_rows < len(folds.of_row) else folds
    rows = sample.matrix.rows

    def grow(booster: Booster, n_at_once: int, fold: int) -> Grown:
        """With an equal part of the time that the folds from this one on have left."""
        n_turns = -(-(folds.count - fold) // n_at_once)
        its_seconds = (deadline - time.perf_counter()) / n_turns
        return booster.grow(*sample.splits[fold], _seed(seed, fold), seconds=its_seconds)

    def try_out(columns: Array) -> tuple[Booster, Grown]:
        booster = Booster(rows, columns, loss, dataset.target.d_out)
        return booster, grow(booster, 1, 0)

    def grow_all(choices: list[Array]) -> Iterator[Grown]:
        if len(choices) == 1:
            booster = Booster(rows, choices[0], loss, dataset.target.d_out)
        else:
            tried = list(in_threads(try_out, choices[:2]))
            if tried[1][1].loss < tried[0][1].loss:
                tried += map(try_out, choices[2:])
            booster, first = min(tried, key=lambda trial: trial[1].loss)
            yield first
        yield from in_threads(partial(grow, booster, count_threads()), range(len(choices) > 1, folds.count))

    def on_whole_fold(fold: int, grown: Grown) -> Grown:
        x, held = folds.matrix.rows.x, folds.splits[fold][1]
        outputs = [grown.forest.outputs(x[held[span]])[0] for span in spans(len(held), block_rows(x.shape[1]))]
        return replace(grown, held_out=np.concatenate(outputs))

    trees = list(tracked(grow_all(_column_choices(encoder)), folds.count, "Growing trees"))
    return trees if sample is folds else list(starmap(on_whole_fold, enumerate(trees)))


def affordable_tree_rows(dataset: Dataset, encoder: Encoder) -> int:
    row_bytes = COLUMN_BYTES * len(encoder.names) + OUTPUT_BYTES * dataset.target.d_out
    return affordable_rows(row_bytes, dataset.memory_limit)


def _seed(seed: int, fold: int) -> int:
    return int(np.random.default_rng([seed, fold]).integers(2**30))


def _column_choices(encoder: Encoder) -> list[Array]:
    """With all effects, with those of single factors, and with none."""
    used, first_embedded = np.ones(len(encoder.names), dtype=bool), len(encoder.names) - encoder.n_embedded
    for feature, span in encoder.spans:
        used[span] = not (isinstance(feature, Rank) and span.start >= first_embedded)  # it is cut where its number is
    choices = [np.flatnonzero(used)]
    if encoder.effects:
        effects, span = encoder.effects
        singles = {term.name for term in effects.terms if len(term.columns) == 1}
        for kept in (singles, set()):
            used[span] = np.repeat([group in kept for group in effects.groups], effects.d_out)
            choices.append(np.flatnonzero(used))
    return [choices[0], *(fewer for more, fewer in pairwise(choices) if len(fewer) < len(more))]
