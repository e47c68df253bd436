"""Labelled views to train on: simulated folds, and variants of real ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import Candidate, Refinement
from psrvet.folds.tidy import tidied
from psrvet.folds.views import SETTINGS, model_inputs, shapes
from psrvet.progress import progress_bar
from psrvet.simulate import Simulated, simulate
from psrvet.simulate.draws import chance
from psrvet.simulate.misfolding import randomly_misfolded
from psrvet.simulate.variants import lookalikes, variants
from psrvet.workers.mapping import map_tasks

Settings = Mapping[str, Any]
"""Those of the views, which say whether the model refines."""

_SHARD = 256
_PULSARS = 0.45
_CUBES = 0.4
# By label. RFI is mostly off its fold's period already.
_MISFOLDED = {0: 0.1, 1: 0.24}
# Shown as they came, as with --no-refine.
_UNREFINED = 0.1
# Outside these, a made-up pulsar has left nothing to find, and an emptied fold holds its pulsar.
_BELIEVABLE_SNR = {
    **dict.fromkeys(["pulsar", "injected", "real pulsar"], (4.8, np.inf)),
    "selected": (0.0, 8.5),
}


class RealFold(NamedTuple):
    candidate: Candidate
    label: int | None
    variants: int
    """How many examples to make of it."""


@dataclass(frozen=True)
class Examples:
    views: dict[str, np.ndarray]
    """Half precision, in the order in which the net takes them."""
    labels: np.ndarray
    """The score to learn: 1 for a pulsar and 0 for anything else, unless a model gave it."""

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, rows: np.ndarray) -> "Examples":
        return Examples({name: v[rows] for name, v in self.views.items()}, self.labels[rows])

    @staticmethod
    def gather(parts: Iterable["Examples"], at_most: int) -> "Examples":
        """Join parts as they come, so that the data are never in memory twice."""
        views: dict[str, np.ndarray] = {}
        labels, filled = np.empty(at_most, np.float32), 0
        for part in parts:
            rows = slice(filled, filled + len(part))
            labels[rows], filled = part.labels, rows.stop
            for name, view in part.views.items():
                if name not in views:
                    views[name] = np.empty((at_most, *view.shape[1:]), np.float16)
                views[name][rows] = view
        return Examples({name: view[:filled] for name, view in views.items()}, labels[:filled])

    @staticmethod
    def join(*parts: "Examples") -> "Examples":
        return Examples.gather(parts, sum(map(len, parts)))


def examples_of(
    folds: Sequence[Simulated], settings: Settings, rng: np.random.Generator | None = None
) -> Examples:
    """Views of the folds as a model of these settings meets them. `rng` misfolds some first."""
    candidates = [fold.candidate for fold in folds]
    if settings.get("refine") and rng is not None:
        candidates = [_as_it_may_come(fold, rng) for fold in folds]
    inputs = model_inputs(candidates, settings)
    low, high = np.array([_BELIEVABLE_SNR.get(fold.kind, (0, np.inf)) for fold in folds]).T
    kept = (low <= inputs["snr"]) & (inputs["snr"] <= high)
    labels = np.array([fold.label for fold in folds], np.float32)
    views = {name: inputs[name][kept].astype(np.float16) for name in shapes(settings)}
    return Examples(views, labels[kept])


def _as_it_may_come(example: Simulated, rng: np.random.Generator) -> Candidate:
    fold = example.candidate
    if fold.refinement is not None:
        return fold
    if chance(rng, _UNREFINED):
        return tidied([fold])[0].changed(refinement=Refinement(), cube=None)
    return randomly_misfolded(fold, rng) if chance(rng, _MISFOLDED[example.label]) else fold


def make_examples(
    simulated: int,
    real: Sequence[RealFold] = (),
    *,
    seed: int,
    settings: Settings = SETTINGS,
    jobs: int | None = None,
    dimming: float = 1,
    pulsars: float = _PULSARS,
) -> Examples:
    """Simulated folds and variants of real ones. They depend on the seed, not on `jobs`."""
    seeds = np.random.default_rng(seed)
    tasks = [
        partial(_simulated_shard, count, int(seeds.integers(2**62)), settings, pulsars)
        for count in _counts(simulated)
    ]
    total = simulated + sum(count for _, _, count in real)
    tasks += [
        partial(_real_shard, shard, int(seeds.integers(2**62)), settings, dimming)
        for shard in _shards(real)
    ]
    workers = jobs or (None if total > 20 * _SHARD else 1)
    with progress_bar("Making examples", len(tasks)) as advance:

        def parts() -> Iterable[Examples]:
            for part in map_tasks(call, tasks, jobs=workers):
                advance(1)
                yield part

        return Examples.gather(parts(), total)


def lookalike_examples(
    folds: Sequence[Candidate], count: int, *, seed: int, settings: Settings
) -> Examples:
    """Pulsars that differ from these false alarms only as a real one would."""
    rng = np.random.default_rng(seed)
    counts = [len(range(index, count, len(folds))) for index in range(len(folds))]
    made = (lookalikes(fold, each, rng) for fold, each in zip(folds, counts, strict=True) if each)
    return Examples.gather((examples_of(part, settings) for part in made), count)


def _counts(total: int) -> list[int]:
    return [min(_SHARD, total - start) for start in range(0, total, _SHARD)]


def _shards(real: Sequence[RealFold]) -> list[list[RealFold]]:
    shards: list[list[RealFold]] = []
    room = 0
    for fold, label, count in real:
        while count > 0:
            if room == 0:
                shards.append([])
                room = _SHARD
            taken = min(count, room)
            shards[-1].append(RealFold(fold, label, taken))
            count, room = count - taken, room - taken
    return shards


def _simulated_shard(count: int, seed: int, settings: Settings, pulsars: float) -> Examples:
    cubes = _CUBES if settings.get("refine") else 0
    folds = list(simulate(count, seed=seed, pulsar_fraction=pulsars, cubes=cubes))
    return examples_of(folds, settings, np.random.default_rng([seed, 1]))


def _real_shard(real: list[RealFold], seed: int, settings: Settings, dimming: float) -> Examples:
    rng = np.random.default_rng(seed)
    folds = [variant for entry in real for variant in variants(*entry, rng, dimming)]
    return examples_of(folds, settings, rng)
