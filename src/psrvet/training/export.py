"""Turn a trained torch net into the ONNX graph that a model file holds."""

import copy
import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn


def to_onnx(net: nn.Module, example_inputs: Mapping[str, Tensor], outputs: Sequence[str]) -> bytes:
    """The graph of `net(*example_inputs.values())` in evaluation mode, for any batch size.

    The first axis of every input is the batch. `net` itself is left as it was.
    """
    frozen = copy.deepcopy(net).cpu().eval().requires_grad_(False)
    # The tracer takes an axis of length 1 for a constant, so the example is given three rows.
    examples = tuple(
        torch.cat([example[:1].cpu()] * 3).contiguous() for example in example_inputs.values()
    )
    batch = torch.export.Dim("batch")
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                frozen,
                examples,
                input_names=list(example_inputs),
                output_names=list(outputs),
                dynamic_shapes=[{0: batch}] * len(examples),
                opset_version=18,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    model = program.model_proto
    _forget_origin(model.graph)
    return model.SerializeToString()


def _forget_origin(graph: onnx.GraphProto) -> None:
    """Drop the exporter's notes, which hold stack traces with this machine's paths."""
    parts: Iterable = (
        graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer
    )  # fmt: skip
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
