"""Choose the device, and save and resume a training run without pickling anything."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from psrvet.errors import TrainingError, UsageError
from psrvet.output import write_bytes

FORMAT_VERSION = 1
_FAULTS = (SafetensorError, OSError, LookupError, ValueError, TypeError, RuntimeError)

Part = nn.Module | Optimizer | np.random.Generator


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the first CUDA GPU if there is one, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.lower().partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise UsageError(f"the device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if int(index or 0) >= torch.cuda.device_count():
        raise UsageError(f"there is no GPU {name!r} on this machine; use --device cpu")
    return torch.device("cuda", int(index or 0))


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated, bfloat16 is slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def digest(*arrays: np.ndarray) -> str:
    """A short name for training data, to put among a checkpoint's settings."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(f"{array.dtype}{array.shape}".encode())
        hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()[:16]


def weights_of(net: nn.Module, prefix: str = "") -> dict[str, Tensor]:
    """A net's state in the form that safetensors takes."""
    return {prefix + name: _plain(tensor) for name, tensor in net.state_dict().items()}


@dataclass
class Checkpoint:
    """One file holding named nets, optimisers and random generators, and torch's global one.

    `settings` (JSON values) must name all that decides the run, a `digest` of its data included.
    Learning rates are not saved: set them from the step. With no `path` nothing is kept.
    """

    path: str | os.PathLike[str] | None
    settings: Mapping[str, Any]
    parts: Mapping[str, Part]
    notes: dict[str, Any] = field(default_factory=dict)
    """JSON values that are saved and restored with the rest, such as a history of losses."""

    def save(self, step: int) -> None:
        if self.path is None:
            return
        tensors = {"torch": torch.get_rng_state()}
        numpy_states = {}
        for name, part in self.parts.items():
            if isinstance(part, nn.Module):
                tensors |= weights_of(part, f"{name}/")
            elif isinstance(part, Optimizer):
                for index, state in part.state_dict()["state"].items():
                    tensors |= {f"{name}/{index}/{k}": _plain(v) for k, v in state.items()}
            else:
                numpy_states[name] = part.bit_generator.state
        description = {
            "format_version": FORMAT_VERSION,
            "step": step,
            "settings": dict(self.settings),
            "numpy": numpy_states,
            "notes": self.notes,
        }
        write_bytes(self.path, save(tensors, {"psrvet": json.dumps(description)}))

    def resume(self) -> int:
        """Restore every part and return the saved step; 0 if nothing has been saved."""
        if self.path is None or not Path(self.path).exists():
            return 0
        try:
            with safe_open(self.path, "pt") as file:
                description = json.loads((file.metadata() or {})["psrvet"])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if description["format_version"] > FORMAT_VERSION:
                raise ValueError("written by a newer psrvet")
            saved, wanted = description["settings"], json.loads(json.dumps(dict(self.settings)))
            if changed := [key for key in saved | wanted if saved.get(key) != wanted.get(key)]:
                raise ValueError(f"made by a run with other {', '.join(changed)}")
            torch.set_rng_state(tensors["torch"])
            for name, part in self.parts.items():
                _restore(part, weights_under(name, tensors), description["numpy"].get(name))
            self.notes.update(description["notes"])
            return int(description["step"])
        except _FAULTS as error:
            raise TrainingError(
                f"{self.path}: not a usable checkpoint ({error}); delete it to start again"
            ) from None


def _plain(tensor: Tensor) -> Tensor:
    return tensor.detach().cpu().clone(memory_format=torch.contiguous_format)


def weights_under(name: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names begin `name/`, without that beginning."""
    prefix = f"{name}/"
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _restore(part: Part, tensors: dict[str, Tensor], numpy_state: Any) -> None:
    if isinstance(part, nn.Module):
        part.load_state_dict(tensors)
    elif isinstance(part, Optimizer):
        parameters = [p for group in part.param_groups for p in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            index, _, name = key.partition("/")
            parameter = parameters[int(index)]
            if tensor.shape == parameter.shape and name != "step":
                # Fused optimisers walk memory in order, so moments need their weight's layout.
                tensor = torch.empty_like(parameter).copy_(tensor)
            state.setdefault(int(index), {})[name] = tensor
        part.load_state_dict({**part.state_dict(), "state": state})
    else:
        part.bit_generator.state = numpy_state
