"""A search reports one signal at many trials of DM and acceleration. Keep the best of each beam."""

from collections import defaultdict
from collections.abc import Iterable
from posixpath import dirname
from typing import Any

import numpy as np

from psrvet.candidate import PASS_SCORE, SECONDS_A_DAY
from psrvet.formats.searches.search import Search
from psrvet.physics.beam import Beam
from psrvet.physics.budget import SIGMAS, dm_smear, dm_tolerance
from psrvet.physics.spin import Spin
from psrvet.sifting.arrays import roots
from psrvet.sifting.parameters import LOWEST_DM
from psrvet.tables.picked import Searched

_SAME_START = 60 / SECONDS_A_DAY
"""A barycentric start differs between trial DMs by the dispersion delay."""
USUAL_BEAM = Beam(tobs=300, low_mhz=1200, high_mhz=1550)
_SAME_FREQUENCY = 0.75
"""Fourier bins between two trials that found the same signal."""
_LONG_LIST, _MOST_REAL = 50, 500
"""Noise is the faintest tenth of a long list of signals, and all but its 500 brightest."""
_NOISE_SNR = 5.0
_NOISE_ODDS = 10.0
"""The log-odds on noise besides those of the trials in frequency: DMs, accelerations, beams."""
_USUAL_DM = 50.0
"""pc/cm^3. The share of pulsars that are below a smaller DM grows as its square."""


def gathered(searches: Iterable[Search]) -> tuple[Searched, list[Beam], np.ndarray]:
    """A table with a row for each signal in each beam; the beams; and each row's beam."""
    groups = _by_beam(searches)
    beams, parts = [files[0].beam for files in groups], list(map(best_trials, groups))
    beam_of = np.repeat(np.arange(len(beams)), [len(part["dm"]) for part in parts])
    columns: dict[str, Any] = {
        name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])
    }
    for name in Searched.declared.keys() - columns:
        column = Searched.declared[name]
        values = [getattr(beam, name, column.blank) for beam in beams]
        if column.is_text:
            columns[name] = np.array(values, object)[beam_of].tolist()
        elif len(np.unique(values)) == 1:  # Most are, and millions of rows then take no memory.
            columns[name] = np.broadcast_to(values[0], len(beam_of))
        else:
            columns[name] = np.array(values)[beam_of]
    columns["pepoch"] = columns["mjd"] + columns["tobs"] / 2 / SECONDS_A_DAY
    columns["path"] = columns["location"] = columns["path"].tolist()
    return Searched(**columns), beams, beam_of


def _by_beam(searches: Iterable[Search]) -> list[list[Search]]:
    """Without a position and a date, only files of one folder are taken to share a beam."""
    alike: dict[tuple, list[list[Search]]] = defaultdict(list)
    for search in searches:
        beam = search.beam
        folder = "" if beam.position and beam.has_date else dirname(search.path)
        data = f"{beam.ra:.5f} {beam.dec:.5f} {beam.tobs:.0f}"
        groups = alike[beam.beam, folder, beam.frame, beam.part, data]
        same = (files for files in groups if not abs(files[0].beam.mjd - beam.mjd) > _SAME_START)
        if files := next(same, None):
            files.append(search)
        else:
            groups.append([search])
    return [files for groups in alike.values() for files in groups]


def best_trials(files: list[Search]) -> dict[str, Any]:
    """The columns of each signal's best trial in the files of one beam."""
    candidates = np.concatenate([file.candidates for file in files])
    paths = np.array([file.path for file in files], object)
    beam = Beam.of(vars(files[0].beam), vars(USUAL_BEAM))
    smear = dm_smear(1 / candidates["f0"], candidates["duty"], beam.low_mhz, beam.high_mhz)
    step = _dm_step(candidates["dm"])
    rows, shape = _peaks(candidates, smear, step, _SAME_FREQUENCY / beam.tobs)
    best = candidates[rows]
    # Most of a long list is noise, however bright its program says that it is.
    faintest = max(len(rows) // 10, len(rows) - _MOST_REAL)
    noise = np.sort(best["snr"])[faintest] if len(rows) >= _LONG_LIST else 0
    snr = np.maximum(best["snr"], 1) * _NOISE_SNR / max(noise, _NOISE_SNR)
    dm_err = np.maximum(2 * smear[rows] / snr, step[rows] / 2)

    # Noise is even in frequency and pulsars in its logarithm, so a fast one needs more S/N.
    trials = np.maximum(best["f0"] * beam.tobs, 1)
    is_real = 1 / (1 + trials / shape * np.exp(_NOISE_ODDS - snr**2 / 2))
    undispersed = (best["dm"] < LOWEST_DM) * (_USUAL_DM / dm_err) ** 2
    score = is_real / (1 + 1 / (shape * snr) + undispersed)
    period, pdot, pddot = Spin(0, best["f0"], best["f1"], best["f2"]).periods()
    columns = {"period": period, "pdot": pdot, "pddot": pddot, "score": score, "dm_err": dm_err}
    columns["unusual"] = (score < PASS_SCORE) & (is_real >= PASS_SCORE)
    columns["path"] = paths.repeat([len(file.candidates) for file in files])[rows]
    return columns | {name: best[name].copy() for name in ("dm", "snr", "duty")}


def _peaks(
    candidates: np.ndarray, smear: np.ndarray, step: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The brightest row at each frequency, and the odds that its S/N against DM is a pulse's.

    The brightest row that it does not explain is kept too: a pulsar may share RFI's frequency.
    """
    f0, dm, snr = candidates["f0"], candidates["dm"], candidates["snr"]
    remaining, peaks, shapes = np.argsort(f0, kind="stable"), [], []
    for _ in range(2):
        peak_of = remaining[roots(_brightest_near(f0[remaining], snr[remaining], tolerance))]
        apart = np.abs(dm[remaining] - dm[peak_of])
        # The true DM may lie between two trials.
        widths_out = np.maximum(apart - step[peak_of], 0) / smear[peak_of]
        # Smearing adds to the pulse's width in quadrature, and S/N falls as the width's root.
        disagrees = snr[remaining] > snr[peak_of] / (1 + widths_out**2) ** 0.25 + SIGMAS
        rows, peak = np.unique(peak_of, return_inverse=True)
        agreeing = np.bincount(peak, ~disagrees & (apart > 0))
        peaks.append(rows)
        shapes.append((1 + agreeing) / (1 + np.bincount(peak, disagrees)))
        remaining = remaining[disagrees]
    return np.concatenate(peaks), np.concatenate(shapes)


def _brightest_near(frequency: np.ndarray, snr: np.ndarray, tolerance: float) -> np.ndarray:
    """For each of the ascending frequencies, the position of the brightest within `tolerance`."""
    start = np.searchsorted(frequency, frequency - tolerance)
    stop = np.searchsorted(frequency, frequency + tolerance, side="right")
    by_snr = np.argsort(-snr, kind="stable")
    # The best rank in each run of `width` rows. Two such runs cover a window, however long.
    of_run, width = np.argsort(by_snr), 1
    best = of_run.copy()
    while (fits := stop - start >= width).any():
        best[fits] = np.minimum(of_run[start[fits]], of_run[stop[fits] - width])
        of_run, width = np.minimum(of_run[:-width], of_run[width:]), 2 * width
    return by_snr[best]


def _dm_step(dm: np.ndarray) -> np.ndarray:
    """The search's grid at each DM. A short list shows too little of it, so there is a limit."""
    trials, trial = np.unique(dm, return_inverse=True)
    gaps = np.diff(trials, prepend=-np.inf, append=np.inf)
    return np.minimum(np.minimum(gaps[:-1], gaps[1:])[trial], dm_tolerance(dm, 0, 0))
