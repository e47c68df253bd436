"""Refinement: cut interference out of a fold, straighten its pulse, and correct its numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from psrvet.candidate import Candidate
from psrvet.folds.ephemeris import corrected
from psrvet.folds.kernels.refining import Refiner
from psrvet.folds.tidy import tidied

TEMPLATE_NOISE = (1.2, 25.0)
"""A profile's own noise multiplies the variances by a + b / S/N^2. `benchmarks/refinement.py`
fits a and b."""


def refine(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each fold at its best period, derivatives and DM. One that was refined before stays."""
    return [refined(fold)[0] for fold in candidates]


@np.errstate(all="ignore")
def refined(fold: Candidate) -> tuple[Candidate, Any]:
    """One fold, and the spectra of its new panels if they are at hand."""
    if fold.refinement is not None:
        return fold, None
    fold = _ready(fold)
    refiner = Refiner(fold)
    refiner.search(may_move=True)
    track, covariance = refiner.fit(TEMPLATE_NOISE)
    fold = corrected(_with_panels(fold, refiner), track, covariance, refiner.cut)
    return fold, (refiner.in_time, refiner.in_band)


@np.errstate(all="ignore")
def cleaned(fold: Candidate) -> Candidate:
    """The fold and its cube with interference cut out, and nothing moved."""
    fold = _ready(fold)
    if fold.cube is None:
        return fold
    refiner = Refiner(fold)
    refiner.search(may_move=False)
    if refiner.cut:
        fold = fold.changed(cube=fold.cube._replace(stored=refiner.weighted_cube(), nbin=0))
    return _with_panels(fold, refiner)


def _ready(fold: Candidate) -> Candidate:
    """Tidied, or with the frequencies of its cube, which may have been kept at a coarser size."""
    if fold.cube is None:
        return tidied([fold])[0]
    nchan = fold.cube.stored.shape[1]
    if nchan == (1 if fold.freqs is None else len(fold.freqs)):
        return fold
    if fold.freqs is None or nchan != len(fold.cube.freqs):
        # Its one live channel has lost the others' frequencies.
        return fold.changed(cube=None)
    return fold.changed(freqs=fold.cube.freqs)


def _with_panels(fold: Candidate, refiner: Any) -> Candidate:
    subints, subbands = refiner.panels
    if subints is fold.subints:
        return fold
    return fold.changed(subints=subints, subbands=subbands, profile=subints.sum(axis=0))
