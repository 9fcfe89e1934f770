"""Builds an ONNX graph from expressions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import FunctionProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, compose, helper, numpy_helper

DOUBLE, FLOAT, STRING = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.STRING
INT32, INT64 = TensorProto.INT32, TensorProto.INT64
PREDICTION, PROBABILITIES = "prediction", "probabilities"
ML, RUNTIME = "ai.onnx.ml", "com.microsoft"
# Old enough for the runtimes in use, whatever the installed onnx package would choose.
OPSETS, IR_VERSION = {"": 17, ML: 3, RUNTIME: 1}, 8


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

    def repeated(self, row: Any) -> "Tensor":
        """The same 1-D `row` for each row of this tensor."""
        return self.graph.op("Expand", row, self.op("Shape", end=1).op("Concat", [len(row)], axis=0))

    def columns(self, start: int, end: int) -> "Tensor":
        return self.op("Slice", [start], [end], [1])

    def lowered(self) -> "Tensor":
        """Only the C locale is on every machine, and it lowers only ASCII."""
        return self.op("StringNormalizer", case_change_action="LOWER", is_case_sensitive=1, locale="C")

    def unique(self, n_results: int) -> list["Tensor"]:
        """The first of: the distinct values, their first places, each value's place among them, and their counts."""
        return self.graph.results("Unique", n_results, self)

    def modulo(self, divisor: float) -> "Tensor":
        return self - (self / divisor).op("Floor") * divisor

    def look_up(self, keys: Sequence[Any], values: Sequence[Any], default: Any) -> "Tensor":
        """Keys, and values, are either strings or whole numbers."""
        if not len(keys):
            return self.graph.op("Expand", default, self.op("Shape"))
        key_kind, value_kind = ("string" if isinstance(one, str | bytes) else "int64" for one in (keys[0], default))
        attributes = {f"keys_{key_kind}s": keys, f"values_{value_kind}s": values, f"default_{value_kind}": default}
        return self.op("LabelEncoder", domain=ML, **attributes)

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
        self._opsets = dict(OPSETS)
        self._functions: list[FunctionProto] = []
        self._declared: list[ValueInfoProto] = []

    def input(self, column: str, kind: int, description: str) -> Tensor:
        name = self._new_name(column) if column in (PREDICTION, PROBABILITIES) else column
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows"], description))
        return Tensor(self, name)

    def output(self, name: str, tensor: Tensor, kind: int, *widths: int) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *widths]))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Tensor:
        """An input that is no Tensor becomes a constant: Python's floats as double, its integers as int64."""
        return self.results(kind, 1, *inputs, **attributes)[0]

    def results(self, kind: str, n_results: int, *inputs: Any, **attributes: Any) -> list[Tensor]:
        names = [item.name if isinstance(item, Tensor) else self._constant(np.asarray(item)) for item in inputs]
        results = [self._new_name(f"{kind}_{len(self._nodes)}") for _ in range(n_results)]
        self._nodes.append(helper.make_node(kind, names, results, **attributes))
        return [Tensor(self, result) for result in results]

    def declare(self, tensor: Tensor, kind: int, n_axes: int) -> None:
        """ONNX cannot infer the result of an operator that only its runtime knows."""
        self._declared.append(helper.make_tensor_value_info(tensor.name, kind, [None] * n_axes))

    def embed(self, model: ModelProto, x: Tensor) -> Tensor:
        """The one output of another model. The whole graph then takes that model's operator sets."""
        inner = compose.add_prefix_graph(model.graph, self._new_name("own") + "/")
        self._nodes += [helper.make_node("Identity", [x.name], [inner.input[0].name]), *inner.node]
        self._constants |= {(constant.name,): constant for constant in inner.initializer}
        self._opsets |= {opset.domain: max(opset.version, OPSETS.get(opset.domain, 1)) for opset in model.opset_import}
        self._functions += model.functions
        return Tensor(self, inner.output[0].name)

    def serialized(self, version: str, facts: Mapping[str, str]) -> bytes:
        domains = {node.domain for node in self._nodes}
        model = helper.make_model(
            helper.make_graph(
                self._nodes,
                "tercet",
                self._inputs,
                self._outputs,
                list(self._constants.values()),
                value_info=self._declared,
            ),
            opset_imports=[helper.make_opsetid(*opset) for opset in self._opsets.items() if opset[0] in domains],
            functions=self._functions,
            ir_version=IR_VERSION,
            producer_name="tercet",
            producer_version=version,
        )
        helper.set_model_props(model, dict(facts))
        return bytes(model.SerializeToString())

    def _constant(self, array: np.ndarray[Any, Any]) -> str:
        key = (array.dtype, array.shape, repr(array.tolist()) if array.dtype == object else array.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, self._new_name(f"constant_{len(self._constants)}"))
        return self._constants[key].name

    def _new_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
