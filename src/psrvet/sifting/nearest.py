"""The known pulsar that each signal is most like, whether or not it was given the name."""

from typing import NamedTuple

import numpy as np

from psrvet.catalogue.reading import Catalogue
from psrvet.physics.sky import separation
from psrvet.sifting.arrays import batches, view
from psrvet.sifting.detections import Measured, has_direction
from psrvet.sifting.known import period_offset, reach

_WORSE = 1e3
"""More than any difference in log period."""


class Nearest(NamedTuple):
    """Differences are the signal's less the source's; NaN if not known."""

    source: np.ndarray
    """Index into the catalogue's sources; -1 if it has no pulsar to compare with."""
    separation: np.ndarray
    """Degrees."""
    period_difference: np.ndarray
    """Seconds, on the day of the observation."""
    dm_difference: np.ndarray


def nearest_known(seen: Measured, catalogue: Catalogue | None) -> Nearest:
    """The source that a row is named for; or else the closest in period of the pulsars in view
    at its DM, as in a cluster; or else the closest on the sky. Without a position all are in view.
    """
    named = seen.source
    found = Nearest(np.full(len(named), -1), *np.full((3, len(named)), np.nan))
    if catalogue is None or not catalogue.sources:
        return found
    entries, is_placed = catalogue.columns, has_direction(seen.direction)
    pulsars = np.flatnonzero(~entries["is_rfi"])
    there = _exact(catalogue.directions[pulsars]).T
    log_period, dm = np.log(entries["period"][pulsars]), entries["dm"][pulsars]
    for some in batches(np.full(len(named), len(pulsars))) if len(pulsars) else ():
        rows = view(seen, np.arange(len(named))[some])
        cosine = np.nan_to_num(_exact(rows.direction) @ there, nan=-1, copy=False)
        farthest = np.radians(reach(rows.widest_beam.max(initial=0), catalogue, pulsars))
        is_alike = (cosine >= np.cos(farthest)) | ~is_placed[some, None]
        is_alike &= ~(np.abs(rows.dm[:, None] - dm) > rows.dm_tolerance[:, None])
        miss = np.abs(rows.log_period[:, None] - log_period)
        otherwise = _WORSE + np.where(is_placed[some, None], -cosine, miss)
        found.source[some] = pulsars[np.where(is_alike, miss, otherwise).argmin(axis=1)]
    found.source[named >= 0] = named[named >= 0]

    row = np.flatnonzero(found.source >= 0)
    rows, source = view(seen, row), found.source[row]
    apart = separation(rows.direction, catalogue.directions[source])
    found.separation[row] = np.where(is_placed[row], apart, np.nan)
    offset = period_offset(rows, catalogue, source)[0] + rows.doppler
    found.period_difference[row] = -np.exp(rows.log_period) * np.expm1(-offset)
    found.dm_difference[row] = rows.dm - entries["dm"][source]
    return found


def _exact(direction: np.ndarray) -> np.ndarray:
    """Rounding leaves the vectors' lengths uneven by more than the cosines of neighbours differ."""
    direction = direction.astype(float)
    length = np.linalg.norm(direction, axis=1, keepdims=True)
    return direction / np.where(length > 0, length, np.nan)
