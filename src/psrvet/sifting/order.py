"""Which signals get a row, what is known of each, and the order in which to look at them."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import greatest, take
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.joining import Found
from psrvet.sifting.odds import TINY, logit
from psrvet.sifting.ratios import fractions
from psrvet.sifting.rfi import Cause, rfi_odds, rfi_prior
from psrvet.sifting.sightings import Sightings


class Extent(NamedTuple):
    """How many each signal has. A fold that is only noise adds no beam or epoch."""

    folds: np.ndarray
    beams: np.ndarray
    epochs: np.ndarray


class Summary(NamedTuple):
    """One value for each signal, in order."""

    lead: np.ndarray
    """A row of the survey."""
    period: np.ndarray
    """The fundamental, in the lead's frame."""
    firmness: np.ndarray
    """The log-odds of that period over its `rival`, which is a multiple of it."""
    rival: np.ndarray
    folds: np.ndarray
    beams: np.ndarray
    epochs: np.ndarray
    harmonics: np.ndarray
    """How many other ratios it was seen at."""
    score: np.ndarray
    """The best of any of its folds, as is `snr`."""
    snr: np.ndarray
    is_unusual: np.ndarray
    source: np.ndarray
    """Its number in the catalogue, or -1."""
    ra: np.ndarray
    """The best that its beams give; NaN without a position."""
    dec: np.ndarray
    reach: np.ndarray
    """Degrees from there within which a beam might show it."""
    lit: np.ndarray
    """In how many beams its strongest epoch showed it, of the `in_epoch` that it has."""
    in_epoch: np.ndarray
    chance: np.ndarray
    """That the likeliest of its links between epochs is an accident."""
    maybe: np.ndarray
    """The position of a signal that it may repeat, or -1."""
    evidence: np.ndarray
    """Signals x `Cause`: log-odds for RFI."""
    rfi_odds: np.ndarray
    rfi: np.ndarray
    is_outside: np.ndarray
    """Of the DM range."""
    merit: np.ndarray
    """The log-odds of a pulsar against noise, RFI and a repeat of another signal."""


def summarise(
    sightings: Sightings,
    signals: Measured,
    found: Found,
    extent: Extent,
    dm_range: tuple[float, float] | None,
) -> tuple[Summary, Measured, np.ndarray]:
    """The signals that get a row, in order, and the position among them of each, or -1."""
    size, leads = len(found.head), take(sightings.leads, found.lead)
    odds = rfi_odds(signals, found.evidence)
    is_rfi, is_named = odds >= model.MERGE, found.source >= 0
    is_backed = (extent.beams > 1) | (extent.epochs > 1) | (found.harmonics > 0)
    is_backed |= (extent.folds > 1) & (is_rfi | is_named | (signals.grade == Grade.SIGNIFICANT))
    is_unusual = np.bincount(found.gathered, found.is_unusual, size) > 0
    score = greatest(found.gathered, signals.score, size)
    is_listed = (extent.folds > 0) & ((score >= PASS_SCORE) | is_unusual | is_backed)
    maybe = np.where(found.maybe >= 0, found.gathered[found.maybe], -1)
    maybe = np.where(is_listed[maybe] & ~is_rfi, maybe, -1)

    a, b = fractions(np.exp(found.lead_ratio))
    x, y, z = signals.direction.astype(float).T
    is_placed = signals.direction.any(axis=1)
    low, high = dm_range or (-np.inf, np.inf)
    summary = Summary(
        lead=leads.row,
        period=leads.period * b / a,
        firmness=found.firmness,
        rival=np.exp(found.log_rival),
        **extent._asdict(),
        harmonics=found.harmonics,
        score=score,
        snr=signals.snr,
        is_unusual=is_unusual,
        source=found.source,
        ra=np.where(is_placed, np.degrees(np.arctan2(y, x)) % 360, np.nan),
        dec=np.where(is_placed, np.degrees(np.arctan2(z, np.hypot(x, y))), np.nan),
        reach=np.minimum(3 / 2 * signals.spacing, signals.widest_beam),
        lit=sightings.context.beams[found.head],
        in_epoch=signals.beams,
        chance=np.exp(-found.link_odds),
        maybe=maybe,
        evidence=found.evidence,
        rfi_odds=odds,
        rfi=is_rfi,
        is_outside=(signals.dm + signals.dm_tolerance < low)
        | (signals.dm - signals.dm_tolerance > high),
        merit=_merit(signals, found, extent, np.where(maybe >= 0, found.maybe_odds, -np.inf)),
    )
    # Whatever passes comes before whatever has nothing to raise it.
    is_raised = (score >= PASS_SCORE) | (summary.merit > 0)
    keys = (-summary.merit, ~is_raised & ~is_unusual, ~is_raised, summary.is_outside, is_rfi)
    order = np.lexsort(keys)
    order = order[is_listed[order]]
    position = np.full(size + 1, -1, np.int32)
    position[order] = np.arange(len(order))
    summary = take(summary._replace(maybe=position[maybe]), order)
    return summary, take(signals, order), position[:-1]


def _merit(signals: Measured, found: Found, extent: Extent, maybe_odds: np.ndarray) -> np.ndarray:
    """Each link that stands was made at odds of `MERGE` at least, and so is worth that much."""
    context = found.evidence.sum(axis=1).astype(float)
    looks = (found.harmonics > 0) + np.log2(np.maximum(extent.beams, 1)) * (
        found.evidence[:, Cause.BEAMS] <= 0
    )
    looks += np.log2(np.maximum(extent.epochs, 1))
    strength = model.MERGE * np.log(signals.snr / SIGNIFICANT_SNR)
    # Bright RFI scores low too, so S/N speaks only for what passes.
    strength = np.where(signals.score >= PASS_SCORE, 2 * strength, strength / 2)
    against_noise = logit(signals.score).clip(max=2 * model.MERGE) + strength + model.MERGE * looks
    # The score has weighed the RFI that context says nothing of.
    as_rfi = rfi_prior(signals) + np.log(np.expm1(context.clip(TINY, -np.log(TINY))))
    as_repeat = np.minimum(maybe_odds, model.MERGE) - 2 * model.MERGE
    return -np.logaddexp.reduce([-against_noise, as_rfi, as_repeat], axis=0)
