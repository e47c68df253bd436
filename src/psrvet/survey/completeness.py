"""A model's selection function: the fraction of injected pulsars that it keeps."""

from collections.abc import Iterator, Sequence

import numpy as np

from psrvet.candidate import PASS_SCORE, Candidate
from psrvet.folds.refine import refine
from psrvet.models import Model
from psrvet.simulate import inject_pulsar
from psrvet.simulate.misfolding import misfolded

_Z = 1.959964
# Seconds. What is left of RFI may pass at one period and not at another.
_CONTROL_PERIODS = (0.003, 0.03, 0.3, 3)
_BRIGHTEST_EMPTY_SNR = 6
# Of slope, curve and sweep, for each turn of `misfold`.
_MISFOLDING = np.array([1, 0.5, 0.3])


def empty_backgrounds(
    folds: Sequence[Candidate], model: Model, rng: np.random.Generator
) -> Iterator[Candidate]:
    """The folds that hold no signal when nothing is injected, since that would count as a pulsar.

    They are refined, because only a straight and steady pulse can be taken out of a fold.
    """
    for fold in refine(folds):
        controls = model.assess([inject_pulsar(fold, rng, 0, period=p) for p in _CONTROL_PERIODS])
        if controls.score.max() < PASS_SCORE and controls.snr.max() < _BRIGHTEST_EMPTY_SNR:
            yield fold


def injected(
    backgrounds: Sequence[Candidate],
    cell: tuple[float, float, float],
    misfold: float,
    rng: np.random.Generator,
) -> Candidate:
    """A pulsar of this S/N, period (s) and duty cycle, in a random background."""
    snr, period, duty = cell
    background = backgrounds[int(rng.integers(len(backgrounds)))]
    fold = inject_pulsar(background, rng, snr, period=period, duty=duty)
    return misfolded(fold, *misfold * _MISFOLDING * rng.uniform(-1, 1, 3)) if misfold else fold


def wilson_interval(kept: int, trials: int) -> tuple[float, float]:
    """The 95% interval of the fraction kept."""
    half = _Z * (kept * (trials - kept) / trials + _Z**2 / 4) ** 0.5
    low, high = (kept + _Z**2 / 2 + np.array([-half, half])) / (trials + _Z**2)
    return round(abs(low), 4), round(high, 4)
