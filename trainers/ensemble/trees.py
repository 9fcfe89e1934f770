"""The ensemble's trees: which encoded columns they get, and one forest for each fold."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from tercet.data_modules.dataset import Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Rank
from tercet.data_modules.encoding.matrix import Matrix, Rows
from tercet.data_modules.table import Array
from tercet.data_modules.threads import count_threads, in_threads
from tercet.progress import tracked
from tercet.trainers.ensemble.boosting import Booster, Grown
from tercet.trainers.losses import Loss

SCOUTING_TREES, MOST_SCOUTING_TREES, SCOUTED_ROWS = 30, 200, 20_000


@dataclass(frozen=True, eq=False)
class Folds:
    """The training rows of a matrix, each in the fold that holds it out."""

    matrix: Matrix
    of_row: Array
    count: int


@per_dataset
def training_folds(dataset: Dataset, matrix: Matrix, most: int) -> Folds:
    of_row = dataset.splitter.inner_folds(matrix.source[matrix.train], most)
    return Folds(matrix, of_row, int(of_row.max()) + 1)


@per_dataset
def scout(dataset: Dataset, folds: Folds, encoder: Encoder, loss: Loss, seed: int, n_looks: int) -> list[Grown]:
    """A few quick trees for each of the first `n_looks` folds, from rows outside it, to guide its networks."""
    rows, train, row_folds, d_out = folds.matrix.rows, folds.matrix.train, folds.of_row, dataset.target.d_out
    if len(train) > SCOUTED_ROWS:  # with some rows of every fold, however small
        chosen = np.random.default_rng(seed).choice(len(train), SCOUTED_ROWS, replace=False)
        chosen = np.union1d(chosen, np.unique(row_folds, return_index=True)[1])
        train, row_folds = train[chosen], row_folds[chosen]
    data = Rows(rows.x[train], rows.y[train], None if rows.weight is None else rows.weight[train])
    booster = Booster(data, _column_choices(encoder)[0], loss, d_out)

    def look(fold: int) -> Grown:
        inside, held = np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold)
        return booster.grow(inside, held, _seed(seed, fold), min(SCOUTING_TREES * d_out, MOST_SCOUTING_TREES))

    return list(in_threads(look, range(n_looks)))


@per_dataset
def grow_trees(dataset: Dataset, folds: Folds, encoder: Encoder, loss: Loss, seed: int, seconds: float) -> list[Grown]:
    """For each fold, on the rows outside it, within about so many seconds.

    Effects are noisy, and mislead trees that could have found the same in the plain columns. So the first fold tries
    fewer and fewer of them for as long as that helps.
    """
    rows, train, deadline = folds.matrix.rows, folds.matrix.train, time.perf_counter() + seconds

    def grow(booster: Booster, n_at_once: int, fold: int) -> Grown:
        """With an equal part of the time that the folds from this one on have left."""
        is_held, n_turns = folds.of_row == fold, -(-(folds.count - fold) // n_at_once)
        its_seconds = (deadline - time.perf_counter()) / n_turns
        return booster.grow(train[~is_held], train[is_held], _seed(seed, fold), seconds=its_seconds)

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

    return list(tracked(grow_all(_column_choices(encoder)), folds.count, "Growing trees"))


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
