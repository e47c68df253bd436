"""The one loop that trains the multi-view net, from scratch or further."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from psrvet.progress import progress_bar
from psrvet.training.checkpoint import Checkpoint, digest, has_fast_bfloat16
from psrvet.training.multiview.examples import Examples
from psrvet.training.multiview.net import MultiViewNet

_BATCH = 256
_WARM_UP = 0.05
_CHECKPOINT_STEPS = 1000


@dataclass(frozen=True)
class Schedule:
    epochs: float
    learning_rate: float
    weight_decay: float
    seed: int


def fit(
    net: MultiViewNet,
    examples: Examples,
    schedule: Schedule,
    *,
    device: torch.device | None = None,
    checkpoint_path: str | os.PathLike[str] | None = None,
) -> None:
    """Train in place, and end on the CPU."""
    device = device or torch.device("cpu")
    # Easy examples leave gradients so small that they are denormal, which slows a CPU tenfold.
    torch.set_flush_denormal(True)
    net.to(device).train()
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=schedule.weight_decay, fused=True)
    rng = np.random.default_rng(schedule.seed)
    settings = asdict(schedule) | {"data": digest(examples.labels, examples.views["numbers"])}
    checkpoint = Checkpoint(checkpoint_path, settings, {"net": net, "adam": optimiser, "rng": rng})
    steps = math.ceil(schedule.epochs * len(examples) / _BATCH)
    first = checkpoint.resume()
    wanted = torch.from_numpy(examples.labels)
    with progress_bar("Training", steps) as advance:
        advance(first)
        for step in range(first, steps):
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * _rate(step / steps)
            rows = torch.from_numpy(rng.integers(len(examples), size=_BATCH))
            subints, *others = _views(examples, rows, device)
            # A fold run backwards in time is as much a pulsar.
            with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
                embedding = net.embed(subints.flip(1) if step % 2 else subints, *others)
            decision = net.decide(embedding.float())
            loss = binary_cross_entropy_with_logits(decision, wanted[rows].to(device))
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            optimiser.step()
            advance(1)
            if (step + 1) % _CHECKPOINT_STEPS == 0:
                checkpoint.save(step + 1)
    torch.set_flush_denormal(False)
    net.cpu().eval()


@torch.no_grad()
def embeddings(net: MultiViewNet, examples: Examples) -> Tensor:
    net.eval()
    return torch.cat([net.embed(*views) for views in _in_order(examples)])


@torch.no_grad()
def decisions(net: MultiViewNet, examples: Examples) -> np.ndarray:
    return net.decide(embeddings(net, examples)).numpy() if len(examples) else np.empty(0)


def _in_order(examples: Examples) -> Iterator[list[Tensor]]:
    for rows in torch.arange(len(examples)).split(_BATCH):
        yield _views(examples, rows, None)


def _views(examples: Examples, rows: Tensor, device: torch.device | None) -> list[Tensor]:
    chosen = (torch.from_numpy(view).index_select(0, rows) for view in examples.views.values())
    return [view.to(device).float() for view in chosen]


def _rate(progress: float) -> float:
    return min(0.02 + progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
