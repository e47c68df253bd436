"""The multi-view net, and the examples that it has been adapted to, inside a model file."""

from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from safetensors import SafetensorError

from psrvet.errors import ModelError
from psrvet.folds.views import SETTINGS, SHAPES
from psrvet.models.model import GRAPH, Model
from psrvet.training.checkpoint import weights_of
from psrvet.training.export import to_onnx
from psrvet.training.multiview.examples import Examples
from psrvet.training.multiview.net import MultiViewNet

METHOD = "multiview"

_WEIGHTS = "weights.safetensors"
_MEMORY = "memory.safetensors"


def pack(net: MultiViewNet, memory: Examples | None = None, **description: Any) -> Model:
    example = {name: torch.zeros(1, *shape) for name, shape in SHAPES.items()}
    members = {
        GRAPH: to_onnx(net, example, ["decision", "novelty"]),
        _WEIGHTS: safetensors.torch.save(weights_of(net)),
    }
    if memory is not None:
        members[_MEMORY] = safetensors.numpy.save({**memory.views, "labels": memory.labels})
    return Model(method=METHOD, inputs=SETTINGS, members=members, **description)


def unpack(model: Model) -> tuple[MultiViewNet, Examples]:
    """The net, ready to train further, and its memory."""
    if model.method != METHOD:
        raise ModelError(f"{model.name}: only {METHOD} models adapt; train {model.method} again")
    try:
        net = MultiViewNet()
        net.load_state_dict(safetensors.torch.load(model.members[_WEIGHTS]))
        if _MEMORY not in model.members:
            return net.eval(), Examples.join()
        stored = safetensors.numpy.load(model.members[_MEMORY])
        memory = Examples({name: stored[name] for name in SHAPES}, np.ravel(stored["labels"]))
        return net.eval(), Examples.join(memory)
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise ModelError(f"{model.name}: its training weights are damaged ({error})") from None
