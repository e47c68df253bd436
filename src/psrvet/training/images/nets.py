"""The nets of Guo et al. Plots are (N, 1, size, size), from -1 to 1.

`width` is the number of channels in the discriminator's first layer; the paper's is 64.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

LATENT_SIZE = 100
CONDITIONS = {"subints": 1, "subbands": 0}
_HALVINGS = 4
_LEAK = 0.2
# Planes as bright as a pulse swamp the batch norm, and leave the discriminator blind to the plot.
_PLANE = 0.05


class Generator(nn.Module):
    """Noise, and the kind of plot if there are `conditions`, to a plot."""

    def __init__(self, size: int, width: int, conditions: int = 0) -> None:
        super().__init__()
        self.size, self.conditions = size, conditions
        self.side = size >> _HALVINGS
        channels = [16 * width, 8 * width, 4 * width, 2 * width, 1]
        self.project = nn.Linear(LATENT_SIZE + conditions, self.side**2 * channels[0], bias=False)
        layers: list[nn.Module] = []
        for before, after in pairwise(channels):
            doubling = nn.ConvTranspose2d(before, after, 5, 2, 2, output_padding=1, bias=after == 1)
            layers += [nn.BatchNorm2d(before), nn.ReLU(inplace=True), doubling]
        self.layers = nn.Sequential(*layers, nn.Tanh())

    def forward(self, noise: Tensor, condition: Tensor) -> Tensor:
        if self.conditions:
            noise = torch.cat([noise, _one_hot(condition, self.conditions, noise)], dim=1)
        grid = self.project(noise).unflatten(1, (self.side, self.side, -1))
        return self.layers(grid.permute(0, 3, 1, 2))


class Discriminator(nn.Module):
    """A plot to the logit of its being real."""

    def __init__(self, size: int, width: int, conditions: int = 0) -> None:
        super().__init__()
        self.conditions = conditions
        channels = [1 + conditions, width, 2 * width, 4 * width, 8 * width]
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(before, after, 5, 2, 2, bias=depth == 0),
                nn.BatchNorm2d(after) if depth else nn.Identity(),
                nn.LeakyReLU(_LEAK, inplace=True),
            )
            for depth, (before, after) in enumerate(pairwise(channels))
        )
        self.output = nn.Linear((size >> _HALVINGS) ** 2 * channels[-1], 1)

    def forward(self, plots: Tensor, condition: Tensor) -> Tensor:
        return self.output(_flat(self.maps(plots, condition)[-1]))[:, 0]

    def maps(self, plots: Tensor, condition: Tensor, depth: int = _HALVINGS) -> list[Tensor]:
        """The activations of the first `depth` layers."""
        if self.conditions:
            planes = _PLANE * _one_hot(condition, self.conditions, plots)[:, :, None, None]
            plots = torch.cat([plots, planes.expand(-1, -1, *plots.shape[2:])], dim=1)
        maps = [plots]
        for stage in list(self.stages)[:depth]:
            maps.append(stage(maps[-1]))
        return maps[1:]


class DeepFeatures(nn.Module):
    """The first three layers max-pooled (Method 1), or else the last layer (Method 2)."""

    def __init__(self, discriminator: Discriminator, *, pooled: bool, condition: int = 0) -> None:
        super().__init__()
        self.discriminator, self.pooled, self.condition = discriminator, pooled, condition

    def forward(self, plots: Tensor) -> Tensor:
        condition = torch.full(plots.shape[:1], self.condition, device=plots.device)
        if not self.pooled:
            return _flat(self.discriminator.maps(plots, condition)[-1])
        maps = self.discriminator.maps(plots, condition, depth=3)
        return torch.cat([_flat(functional.max_pool2d(m, 4, 2, 1)) for m in maps], dim=1)


class PicsCnn(nn.Sequential):
    """The PICS-style baseline on 48 x 48 plots. Its output is the logit of being a pulsar."""

    def __init__(self) -> None:
        # Pooling before tanh gives the same values as pooling after it, with less work.
        super().__init__(
            nn.Conv2d(1, 20, 16), nn.MaxPool2d(3), nn.Tanh(),
            nn.Conv2d(20, 50, 8), nn.MaxPool2d(2), nn.Tanh(),
            nn.Flatten(), nn.Linear(200, 500), nn.Tanh(),
            nn.Linear(500, 1), nn.Flatten(0),
        )  # fmt: skip


def initialise(net: nn.Module, rng: torch.Generator) -> None:
    """Normal weights with a standard deviation of 0.02, about 1 for the gains of batch norm."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear | nn.BatchNorm2d):
            mean = float(isinstance(layer, nn.BatchNorm2d))
            nn.init.normal_(layer.weight, mean, 0.02, generator=rng)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def _one_hot(condition: Tensor, conditions: int, like: Tensor) -> Tensor:
    return (condition[:, None] == torch.arange(conditions, device=like.device)).to(like.dtype)


def _flat(maps: Tensor) -> Tensor:
    # Channels vary fastest, as they do in memory during training, so nothing is copied.
    return maps.permute(0, 2, 3, 1).flatten(1)
