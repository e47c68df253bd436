"""Pulsars injected into real noise and RFI."""

from dataclasses import replace

from numpy.random import Generator

from psrvet.candidate import Candidate
from psrvet.simulate.canvas import Canvas
from psrvet.simulate.pulsar import add_pulsar, random_snr
from psrvet.simulate.telescope import NEAREST_DM, random_dm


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
    give_pulsar_dm(canvas, rng)
    if snr != 0:
        add_pulsar(canvas, rng, random_snr(rng) if snr is None else snr, duty)
    dm = None if candidate.dm is None else canvas.dm
    return replace(candidate.with_panels(*canvas.panels()), period=canvas.period, dm=dm)


def give_pulsar_dm(canvas: Canvas, rng: Generator) -> None:
    """Keep the fold's DM, unless it is unknown or no pulsar has one so low."""
    if not canvas.dm >= NEAREST_DM:
        canvas.dm = random_dm(rng, float(canvas.freqs[0]))
