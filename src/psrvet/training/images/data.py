"""The plots of folds, whole plots or panel images, and the rows of them that a net is shown."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, filterfalse
from typing import NamedTuple

import numpy as np

from psrvet.candidate import Candidate
from psrvet.errors import ReadError, TrainingError
from psrvet.files.discovery import find
from psrvet.files.names import named_like_picture
from psrvet.files.namesakes import having_a_fold
from psrvet.folds.panels import PLOTS, plots_of
from psrvet.formats.images import pulses_are_dark
from psrvet.formats.plots.whole import is_whole_plot
from psrvet.progress import progress_bar
from psrvet.tables.image_labels import LabelledImages, find_images, read_image_labels
from psrvet.tables.labels import UNLABELLED, read_labels
from psrvet.training.splits import groups_of, split
from psrvet.workers.loading import measure_each

BLOCK = 256
"""Plots that are handled at a time, outside a training step."""

log = logging.getLogger(__name__)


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


def load_plots(
    labels: str | os.PathLike[str],
    sizes: Sequence[int],
    unlabelled: Sequence[str] = (),
    jobs: int | None = None,
    plain: bool = False,
) -> PlotSet:
    """A file that cannot be read is named, and left out."""
    images, folds = read_image_labels(labels), {}
    if not images:
        known = read_labels(labels)
        entries = zip(known.labels, groups_of(known, jobs=jobs), strict=True)
        folds = dict(zip(known.paths, entries, strict=True))
    listed = {file for found in images for file in found.source} | set(map(os.path.realpath, folds))
    labelled_folds = list(filterfalse(named_like_picture, folds))
    for path in unlabelled:
        sources = find_images(path)
        locations = [] if sources else list(find(path))
        if not sources and not locations:
            raise TrainingError(f"{path}: holds no fold, plot or panel image")
        # A labelled candidate must not come back by this door: it may be held out.
        images += [LabelledImages.of(s, None) for s in sources if s.name not in listed]
        drawn = having_a_fold(list(filter(named_like_picture, locations)), labelled_folds)
        for location in locations:
            if (real := os.path.realpath(location)) not in listed and location not in drawn:
                folds[real] = (UNLABELLED, "")

    failures: list[ReadError] = []
    draw = partial(Drawn.of, sizes, plain)
    of_folds = ((plots, *folds[at]) for at, plots in measure_each(draw, [*folds], failures, jobs))
    data = PlotSet.of(chain(of_folds, _drawn_panels(images, draw, failures)), sizes)
    for failure in failures:
        log.warning("left out %s", failure)
    if not len(data.labelled):
        raise TrainingError(f"{labels}: none of its labelled candidates could be read")
    return data


def _drawn_panels(
    images: list[LabelledImages], draw: partial[Drawn], failures: list[ReadError]
) -> Iterator[tuple[Drawn, int, str]]:
    with_pulsars = (found for found in images if 1 in found.labels)
    examples = (example for found in with_pulsars for example in _panels(found, False, []))
    if dark := pulses_are_dark(fold for fold, label, _ in examples if label == 1):
        log.info("the pulses in these images are dark on light; they are read inverted")
    with progress_bar("Reading", sum(len(found.labels) for found in images)) as advance:
        for found in sorted(images, key=lambda found: not found.source.subints):
            shown = (bool(found.source.subints), bool(found.source.subbands))
            for fold, label, group in _panels(found, dark, failures):
                yield draw(fold)._replace(shown=shown), label, group
                advance(1)


def _panels(
    images: LabelledImages, dark: bool, failures: list[ReadError]
) -> Iterator[tuple[Candidate, int, str]]:
    source, labels, groups = images
    try:
        for path in filter(is_whole_plot, filter(None, source)):
            raise ReadError(path, "a whole plot among images of single panels; keep them apart")
        yield from zip(source.candidates(dark_pulses=dark), labels, groups, strict=True)
    except ReadError as error:
        failures.append(error)
