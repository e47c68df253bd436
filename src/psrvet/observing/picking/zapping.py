"""The birdies of the RFI that a search found, kept clear of the signals that are to be folded."""

import numpy as np

from psrvet.candidate import BARYCENTRIC, PASS_SCORE
from psrvet.catalogue.birdies import Birdie
from psrvet.observing.picking.spending import Queue
from psrvet.observing.picking.trials import USUAL_BEAM
from psrvet.physics.frames import earth_doppler
from psrvet.physics.sky import unit_vectors
from psrvet.tables.picked import Picked
from psrvet.tables.ranked import Ranked


def birdies_of(queue: Queue, picked: Picked) -> list[Birdie]:
    """Topocentric, each covering every sighting of one line and a Fourier bin on either side."""
    lines, fourier_bin = _rfi_lines(queue)
    starts = np.flatnonzero(np.diff(lines, prepend=-np.inf) > 2 * fourier_bin)
    low = np.minimum.reduceat(lines - fourier_bin, starts)
    high = np.maximum.reduceat(lines + fourier_bin, starts)
    centre, margin = (low + high) / 2, np.maximum.reduceat(fourier_bin, starts)

    spared = np.array([1 / picked.period, _topocentric_frequency(picked)])[:, ~picked.rfi]
    spared = np.sort(np.append(spared, [-np.inf, np.inf]))
    above = np.searchsorted(spared, centre)
    room = np.minimum(spared[above] - centre, centre - spared[above - 1]) - margin
    half_width = np.minimum((high - low) / 2, room)
    # PRESTO takes out a whole bin, however narrow the birdie.
    is_clear = half_width > margin / 2
    return list(map(Birdie, centre[is_clear].tolist(), half_width[is_clear].tolist()))


def _rfi_lines(queue: Queue) -> tuple[np.ndarray, np.ndarray]:
    """The ascending frequencies of the RFI that stands above the noise, and their Fourier bins."""
    table = queue.table
    rows = np.flatnonzero(table.rfi & (table.unusual | (table.score >= PASS_SCORE)))
    rfi, multiple = table.take(rows), queue.numerator[rows]
    fourier_bin = 1 / np.nan_to_num(rfi.tobs, nan=USUAL_BEAM.tobs)
    # A candidate at a subharmonic has its power from a whole harmonic, which is the line.
    miss = multiple / rfi.period - queue.denominator[rows] / queue.fundamental[rows]
    lines = np.where(np.abs(miss) < fourier_bin, multiple, 1) * _topocentric_frequency(rfi)
    order = np.argsort(lines)
    return lines[order], fourier_bin[order]


def _topocentric_frequency(table: Ranked) -> np.ndarray:
    is_barycentric = np.array([frame == BARYCENTRIC for frame in table.frame], bool)
    doppler = earth_doppler(table.pepoch, unit_vectors(table.ra, table.dec))
    return np.exp(doppler * is_barycentric) / table.period
