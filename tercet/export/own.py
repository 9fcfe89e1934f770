"""A user's own model, as its framework's exporter writes it."""

import importlib.util
import logging
import warnings

import onnx

from tercet.errors import ConfigError
from tercet.export.graph import FLOAT, Tensor
from tercet.process import GLOBAL_SETTINGS
from tercet.trainers.own.part import OwnPart
from tercet.trainers.own.user_code import blamed_on

EXPORTERS = {"torch": "onnxscript", "tensorflow": "tf2onnx"}
OPSET = 18  # the oldest that PyTorch writes


def own_outputs(part: OwnPart, x: Tensor) -> Tensor:
    """In float32, because ONNX Runtime lacks many of a network's operators for doubles."""
    blueprint = part.shape.blueprint
    if not importlib.util.find_spec(exporter := EXPORTERS[blueprint.backend]):
        raise ConfigError(
            f'Exporting this model needs {exporter}. In the tercet checkout, run: pip install ".[onnx-own]"'
        )
    network = part.build("float32")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of every optional package that is absent
    with GLOBAL_SETTINGS, warnings.catch_warnings(action="ignore"), blamed_on(f"Exporting {blueprint.name}"):
        model = network.to_onnx(part.weights[0], OPSET)
        onnx.checker.check_model(model)  # tf2onnx only logs an operation that it cannot convert
    return x.graph.embed(model, x.op("Cast", to=FLOAT)).as_double()
