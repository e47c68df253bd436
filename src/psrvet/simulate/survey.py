"""The search and the folds of a survey in which much RFI looks like a pulsar in any one beam."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from psrvet.candidate import TOPOCENTRIC, Candidate
from psrvet.folds.snr import gaussian_harmonics
from psrvet.physics.dispersion import sweep_per_dm
from psrvet.simulate.canvas import Signal
from psrvet.simulate.noise import add_search_selection, white_canvas
from psrvet.simulate.survey_plan import Found, plan_second_look, plan_survey

_SEARCH_THRESHOLD = 5.0
_TELESCOPE_COLUMNS = ("tobs", "low_mhz", "high_mhz")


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


def simulate_search(count: int, seed: int) -> dict[str, list[dict[str, object]]]:
    """The search behind that survey's folds: the rows of a table for each pointing."""
    rng = np.random.default_rng(seed)
    tables = defaultdict(list)
    for found in plan_survey(count, rng):
        receiver, (ra, dec) = found.pointing.receiver, found.pointing.position(found.beam)
        beam = {"beam": f"beam{found.beam:02}", "ra": ra, "dec": dec, "mjd": found.pointing.mjd}
        beam |= {name: getattr(receiver.telescope, name) for name in _TELESCOPE_COLUMNS}
        beam |= {"telescope": receiver.site, "frame": TOPOCENTRIC}
        for period, dm, snr in _trials(found, rng):
            trial = {"period": period, "dm": round(dm, 3), "snr": round(snr, 2)}
            tables[found.pointing.name].append(trial | beam)
    return tables


def _trials(found: Found, rng: Generator) -> Iterator[tuple[float, float, float]]:
    """The period, DM and S/N of each trial that passes the search's threshold."""
    if found.source.kind == "noise":
        yield found.period, found.dm, _SEARCH_THRESHOLD + rng.exponential(0.2)
    elif found.dm == found.true_dm:
        telescope, duty = found.pointing.receiver.telescope, found.source.duty
        width = duty * found.source.period / sweep_per_dm(telescope.low_mhz, telescope.high_mhz)
        for widths_out in range(-6, 7):
            dm = found.dm + widths_out * width
            snr = rng.normal(found.snr / (1 + widths_out**2) ** 0.25, 0.3)
            turns_out = rng.normal(0, duty / found.snr)
            if dm >= 0 and snr > _SEARCH_THRESHOLD:
                yield found.period * (1 + turns_out * found.period / telescope.tobs), dm, snr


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
        pdot=0.0, telescope=found.pointing.receiver.site,
    )  # fmt: skip
