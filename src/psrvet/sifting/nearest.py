"""The known pulsar that each fold is nearest to, whether or not it was given the name."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from psrvet.catalogue.reading import Catalogue
from psrvet.physics.sky import unit_vectors
from psrvet.sifting.detections import Detections, ratios
from psrvet.sifting.in_view import Pairs, nearby_pairs, reach, separation
from psrvet.sifting.known import Matches, period_offset

_NEIGHBOURS_IN_PERIOD = 32
_ROWS_AT_ONCE = 1024


class Nearest(NamedTuple):
    """One value for each fold. Differences are the fold's less the source's; NaN if unknown."""

    source: np.ndarray
    """Index into the catalogue's sources; -1 if it has no pulsar to compare with."""
    separation: np.ndarray
    """Degrees."""
    period_difference: np.ndarray
    """Seconds, on the day of the fold, and from the harmonic if the fold is named as one."""
    dm_difference: np.ndarray


def nearest_known(folds: Detections, catalogue: Catalogue, named: Matches | None = None) -> Nearest:
    """The source that a fold is `named` for, or else the pulsar that it is most like.

    That is the closest in period of those in view at its DM, as in a globular cluster, and failing
    that the closest on the sky. A fold without a position is compared with the whole sky.
    """
    columns = catalogue.columns
    nearest, log_ratio = np.full(len(folds), -1), np.zeros(len(folds))
    found = Nearest(nearest, *np.full((3, len(folds)), np.nan))
    if not catalogue.sources:
        return found
    for row, source in _most_alike(folds, catalogue):
        nearest[row] = source
    left = np.flatnonzero(folds.has_position & (nearest < 0))
    nearest[left] = _closest_on_sky(folds.ra[left], folds.dec[left], catalogue)
    if named is not None:
        nearest[named.row], log_ratio[named.row] = named.source, ratios().log[named.ratio]

    row = np.flatnonzero(nearest >= 0)
    pairs = Pairs(row, nearest[row])
    apart = separation(folds.direction[row], catalogue.directions[pairs.source])
    found.separation[row] = np.where(folds.has_position[row], apart, np.nan)
    offset = period_offset(folds, catalogue, pairs)[0] - log_ratio[row]
    found.period_difference[row] = -folds.period[row] * np.expm1(-offset)
    found.dm_difference[row] = folds.dm[row] - columns["dm"][pairs.source]
    return found


def _most_alike(folds: Detections, catalogue: Catalogue) -> Iterator[Pairs]:
    columns = catalogue.columns
    for pairs in nearby_pairs(folds, catalogue):
        row, source = pairs = pairs.where(~_differ_in_dm(folds, catalogue, pairs))
        apart = separation(folds.direction[row], catalogue.directions[source])
        in_view = apart <= reach(folds.beam_radius[row], catalogue, source)
        pairs = pairs.where(in_view & folds.has_position[row])
        order = np.lexsort((np.abs(period_offset(folds, catalogue, pairs)[0]), pairs.row))
        yield pairs.where(order[np.diff(pairs.row[order], prepend=-1) != 0])

    pulsars = np.flatnonzero(~columns["is_rfi"])
    pulsars = pulsars[np.argsort(columns["period"][pulsars])]
    placeless = np.flatnonzero(~folds.has_position & (folds.period > 0) & bool(len(pulsars)))
    steps = np.arange(-_NEIGHBOURS_IN_PERIOD, _NEIGHBOURS_IN_PERIOD)
    for start in range(0, len(placeless), _ROWS_AT_ONCE):
        row = placeless[start : start + _ROWS_AT_ONCE, None]
        place = np.searchsorted(columns["period"][pulsars], folds.period[row])
        source = pulsars.take(place + steps, mode="clip")
        miss = np.abs(folds.log_period[row] - np.log(columns["period"][source]))
        best = (miss + _differ_in_dm(folds, catalogue, Pairs(row, source))).argmin(axis=1)
        yield Pairs(row[:, 0], source[np.arange(len(row)), best])


def _differ_in_dm(folds: Detections, catalogue: Catalogue, pairs: Pairs) -> np.ndarray:
    dm = catalogue.columns["dm"][pairs.source]
    return np.abs(folds.dm[pairs.row] - dm) > folds.dm_error[pairs.row]


def _closest_on_sky(ra: np.ndarray, dec: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    placed = np.flatnonzero(~np.isnan(catalogue.columns["dec"]))
    if not len(placed):
        return np.full(len(ra), -1)
    places, of_row = np.unique(ra + 1j * dec, return_inverse=True)
    here = unit_vectors(places.real, places.imag).astype(np.float64)
    there = catalogue.directions[placed].astype(np.float64)
    # Rounding leaves the vectors' lengths uneven by more than the cosines of neighbours differ.
    there /= np.linalg.norm(there, axis=1, keepdims=True)
    closest = np.empty(len(places), int)
    for start in range(0, len(places), 64):
        closest[start : start + 64] = (here[start : start + 64] @ there.T).argmax(axis=1)
    return placed[closest[of_row]]
