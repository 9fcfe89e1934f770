"""From encoded rows to the graph's outputs: the counterpart of `Predictor.outputs` and `shape.forward`."""

import math

import numpy as np

from tercet.data_modules.columns.target import LARGEST_LOG, Target
from tercet.data_modules.table import Array
from tercet.export.graph import DOUBLE, PREDICTION, PROBABILITIES, STRING, Graph, Tensor
from tercet.trainers.predictor import Predictor
from tercet.trainers.shape import EMBEDDING_PARTS, Shape


def outputs_of(graph: Graph, predictor: Predictor, x: Tensor) -> Tensor:
    """(rows, d_out): the mean of the members' values or logits."""
    if scaling := predictor.scaling:
        x = (x - scaling.offset) / scaling.scale
        if scaling.soft_limit is not None:
            share = x / float(scaling.soft_limit)
            x = x / (share * share + 1.0).op("Sqrt")
    if steps := predictor.steps:
        d_encoded = len(predictor.encoder.names)
        d_plain = d_encoded - predictor.shape.n_embedded
        above = x.op("Gather", steps.columns, axis=1).op("Greater", steps.thresholds).op("Cast", to=DOUBLE)
        order = np.r_[:d_plain, d_encoded : d_encoded + len(steps.columns), d_plain:d_encoded]
        x = x.op("Concat", above, axis=1).op("Gather", order, axis=1)
    members = [_forward(predictor.shape, weights, x) for weights in predictor.weights.astype(np.float64)]
    return graph.op("Sum", *members) / float(len(members))


def add_results(graph: Graph, target: Target, outputs: Tensor, usable: Tensor) -> None:
    """A row that is not `usable` gets NaN, and an empty class."""
    if not target.classes:
        values = outputs.op("Min", LARGEST_LOG).op("Exp") if target.transform else outputs
        graph.output(PREDICTION, usable.where(values, math.nan).op("Squeeze", [1]), DOUBLE)
        return
    logits = outputs if target.d_out > 1 else outputs * [0.0, 1.0]
    chosen = usable.where(logits.op("ArgMax", axis=1), len(target.classes)).op("Squeeze", [1])
    graph.output(PREDICTION, chosen.pick(np.array([*target.classes, ""], dtype=object)), STRING)
    graph.output(PROBABILITIES, usable.where(logits.op("Softmax", axis=1), math.nan), DOUBLE, len(target.classes))


def _forward(shape: Shape, weights: Array, x: Tensor) -> Tensor:
    parts = shape.split(weights)
    if shape.n_embedded:
        n_plain = shape.d_in - shape.n_embedded
        frequency, phase, amplitude = (parts[name].ravel() for name in EMBEDDING_PARTS)
        repeated = x.op("Gather", np.arange(n_plain, shape.d_in).repeat(shape.n_frequencies), axis=1)
        embedded = (repeated * (2 * math.pi * frequency) + phase).cos() * amplitude
        x = x.op("Slice", [0], [n_plain], [1]).op("Concat", embedded, axis=1)
    for layer in range(len(shape.hidden) + 1):
        x = x @ parts[f"weight{layer}"]
        if shape.intercept:
            x = x + parts[f"bias{layer}"]
        if layer < len(shape.hidden):
            x = _activate(shape.activation, x)
    return x


def _activate(name: str, z: Tensor) -> Tensor:
    if name == "gelu":
        return z * 0.5 * (((z + z * z * z * 0.044715) * math.sqrt(2 / math.pi)).op("Tanh") + 1.0)
    return z.op({"relu": "Relu", "tanh": "Tanh"}[name])
