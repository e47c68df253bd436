"""The one loop that trains the multi-view net, from scratch or further."""

import math
import os
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from psrvet.progress import progress_bar
from psrvet.training.checkpoint import Checkpoint, digest, has_fast_bfloat16
from psrvet.training.multiview.examples import Examples
from psrvet.training.multiview.net import MultiViewNet

_BATCH = 256
_WARM_UP = 0.05
_CHECKPOINT_STEPS = 1000
# Few of a survey's folds are pulsars, so a fold must be likelier by this much to pass.
_PASS = 0.8
_UNSURE = 0.03
_EASY_SHARE = 0.15


class Schedule(NamedTuple):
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
    settings = schedule._asdict() | {"data": digest(examples.labels, examples.views["numbers"])}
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
    batches = torch.arange(len(examples)).split(_BATCH)
    return torch.cat([net.embed(*_views(examples, rows, None)) for rows in batches])


@torch.no_grad()
def decisions(net: MultiViewNet, examples: Examples) -> np.ndarray:
    return net.decide(embeddings(net, examples)).numpy() if len(examples) else np.empty(0)


def hard_ones(net: MultiViewNet, rng: np.random.Generator, examples: Examples) -> Examples:
    """Every example that the net gets wrong or is unsure of, and a sample of the rest."""
    errors = np.abs(expit(decisions(net, examples)) - examples.labels)
    return examples.subset(rng.random(len(examples)) < np.maximum(errors / _UNSURE, _EASY_SHARE))


def calibrate(net: MultiViewNet, unseen: Examples) -> None:
    """Make the decision these examples' log likelihood ratio (Platt 1999), less the pass mark's."""
    from sklearn.linear_model import LogisticRegression

    platt = LogisticRegression(class_weight="balanced")
    platt.fit(decisions(net, unseen)[:, None], unseen.labels)
    net.head.weight.data *= platt.coef_.item()
    net.head.bias.data = platt.coef_.item() * net.head.bias.data + platt.intercept_.item() - _PASS


def _views(examples: Examples, rows: Tensor, device: torch.device | None) -> list[Tensor]:
    chosen = (torch.from_numpy(view).index_select(0, rows) for view in examples.views.values())
    return [view.to(device).float() for view in chosen]


def _rate(progress: float) -> float:
    return min(0.02 + progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
