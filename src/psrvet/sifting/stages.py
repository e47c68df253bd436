"""The passes. Each epoch gives a sighting of each signal, and the sightings are then joined."""

import numpy as np

from psrvet.sifting.arrays import best_of, distinct, hashed, view
from psrvet.sifting.detections import Failing, Grade, Measured
from psrvet.sifting.fading import judge_fading
from psrvet.sifting.known import Names
from psrvet.sifting.links import Linking
from psrvet.sifting.observations import Tiling
from psrvet.sifting.parameters import MERGE
from psrvet.sifting.ratios import ratios
from psrvet.sifting.rfi import judge_dms

HARMONIC_PASSES = 3
"""Each starts from the fundamentals of the last, and so reaches further along a comb."""
_MINUTES_A_DAY = 24 * 60


def join_within_epochs(
    seen: Measured,
    tiling: Tiling,
    names: Names | None,
    is_kept: np.ndarray,
    beam_size: float | None,
) -> np.ndarray:
    """Each row's head: duplicates first, and then harmonics. What `is_kept` may earn a name."""
    rows, is_fold = np.arange(len(is_kept)), seen.standing < Failing.NO_FOLD
    linking = Linking(seen, rows, across_epochs=False)
    linking.join(np.ones(len(rows), bool), harmonics=False)
    line = linking.parent
    doubled = np.flatnonzero((line == rows) & (seen.peaks > 1))
    linking.unite(doubled, doubled)
    # Searches and folds measure S/N differently, so take whichever saw a line in more beams.
    detected = np.flatnonzero(seen.grade >= Grade.DETECTED)
    kind = 2 * line[detected] + is_fold[detected]
    in_search, in_folds = distinct(kind, tiling.spot[detected], 2 * len(rows)).reshape(-1, 2).T
    judged = detected[is_fold[detected] == (in_folds >= in_search)[line[detected]]]
    shared = judged[np.bincount(line)[line[judged]] > 1]
    piece = np.round(seen.middle[shared] * _MINUTES_A_DAY)
    best = shared[best_of(hashed(line[shared], tiling.spot[shared], piece))]
    seen.power[line[best]] = np.sqrt(np.bincount(line[best], seen.snr[best] ** 2)[line[best]])
    name(seen, np.flatnonzero((line == rows) & is_kept), names)

    may_head = seen.grade == Grade.SIGNIFICANT
    for _ in range(HARMONIC_PASSES):
        may_head = np.isin(rows, linking.join(may_head, harmonics=True))
    head = linking.parent

    judged = judged[np.bincount(head)[head[judged]] > 1]
    seen.lit[:] = np.maximum(distinct(head[judged], tiling.spot[judged], len(rows)), 1)
    seen.dm_odds[:] = judge_dms(seen, head, tiling.spot)
    fading = judge_fading(tiling, head[judged], tiling.spot[judged], seen.snr[judged], beam_size)
    seen.beam_odds[fading.label] = fading.log_odds
    is_source = fading.log_odds < MERGE
    seen.direction[fading.label[is_source]] = fading.direction[is_source]
    return head


def name(seen: Measured, rows: np.ndarray, names: Names | None) -> None:
    """Each of these rows that earns a name moves to its source's fundamental."""
    if names:
        found = names.match(view(seen, rows))
        rows = rows[found.row]
        seen.source[rows], seen.firmness[rows] = found.source, np.maximum(found.log_odds, MERGE)
        seen.log_period[rows] -= ratios().log[found.ratio]
        seen.peaks[rows] = np.nan


def join_across_epochs(seen: Measured, faint_pairs: bool) -> Linking:
    # A fold adds an epoch by its own significance, not by the period that it was folded at.
    linking = Linking(seen, np.flatnonzero(seen.grade >= Grade.DETECTED), across_epochs=True)
    if len(np.unique(seen.epoch)) > 1:
        linking.join((seen.grade >= Grade.PROMISING) | faint_pairs, harmonics=False)
        linking.join(seen.grade == Grade.SIGNIFICANT, harmonics=True)
    # A known source is one signal.
    named = np.flatnonzero((linking.parent == np.arange(len(seen.snr))) & (seen.source >= 0))
    _, first, source = np.unique(seen.source[named], return_index=True, return_inverse=True)
    linking.unite(named, named[first][source])
    return linking
