"""Which signals get a row, what is known of each, and the order in which to look at them."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.physics.budget import SIGMAS
from psrvet.sifting.arrays import take
from psrvet.sifting.detections import Grade, Measured, has_direction
from psrvet.sifting.odds import TINY, logit
from psrvet.sifting.parameters import FUNDAMENTAL_MISSED, MERGE
from psrvet.sifting.ratios import fractions
from psrvet.sifting.rfi import Cause, is_flagged, rfi_prior


class Summary(NamedTuple):
    """One value for each signal."""

    is_listed: np.ndarray
    """Whether it gets a row."""
    folds: np.ndarray
    beams: np.ndarray
    """A fold that is only noise adds no beam, and no epoch."""
    epochs: np.ndarray
    maybe: np.ndarray
    """The position of a signal that it may repeat, or -1."""
    evidence: np.ndarray
    """Signals x `Cause`: log-odds for RFI."""
    rfi: np.ndarray
    is_outside: np.ndarray
    """Of the DM range."""
    period: np.ndarray
    """The fundamental, in the lead's frame."""
    ra: np.ndarray
    """The best that its beams give; NaN without a position."""
    dec: np.ndarray
    reach: np.ndarray
    """Degrees from there within which a beam might show it."""


def summarise(
    signals: Measured,
    evidence: np.ndarray,
    folds: np.ndarray,
    beams: np.ndarray,
    epochs: np.ndarray,
    maybe: np.ndarray,
    dm_range: tuple[float, float] | None,
) -> tuple[Summary, np.ndarray]:
    """The signals in order, and that order."""
    is_rfi, passes = is_flagged(signals, evidence), signals.score >= PASS_SCORE
    is_explained = is_rfi | (signals.source >= 0)
    is_repeated = (folds > 1) & (is_explained | (signals.grade == Grade.SIGNIFICANT))
    is_backed = (beams > 1) | (epochs > 1) | (signals.harmonics > 1) | is_repeated
    is_listed = (folds > 0) & (passes | signals.is_unusual | is_backed)
    maybe = np.where(is_listed[maybe] & ~is_explained & (maybe != np.arange(len(maybe))), maybe, -1)
    # One period alone is as firm as it is rare for a search to miss the fundamental.
    signals.firmness[signals.firmness == 0] = np.log(2) + FUNDAMENTAL_MISSED[0]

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
    doubt = np.logaddexp.reduce([as_noise, as_rfi, as_repeat], axis=0)

    low, high = dm_range or (-np.inf, np.inf)
    is_outside = np.abs(signals.dm - signals.dm.clip(low, high)) > SIGMAS * signals.dm_error
    # Whatever passes or is backed comes first, and then the unusual.
    tier = np.select([passes | (doubt < 0), signals.is_unusual], [0, 1], 2)
    order = np.lexsort((doubt, tier, is_outside, is_rfi, ~is_listed))

    a, b = fractions(signals.lead_period / np.exp(signals.log_period))
    x, y, z = np.where(has_direction(signals.direction), signals.direction.T.astype(float), np.nan)
    summary = Summary(
        is_listed=is_listed,
        folds=folds,
        beams=beams,
        epochs=epochs,
        maybe=np.append(np.argsort(order), -1)[maybe],
        evidence=evidence,
        rfi=is_rfi,
        is_outside=is_outside,
        period=signals.lead_period * b / a,
        ra=np.degrees(np.arctan2(y, x)) % 360,
        dec=np.degrees(np.arctan2(z, np.hypot(x, y))),
        reach=np.minimum(3 / 2 * signals.spacing, signals.widest_beam),
    )
    return take(summary, order), order
