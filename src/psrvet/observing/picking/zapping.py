"""The birdies of the RFI that a search found, kept clear of the signals that are to be folded."""

import numpy as np

from psrvet.candidate import BARYCENTRIC
from psrvet.catalogue.birdies import Birdie
from psrvet.observing.picking.spending import Queue
from psrvet.observing.picking.trials import USUAL_BEAM
from psrvet.physics.frames import earth_doppler
from psrvet.physics.sky import unit_vectors


def birdies_of(queue: Queue, is_picked: np.ndarray) -> list[Birdie]:
    """Topocentric, each covering every sighting of one line and a Fourier bin on either side."""
    table = queue.table
    doppler = earth_doppler(table.pepoch, unit_vectors(table.ra, table.dec))
    is_barycentric = np.array([frame == BARYCENTRIC for frame in table.frame])
    at_telescope = np.exp(doppler * is_barycentric)
    # A candidate at a subharmonic has its power from a whole harmonic.
    line = queue.numerator / table.period

    rfi = np.flatnonzero(table.rfi)
    rfi = rfi[np.argsort((line * at_telescope)[rfi])]
    lines, fourier_bin = (
        (line * at_telescope)[rfi],
        1 / np.nan_to_num(table.tobs[rfi], nan=USUAL_BEAM.tobs),
    )
    starts = np.flatnonzero(np.diff(lines, prepend=-np.inf) > 2 * fourier_bin)
    low = np.minimum.reduceat(lines - fourier_bin, starts)
    high = np.maximum.reduceat(lines + fourier_bin, starts)
    centre, margin = (low + high) / 2, np.maximum.reduceat(fourier_bin, starts)

    signals = np.flatnonzero(is_picked & ~table.rfi)
    spared = np.array([line[signals], line[signals] / queue.denominator[signals]])
    spared = np.sort(np.append([spared, spared * at_telescope[signals]], [-np.inf, np.inf]))
    above = np.searchsorted(spared, centre)
    room = np.minimum(spared[above] - centre, centre - spared[above - 1]) - margin
    half_width = np.minimum((high - low) / 2, room)
    # PRESTO takes out a whole bin, however narrow the birdie.
    is_clear = half_width > margin / 2
    return list(map(Birdie, centre[is_clear].tolist(), half_width[is_clear].tolist()))
