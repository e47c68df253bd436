"""The passes. Each epoch gives a sighting of each signal, and the sightings are then joined."""

import numpy as np

from psrvet.sifting.arrays import distinct, greatest
from psrvet.sifting.detections import Failing, Grade, Measured
from psrvet.sifting.fading import judge_fading
from psrvet.sifting.links import Linking
from psrvet.sifting.observations import Tiling
from psrvet.sifting.rfi import judge_dms
from psrvet.sifting.survey import Names


def join_within_epochs(
    seen: Measured, tiling: Tiling, names: Names, may_name: np.ndarray
) -> np.ndarray:
    """Each row's head: duplicates first, and then harmonics."""
    rows, is_searched = np.arange(len(may_name)), seen.failings >= Failing.NO_FOLD
    linking = Linking(seen, rows, across_epochs=False)
    linking.join(np.ones(len(rows), bool), harmonics=False)
    is_head = linking.parent == rows
    seen.power[:] = np.sqrt(np.bincount(linking.parent, seen.snr**2, len(rows)))
    doubled = np.flatnonzero(is_head & (seen.peaks > 1))
    linking.unite(doubled, doubled)
    names.give(seen, np.flatnonzero(is_head & may_name))
    # Each pass starts from the fundamentals of the last, and so reaches further along a comb.
    heads = np.flatnonzero(seen.grade == Grade.SIGNIFICANT)
    for _ in range(3):
        heads = linking.join(np.isin(rows, heads), harmonics=True)

    head = linking.parent
    seen.dm_odds[:] = judge_dms(seen, head, tiling.spot)
    # Searches and folds measure S/N differently, and a search has seen every beam.
    is_judged = is_searched == greatest(head, is_searched, len(rows))[head]
    rows = rows[is_judged & (seen.grade >= Grade.DETECTED) & (np.bincount(head)[head] > 1)]
    seen.lit[:] = np.maximum(distinct(head[rows], tiling.spot[rows], len(head)), 1)
    judge_fading(seen, tiling, rows, head[rows])
    return head


def join_across_epochs(seen: Measured, faint_pairs: bool) -> np.ndarray:
    # A fold adds an epoch by its own significance, not by the period that it was folded at.
    linking = Linking(seen, np.flatnonzero(seen.grade >= Grade.DETECTED), across_epochs=True)
    if len(np.unique(seen.epoch)) > 1:
        linking.join((seen.grade >= Grade.PROMISING) | faint_pairs, harmonics=False)
        linking.join(seen.grade == Grade.SIGNIFICANT, harmonics=True)
    # A known source is one signal.
    named = np.flatnonzero((linking.parent == np.arange(len(seen.snr))) & (seen.source >= 0))
    _, first, source = np.unique(seen.source[named], return_index=True, return_inverse=True)
    linking.unite(named, named[first][source])
    return linking.parent
