"""Labelled candidates: the pulsars, RFI and noise that a search would deliver."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from psrvet.candidate import Candidate
from psrvet.simulate import receiver
from psrvet.simulate.canvas import Canvas
from psrvet.simulate.draws import chance, log_uniform, pick
from psrvet.simulate.interference import (
    IMPOSTOR,
    add_found_interference,
    add_passing_interference,
)
from psrvet.simulate.misfolding import with_cube
from psrvet.simulate.pulsar import add_pulsar, random_snr
from psrvet.simulate.search import add_search_selection, tuning_gain
from psrvet.simulate.telescope import Telescope, random_dm, random_period, random_telescope

# Runs of one shape reuse the tables of trials and templates.
_FOLDS_PER_TELESCOPE = 16
_FALSE_ALARMS = {"noise": 26, "red noise": 6, "rfi": 68}
_RFI_SNRS = {(5.5, 14): 50, (14, 50): 37, (50, 1500): 13}
_BRIGHTEST_TUNED_SNR = 10
# Far more than the sky has, since these are the pulsars most easily lost among red noise.
_SLOW_AND_BROAD = 0.05
# Period (s), DM, duty cycle and S/N. The second and third are harmonics of the first.
_PULSARS_IN_BEAM = (
    (0.7145, 112.0, 0.035, 45),
    (0.7145 / 2, 112.0, 0.07, 30),
    (0.7145 / 3, 112.0, 0.105, 22),
    (0.003217, 41.3, 0.13, 14),
    (0.0893, 268.0, 0.06, 11),
)


class Simulated(NamedTuple):
    candidate: Candidate
    label: int
    """1 for a pulsar."""
    kind: str
    """`pulsar`, `noise`, `red noise`, `impostor` (told only by its DM) or an RFI waveform."""


def simulate(
    count: int,
    *,
    seed: int | Generator,
    pulsar_fraction: float = 0.5,
    telescope: Telescope | None = None,
    cubes: float = 0,
) -> Iterator[Simulated]:
    """Folds from one telescope, or from many random ones, in random order.

    `cubes` is the share of the random telescopes that keep a cube, where that would be small.
    """
    rng = np.random.default_rng(seed)
    labels = rng.permutation(count) < round(count * pulsar_fraction)
    for index, is_pulsar in enumerate(labels):
        if index % _FOLDS_PER_TELESCOPE == 0:
            current = telescope or random_telescope(rng, cubes)
        yield simulate_pulsar(current, rng) if is_pulsar else simulate_false_alarm(current, rng)


def simulate_beam(seed: int) -> list[Simulated]:
    """One pointing as a search would fold it: three pulsars among a hundred false alarms."""
    rng, telescope = np.random.default_rng(seed), Telescope()
    folds = list(simulate(100, seed=seed, pulsar_fraction=0, telescope=telescope))
    for period, dm, duty, snr in _PULSARS_IN_BEAM:
        canvas = receiver.white_canvas(telescope, rng, period, dm)
        add_pulsar(canvas, rng, snr, duty)
        folds.append(Simulated(canvas.fold(tobs=telescope.tobs), 1, "pulsar"))
    where = {"ra": 271.3, "dec": -21.4, "mjd": 60000.5}
    shuffled = (folds[index] for index in rng.permutation(len(folds)))
    return [fold._replace(candidate=fold.candidate.changed(**where)) for fold in shuffled]


def simulate_pulsar(telescope: Telescope, rng: Generator) -> Simulated:
    snr, period, duty = random_snr(rng), random_period(rng), None
    if chance(rng, _SLOW_AND_BROAD):
        period, duty = log_uniform(rng, 1, 15), rng.uniform(0.2, 0.5)
    canvas = _background(telescope, rng, period, rfi=0.16)
    if snr < _BRIGHTEST_TUNED_SNR and chance(rng, 0.5):
        canvas.set_profile(canvas.profile() * tuning_gain(canvas, rng) ** 0.7)
    add_pulsar(canvas, rng, snr, duty, nearby=snr > 10 and chance(rng, 0.33))
    return Simulated(_recorded(canvas, telescope, rng, "pulsar"), 1, "pulsar")


def simulate_false_alarm(telescope: Telescope, rng: Generator) -> Simulated:
    period = log_uniform(rng, 2e-4, 1.4e-3) if chance(rng, 0.04) else random_period(rng)
    kind = pick(rng, _FALSE_ALARMS)
    # A search finds more RFI, and fewer pulsars, in an observation that is full of it.
    canvas = _background(telescope, rng, period, rfi=0.32 if kind == "rfi" else 0.27)
    if kind == "rfi":
        snr = log_uniform(rng, *pick(rng, _RFI_SNRS))
        kind = add_found_interference(canvas, telescope, rng, snr)
    else:
        if chance(rng, 0.3 if kind == "red noise" else 0.1):
            canvas.dm = log_uniform(rng, 0.1, 20) * chance(rng, 0.8)
        if kind == "red noise":
            receiver.add_red_noise(canvas, rng, log_uniform(rng, 2, 300))
        add_search_selection(canvas, rng)
    return Simulated(_recorded(canvas, telescope, rng, kind), 0, kind)


def _background(telescope: Telescope, rng: Generator, period: float, rfi: float) -> Canvas:
    """What lies under any candidate, pulsar or not. `rfi` is the chance of each further source."""
    canvas = receiver.white_canvas(telescope, rng, period, random_dm(rng, telescope.low_mhz))
    if len(canvas.time) < 4:
        return canvas
    if chance(rng, 0.45 if period > 0.2 else 0.12):
        receiver.add_red_noise(canvas, rng, log_uniform(rng, 0.4, 12))
    sources = rng.geometric(1 - rfi) - 1
    for _ in range(sources):
        add_passing_interference(canvas, telescope, rng, log_uniform(rng, 5, 100))
    # Steady RFI that stood out of the profile would have been the search's find instead.
    if sources and canvas.snr_of(canvas.profile(), canvas.noise()) > 5:
        canvas.forget_profile(rng)
    return canvas


def _recorded(canvas: Canvas, telescope: Telescope, rng: Generator, kind: str) -> Candidate:
    if chance(rng, 0.5 if canvas.period < 0.02 else 0.1):
        receiver.share_samples(canvas, min(0.6 * 20 ** rng.random() ** 1.5, canvas.nbin / 6))
    if chance(rng, 0.4):
        receiver.vary_gains(canvas, rng)
    fold = canvas.fold(tobs=telescope.tobs)
    if telescope.stretched or (not telescope.has_cube and chance(rng, 0.06)):
        fold = receiver.in_eight_bits(fold, rng, telescope.stretched)
    if kind not in (IMPOSTOR, "red noise") and chance(rng, 0.05):
        fold = fold.changed(dm=None)
    return with_cube(fold, canvas.cube(rng)) if telescope.has_cube else fold
