"""The search and the folds of a survey in which much RFI looks like a pulsar in any one beam."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import Generator

from psrvet.candidate import TOPOCENTRIC, Candidate
from psrvet.folds.snr import gaussian_harmonics
from psrvet.physics.dispersion import sweep_per_dm
from psrvet.simulate.canvas import Signal
from psrvet.simulate.noise import add_search_selection, white_canvas
from psrvet.simulate.survey_plan import Found, Pointing, plan_second_look, plan_survey
from psrvet.simulate.telescope import random_dm

Trial = tuple[float, float, float, float]
"""Period, DM, S/N and duty cycle."""

_SEARCH_THRESHOLD = 5.0
_TRIALS = np.arange(-6, 7)
"""How far each trial DM is out, in pulse widths."""
_NOISE_CANDIDATES = 10
"""In each beam, besides those that were folded."""


def simulate_survey(count: int, *, seed: int) -> Iterator[tuple[Candidate, Found]]:
    """Each fold with the truth about it, one pointing after another."""
    rng = np.random.default_rng(seed)
    plan = plan_survey(count, rng)
    shuffled = [plan[index] for index in rng.permutation(len(plan))]
    for found in sorted(shuffled, key=lambda found: (found.pointing.name, found.beam)):
        yield fold_of(found, rng), found


def simulate_second_look(count: int, *, seed: int) -> Iterator[tuple[Candidate, Found]]:
    """The folds of a later observation of that survey's signals."""
    rng = np.random.default_rng(seed)
    for found in plan_second_look(plan_survey(count, rng), rng):
        yield fold_of(found, rng), found


def simulate_search(count: int, *, seed: int) -> Iterator[tuple[Pointing, dict[str, object]]]:
    """Each candidate of the search behind that survey's folds, as a row of a table."""
    rng = np.random.default_rng(seed)
    plan = plan_survey(count, rng)
    for found in plan:
        if found.dm == found.true_dm:
            yield from _candidates(found.pointing, found.beam, _dm_trials(found, rng))
    for pointing in dict.fromkeys(found.pointing for found in plan):
        for beam in range(pointing.receiver.beams):
            yield from _candidates(pointing, beam, _noise(pointing, rng))


def _dm_trials(found: Found, rng: Generator) -> Iterator[Trial]:
    if found.source.kind == "noise":
        yield found.period, found.dm, rng.uniform(_SEARCH_THRESHOLD, 6), 0.1
        return
    telescope, duty = found.pointing.receiver.telescope, found.source.duty
    dm_of_width = duty * found.source.period / sweep_per_dm(telescope.low_mhz, telescope.high_mhz)
    for widths in _TRIALS:
        dm, snr = found.dm + widths * dm_of_width, found.snr / (1 + widths**2) ** 0.25
        turns_out = rng.normal(0, duty / found.snr)
        period = found.period * (1 + turns_out * found.period / telescope.tobs)
        if dm >= 0:
            yield period, dm, rng.normal(snr, 0.3), duty


def _noise(pointing: Pointing, rng: Generator) -> Iterator[Trial]:
    for frequency in rng.uniform(1, 700, _NOISE_CANDIDATES):
        dm = random_dm(rng, pointing.receiver.telescope.low_mhz)
        yield 1 / frequency, dm, _SEARCH_THRESHOLD + rng.exponential(0.2), 0.25


def _candidates(
    pointing: Pointing, beam: int, trials: Iterable[Trial]
) -> Iterator[tuple[Pointing, dict[str, object]]]:
    telescope, (ra, dec) = pointing.receiver.telescope, pointing.position(beam)
    for period, dm, snr, duty in trials:
        if snr >= _SEARCH_THRESHOLD:
            yield pointing, {
                "beam": f"beam{beam:02}", "period": period, "dm": round(dm, 3),
                "snr": round(snr, 2), "duty": round(duty, 3), "ra": ra, "dec": dec,
                "mjd": pointing.mjd, "tobs": telescope.tobs, "low_mhz": telescope.low_mhz,
                "high_mhz": telescope.high_mhz, "telescope": pointing.receiver.site,
                "frame": TOPOCENTRIC,
            }  # fmt: skip


def fold_of(found: Found, rng: Generator) -> Candidate:
    telescope = found.pointing.receiver.telescope
    canvas = white_canvas(telescope, rng, found.period, found.dm)
    if found.source.kind == "noise":
        add_search_selection(canvas, rng)
    elif found.source.kind != "absent":
        peaks, overlaid = found.ratio
        duty = found.source.duty * overlaid / peaks
        # A search's period and DM are off by a part of the pulse's width.
        turns, sweep = rng.normal(0, 2 * duty / found.snr + 0.1 * duty, 2)
        canvas.period *= 1 - turns * found.period / telescope.tobs
        canvas.dm = max(found.dm + canvas.dm_sweeping(sweep), 0)
        shape = gaussian_harmonics(duty, canvas.harmonics) * (canvas.harmonics % peaks == 0)
        time = canvas.track(rng.random() + turns * canvas.times / 2) * shape
        canvas.add_at_snr(Signal(time, canvas.track_at_dm(found.true_dm)), found.snr)
    subints, subbands = canvas.panels()
    ra, dec = found.pointing.position(found.beam)
    return Candidate(
        subints=subints, subbands=subbands, freqs=canvas.freqs, period=canvas.period, dm=canvas.dm,
        tobs=telescope.tobs, ra=ra, dec=dec, mjd=found.pointing.mjd, frame=TOPOCENTRIC,
        telescope=found.pointing.receiver.site,
    )  # fmt: skip
