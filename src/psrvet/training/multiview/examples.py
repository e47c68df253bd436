"""Labelled views to train on: simulated folds, and variants of real ones."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from psrvet.candidate import Candidate, Refinement
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.folds.tidy import tidied
from psrvet.folds.views import SETTINGS, model_inputs, shapes
from psrvet.progress import progress_bar
from psrvet.simulate import Simulated, simulate
from psrvet.simulate.draws import chance
from psrvet.simulate.interference import BROADBAND, LOW_DM
from psrvet.simulate.misfolding import randomly_misfolded
from psrvet.simulate.pulsar import BROAD_DUTY
from psrvet.simulate.telescope import NEAREST_DM
from psrvet.simulate.variants import variants
from psrvet.tables.labels import LabelledSet
from psrvet.workers.loading import load_folds, sample_of
from psrvet.workers.mapping import map_tasks

Task = Callable[[Generator], Iterable[Simulated]]
"""Makes at most a few hundred folds."""

_SHARD = 256
_CUBES = 0.4
# By label. RFI is mostly off its fold's period already.
_MISFOLDED = {0: 0.1, 1: 0.24}
# Shown as they came, as with --no-refine.
_UNREFINED = 0.1
# Past these S/Ns, a made-up pulsar has left nothing to find, and an emptied fold is not empty.
_FAINTEST_PULSAR, _BRIGHTEST_EMPTIED = 4.8, 8.5
# By label. Real pulsars get a small share: many from one survey would teach the survey.
_REAL_SHARES = {0: 0.85, 1: 0.15, None: 0.3}
_FEWEST_VARIANTS = 4


@dataclass(frozen=True)
class Examples:
    views: dict[str, np.ndarray]
    """Half precision, in the order in which the net takes them."""
    labels: np.ndarray
    """The score to learn: 1 for a pulsar and 0 for anything else, unless a model gave it."""

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, rows: np.ndarray | slice) -> "Examples":
        return Examples({name: v[rows] for name, v in self.views.items()}, self.labels[rows])

    def sample(self, most: int, seed: int) -> "Examples":
        return self.subset(np.random.default_rng(seed).permutation(len(self))[:most])

    @staticmethod
    def join(*parts: "Examples") -> "Examples":
        filled = [part for part in parts if len(part)] or [Examples({}, np.empty(0, np.float32))]
        views = {name: np.concatenate([p.views[name] for p in filled]) for name in filled[0].views}
        return Examples(views, np.concatenate([part.labels for part in filled]))


def simulated_tasks(count: int, pulsars: float = 0.45) -> list[Task]:
    """For this many simulated folds, of which this share are pulsars."""
    sizes = (min(_SHARD, count - start) for start in range(0, count, _SHARD))
    return [partial(_simulated, size, pulsars) for size in sizes]


def _simulated(count: int, pulsars: float, rng: Generator) -> Iterable[Simulated]:
    return simulate(count, seed=rng, pulsar_fraction=pulsars, cubes=_CUBES)


def real_folds(
    labelled: LabelledSet,
    unlabelled: Sequence[str],
    examples: int,
    *,
    seed: int,
    jobs: int | None,
    refining: bool = True,
) -> dict[int | None, list[Candidate]]:
    """By label, folds enough for this many examples: a random sample where there are too many."""
    chosen = {}
    for label, share in _REAL_SHARES.items():
        pool = unlabelled if label is None else labelled.subset(labelled.labels == label).paths
        locations = sample_of(pool, int(np.ceil(examples * share / _FEWEST_VARIANTS)), seed)
        folds, failures = load_folds(locations, jobs, refining=refining)
        if failures and (label is not None or not folds):
            raise failures[0]
        for failure in failures:
            logging.getLogger(__name__).warning("left out %s", failure)
        chosen[label] = list(folds.values())
    return chosen


def variant_tasks(
    folds: Sequence[Candidate], label: int | None, examples: int, most: int, bandless: float = 0
) -> list[Task]:
    """For this label's share of the examples, with at most `most` from each fold."""
    each = round(examples * _REAL_SHARES[label] / max(len(folds), 1))
    count = min(max(each, 1), most)
    return [partial(variants, fold, label, count, bandless=bandless) for fold in folds]


def make_examples(
    tasks: Sequence[Task],
    *,
    seed: int | Generator,
    settings: Mapping[str, Any] = SETTINGS,
    jobs: int | None = None,
    keep: Callable[[Examples], Examples] = lambda examples: examples,
) -> Examples:
    """What `keep` leaves of each task's examples. They depend on the seed, not on `jobs`."""
    seeded = list(zip(tasks, np.random.default_rng(seed).spawn(len(tasks)), strict=True))
    parts = []
    with progress_bar("Making examples", len(tasks)) as advance:
        for part in map_tasks(partial(_examples_of_task, settings), seeded, jobs=jobs):
            parts.append(keep(part))
            advance(1)
    return Examples.join(*parts)


def examples_of(folds: Sequence[Simulated], settings: Mapping[str, Any]) -> Examples:
    """Views of the folds as a model of these settings meets them."""
    inputs = model_inputs([fold.candidate for fold in folds], settings)
    views = {name: inputs[name].astype(np.float16) for name in shapes(settings)}
    rows = ({name: values[row] for name, values in inputs.items()} for row in range(len(folds)))
    kept = np.array(list(map(_is_believable, folds, rows)))
    return Examples(views, np.array([fold.label for fold in folds], np.float32)).subset(kept)


def _is_believable(example: Simulated, found: Mapping[str, Any]) -> bool:
    """Whether a made-up fold still is what its label says, once it has been refined."""
    if example.kind in ("labelled", "real"):
        return True
    if example.label:
        return found["snr"] >= _FAINTEST_PULSAR
    if example.kind == "selected":
        return found["snr"] <= _BRIGHTEST_EMPTIED
    # Refinement can straighten the RFI beneath a fold into a perfect pulsar.
    fold, duty = found.get("folds", example.candidate), found["duty"]
    is_moved = np.abs((fold.refinement or Refinement())[:3]).sum() > duty
    fills_fold = not (found["persistence"] <= BROADBAND or found["bandwidth"] <= BROADBAND)
    has_its_dm = fold.dm is None or fold.dm > (NEAREST_DM if duty < BROAD_DUTY else LOW_DM)
    return not (is_moved and fills_fold and has_its_dm and found["snr"] >= SIGNIFICANT_SNR)


def _examples_of_task(settings: Mapping[str, Any], seeded: tuple[Task, Generator]) -> Examples:
    task, rng = seeded
    folds = list(task(rng))
    if settings.get("refine"):
        folds = [fold._replace(candidate=_as_it_may_come(fold, rng)) for fold in folds]
    return examples_of(folds, settings)


def _as_it_may_come(example: Simulated, rng: Generator) -> Candidate:
    fold = example.candidate
    if fold.refinement is not None or example.kind == "lookalike":
        return fold
    if chance(rng, _UNREFINED):
        return tidied([fold])[0].changed(refinement=Refinement(), cube=None)
    return randomly_misfolded(fold, rng) if chance(rng, _MISFOLDED[example.label]) else fold
