"""Permutation importance: how far the loss rises when one column of the table is shuffled among the rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from tercet.data_modules.table import Array, Values
from tercet.trainers.predictor import Predictor

# The work is counted in multiplications, not timed, so that a report is the same each time. This is about 0.4 s.
BUDGET = 8e9
COST_OF_INPUT = 60
MIN_ROWS, MAX_ROWS = 100, 2000
MAX_COLUMNS = 200


def permutation_importance(
    predictor: Predictor, columns: Mapping[str, Values], y: Array, candidates: Sequence[str]
) -> tuple[dict[str, float], int]:
    """The rise for as many candidates as the budget allows, largest first, and how many rows were used."""
    random = np.random.default_rng(0)
    n_passes = int(BUDGET / (sum(part.cost for part in predictor.parts) + COST_OF_INPUT * len(predictor.encoder.names)))
    candidates = candidates[: max(min(n_passes // MIN_ROWS - 1, MAX_COLUMNS), 0)]
    if len(candidates) < 2:
        return {}, 0
    # Rows are repeated if there are few, which gives each of them several shuffles.
    rows = np.resize(random.permutation(len(y)), min(n_passes // (len(candidates) + 1), MAX_ROWS))
    columns = {name: values[rows] for name, values in columns.items()}
    x = predictor.encoder.encode(columns)

    def loss(x: Array) -> float:
        return predictor.scorer.score([(predictor.outputs(x), y[rows], None)], ["loss"])["loss"]

    with threadpool_limits(1):  # on a busy machine, threads make these small products ten times slower
        whole, order, rises = loss(x), random.permutation(len(rows)), {}
        for name in candidates:
            rises[name] = loss(predictor.encoder.reencode(x, {**columns, name: columns[name][order]}, name)) - whole
    return dict(sorted(rises.items(), key=lambda item: -item[1])), min(len(rows), len(y))
