"""Stacks of plots in half precision, and the rows of them that a net is shown."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psrvet.candidate import Candidate
from psrvet.errors import TrainingError
from psrvet.folds.panels import PLOTS, plots_of
from psrvet.tables.labels import UNLABELLED
from psrvet.training.splits import split

BLOCK = 256
"""Plots that are handled at a time, outside a training step."""


class Dataset(NamedTuple):
    """Some rows of a stack of plots. Datasets share the stack, which can take gigabytes."""

    stack: np.ndarray
    rows: np.ndarray
    label: int = 0
    """The class for a classifier; the kind of plot for a conditional GAN."""

    def blocks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self.rows), BLOCK):
            yield self.stack[self.rows[start : start + BLOCK]]


def labels_of(datasets: Sequence[Dataset]) -> np.ndarray:
    return np.concatenate([np.full(len(dataset.rows), dataset.label) for dataset in datasets])


def draw(
    datasets: Sequence[Dataset], count: int, rng: np.random.Generator, *, by_size: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Plots and their labels, drawn with replacement, equally from each dataset or by its size."""
    edges = np.cumsum([len(dataset.rows) if by_size else 1 for dataset in datasets])
    shares = np.diff(count * edges // edges[-1], prepend=0)
    picked = [p._replace(rows=rng.choice(p.rows, n)) for p, n in zip(datasets, shares, strict=True)]
    return np.concatenate([dataset.stack[dataset.rows] for dataset in picked]), labels_of(picked)


def thinned(datasets: Sequence[Dataset], limit: int, seed: int) -> list[Dataset]:
    """The datasets with about `limit` rows of each label at most."""
    rng, totals = np.random.default_rng(seed), np.bincount(labels_of(datasets))
    counts = [
        -(-len(dataset.rows) * limit // max(totals[dataset.label], limit)) for dataset in datasets
    ]
    return [
        dataset._replace(rows=np.sort(rng.permutation(dataset.rows)[:count]))
        for dataset, count in zip(datasets, counts, strict=True)
    ]


class Drawn(NamedTuple):
    """One candidate. Where it lacks a plot, the other stands in."""

    plots: dict[tuple[str, int], np.ndarray]
    shown: tuple[bool, bool]

    @classmethod
    def of(cls, sizes: Sequence[int], plain: bool, fold: Candidate) -> "Drawn":
        found = {size: plots_of([fold], size, plain) for size in sizes}
        plots = {(plot, n): found[n][plot].astype(np.float16) for plot in PLOTS for n in sizes}
        return cls(plots, (True, bool(found[sizes[0]]["has_subbands"][0])))


@dataclass(frozen=True)
class PlotSet:
    """One row for each candidate in every array."""

    stacks: dict[tuple[str, int], np.ndarray]
    """By plot and size."""
    shown: dict[str, np.ndarray]
    """By plot: whether the candidate has it."""
    labels: np.ndarray
    """1, 0 or UNLABELLED."""
    groups: np.ndarray

    @classmethod
    def of(
        cls,
        examples: Iterable[tuple[Candidate | Drawn, int, str]],
        sizes: Sequence[int],
        plain: bool = False,
    ) -> "PlotSet":
        """Of folds, each with its label and group. `plain` plots are only resized, as published."""
        # These grow in place, where joining arrays would double the memory.
        pixels = {(plot, size): bytearray() for plot in PLOTS for size in sizes}
        shown, labels, groups = [], [], []
        for fold, label, group in examples:
            drawn = fold if isinstance(fold, Drawn) else Drawn.of(sizes, plain, fold)
            for key, plot in drawn.plots.items():
                pixels[key] += plot.tobytes()
            shown.append(drawn.shown)
            labels.append(label)
            groups.append(group)
        stacks = {
            (plot, n): np.frombuffer(data, ("f2", (n, n))) for (plot, n), data in pixels.items()
        }
        by_plot = dict(zip(PLOTS, np.array(shown, bool).reshape(-1, 2).T, strict=True))
        return cls(stacks, by_plot, np.array(labels, int), np.array(groups))

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.labels != UNLABELLED)

    @property
    def unlabelled(self) -> np.ndarray:
        return np.flatnonzero(self.labels == UNLABELLED)

    def having(self, plot: str, rows: np.ndarray) -> np.ndarray:
        return rows[self.shown[plot][rows]]

    def classes(self, plot: str, size: int, rows: np.ndarray) -> list[Dataset]:
        """The non-pulsars and the pulsars among those of the rows that have this plot."""
        rows, stack = self.having(plot, rows), self.stacks[plot, size]
        return [Dataset(stack, rows[self.labels[rows] == label], label) for label in (0, 1)]

    def divide(
        self, rows: np.ndarray, fractions: Sequence[float], seed: int, *, grouped: bool = True
    ) -> list[np.ndarray]:
        """Parts of the rows, each with both classes."""
        for label, name in enumerate(["non-pulsars", "pulsars"]):
            if label not in self.labels[rows]:
                raise TrainingError(f"there are no {name} to learn from; label some of each class")
        groups = self.groups[rows] if grouped else None
        return [rows[part] for part in split(self.labels[rows], groups, fractions, seed=seed)]
