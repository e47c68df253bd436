"""New folds made from a real one: with a pulsar injected, disguised, or emptied of its signal."""

from copy import deepcopy

import numpy as np
from numpy.random import Generator

from psrvet.candidate import Candidate
from psrvet.folds.evidence import measure
from psrvet.folds.harmonics import middle, phasors
from psrvet.simulate.canvas import Canvas
from psrvet.simulate.draws import chance, complex_noise, log_uniform, pick
from psrvet.simulate.population import Simulated
from psrvet.simulate.pulsar import add_pulsar, random_snr
from psrvet.simulate.receiver import in_eight_bits
from psrvet.simulate.search import add_search_selection
from psrvet.simulate.telescope import NEAREST_DM, random_dm, random_period

_FAINTEST_DIMMED_SNR = 9.0
# Brighter pulsars leave too much of themselves behind to serve as plain backgrounds.
_BRIGHTEST_BACKGROUND_SNR = 30.0


def inject_pulsar(
    candidate: Candidate,
    rng: Generator,
    snr: float | None = None,
    *,
    period: float | None = None,
    duty: float | None = None,
) -> Candidate:
    """The fold with a pulsar in the place of whatever the search found in it.

    The fold keeps its noise and interference. `snr` is against them; `duty` is a FWHM in turns.
    """
    canvas = Canvas.of_candidate(candidate)
    canvas.period = period or canvas.period
    canvas.forget_profile(rng)
    _give_pulsar_dm(canvas, rng)
    if snr != 0:
        add_pulsar(canvas, rng, random_snr(rng) if snr is None else snr, duty)
    return _repainted(candidate, canvas)


def variants(
    candidate: Candidate, label: int | None, count: int, rng: Generator, bandless: float = 0
) -> list[Simulated]:
    """Training examples, in which the fold's background appears in both classes.

    A fold with no label is only emptied or injected into. A `bandless` share of the disguised lose
    their sub-bands, as in a time series, and RFI may then be a pulsar in all but its label.
    """
    original = Canvas.of_candidate(candidate)
    snr = original.snr_of(original.profile(), original.noise())
    examples = []
    for _ in range(count):
        canvas = deepcopy(original)
        if chance(rng, 0.5):
            canvas.time, canvas.time_gains = canvas.time[::-1], canvas.time_gains[::-1]
        kind = {0: _vary_false_alarm, 1: _vary_pulsar, None: _emptied}[label](canvas, rng, snr)
        fold = _stored(candidate, canvas, rng, optional=kind in ("injected", "selected"))
        if kind.startswith("real"):
            band = {"subbands": None, "freqs": None} if chance(rng, bandless) else {}
            fold = fold.changed(refinement=candidate.refinement, **band)
        examples.append(Simulated(fold, int(kind in ("injected", "real pulsar")), kind))
    return examples


def lookalikes(candidate: Candidate, count: int, rng: Generator) -> list[Simulated]:
    """Clear pulsars with this fold's period, DM, pulse width and background."""
    duty = float(measure([candidate])["duty"][0])
    examples = []
    for _ in range(count):
        snr, width = log_uniform(rng, 9, 40), duty * log_uniform(rng, 0.6, 1.2)
        examples.append(Simulated(inject_pulsar(candidate, rng, snr, duty=width), 1, "lookalike"))
    return examples


def _vary_false_alarm(canvas: Canvas, rng: Generator, snr: float) -> str:
    # Period and DM move together: the picture stays, and a site's own RFI periods are not learnt.
    factor = log_uniform(rng, 0.6, 1.7)
    if chance(rng, 0.25):
        factor = random_period(rng) / canvas.period
    canvas.period *= factor
    canvas.dm *= factor
    kind = pick(rng, {"real": 40, "selected": 15, "injected": 45})
    if kind == "real":
        if chance(rng, 0.15):
            canvas.time, canvas.band = -canvas.time, -canvas.band
        # Dimmed until its marks are lost in the noise, RFI would be a faint pulsar.
        if chance(rng, 0.5):
            _add_white_noise(canvas, rng, log_uniform(rng, 0.15, 1))
        return kind
    return _refill(canvas, rng, kind, snr if chance(rng, 0.25) else 0)


def _vary_pulsar(canvas: Canvas, rng: Generator, snr: float) -> str:
    canvas.period *= log_uniform(rng, 0.8, 1.25)
    if snr <= _BRIGHTEST_BACKGROUND_SNR and chance(rng, 0.65):
        return _emptied(canvas, rng, np.inf)
    if snr > _FAINTEST_DIMMED_SNR and chance(rng, 0.7):
        dimming = snr / log_uniform(rng, _FAINTEST_DIMMED_SNR, snr)
        _add_white_noise(canvas, rng, (dimming**2 - 1) ** 0.5)
    return "real pulsar"


def _emptied(canvas: Canvas, rng: Generator, snr: float) -> str:
    if snr > _FAINTEST_DIMMED_SNR:
        # Turning each row by a random phase leaves no pulsar.
        for panel in (canvas.time, canvas.band):
            panel *= phasors(rng.random((len(panel), 1)) * canvas.harmonics)
    return _refill(canvas, rng, pick(rng, {"selected": 3, "injected": 2}))


def _refill(canvas: Canvas, rng: Generator, kind: str, kept_snr: float = 0) -> str:
    """Put a search's chance pulse, or a pulsar, in the place of the profile or on top of it."""
    if not kept_snr or kind == "selected":
        canvas.forget_profile(rng)
    if kind == "selected":
        add_search_selection(canvas, rng)
        return kind
    if canvas.period < 1.3e-3 and chance(rng, 0.8):
        canvas.period = log_uniform(rng, 1.4e-3, 8e-3)
    _give_pulsar_dm(canvas, rng)
    add_pulsar(canvas, rng, max(random_snr(rng), 1.8 * kept_snr))
    return kind


def _add_white_noise(canvas: Canvas, rng: Generator, strength: float) -> None:
    noise = canvas.noise()
    level = strength * np.minimum(noise, middle(noise))
    for panel, gains in ((canvas.band, canvas.band_gains), (canvas.time, canvas.time_gains)):
        live = gains > 0
        panel += complex_noise(rng, *panel.shape) * live * (level / np.sqrt(max(live.sum(), 1)))
    canvas.reconcile()


def _give_pulsar_dm(canvas: Canvas, rng: Generator) -> None:
    """Keep the fold's DM, unless it is unknown or no pulsar has one so low."""
    if not canvas.dm >= NEAREST_DM:
        canvas.dm = random_dm(rng, float(canvas.freqs[0]))


def _repainted(candidate: Candidate, canvas: Canvas) -> Candidate:
    dm = None if candidate.dm is None else canvas.dm
    return candidate.with_panels(*canvas.panels()).changed(period=canvas.period, dm=dm)


def _stored(candidate: Candidate, canvas: Canvas, rng: Generator, optional: bool) -> Candidate:
    """The canvas as a file might hold it; without its DM or sub-bands if they are `optional`."""
    fold = _repainted(candidate, canvas)
    if optional and chance(rng, 0.05):
        fold = fold.changed(dm=None)
    if optional and chance(rng, 0.08):
        fold = fold.with_panels(fold.subints, None)
    return in_eight_bits(fold, rng, chance(rng, 0.6)) if chance(rng, 0.15) else fold
