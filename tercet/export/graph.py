"""Builds an ONNX graph from expressions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

DOUBLE, STRING = TensorProto.DOUBLE, TensorProto.STRING
PREDICTION, PROBABILITIES = "prediction", "probabilities"
ML = "ai.onnx.ml"
# Old enough for the runtimes in use, whatever the installed onnx package would choose.
OPSETS, IR_VERSION = {"": 17, ML: 3}, 8


@dataclass(frozen=True)
class Tensor:
    graph: "Graph"
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.op("MatMul", other)

    def where(self, then: Any, otherwise: Any) -> "Tensor":
        return self.op("Where", then, otherwise)

    def pick(self, table: Any) -> "Tensor":
        """The table's entries at these positions."""
        return self.graph.op("Gather", table, self)

    def with_axis(self) -> "Tensor":
        return self.op("Unsqueeze", [-1])

    def as_double(self) -> "Tensor":
        return self.op("Cast", to=DOUBLE)

    def cos(self) -> "Tensor":
        """ONNX Runtime has a sine for doubles, but only its latest versions have a cosine."""
        return (self + np.pi / 2).op("Sin")


class Graph:
    def __init__(self, columns: Sequence[str]) -> None:
        self._taken = {*columns, PREDICTION, PROBABILITIES}
        self._nodes: list[NodeProto] = []
        self._constants: dict[tuple[Any, ...], TensorProto] = {}
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, column: str, kind: int, description: str) -> Tensor:
        name = self._new_name(column) if column in (PREDICTION, PROBABILITIES) else column
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows"], description))
        return Tensor(self, name)

    def output(self, name: str, tensor: Tensor, kind: int, *widths: int) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *widths]))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Tensor:
        """An input that is no Tensor becomes a constant: Python's floats as double, its integers as int64."""
        names = [of.name if isinstance(of, Tensor) else self._constant(np.asarray(of)) for of in inputs]
        result = self._new_name(f"{kind}_{len(self._nodes)}")
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return Tensor(self, result)

    def serialized(self, version: str, facts: Mapping[str, str]) -> bytes:
        model = helper.make_model(
            helper.make_graph(self._nodes, "tercet", self._inputs, self._outputs, list(self._constants.values())),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="tercet",
            producer_version=version,
        )
        helper.set_model_props(model, dict(facts))
        return bytes(model.SerializeToString())

    def _constant(self, array: np.ndarray[Any, Any]) -> str:
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, self._new_name(f"constant_{len(self._constants)}"))
        return self._constants[key].name

    def _new_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
