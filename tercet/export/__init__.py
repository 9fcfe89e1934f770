"""A model as an ONNX file, from the table's own columns to the prediction, in float64."""

import json
from pathlib import Path

from tercet.errors import StorageError
from tercet.export.columns import encode
from tercet.export.graph import Graph
from tercet.export.parts import outputs_of
from tercet.export.results import add_results
from tercet.storage.folder import write_file
from tercet.trainers.predictor import Networks, Predictor
from tercet.version import __version__

MAX_BYTES = 2_000_000_000  # protobuf's limit, less some room for the graph


def export_onnx(predictor: Predictor, path: Path) -> None:
    if path.suffix.lower() != ".onnx":
        raise StorageError(f"The name of an exported model must end in .onnx, and {path} does not.")
    if 8 * (n_weights := sum(part.weights.size for part in predictor.parts if isinstance(part, Networks))) > MAX_BYTES:
        raise StorageError(f"The model has {n_weights:,} weights, more than one ONNX file can hold.")
    graph, target = Graph(predictor.encoder.columns), predictor.scorer.target
    x, usable = encode(graph, predictor)
    add_results(graph, target, outputs_of(graph, predictor, x), usable)
    facts = {"target": target.column, "classes": json.dumps(target.classes, ensure_ascii=False)}
    if target.is_binary:
        facts |= {"positive": target.classes[target.positive], "threshold": repr(target.threshold)}
    write_file(path, graph.serialized(__version__, facts))
