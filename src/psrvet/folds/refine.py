"""Refinement: cut interference out of a fold, straighten its pulse, and correct its numbers.

Few folds need every step. Noise is searched but not fitted, a clear and straight pulse is fitted
but not searched for, and a cube is cleaned only if a panel shows something in it.
"""

from collections.abc import Sequence

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds import cleaning
from psrvet.folds.ephemeris import Solution, corrected
from psrvet.folds.harmonics import FoldSpectra
from psrvet.folds.kernels.cubes import scrunched
from psrvet.folds.search import is_clear_and_straight, search_cube, search_panels
from psrvet.folds.tidy import tidied
from psrvet.folds.timing import last_step
from psrvet.folds.tracks import CURVE, SLOPE, SWEEP, Axes, advanced

# A pulse that moves within a row is smeared unevenly, which no fit of the rows can undo.
_SMEARING_ERROR = 0.15


def refine(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each fold at its best period, derivatives and DM. One that was refined before stays."""
    return [refined(fold)[0] for fold in candidates]


@np.errstate(all="ignore")
def refined(fold: Candidate) -> tuple[Candidate, FoldSpectra]:
    """One fold, and the spectra of its new panels."""
    fold = _ready(fold)
    spectra = FoldSpectra.of(fold)
    if fold.refinement is not None:
        return fold, spectra
    axes, track, cut = Axes.of(fold), np.zeros(4), 0.0
    is_open = not is_clear_and_straight(spectra)
    if fold.cube is not None:
        fold, track, cut = _refined_cube(fold, axes, is_open, cleaning.looks_dirty(spectra))
        if track.any():
            axes = axes.slipped(None, None)
        if track.any() or cut:
            spectra = FoldSpectra.of(fold)
    elif is_open:
        track = search_panels(spectra, axes)
        axes = axes.slipped(axes.time.delays(track[:SWEEP]), axes.band.delays(track[SWEEP:]))

    step, covariance = last_step(spectra, axes, track, on_cube=fold.cube is not None)
    if (track + step).any():
        fold = _straightened(fold, axes, step)
        spectra = FoldSpectra.of(fold)
        slope, curve, jerk = np.abs(track[:SWEEP])
        steepest = (slope + 4 * curve + 5 * jerk) / len(fold.subints)
        for term in (SLOPE, CURVE):
            covariance[term, term] += (_SMEARING_ERROR * steepest**2) ** 2
    solution = Solution(
        (track + step).tolist(), covariance.tolist(), axes.delay_per_dm.item(0), cut
    )
    return corrected(fold, solution), spectra


@np.errstate(all="ignore")
def cleaned(fold: Candidate) -> Candidate:
    """The fold and its cube with interference cut out, and nothing moved."""
    fold = _ready(fold)
    if fold.cube is None or not cleaning.looks_dirty(FoldSpectra.of(fold)):
        return fold
    dm_turns = _dm_turns(fold, Axes.of(fold))
    values, weights, _ = cleaning.cleaned(
        fold.cube.values, cleaning.weigh(fold.cube.values), dm_turns
    )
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
    fold: Candidate, axes: Axes, is_open: bool, is_dirty: bool
) -> tuple[Candidate, FloatArray, float]:
    """The fold summed again along its best track, that track, and the share that was cut."""
    assert fold.cube is not None
    values, track, cut = fold.cube.values, np.zeros(4), 0.0
    weighing = cleaning.weigh(values) if is_dirty else None
    weights = weighing.weights if weighing else np.ones(values.shape[:2], np.float32)
    if is_open:
        track = search_cube(values, weights, axes)
    if track.any():
        in_time, in_band = axes.time.delays(track[:SWEEP]), axes.band.delays(track[SWEEP:])
        values = advanced(values, in_time[:, None] + in_band)
    if weighing:
        dm_turns = _dm_turns(fold, axes) + axes.band.places * track[SWEEP]
        values, weights, cut = cleaning.cleaned(values, weighing, dm_turns)
    return _summed(fold, values, weights) if cut or track.any() else fold, track, cut


def _dm_turns(fold: Candidate, axes: Axes) -> FloatArray:
    """Each sub-band's dispersion delay. Without a DM, no burst can be told to be undispersed."""
    return axes.delay_per_dm * (0.0 if fold.dm is None else fold.dm / fold.period)


def _summed(fold: Candidate, values: FloatArray, weights: FloatArray) -> Candidate:
    """With the panels that these weighted profiles sum to."""
    nsubint, nchan = weights.shape
    subints = scrunched(values, weights, nsubint, 1)[:, 0]
    subbands = None if fold.subbands is None else scrunched(values, weights, 1, nchan)[0]
    return fold.changed(subints=subints, subbands=subbands, profile=subints.sum(0, np.float64))


def _straightened(fold: Candidate, axes: Axes, step: FloatArray) -> Candidate:
    subints, subbands = advanced(fold.subints, axes.time.delays(step[:SWEEP])), fold.subbands
    if subbands is not None:
        subbands = advanced(subbands, axes.band.delays(step[SWEEP:]))
    return fold.changed(subints=subints, subbands=subbands, profile=subints.sum(0, np.float64))
