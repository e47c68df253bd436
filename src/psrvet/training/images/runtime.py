"""One run of training: its device, its loop and its checkpoints."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from psrvet.errors import TrainingError, UsageError
from psrvet.output import make_folder
from psrvet.progress import progress_bar
from psrvet.training.checkpoint import Checkpoint, Part, choose_device, digest, has_fast_bfloat16
from psrvet.training.checks import check_choices, check_fpr
from psrvet.training.images.data import Dataset, labels_of, thinned
from psrvet.training.images.options import CPU_WIDTH, PAPER_WIDTH, GanData, Plan, Plots

History = list[dict[str, Any]]
"""At each checkpoint: the step, the losses, and what was measured."""

LEARNING_RATE = 2e-4
CHECKPOINTS = 10

log = logging.getLogger(__name__)


def adam(net: nn.Module, momentum: float) -> torch.optim.Adam:
    return torch.optim.Adam(net.parameters(), LEARNING_RATE, (momentum, 0.999), fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


@dataclass(eq=False, repr=False, kw_only=True)
class Run(Plan):
    gan_data: GanData | None = None
    folder: Path | None = None
    """For checkpoints and sample sheets. Without it none is kept."""

    def __post_init__(self) -> None:
        check_choices(self, plots=get_args(Plots), gan_data=get_args(GanData))
        check_fpr(self.fpr)
        if min(self.steps, self.generated, self.width or 0) < 0:
            raise UsageError("steps, width and generated cannot be negative")
        self.processor = choose_device(self.device)
        narrow = self.processor.type == "cpu" and not self.as_published
        self.channels = self.width or (CPU_WIDTH if narrow else PAPER_WIDTH)

    def gan_data_for(self, method: str) -> GanData:
        balanced = method == "dcgan-svm" and not self.as_published
        return self.gan_data or ("balanced" if balanced else "pulsars")

    def install(self, net: nn.Module) -> None:
        net.to(self.processor, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # cuDNN's quickest gradients add in no fixed order, which would undo the seed.
        torch.backends.cudnn.deterministic = True

    def tensor(self, plots: np.ndarray) -> Tensor:
        """(N, size, size) plots as the nets take them."""
        return torch.from_numpy(plots).to(self.processor).float()[..., None].permute(0, 3, 1, 2)

    def mixed_precision(self) -> AbstractContextManager:
        fast = has_fast_bfloat16(self.processor)
        return torch.autocast(self.processor.type, torch.bfloat16, enabled=fast)

    @torch.no_grad()
    def outputs(self, net: nn.Module, datasets: Sequence[Dataset]) -> Iterator[Tensor]:
        """What the net makes of the plots, block by block, in single precision as in scoring."""
        net.to(self.processor).eval()
        for dataset in datasets:
            yield from map(net, map(self.tensor, dataset.blocks()))

    def values(self, net: nn.Module, datasets: Sequence[Dataset]) -> np.ndarray:
        """All the `outputs`, with a row for each plot."""
        return torch.cat([torch.empty(0), *map(Tensor.cpu, self.outputs(net, datasets))]).numpy()

    def table(self, net: nn.Module, datasets: Sequence[Dataset], limit: int) -> list[np.ndarray]:
        """The `values` and the labels of about `limit` plots of each class at most."""
        datasets = thinned(datasets, limit, self.random_state)
        return [self.values(net, datasets), labels_of(datasets)]

    def train(
        self,
        name: str,
        datasets: Sequence[Dataset],
        parts: dict[str, Part],
        step: Callable[[], dict[str, Tensor]],
        inspect: Callable[[History, str | None], dict[str, float]],
    ) -> History:
        """Call `step`, which gives its losses, until done; from the last checkpoint if any.

        Ten times in all, `inspect` is given the history and the path for a picture.
        """
        path = None
        if self.folder:
            # Its name comes from the settings and the data, so that only the same run resumes it.
            data = [[dataset.label, *map(digest, dataset.blocks())] for dataset in datasets]
            run = (self.channels, self.steps, self.random_state, self.as_published, data)
            path = f"{self.folder / name}-{digest(np.array(repr(run)))[:8]}"
            make_folder(self.folder)
        checkpoint = Checkpoint(path and f"{path}.safetensors", {}, parts)
        if done := checkpoint.resume():
            log.info("%s: resumed at step %d of %d", name, done, self.steps)
        history = checkpoint.notes.setdefault("history", [])
        stops = {math.ceil(self.steps * (stop + 1) / CHECKPOINTS) for stop in range(CHECKPOINTS)}
        with progress_bar(name, self.steps) as advance:
            advance(done)
            for count in range(done + 1, self.steps + 1):
                losses = step()
                advance(1)
                if count not in stops:
                    continue
                record = {key: float(loss) for key, loss in losses.items()}
                if not all(map(math.isfinite, record.values())):
                    raise TrainingError(f"{name}: diverged by step {count}; try another seed")
                record |= inspect(history, path and f"{path}-{count:05}.png")
                history.append({"step": count, **record})
                checkpoint.save(count)
                figures = ", ".join(f"{key} {value:.2f}" for key, value in record.items())
                log.info("%s: step %d, %s", name, count, figures.replace("_", " "))
        return history
