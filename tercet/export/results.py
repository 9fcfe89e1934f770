"""From outputs to what the graph gives: predictions, and for classes their probabilities."""

import math

import numpy as np

from tercet.data_modules.columns.target import LARGEST_LOG, Target
from tercet.export.graph import DOUBLE, PREDICTION, PROBABILITIES, STRING, Graph, Tensor


def add_results(graph: Graph, target: Target, outputs: Tensor, usable: Tensor) -> None:
    """A row that is not `usable` gets NaN, and an empty class."""
    if not target.classes:
        values = outputs.op("Min", LARGEST_LOG).op("Exp") if target.outputs_are_logarithms else outputs
        graph.output(PREDICTION, usable.where(values, math.nan).op("Squeeze", [1]), DOUBLE)
        return
    logits = outputs if target.d_out > 1 else outputs * [0.0, 1.0]
    probabilities, chosen = logits.op("Softmax", axis=1), logits.op("ArgMax", axis=1)
    if target.threshold != 0.5:
        is_positive = probabilities.columns(target.positive, target.positive + 1).op("GreaterOrEqual", target.threshold)
        chosen = is_positive.where(target.positive, 1 - target.positive)
    chosen = usable.where(chosen, len(target.classes)).op("Squeeze", [1])
    graph.output(PREDICTION, chosen.pick(np.array([*target.classes, ""], dtype=object)), STRING)
    graph.output(PROBABILITIES, usable.where(probabilities, math.nan), DOUBLE, len(target.classes))
