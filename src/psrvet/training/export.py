"""Turn a trained torch net into the ONNX graph that a model file holds."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn


def to_onnx(net: nn.Module, example_inputs: Mapping[str, Tensor], outputs: Sequence[str]) -> bytes:
    """The graph of `net(*example_inputs.values())` in evaluation mode, for any batch size.

    The first axis of every input is the batch. `net` itself is left as it was.
    """
    frozen = copy.deepcopy(net).cpu().eval().requires_grad_(False)
    # The tracer takes an axis of length 1 for a constant, so the example is given three rows.
    examples = [torch.cat([rows[:1].cpu()] * 3).contiguous() for rows in example_inputs.values()]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            frozen,
            tuple(examples),
            input_names=list(example_inputs),
            output_names=list(outputs),
            dynamic_shapes=[{0: torch.export.Dim("batch")}] * len(examples),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    values = (*model.graph.input, *model.graph.output, *model.graph.value_info)
    # The exporter's notes hold stack traces, with this machine's paths.
    for part in (model.graph, *model.graph.node, *model.graph.initializer, *values):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model.SerializeToString()
