"""Folds as they would be, had they been made with the wrong period, derivative or DM."""

import numpy as np
from numpy.random import Generator

from psrvet.candidate import Candidate, Cube, FloatArray, Refinement
from psrvet.folds.tracks import advanced, even_times
from psrvet.physics.dispersion import dispersion_delay
from psrvet.simulate.draws import chance, log_uniform


def with_cube(fold: Candidate, values: FloatArray) -> Candidate:
    """The fold with this time x frequency x phase cube, and the panels that it sums to."""
    values = (values - values[..., :1]).astype(np.float32)
    freqs = np.ones(1) if fold.freqs is None else fold.freqs
    cube = Cube(values, freqs)
    subbands = None if fold.subbands is None else values.sum(axis=0)
    return fold.with_panels(values.sum(axis=1), subbands).changed(cube=cube)


def misfolded(fold: Candidate, slope: float, curve: float, sweep: float) -> Candidate:
    """The fold with its pulse later by these turns, as `Refinement` counts them.

    Without a cube each panel is sheared alone, and so is not smeared by the other's error.
    """
    if fold.cube is not None and fold.freqs is not None:
        fold = fold.changed(freqs=fold.cube.freqs)
    rows = len(fold.subints if fold.cube is None else fold.cube.values)
    in_time, in_band = Refinement(slope, curve).track(even_times(rows)), np.zeros(1)
    if fold.freqs is not None and (delays := dispersion_delay(1.0, fold.freqs))[0] > 0:
        dm_error = sweep * fold.period / delays[0]
        # A search folds at no negative DM.
        sign = -1 if fold.dm is not None and dm_error > fold.dm else 1
        in_band = sign * sweep * delays / delays[0]
        fold = fold.changed(dm=None if fold.dm is None else fold.dm - sign * dm_error)
    if fold.cube is not None:
        return with_cube(fold, advanced(fold.cube.values, -(in_time[:, None] + in_band)))
    subbands = None if fold.subbands is None else advanced(fold.subbands, -in_band)
    return fold.with_panels(advanced(fold.subints, -in_time), subbands)


def randomly_misfolded(fold: Candidate, rng: Generator) -> Candidate:
    """Mostly by a little, and at times as far as refinement reaches."""
    reach = np.array([2, 1, 0.5]) * log_uniform(rng, 0.15, 1.1) * (rng.random(3) < [0.9, 0.7, 0.6])
    if chance(rng, 0.04):
        reach[:2] *= 3
    moved = misfolded(fold, *reach * rng.uniform(-1, 1, 3))
    # Panels summed from a misfolded cube are each smeared by the other's error.
    return moved.changed(cube=None) if chance(rng, 0.35) else moved
