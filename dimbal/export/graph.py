"""Builds an ONNX graph from expressions that read like NumPy's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Runtimes from 2023 on read these. Later sets replace the operator for trees.
OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8
_ML_OPERATORS = {"LabelEncoder", "TreeEnsembleRegressor"}


class Unconvertible(Exception):
    """Why a model has no ONNX form, as a clause that follows "because"."""


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. In arithmetic, a plain float is float64 and a plain integer is int64."""

    graph: Graph
    name: str

    def op(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.op(operator, self, *others, **attributes)

    def astype(self, dtype: Any) -> Tensor:
        return self.op("Cast", to=_element_type(dtype))

    def take(self, positions: Any) -> Tensor:
        """Some columns. A single position, as in NumPy, drops the axis."""
        return self.op("Gather", positions, axis=1)

    def __add__(self, other: Any) -> Tensor:
        return self.op("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> Tensor:
        return self.op("MatMul", other)

    def __neg__(self) -> Tensor:
        return self.op("Neg")


@dataclass(eq=False)
class Graph:
    proto: onnx.GraphProto = field(default_factory=lambda: onnx.GraphProto(name="dimbal"))

    def input(self, name: str, dtype: Any) -> Tensor:
        self.proto.input.append(helper.make_tensor_value_info(name, _element_type(dtype), ["N", 1]))
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: Any) -> None:
        self.proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, _element_type(dtype), ["N"]))

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """The operator's first output. Inputs that are not tensors become constants."""
        names = [(one if isinstance(one, Tensor) else self._constant(one)).name for one in inputs]
        domain, output = "ai.onnx.ml" if operator in _ML_OPERATORS else "", self._new_name()
        self.proto.node.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return Tensor(self, output)

    def include(self, model: onnx.ModelProto, value: Tensor, output: int) -> Tensor:
        """One output of another model, whose only input is `value`."""
        inner = onnx.compose.add_prefix_graph(model.graph, f"{self._new_name()}/")
        self.proto.node.extend(
            [helper.make_node("Identity", [value.name], [inner.input[0].name]), *inner.node]
        )
        self.proto.initializer.extend(inner.initializer)
        return Tensor(self, inner.output[output].name)

    def to_model(self, **about: Any) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        return helper.make_model(self.proto, opset_imports=opsets, ir_version=_IR_VERSION, **about)

    def _constant(self, value: Any) -> Tensor:
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name := self._new_name()))
        return Tensor(self, name)

    def _new_name(self) -> str:
        return f"dimbal/{len(self.proto.node) + len(self.proto.initializer)}"


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=1) if parts[1:] else parts[0]


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
