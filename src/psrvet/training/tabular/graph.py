"""A few lines of ONNX for each classifier, so that scoring needs no scikit-learn."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_TREES = "ai.onnx.ml"
_OPSETS = {"": 18, _TREES: 3}
_IR_VERSION = 8


class Graph:
    """Collects nodes. A value is known by its name; an array or number becomes a constant."""

    input = "features"

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Append a node and return the name of its result."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        result = f"{operator}_{len(self.nodes)}"
        domain = _TREES if operator.startswith("Tree") else ""
        self.nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return result

    def double(self, value: str) -> str:
        """Sums in double precision do not change with the size of the batch."""
        return self.add("Cast", value, to=TensorProto.DOUBLE)

    def affine(self, value: str, weights: np.ndarray, bias: Any) -> str:
        return self.add("Add", self.add("MatMul", value, weights), bias)

    def serialise(self, decision: str, columns: int) -> bytes:
        """The model whose output is `decision`, a column with one row for each candidate."""
        flat = self.add("Reshape", decision, np.array([-1], np.int64))
        last = helper.make_node("Cast", [flat], ["decision"], to=TensorProto.FLOAT)
        graph = helper.make_graph(
            [*self.nodes, last],
            "psrvet",
            [helper.make_tensor_value_info(self.input, TensorProto.FLOAT, ["batch", columns])],
            [helper.make_tensor_value_info("decision", TensorProto.FLOAT, ["batch"])],
            self.constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
