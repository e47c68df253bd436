"""The ONNX graph of a numpy function, so that scoring needs no scikit-learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from scipy.special import expit

_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.matmul: "MatMul",
    np.exp: "Exp",
    np.arcsinh: "Asinh",
    expit: "Sigmoid",
}


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for an array, and adds a node to the graph for each thing that is done to it."""

    def __init__(self, name: str, nodes: list[NodeProto]) -> None:
        self.name, self.nodes = name, nodes

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "Traced":
        return self.node(_OPERATORS[ufunc], *operands)

    def astype(self, dtype: type) -> "Traced":
        return self.node("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take(self, indices: Any, axis: int) -> "Traced":
        return self.node("Gather", self, indices, axis=axis)

    def node(self, operator: str, *operands: Any, **attributes: Any) -> "Traced":
        inputs = [self._traced(operand).name for operand in operands]
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return Traced(name, self.nodes)

    def _traced(self, value: Any) -> "Traced":
        if isinstance(value, Traced):
            return value
        return self.node("Constant", value=numpy_helper.from_array(np.asarray(value)))


def to_onnx(decision: Callable[[Any], Any], columns: int) -> bytes:
    """The graph of a function from rows of features to a decision for each."""
    result = decision(Traced("features", []))
    last = helper.make_node("Cast", [result.name], ["decision"], to=TensorProto.FLOAT)
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", columns])
    output = helper.make_tensor_value_info("decision", TensorProto.FLOAT, ["batch"])
    graph = helper.make_graph([*result.nodes, last], "psrvet", [features], [output])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
