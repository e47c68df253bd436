"""The one loop that trains the multi-view net, from scratch or further."""

import math
import os
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from psrvet.progress import progress_bar
from psrvet.training.checkpoint import Checkpoint, digest, has_fast_bfloat16
from psrvet.training.multiview.examples import Examples
from psrvet.training.multiview.net import MultiViewNet

CPU = torch.device("cpu")
_BATCH, _LARGEST_BATCH = 256, 1024
_WARM_UP = 0.05
_CHECKPOINT_STEPS = 1000
# Few of a survey's folds are pulsars, so a fold must be likelier by this much to pass.
_PASS = 0.6
_UNSURE = 0.03
_EASY_SHARE = 0.15


class Schedule(NamedTuple):
    epochs: float
    learning_rate: float
    weight_decay: float
    muon: bool = False
    """Learns from random weights in far fewer steps than AdamW, which is the gentler."""


class Muon(torch.optim.Optimizer):
    """Jordan et al. 2024. Torch's own works in bfloat16, which is very slow on most CPUs."""

    @torch.no_grad()
    def step(self, closure: object = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 0.05)
            update = _orthogonalised(matrix.grad.lerp(momentum, 0.95))
            matrix *= 1 - group["lr"] * group["weight_decay"]
            # As large a step as AdamW takes, so that one rate serves both.
            matrix -= group["lr"] * 0.2 * max(matrix.shape) ** 0.5 * update


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With every singular value near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def fit(
    net: MultiViewNet,
    examples: Examples,
    schedule: Schedule,
    seed: int,
    device: torch.device = CPU,
    checkpoint_path: str | os.PathLike[str] | None = None,
) -> None:
    """Train in place, and end on the CPU."""
    # Easy examples leave gradients so small that they are denormal, which slows a CPU tenfold.
    torch.set_flush_denormal(True)
    optimisers = _optimisers(net.to(device).train(), schedule)
    data = digest(examples.labels, examples.views["numbers"])
    settings = schedule._asdict() | {"seed": seed, "data": data}
    checkpoint = Checkpoint(checkpoint_path, settings, {"net": net, **optimisers})
    batches, first = _batches(len(examples), schedule.epochs, seed), checkpoint.resume()
    with progress_bar("Training", len(batches)) as advance:
        advance(first)
        for step, rows in enumerate(batches[first:], first):
            batch = examples.subset(rows)
            subints, *others = (view.to(device) for view in _tensors(batch))
            # A fold run backwards in time is as much a pulsar.
            with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
                embedding = net.embed(subints.flip(1) if step % 2 else subints, *others)
            wanted = torch.from_numpy(batch.labels).to(device)
            net.zero_grad()
            binary_cross_entropy_with_logits(net.decide(embedding.float()), wanted).backward()
            nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            done = step / len(batches)
            rate = min(0.02 + done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
            for optimiser in optimisers.values():
                optimiser.param_groups[0]["lr"] = schedule.learning_rate * rate
                optimiser.step()
            advance(1)
            if (step + 1) % _CHECKPOINT_STEPS == 0:
                checkpoint.save(step + 1)
    torch.set_flush_denormal(False)
    net.cpu().eval()


def _optimisers(net: MultiViewNet, schedule: Schedule) -> dict[str, torch.optim.Optimizer]:
    adam = partial(torch.optim.AdamW, weight_decay=schedule.weight_decay, fused=True)
    if not schedule.muon:
        return {"adam": adam(net.parameters())}
    matrices = [weights for weights in net.parameters() if weights.squeeze().ndim == 2]
    vectors = [weights for weights in net.parameters() if weights.squeeze().ndim < 2]
    return {"adam": adam(vectors), "muon": Muon(matrices, {"weight_decay": schedule.weight_decay})}


def _batches(count: int, epochs: float, seed: int) -> list[np.ndarray]:
    """The rows of each step. A large set takes larger batches."""
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(count) for _ in range(math.ceil(epochs))])
    order = order[: math.ceil(epochs * count)]
    size = np.clip(count // 100, _BATCH, _LARGEST_BATCH)
    return np.array_split(order, math.ceil(len(order) / size))


def _tensors(examples: Examples) -> list[Tensor]:
    return [torch.from_numpy(view).float() for view in examples.views.values()]


@torch.no_grad()
def embeddings(net: MultiViewNet, examples: Examples) -> Tensor:
    net.eval()
    batches = (slice(start, start + _BATCH) for start in range(0, len(examples), _BATCH))
    return torch.cat([net.embed(*_tensors(examples.subset(rows))) for rows in batches])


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

    net.learn_familiar(embeddings(net, unseen))
    platt = LogisticRegression(class_weight="balanced")
    platt.fit(decisions(net, unseen)[:, None], unseen.labels)
    net.head.weight.data *= platt.coef_.item()
    net.head.bias.data = platt.coef_.item() * net.head.bias.data + platt.intercept_.item() - _PASS
