"""The evidence that a signal comes from the ground. Each cause gives log-odds, and they add."""

from enum import StrEnum

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.physics.budget import EARTH_SPIN
from psrvet.sifting import arrays
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import count_within, hashed, roots, spans, stacked, take, view
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.observations import sky_cell
from psrvet.sifting.odds import TINY, WIDEST_MISS, Links, logit, period_density
from psrvet.sifting.ratios import RATIOS

_MAINS_HERTZ = (50.0, 60.0)


class Cause(StrEnum):
    """The columns of the evidence, in order."""

    BEAMS = "does not fade over the beams as one source would"
    DMS = "one period at DMs that disagree"
    ELSEWHERE = "its period is seen in other directions too"
    HARMONIC = "at the period of other RFI, or a harmonic of it"
    MAINS = "at a harmonic of the mains"
    LISTED = "its period is on your list"
    NO_DM = "DM is near 0"
    TOO_FAST = "faster than any known pulsar"


def match_birdies(seen: Measured, log_period: np.ndarray, room: np.ndarray) -> Links:
    """Each birdie that a row may show, with how much likelier RFI is than a pulsar to lie there.

    Birdies are the mains, a user's list, or what was flagged. `room` is the fraction by which each
    one's period may be off.
    """
    share = model.BIRDIE_SHARE * model.E_FOLDS[0] / (RATIOS.a**2 * RATIOS.b) / max(len(room), 1)
    tried = np.union1d(0, np.flatnonzero(share > EARTH_SPIN * np.exp(model.MERGE)))
    source, ratio = np.repeat(np.arange(len(room)), len(tried)), np.tile(tried, len(room))
    centre, order = log_period[source] + RATIOS.log[ratio], np.argsort(seen.log_period)
    vaguest_hertz = np.max(seen.tolerance * np.exp(-seen.log_period), initial=0)
    half = room[source] + np.minimum(vaguest_hertz * np.exp(centre), WIDEST_MISS)
    found = []
    for asked, at in spans(*seen.log_period[order].searchsorted([centre - half, centre + half])):
        row = order[at]
        miss = seen.log_period[row] - centre[asked]
        density = period_density(miss, seen.error[row], room[source[asked]])
        odds = np.log(density * share[ratio[asked]] + TINY)
        found.append(take(Links(row, source[asked], ratio[asked], odds), odds > -model.MERGE))
    return stacked(found)


def most_from_period(seen: Measured) -> np.ndarray:
    """The log-odds that a birdie may give. A dispersed pulsar may sit on one."""
    is_dispersed = seen.dm > np.maximum(2 * seen.dm_smear, model.LOWEST_DM)
    return np.where(is_dispersed, np.maximum(-2 * logit(seen.score), 0), np.inf)


def judge_dms(seen: Measured, head: np.ndarray, spot: np.ndarray) -> np.ndarray:
    """For each head: RFI is as bright at any DM, but a pulsar fades away from its own."""
    rows = np.flatnonzero((seen.grade >= Grade.DETECTED) & (np.bincount(head)[head] > 1))
    is_best = np.zeros(len(rows), bool)
    is_best[arrays.best_of(hashed(head[rows], spot[rows]))] = True
    row, lead = view(seen, rows), view(seen, head[rows])
    gap, smear = np.nan_to_num(np.abs(row.dm - lead.dm)), np.maximum(row.dm_smear, lead.dm_smear)
    errors = np.maximum(gap - smear, 0) / np.hypot(row.dm_error, lead.dm_error)
    agrees = np.exp(-(errors.astype(float) ** 2) / 2)
    allowed = lead.snr * np.maximum((1 + (gap / smear) ** 2) ** (-1 / 4), model.WRONG_DM_SNR)
    excess = np.log(np.maximum(row.snr / (allowed + 2), 1)) / model.BEAM_MISFIT[0] / 2
    # Whatever else a beam finds of a pulsar, its best is seldom at a wrong DM.
    is_smeared = np.exp(-(excess**2) / 2) * np.where(is_best, model.ANY_DM, 1)
    odds = np.log((agrees + model.ANY_DM) / 2 / (agrees + model.ANY_DM * is_smeared + 1e-8))
    # The harmonics in one beam are at one DM whatever they come from.
    counts = np.isfinite(row.dm + lead.dm) & (is_best | (odds > 1)) & (rows != head[rows])
    return np.bincount(head[rows], odds * counts, len(head)).clip(min=0)


def judge(signals: Measured, is_listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The evidence, as signals x `Cause`, and the signal whose row each shares."""
    evidence = np.zeros((len(is_listed), len(Cause)), np.float32)
    of = dict(zip(Cause, evidence.T, strict=True))
    is_significant, most = signals.grade == Grade.SIGNIFICANT, most_from_period(signals)
    is_too_fast = is_significant & (signals.log_period < np.log(model.SHORTEST_PERIOD))
    # Uneven RFI can seem to fade, which must not clear what fails and is too fast or undispersed.
    least = np.where((is_too_fast | np.isinf(most)) & (signals.score < PASS_SCORE), 0, -np.inf)
    of[Cause.BEAMS][:], of[Cause.DMS][:] = signals.beam_odds.clip(least), signals.dm_odds
    of[Cause.LISTED][is_listed] = np.inf
    of[Cause.NO_DM][is_significant & (signals.dm < model.LOWEST_DM)] = model.MERGE
    of[Cause.TOO_FAST][is_too_fast] = model.MERGE
    # Few signals look like pulsars, so fewer of those make a line.
    of_pulsars = _elsewhere(signals, is_significant & (most < model.MERGE))
    of_all = _elsewhere(signals, signals.grade >= Grade.NOISE)
    of[Cause.ELSEWHERE][:] = np.maximum(of_all.clip(max=most), of_pulsars)
    mains = match_birdies(signals, -np.log(_MAINS_HERTZ), np.full(2, model.MAINS_WANDER)).best()
    of[Cause.MAINS][mains.row] = np.logaddexp(0, mains.log_odds).clip(max=most[mains.row])
    is_pulsar = (signals.source >= 0) & ~is_listed
    evidence[is_pulsar] = 0

    # RFI that has been flagged is a birdie for the rest.
    rows = np.flatnonzero((signals.grade >= Grade.DETECTED) & ~is_pulsar)
    birdies = np.flatnonzero(is_significant & is_flagged(signals, evidence))
    room = signals.tolerance[birdies] + model.LINE_WIDTH
    every = match_birdies(view(signals, rows), signals.log_period[birdies], room)
    every = every._replace(row=rows[every.row], head=birdies[every.head])
    found = take(every, every.head != every.row).best()
    # Dispersion clears nothing from RFI that itself looks dispersed.
    limit = np.where(most[found.head] < model.MERGE, np.inf, most[found.row])
    of[Cause.HARMONIC][found.row] = np.logaddexp(0, found.log_odds).clip(max=limit)

    # One transmitter is one row, wherever it was seen.
    is_rfi, parent = is_flagged(signals, evidence), np.arange(len(evidence))
    found = stacked([found, take(every, every.ratio == 0)])
    found = take(found, is_rfi[found.row] & (found.log_odds >= model.MAYBE))
    np.minimum.at(parent, np.maximum(found.row, found.head), np.minimum(found.row, found.head))
    mains = take(mains, (is_rfi & (of[Cause.MAINS] == evidence.max(axis=1)))[mains.row])
    for grid in np.unique(mains.head):
        on_grid = roots(parent)[mains.row[mains.head == grid]]
        parent[on_grid] = on_grid.min()
    return evidence, roots(parent)


def score_odds(signals: Measured) -> np.ndarray:
    """For RFI. They alone flag nothing, and a low score counts only where the fold is not noise."""
    most = model.MERGE * (signals.grade == Grade.SIGNIFICANT)
    return np.clip(-logit(signals.score), -model.MERGE, most)


def is_flagged(signals: Measured, evidence: np.ndarray) -> np.ndarray:
    return model.RFI_PRIOR + score_odds(signals) + evidence.sum(axis=1) >= model.MERGE


def _elsewhere(signals: Measured, among: np.ndarray) -> np.ndarray:
    """Log-odds that each period turns up in other parts of the sky more often than by chance."""
    rows = np.flatnonzero(among & signals.direction.any(axis=1) & ~signals.is_rounded)
    rows = rows[np.argsort(signals.log_period[rows])]
    cell = sky_cell(signals.direction[rows], model.FIELD / 2 * signals.widest_beam.max(initial=1))
    log_period = signals.log_period[rows]
    half = model.LINE_WIDTH + np.minimum(signals.tolerance[rows], WIDEST_MISS)
    # One part of the sky counts once.
    once = np.unique(hashed(cell, log_period // (2 * model.LINE_WIDTH)), return_index=True)[1]
    everywhere, own = log_period[np.sort(once)], arrays.keys(cell, log_period)
    near, background = count_within(everywhere, log_period, half), model.CROWD_CELL[1]
    expected = (count_within(everywhere, log_period, background) - near + 1) * half / background
    count = np.maximum(near - count_within(np.sort(own[once]), own, half), expected)
    is_line = count * np.log(count / expected) - count + expected + np.log(model.BIRDIE_SHARE)
    odds = np.zeros(len(among))
    odds[rows] = np.minimum(is_line, np.log(count**2 / expected)).clip(min=0)
    return odds
