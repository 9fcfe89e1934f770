"""Permutation importance: how far the loss rises when one column of the table is shuffled among the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from tercet.data_modules.sample import Sample
from tercet.data_modules.table import Array, Labels
from tercet.data_modules.threads import in_threads
from tercet.trainers.predictor import Predictor

# The work is counted in multiplications, not timed, so that a report is the same each time. This is about 1.5 s.
BUDGET, COST_OF_CHARACTER = 3e10, 3000
MIN_DRAWS, MAX_DRAWS = 100, 6000  # for a column, in each of the two rounds
MAX_CELLS = 2_000_000  # of the encoded rows that are drawn at once
MAX_COLUMNS, N_FINALISTS = 200, 7
FALSE_DISCOVERY = 0.05  # the chance that any column without an effect is ranked


@dataclass(frozen=True)
class Rise:
    mean: float
    margin: float  # of error
    n_rows: int

    @property
    def is_clear(self) -> bool:
        return self.mean > self.margin


def row_cost(predictor: Predictor, sample: Sample) -> float:
    """About how many multiplications it takes to encode and predict a row."""
    texts = [
        values for name in set(predictor.encoder.read_by_words) if isinstance(values := sample.columns[name], Labels)
    ]
    n_characters = sum(len(level) for labels in texts for level in labels.levels)
    return predictor.cost + COST_OF_CHARACTER * n_characters / len(sample.y)


def permutation_importance(
    predictor: Predictor, sample: Sample, weight: Array, candidates: Sequence[str]
) -> dict[str, Rise]:
    """For as many candidates as the budget allows, largest first. `weight` is how many rows each one stands for.

    Half of the work goes to all candidates, and the rest to those that may lead.
    """
    n_predictions = int(BUDGET / row_cost(predictor, sample))
    candidates = [name for name in candidates if name != predictor.exposure_column]  # its effect is given, not learned
    candidates = candidates[: max(min(n_predictions // (2 * MIN_DRAWS) - 1, MAX_COLUMNS), 0)]
    if len(candidates) < 2:
        return {}
    shuffles = Shuffles(predictor, sample, weight, NormalDist().inv_cdf(1 - FALSE_DISCOVERY / len(candidates)))
    n_predictions -= shuffles.draw(candidates, n_predictions // 2)
    rises = {name: shuffles.rise(name) for name in candidates}
    finalists = sorted(rises, key=lambda name: -rises[name].mean - rises[name].margin / 2)[:N_FINALISTS]
    shuffles.draw(finalists, n_predictions)
    rises |= {name: shuffles.rise(name) for name in finalists}
    return dict(sorted(rises.items(), key=lambda item: -item[1].mean))


class Shuffles:
    """Gives rows the values of other rows in one column, and keeps each row's rises in loss."""

    def __init__(self, predictor: Predictor, sample: Sample, weight: Array, n_errors: float) -> None:
        """A margin is `n_errors` standard errors."""
        self._predictor, self._sample, self._weight, self._n_errors = predictor, sample, weight, n_errors
        self._random = np.random.default_rng(0)
        self._queue = self._random.permutation(len(weight))  # rows come again when all have had their turn
        self._draws: dict[str, list[tuple[Array, Array]]] = {}

    def draw(self, names: Sequence[str], n_predictions: int) -> int:
        """Gives how many predictions it took. A row that gets the value that it had needs none."""
        encoder = self._predictor.encoder
        n_draws = min(n_predictions // (len(names) + 1), MAX_DRAWS, MAX_CELLS // len(encoder.names))
        rows, self._queue = np.resize(self._queue, n_draws), np.roll(self._queue, -n_draws)
        donors = self._random.choice(len(self._weight), n_draws, p=self._weight / self._weight.sum())
        drawn = self._sample[rows]
        x = encoder.encode(drawn.columns)
        losses = self._losses(x, drawn.y)

        def shuffle(name: str) -> tuple[Array, int]:
            shuffled = encoder.reencode(x, drawn.columns | {name: self._sample.columns[name][donors]}, name)
            rises = np.zeros(n_draws)
            if len(changed := np.flatnonzero((shuffled != x).any(axis=1))):
                rises[changed] = self._losses(shuffled[changed], drawn.y[changed]) - losses[changed]
            return rises, len(changed)

        n_taken = n_draws
        for name, (rises, n_changed) in zip(names, in_threads(shuffle, names), strict=True):
            self._draws.setdefault(name, []).append((rows, rises))
            n_taken += n_changed
        return n_taken

    def rise(self, name: str) -> Rise:
        """Several shuffles of one row are one observation."""
        rows, rises = (np.concatenate(column) for column in zip(*self._draws[name], strict=True))
        distinct, places, counts = np.unique(rows, return_inverse=True, return_counts=True)
        by_row, weight = np.bincount(places, rises) / counts, self._weight[distinct] / self._weight[distinct].sum()
        mean = float(weight @ by_row)
        return Rise(mean, self._n_errors * float(np.linalg.norm(weight * (by_row - mean))), len(distinct))

    def _losses(self, x: Array, y: Array) -> Array:
        return self._predictor.scorer.losses(self._predictor.outputs(x), y)
