"""The evidence that a signal comes from the ground. Each cause gives log-odds, and they add."""

from enum import IntEnum

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import best_of, hashed, roots, stacked, take, view
from psrvet.sifting.birdies import match_birdies, most_from_period
from psrvet.sifting.detections import Grade, Measured, has_direction
from psrvet.sifting.links import FIELD
from psrvet.sifting.odds import WIDEST_MISS, dm_width, logit

MAINS_HERTZ = (50.0, 60.0)
_BACKGROUND = 0.25
"""E-folds of period, on either side, that set how many signals a line holds by chance."""
_CELLS_APART = 128.0


class Cause(IntEnum):
    """The columns of the evidence."""

    BEAMS = 0
    DMS = 1
    ELSEWHERE = 2
    HARMONIC = 3
    MAINS = 4
    LISTED = 5
    NO_DM = 6
    TOO_FAST = 7


def judge_dms(seen: Measured, head: np.ndarray, spot: np.ndarray) -> np.ndarray:
    """For each head: RFI is as bright at any DM, but a pulsar fades away from its own."""
    rows = np.flatnonzero((head != np.arange(len(head))) & (seen.grade >= Grade.DETECTED))
    best = np.zeros(len(head), bool)
    both = np.union1d(rows, head[rows])
    best[both[best_of(hashed(head[both], spot[both]))]] = True
    row, lead = view(seen, rows), view(seen, head[rows])
    gap, smear = np.nan_to_num(np.abs(row.dm - lead.dm)), np.maximum(row.dm_smear, lead.dm_smear)
    errors = np.maximum(gap - smear, 0) / np.hypot(dm_width(row), dm_width(lead))
    agrees = np.exp(-(errors.astype(float) ** 2) / 2)
    allowed = lead.snr * np.maximum((1 + (gap / smear) ** 2) ** (-1 / 4), model.WRONG_DM_SNR)
    excess = np.log(np.maximum(row.snr / (allowed + 2), 1)) / model.BEAM_MISFIT[0] / 2
    # Whatever else a beam finds of a pulsar, its best is seldom at a wrong DM.
    is_smeared = np.exp(-(excess**2) / 2) * np.where(best[rows], model.ANY_DM, 1)
    odds = np.log((agrees + model.ANY_DM) / 2 / (agrees + model.ANY_DM * is_smeared + 1e-6))
    # The harmonics in one beam are at one DM whatever they come from.
    counts = np.isfinite(row.dm + lead.dm) & (best[rows] | (odds > 1))
    return np.bincount(head[rows], odds * counts, len(head)).clip(min=0)


def judge(signals: Measured, is_listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The evidence, as signals x `Cause`, and the signal whose row each shares."""
    evidence = np.zeros((len(is_listed), len(Cause)), np.float32)
    evidence[:, Cause.BEAMS], evidence[:, Cause.DMS] = signals.beam_odds, signals.dm_odds
    evidence[is_listed, Cause.LISTED] = np.inf
    is_pulsar = (signals.source >= 0) & ~is_listed
    is_significant, most = signals.grade == Grade.SIGNIFICANT, most_from_period(signals)
    evidence[:, Cause.NO_DM] = model.MERGE * (is_significant & (signals.dm < model.LOWEST_DM))
    is_too_fast = signals.log_period < np.log(model.SHORTEST_PERIOD)
    evidence[:, Cause.TOO_FAST] = model.MERGE * (is_significant & is_too_fast)
    # Uneven RFI can seem to fade, which must not clear what is too fast and scores low.
    is_implausible = is_too_fast & (signals.score < PASS_SCORE)
    evidence[is_implausible, Cause.BEAMS] = signals.beam_odds[is_implausible].clip(min=0)
    evidence[:, Cause.ELSEWHERE] = np.maximum.reduce(
        [
            # Few signals are significant, so fewer make a line; and fewer still look like pulsars.
            _elsewhere(signals, signals.grade >= Grade.NOISE).clip(max=most),
            _elsewhere(signals, is_significant).clip(max=most),
            _elsewhere(signals, is_significant & (most < model.MERGE)),
        ]
    )
    mains = match_birdies(signals, -np.log(MAINS_HERTZ), np.full(2, model.MAINS_WANDER)).best()
    evidence[mains.row, Cause.MAINS] = np.logaddexp(0, mains.log_odds).clip(max=most[mains.row])
    evidence[is_pulsar] = 0

    # RFI that has been flagged is a birdie for the rest.
    rows = np.flatnonzero((signals.grade >= Grade.DETECTED) & ~is_pulsar)
    birdies = np.flatnonzero(is_significant & (rfi_odds(signals, evidence) >= model.MERGE))
    room = signals.tolerance[birdies] + model.LINE_WIDTHS[-1]
    found = match_birdies(view(signals, rows), signals.log_period[birdies], room)
    found = found._replace(row=rows[found.row], source=birdies[found.source])
    every = take(found, found.source != found.row)
    found = every.best()
    # Dispersion clears nothing from RFI that itself looks dispersed.
    limit = np.where(most[found.source] < model.MERGE, np.inf, most[found.row])
    evidence[found.row, Cause.HARMONIC] = np.logaddexp(0, found.log_odds).clip(max=limit)

    # One transmitter is one row, wherever it was seen.
    is_rfi, parent = rfi_odds(signals, evidence) >= model.MERGE, np.arange(len(evidence))
    found = stacked([found, take(every, every.ratio == 0)])
    found = take(found, is_rfi[found.row] & (found.log_odds >= model.MAYBE))
    np.minimum.at(parent, np.maximum(found.row, found.source), np.minimum(found.row, found.source))
    mains = take(mains, is_rfi[mains.row] & (evidence[mains.row].argmax(axis=1) == Cause.MAINS))
    for grid in np.unique(mains.source):
        on_grid = roots(parent)[mains.row[mains.source == grid]]
        parent[on_grid] = on_grid.min()
    return evidence, roots(parent)


def rfi_prior(signals: Measured) -> np.ndarray:
    """Before any context. A low score speaks for RFI only where the fold is not noise."""
    most = model.MOST_FROM_SCORE
    against = np.clip(-logit(signals.score), -most, most * (signals.grade == Grade.SIGNIFICANT))
    return model.RFI_PRIOR + against


def rfi_odds(signals: Measured, evidence: np.ndarray) -> np.ndarray:
    return rfi_prior(signals) + evidence.sum(axis=1)


def _elsewhere(signals: Measured, among: np.ndarray) -> np.ndarray:
    """How much more often than by chance each period turns up in other directions."""
    rows = np.flatnonzero(among & has_direction(signals.direction) & ~signals.is_rounded)
    rows = rows[np.argsort(signals.log_period[rows], kind="stable")]
    log_period, direction = signals.log_period[rows], signals.direction[rows]
    tolerance = np.minimum(signals.tolerance[rows], WIDEST_MISS)
    field = 2 * FIELD * np.radians(signals.widest_beam.max(initial=0))
    cell, odds = hashed(*np.floor(direction.T / field + 1 / np.pi)) >> 43, np.zeros(len(among))
    for width in model.LINE_WIDTHS:
        odds[rows] = np.maximum(odds[rows], _excess(log_period, cell, width, width + tolerance))
    return odds


def _excess(
    log_period: np.ndarray, cell: np.ndarray, width: float, window: np.ndarray
) -> np.ndarray:
    """Log-odds from the other cells that have a signal in each window. Periods ascend."""
    by_cell = np.argsort(cell, kind="stable")
    keys = _CELLS_APART * cell[by_cell] + log_period[by_cell]
    counted = np.ones(len(keys), bool)
    counted[1:] = np.diff(np.floor(keys / (2 * width))) > 0
    everywhere = np.sort(log_period[by_cell][counted])

    def within(values: np.ndarray, centre: np.ndarray, half: np.ndarray | float) -> np.ndarray:
        return values.searchsorted(centre + half) - values.searchsorted(centre - half)

    near = within(everywhere, log_period, window)
    expected = (within(everywhere, log_period, _BACKGROUND) - near + 1) * window / _BACKGROUND
    near[by_cell] -= within(keys[counted], keys, window[by_cell])
    count = np.maximum(near, expected)
    is_line = count * np.log(count / expected) - count + expected
    is_on_it = np.log(count**2 / expected)
    return np.minimum(is_line + np.log(model.BIRDIE_SHARE / len(model.LINE_WIDTHS)), is_on_it)
