"""A model's selection function: the fraction of injected pulsars that it keeps."""

from collections.abc import Iterator, Sequence

import numpy as np

from psrvet.candidate import PASS_SCORE, Candidate
from psrvet.folds.refine import refine
from psrvet.models import Model
from psrvet.progress import progress_bar
from psrvet.simulate import inject_pulsar
from psrvet.simulate.misfolding import misfolded

_Z = 1.959964
_CONTROLS = 4
# Of slope, curve and sweep, for each turn of `misfold`.
_MISFOLDING = np.array([1, 0.5, 0.3])


def empty_backgrounds(folds: Sequence[Candidate], model: Model, seed: int) -> list[Candidate]:
    """The folds that do not pass when nothing is injected, since those would count as pulsars.

    They are refined, because only a straight pulse can be taken out of a fold.
    """
    rng, backgrounds = np.random.default_rng(seed), []
    for fold in refine(folds):
        controls = [inject_pulsar(fold, rng, 0) for _ in range(_CONTROLS)]
        if model.score(controls).max() < PASS_SCORE:
            backgrounds.append(fold)
    return backgrounds


def injected_scores(
    backgrounds: Sequence[Candidate],
    model: Model,
    cells: Sequence[tuple[float, float, float]],
    trials: int,
    misfold: float,
    seed: int,
) -> Iterator[np.ndarray]:
    """For each S/N, period (s) and duty cycle, the scores of pulsars in random backgrounds."""
    rng = np.random.default_rng(seed)
    with progress_bar("Injecting", len(cells)) as advance:
        for snr, period, duty in cells:
            chosen = [backgrounds[index] for index in rng.integers(len(backgrounds), size=trials)]
            folds = [inject_pulsar(fold, rng, snr, period=period, duty=duty) for fold in chosen]
            if misfold:
                errors = misfold * _MISFOLDING * rng.uniform(-1, 1, (trials, 3))
                folds = [misfolded(fold, *error) for fold, error in zip(folds, errors, strict=True)]
            yield model.score(folds)
            advance(1)


def wilson_interval(kept: int, trials: int) -> tuple[float, float]:
    """The 95% interval of the fraction kept."""
    half = _Z * (kept * (trials - kept) / trials + _Z**2 / 4) ** 0.5
    low, high = (kept + _Z**2 / 2 + np.array([-half, half])) / (trials + _Z**2)
    return round(abs(low), 4), round(high, 4)
