"""Which signals get a row, what is known of each, and the order in which to look at them."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.sifting.arrays import take
from psrvet.sifting.detections import Grade, Measured, has_direction
from psrvet.sifting.odds import TINY, logit
from psrvet.sifting.parameters import FUNDAMENTAL_MISSED, MERGE
from psrvet.sifting.ratios import fractions
from psrvet.sifting.rfi import Cause, rfi_odds, rfi_prior


class Summary(NamedTuple):
    """One value for each signal, in order. Those that `Measured` has too mean the same."""

    folds: np.ndarray
    beams: np.ndarray
    """A fold that is only noise adds no beam, and no epoch."""
    epochs: np.ndarray
    maybe: np.ndarray
    """The position of a signal that it may repeat, or -1."""
    evidence: np.ndarray
    """Signals x `Cause`: log-odds for RFI."""
    rfi: np.ndarray
    merit: np.ndarray
    """The log-odds of a pulsar against noise, RFI and a repeat of another signal."""
    is_outside: np.ndarray
    """Of the DM range."""
    period: np.ndarray
    """The fundamental, in the lead's frame."""
    ra: np.ndarray
    """The best that its beams give; NaN without a position."""
    dec: np.ndarray
    reach: np.ndarray
    """Degrees from there within which a beam might show it."""
    firmness: np.ndarray
    rival: np.ndarray
    lead: np.ndarray
    score: np.ndarray
    is_unusual: np.ndarray
    source: np.ndarray


def summarise(
    signals: Measured,
    evidence: np.ndarray,
    extent: tuple[np.ndarray, np.ndarray, np.ndarray],
    maybe: np.ndarray,
    dm_range: tuple[float, float] | None,
) -> tuple[Summary, np.ndarray]:
    """The signals that get a row, and which they are. `extent` is folds, beams and epochs."""
    folds, beams, epochs = extent
    is_rfi, passes = rfi_odds(signals, evidence) >= MERGE, signals.score >= PASS_SCORE
    is_real = is_rfi | (signals.source >= 0) | (signals.grade == Grade.SIGNIFICANT)
    is_backed = (beams > 1) | (epochs > 1) | (signals.harmonics > 1) | ((folds > 1) & is_real)
    is_listed = (folds > 0) & (passes | signals.is_unusual | is_backed)
    is_free = is_rfi | (signals.source >= 0) | (maybe == np.arange(len(maybe)))
    maybe = np.where(is_listed[maybe] & ~is_free, maybe, -1)

    # Each link that stands was made at odds of `MERGE` at least, and is worth that much.
    looks = (signals.harmonics > 1) + np.log2(epochs)
    looks += np.log2(np.maximum(beams, 1)) * (evidence[:, Cause.BEAMS] <= 0)
    # Bright RFI scores low too, so S/N speaks mainly for what passes.
    strength = np.log(signals.snr / SIGNIFICANT_SNR) * np.where(passes, 2, 1 / 2)
    as_noise = -logit(signals.score).clip(max=2 * MERGE) - MERGE * (strength + looks)
    # The score has already weighed the RFI of which context says nothing. Coming back
    # speaks against RFI, but nothing makes up for the lack of a DM.
    context = evidence.sum(axis=1, dtype=float) - np.log2(epochs)
    context = np.maximum(context, evidence[:, Cause.NO_DM]).clip(TINY, -np.log(TINY))
    as_rfi = rfi_prior(signals) + np.log(np.expm1(context))
    as_repeat = np.where(maybe >= 0, np.minimum(signals.maybe_odds, MERGE) - 2 * MERGE, -np.inf)
    merit = -np.logaddexp.reduce([as_noise, as_rfi, as_repeat], axis=0)

    low, high = dm_range or (-np.inf, np.inf)
    is_outside = np.abs(signals.dm - signals.dm.clip(low, high)) > signals.dm_tolerance
    # Whatever passes comes before whatever has nothing to raise it.
    is_raised = passes | (merit > 0)
    order = np.lexsort((-merit, ~(is_raised | signals.is_unusual), ~is_raised, is_outside, is_rfi))
    order = order[is_listed[order]]
    position = np.full(len(maybe) + 1, -1)
    position[order] = np.arange(len(order))

    seen = take(signals, order)
    a, b = fractions(seen.lead_period / np.exp(seen.log_period))
    x, y, z = np.where(has_direction(seen.direction), seen.direction.T.astype(float), np.nan)
    summary = Summary(
        folds=folds[order],
        beams=beams[order],
        epochs=epochs[order],
        maybe=position[maybe[order]],
        evidence=evidence[order],
        rfi=is_rfi[order],
        merit=merit[order],
        is_outside=is_outside[order],
        period=seen.lead_period * b / a,
        ra=np.degrees(np.arctan2(y, x)) % 360,
        dec=np.degrees(np.arctan2(z, np.hypot(x, y))),
        reach=np.minimum(3 / 2 * seen.spacing, seen.widest_beam),
        # One period alone is as firm as it is rare for a search to miss the fundamental.
        firmness=np.where(seen.firmness > 0, seen.firmness, np.log(2) + FUNDAMENTAL_MISSED[0]),
        rival=seen.rival,
        lead=seen.lead,
        score=seen.score,
        is_unusual=seen.is_unusual,
        source=seen.source,
    )
    return summary, order
