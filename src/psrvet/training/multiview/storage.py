"""The multi-view net, inside a model file, and beside it the examples that it was adapted to."""

from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from safetensors import SafetensorError

from psrvet.errors import ModelError
from psrvet.folds.views import shapes
from psrvet.models.file import load_companion
from psrvet.models.model import GRAPH, Model
from psrvet.training.checkpoint import weights_of
from psrvet.training.export import to_onnx
from psrvet.training.multiview.examples import Examples
from psrvet.training.multiview.net import MultiViewNet

METHOD = "multiview"
_WEIGHTS = "weights.safetensors"
# Where the first release kept those examples.
_MEMORY = "memory.safetensors"


def pack(net: MultiViewNet, memory: Examples | None = None, **description: Any) -> Model:
    example = {name: torch.zeros(1, *shape) for name, shape in shapes(net.settings).items()}
    graph = to_onnx(net, example, ["decision", "novelty", "log_odds"][: 3 if net.blocks else 2])
    members = {GRAPH: graph, _WEIGHTS: safetensors.torch.save(weights_of(net))}
    private = {**memory.views, "labels": memory.labels} if memory else None
    return Model(
        method=METHOD, inputs=net.settings, members=members, private=private, **description
    )


def unpack(model: Model) -> tuple[MultiViewNet, Examples]:
    """The net, ready to train further, and its memory."""
    if model.method != METHOD:
        raise ModelError(f"{model.name}: only {METHOD} models adapt; train {model.method} again")
    stored = model.private or load_companion(model)
    try:
        weights = safetensors.torch.load(model.members[_WEIGHTS])
        net = MultiViewNet(model.inputs, blocks=sum(".out." in name for name in weights))
        net.load_state_dict(weights)
        if _MEMORY in model.members:
            stored = safetensors.numpy.load(model.members[_MEMORY])
        if not stored:
            return net.eval(), Examples.join()
        views = {name: stored[name].astype(np.float16) for name in shapes(model.inputs)}
        return net.eval(), Examples(views, np.ravel(stored["labels"]).astype(np.float32))
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise ModelError(f"{model.name}: its training weights are damaged ({error})") from None
