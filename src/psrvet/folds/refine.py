"""Refinement: cut interference out of a fold, straighten its pulse, and correct its numbers.

Few folds need every step. Noise is searched but not fitted, a clear and straight pulse is fitted
but not searched for, and a cube is cleaned only if a panel shows something in it.
"""

from collections.abc import Sequence
from operator import add

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds import cleaning
from psrvet.folds.ephemeris import corrected
from psrvet.folds.evidence import FoldSpectra, spectra_of
from psrvet.folds.kernels.cubes import scrunched
from psrvet.folds.kernels.weights import profile_powers, profile_weights
from psrvet.folds.search import is_clear_and_straight, search_cube, search_panels
from psrvet.folds.tidy import tidied
from psrvet.folds.timing import last_step
from psrvet.folds.tracks import CURVE, SLOPE, SWEEP, Axis, Track, advanced, delay_per_dm

# A pulse that moves within a row is smeared unevenly, which no fit of the rows can undo.
_SMEARING_ERROR = 0.15


def refine(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each fold at its best period, derivatives and DM. One that was refined before stays."""
    return [refined(fold)[0] for fold in candidates]


@np.errstate(all="ignore")
def refined(fold: Candidate) -> tuple[Candidate, FoldSpectra]:
    """One fold, and the spectra of its new panels."""
    fold = _ready(fold)
    spectra = spectra_of(fold)
    if fold.refinement is not None:
        return fold, spectra
    time, band = Axis.in_time(fold), Axis.in_band(fold)
    track, cut = [0.0] * 4, 0.0
    is_open = not all(is_clear_and_straight(panel) for panel in spectra if panel)
    if fold.cube is not None:
        fold, track, cut = _refined_cube(fold, time, band, is_open, cleaning.looks_dirty(*spectra))
        if any(track):
            # The cube was moved by fractions of a bin too.
            time, band = time.late_by(0 * time.slips), band.late_by(0 * band.slips)
        if any(track) or cut:
            spectra = spectra_of(fold)
    elif is_open and any(track := search_panels(*spectra, time, band)):
        time = time.late_by(time.delays(track[:SWEEP]))
        band = band.late_by(band.delays(track[SWEEP:]))

    step, covariance = last_step(spectra, time, band, track, on_cube=fold.cube is not None)
    slope, curve, jerk, _ = map(abs, track)
    steepest = (slope + 4 * curve + 5 * jerk) / len(fold.subints)
    for term in (SLOPE, CURVE):
        covariance[term][term] += (_SMEARING_ERROR * steepest**2) ** 2
    if any(track) or any(step):
        fold = _straightened(fold, time.delays(step[:SWEEP]), band.delays(step[SWEEP:]))
        spectra = spectra_of(fold)
    return corrected(fold, list(map(add, track, step)), covariance, cut), spectra


@np.errstate(all="ignore")
def cleaned(fold: Candidate) -> Candidate:
    """The fold and its cube with interference cut out, and nothing moved."""
    fold = _ready(fold)
    if fold.cube is None or not cleaning.looks_dirty(*spectra_of(fold)):
        return fold
    values, dm_turns = fold.cube.values, _dm_turns(fold, Axis.in_band(fold), 0)
    powers = profile_powers(values)
    values, weights, _ = cleaning.cleaned(values, powers, profile_weights(powers), dm_turns)
    cube = fold.cube._replace(values=values * weights[..., None])
    return _summed(fold, values, weights).changed(cube=cube)


def _ready(fold: Candidate) -> Candidate:
    """Tidied, and with the panels of the cube where that was kept at a coarser size."""
    if fold.cube is None:
        return tidied([fold])[0]
    values, bands = fold.cube.values, 1 if fold.freqs is None else len(fold.freqs)
    if values.shape[:2] == (len(fold.subints), bands):
        return fold
    if fold.freqs is None and values.shape[1] > 1:
        # Its one live channel has lost the others' frequencies.
        return fold.changed(cube=None)
    fold = fold if fold.freqs is None else fold.changed(freqs=fold.cube.freqs)
    return _summed(fold, values, np.ones(values.shape[:2], np.float32))


def _refined_cube(
    fold: Candidate, time: Axis, band: Axis, is_open: bool, is_dirty: bool
) -> tuple[Candidate, Track, float]:
    """The fold summed again along its best track, that track, and the share that was cut."""
    assert fold.cube is not None
    values, cut = fold.cube.values, 0.0
    powers = profile_powers(values) if is_dirty else None
    weights = profile_weights(powers) if is_dirty else np.ones(values.shape[:2], np.float32)
    track = search_cube(values, weights, time, band) if is_open else [0.0] * 4
    if any(track):
        values = advanced(values, time.delays(track[:SWEEP])[:, None] + band.delays(track[SWEEP:]))
    if powers is not None:
        dm_turns = _dm_turns(fold, band, track[SWEEP])
        values, weights, cut = cleaning.cleaned(values, powers, weights, dm_turns)
    return _summed(fold, values, weights) if cut or any(track) else fold, track, cut


def _dm_turns(fold: Candidate, band: Axis, sweep: float) -> FloatArray:
    """Each sub-band's dispersion delay. Without a DM, no burst can be told to be undispersed."""
    across = 0.0 if fold.dm is None else fold.dm * delay_per_dm(fold) / fold.period
    return band.places.astype(np.float64) * (across + sweep) + across / 2


def _summed(fold: Candidate, values: FloatArray, weights: FloatArray) -> Candidate:
    """With the panels that these weighted profiles sum to."""
    nsubint, nchan = weights.shape
    subints = scrunched(values, weights, nsubint, 1)[:, 0]
    subbands = None if fold.subbands is None else scrunched(values, weights, 1, nchan)[0]
    return fold.changed(subints=subints, subbands=subbands, profile=subints.sum(0, np.float64))


def _straightened(fold: Candidate, in_time: FloatArray, in_band: FloatArray) -> Candidate:
    subints = advanced(fold.subints - fold.subints[:, :1], in_time)
    if (subbands := fold.subbands) is not None:
        subbands = advanced(subbands - subbands[:, :1], in_band)
    return fold.changed(subints=subints, subbands=subbands, profile=subints.sum(0, np.float64))
