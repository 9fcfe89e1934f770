"""From encoded rows to outputs: the counterpart of `Predictor.outputs` and of each kind of part."""

import math

import numpy as np

from tercet.data_modules.table import Array
from tercet.export.graph import FLOAT, INT32, Graph, Tensor
from tercet.export.own import own_outputs
from tercet.trainers.ensemble.forest import Forest
from tercet.trainers.own.part import OwnPart
from tercet.trainers.predictor import Networks, Predictor, View
from tercet.trainers.shape import EMBEDDING_PARTS, Shape


def outputs_of(graph: Graph, predictor: Predictor, x: Tensor) -> Tensor:
    """(rows, d_out): the blend of the members' values or logits."""
    rest = [x.columns(place, place + 1) for place in range(predictor.n_inputs, len(predictor.encoder.names))]
    x = x.columns(0, predictor.n_inputs) if rest else x
    if scaling := predictor.scaling:
        x = (x - scaling.offset) / scaling.scale
        if scaling.soft_limit is not None:
            share = x / float(scaling.soft_limit)
            x = x / (share * share + 1.0).op("Sqrt")
    members: list[Tensor] = []
    for part in predictor.parts:
        if isinstance(part, OwnPart):
            members.append(own_outputs(part, x))
        else:
            assert isinstance(part, Networks | Forest)
            members += _networks(part, x) if isinstance(part, Networks) else _forest(part, x)
    weighted = [member * weight for member, weight in zip(members, predictor.member_weights, strict=True)]
    outputs, target = graph.op("Sum", *weighted), predictor.target_scaling
    outputs = outputs * target.scale + target.offset if target else outputs
    outputs = rest[0] + rest[1] * outputs if predictor.forecast else outputs
    return outputs + rest[-1] if predictor.exposure_column else outputs


def _networks(networks: Networks, x: Tensor) -> list[Tensor]:
    inputs = _inputs(networks.view, x) if networks.view else x
    return [_forward(networks.shape, weights, inputs) for weights in networks.weights.astype(np.float64)]


def _inputs(view: View, x: Tensor) -> Tensor:
    chosen = x.op("Gather", view.columns, axis=1)
    above = chosen.op("Greater", view.thresholds).as_double()
    return (x.graph.op("Where", np.isnan(view.thresholds), chosen, above) - view.offset) * view.scale


def _forest(forest: Forest, x: Tensor) -> list[Tensor]:
    """By the same walk as in `Forest`, with all trees abreast. ONNX's own operator for trees gives only float32."""
    x = x.op("Cast", to=FLOAT)
    d_out = forest.start.shape[1]
    columns, children = forest.columns.astype(np.int32), forest.children.ravel().astype(np.int32)
    members = []
    for member, start in enumerate(forest.start):
        trees = np.flatnonzero(forest.places // d_out == member)
        nodes = x.repeated(forest.roots[trees].astype(np.int32))
        for _ in range(forest.depths[trees].max(initial=0)):
            above = x.op("GatherElements", nodes.pick(columns), axis=1).op("Greater", nodes.pick(forest.thresholds))
            nodes = (nodes + nodes + above.op("Cast", to=INT32)).pick(children)
        by_output = np.eye(d_out)[forest.places[trees] % d_out]
        members.append(nodes.pick(forest.values).as_double() @ by_output + start if len(trees) else x.repeated(start))
    return members


def _forward(shape: Shape, weights: Array, x: Tensor) -> Tensor:
    parts = shape.split(weights)
    if shape.n_embedded:
        n_plain = shape.d_in - shape.n_embedded
        frequency, phase, amplitude = (parts[name].ravel() for name in EMBEDDING_PARTS)
        repeated = x.op("Gather", np.arange(n_plain, shape.d_in).repeat(shape.n_frequencies), axis=1)
        embedded = (repeated * (2 * math.pi * frequency) + phase).cos() * amplitude
        x = x.columns(0, n_plain).op("Concat", embedded, axis=1)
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
