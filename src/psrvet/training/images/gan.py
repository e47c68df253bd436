"""The one GAN trainer, for the plain and the conditional DCGAN."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from psrvet.drawing.sample_sheets import write_sheet
from psrvet.training.images.data import BLOCK, Dataset, draw
from psrvet.training.images.nets import LATENT_SIZE, Discriminator, Generator, initialise
from psrvet.training.images.runtime import History, Run, adam, descend

BATCH, PAPER_BATCH = 32, 128
INSTANCE_NOISE = 0.2
COLLAPSED_BELOW = 0.25
_DIVERSITY_SAMPLE = 64
_BATCH_NORM_SAMPLE = 256

log = logging.getLogger(__name__)


class Gan:
    """Two nets that learn from batches drawn equally from the datasets."""

    def __init__(self, datasets: Sequence[Dataset], run: Run, conditions: int = 0) -> None:
        shape = (datasets[0].stack.shape[-1], run.channels, conditions)
        self.generator, self.discriminator = Generator(*shape), Discriminator(*shape)
        start = torch.Generator().manual_seed(run.random_state)
        for net in (self.generator, self.discriminator):
            initialise(net, start)
            run.install(net)
        self.generator_adam = adam(self.generator, momentum=0.5)
        self.discriminator_adam = adam(self.discriminator, momentum=0.5)
        self.datasets, self.run, self.rng = datasets, run, np.random.default_rng(run.random_state)

    def train(self, name: str, probe: Callable[[Discriminator], float] | None = None) -> Self:
        """Its `history` has the diversity at each checkpoint, and any probe's figure."""

        def inspect(_: History, sheet: str | None) -> dict[str, float]:
            self._evaluation_mode()
            found = {"diversity": self._least_diversity(sheet)}
            return found | ({"probe": probe(self.discriminator)} if probe else {})

        names = ("generator", "discriminator", "generator_adam", "discriminator_adam", "rng")
        parts = {part: getattr(self, part) for part in names}
        self.history = self.run.train(name, self.datasets, parts, self.step, inspect)
        self._evaluation_mode()
        last = self.history[-1]["diversity"] if self.history else 1
        self.collapsed = last < COLLAPSED_BELOW
        if self.collapsed:
            log.warning(
                f"{name}: the generator has collapsed (its plots differ {last:.2f} times as much "
                "as real ones); train for more steps or with another seed"
            )
        return self

    def step(self) -> dict[str, Tensor]:
        """Update the discriminator, then the generator, and return their losses."""
        count = PAPER_BATCH if self.run.as_published else BATCH
        real, condition, noise = self.batch(count, self.rng)
        with self.run.mixed_precision():
            fake = self.generator.train()(noise, condition)
        on_real, on_fake = self._judge(real, condition), self._judge(fake.detach(), condition)
        loss = softplus(-on_real).mean() + softplus(on_fake).mean()
        losses = {"discriminator_loss": descend(self.discriminator_adam, loss)}

        # Frozen, the discriminator passes the gradient back without working out its own.
        self.discriminator.requires_grad_(False)
        on_fake = self._judge(fake, condition)
        # The paper's loss is log(1 - D(G(z))), whose gradient fades when the generator is losing.
        loss = -softplus(on_fake) if self.run.as_published else softplus(-on_fake)
        losses["generator_loss"] = descend(self.generator_adam, loss.mean())
        self.discriminator.requires_grad_(True)
        return losses

    def batch(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Real plots, their conditions, and noise for the generator."""
        plots, conditions = draw(self.datasets, count, rng)
        # They are mirrored at random, so that a few hundred are not learnt by heart.
        for axis in () if self.run.as_published else (1, 2):
            plots = np.where(rng.random((count, 1, 1)) < 0.5, np.flip(plots, axis), plots)
        real = self.run.tensor(plots)
        return real, torch.from_numpy(conditions).to(real.device), _noise(count, rng).to(real)

    def _judge(self, plots: Tensor, condition: Tensor) -> Tensor:
        if not self.run.as_published:
            # Or it could judge by the grain of the telescope's noise, which no generator can draw.
            noise = self.rng.standard_normal(plots[:, 0].shape, np.float32)
            plots = plots + INSTANCE_NOISE * self.run.tensor(noise)
        with self.run.mixed_precision():
            return self.discriminator.train()(plots, condition).float()

    @torch.no_grad()
    def _evaluation_mode(self) -> None:
        """Unless as published, measure batch norm anew, the discriminator's on real plots alone.

        During training its statistics lag the weights, and two thirds of what it sees is generated.
        """
        rng = np.random.default_rng(self.run.random_state)
        real, condition, noise = self.batch(_BATCH_NORM_SAMPLE, rng)
        for net, inputs in ((self.generator, noise), (self.discriminator, real)):
            if not self.run.as_published:
                for layer in net.modules():
                    if isinstance(layer, nn.BatchNorm2d):
                        layer.momentum = 1.0
                net.train()(inputs, condition)
            net.eval()

    def _least_diversity(self, sheet: str | None) -> float:
        """That of the worst kind of plot. The same noise is used at every checkpoint."""
        seed = self.run.random_state
        rng, samples = np.random.default_rng(seed), []
        for condition in sorted({dataset.label for dataset in self.datasets}):
            of_kind = [dataset for dataset in self.datasets if dataset.label == condition]
            distinct = {plot.tobytes(): plot for plot in draw(of_kind, _DIVERSITY_SAMPLE, rng)[0]}
            real = rng.permutation(np.stack(list(distinct.values())))
            samples.append((generate(self.generator, _DIVERSITY_SAMPLE, condition, seed), real))
        if sheet:
            write_sheet(sheet, samples, private=True)
        return min(diversity(generated, real) for generated, real in samples)


@torch.no_grad()
def generate(generator: Generator, count: int, condition: int = 0, seed: int = 0) -> np.ndarray:
    """(count, size, size) plots. More of them with the same seed begin with the same ones."""
    device = next(generator.eval().parameters()).device
    rng = np.random.default_rng(seed)
    plots = np.empty((count, generator.size, generator.size), np.float16)
    for start in range(0, count, BLOCK):
        noise = _noise(min(BLOCK, count - start), rng).to(device)
        made = generator(noise, torch.full((len(noise),), condition, device=device))
        plots[start : start + BLOCK] = made[:, 0].half().cpu().numpy()
    return plots


def diversity(generated: np.ndarray, real: np.ndarray) -> float:
    """How far a generated plot lies from its nearest fellow, as a share of that for real plots.

    The spread about the mean would miss a generator that has collapsed to a few plots.
    """
    spacings = []
    for plots in (generated, real):
        flat = torch.from_numpy(plots).flatten(1).double()
        spacings.append(float(torch.cdist(flat, flat).fill_diagonal_(math.inf).amin(1).median()))
    return spacings[0] / spacings[1] if 1e-3 < spacings[1] < math.inf else 1.0


def _noise(count: int, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.uniform(-1, 1, (count, LATENT_SIZE))).float()
