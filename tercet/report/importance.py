"""Permutation importance: how far the loss rises when one column of the table is shuffled among the rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from tercet.data_modules.table import Array, Values
from tercet.trainers.predictor import Predictor

# The work is counted in multiplications, not timed, so that a report is the same each time. This is about 0.4 s.
BUDGET = 8e9
COST_OF_FREQUENCY, COST_OF_INPUT = 300, 60
MIN_ROWS, MAX_ROWS = 100, 2000
MAX_COLUMNS = 200


def permutation_importance(
    predictor: Predictor, columns: Mapping[str, Values], y: Array, candidates: Sequence[str]
) -> tuple[dict[str, float], int]:
    """The rise for as many candidates as the budget allows, largest first, and how many rows were used."""
    shape, random = predictor.shape, np.random.default_rng(0)
    per_member = shape.n_weights + COST_OF_FREQUENCY * shape.n_embedded * shape.n_frequencies
    n_passes = int(BUDGET / (len(predictor.weights) * per_member + COST_OF_INPUT * shape.d_in))
    candidates = candidates[: max(min(n_passes // MIN_ROWS - 1, MAX_COLUMNS), 0)]
    if len(candidates) < 2:
        return {}, 0
    # Rows are repeated if there are few, which gives each of them several shuffles.
    rows = np.resize(random.permutation(len(y)), min(n_passes // (len(candidates) + 1), MAX_ROWS))
    x = predictor.encoder.encode({name: values[rows] for name, values in columns.items()})
    spans: dict[str, list[int]] = {}
    for feature, span in predictor.encoder.spans:
        spans.setdefault(feature.column, []).extend(range(span.start, span.stop))

    def loss() -> float:
        return predictor.scorer.score([(predictor.outputs(x), y[rows], None)], ["loss"])["loss"]

    with threadpool_limits(1):  # on a busy machine, threads make these small products ten times slower
        whole, order, rises = loss(), random.permutation(len(rows)), {}
        for name in candidates:
            own = x[:, spans[name]]
            x[:, spans[name]] = own[order]
            rises[name] = loss() - whole
            x[:, spans[name]] = own
    return dict(sorted(rises.items(), key=lambda item: -item[1])), min(len(rows), len(y))
