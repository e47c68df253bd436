"""Which signals get a row, the order in which to look at them, and in words the reasons."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.physics.budget import SIGMAS
from psrvet.sifting.arrays import take
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.odds import logit
from psrvet.sifting.parameters import FUNDAMENTAL_MISSED, LOWEST_DM, MERGE
from psrvet.sifting.ratios import fractions
from psrvet.sifting.rfi import Cause, is_flagged, score_odds

_BEYOND_GALAXY = 1.5
"""The Galaxy's model is seldom wrong by this factor."""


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
    looks += np.log2(np.maximum(beams, 1)) * (signals.beam_odds <= 0)
    # Bright RFI scores low too, so S/N speaks mainly for what passes.
    strength = np.log(signals.snr / SIGNIFICANT_SNR) * np.where(passes, 2, 1 / 2)
    as_noise = -logit(signals.score).clip(max=2 * MERGE) - MERGE * (strength + looks)
    # The score has already weighed the RFI of which context says nothing. Where it speaks, RFI is
    # as common as pulsars. Coming back counts against RFI, but nothing makes up for no DM.
    may_be_even = (signals.lit > 2) & (signals.beam_odds > -MERGE) & ~is_explained
    is_suspect = may_be_even | (evidence.max(axis=1) > 1)
    context = evidence.sum(axis=1) - MERGE * np.log2(epochs)
    context = np.where(signals.dm < LOWEST_DM, np.maximum(context, MERGE), context)
    as_rfi = np.where(is_suspect, score_odds(signals) + context, -np.inf)
    # A possible repeat is worth a look too, the more so if it has harmonics or epochs of its own.
    as_repeat = signals.maybe_odds.clip(max=MERGE) - MERGE * (1 + (signals.harmonics * epochs > 1))
    as_repeat[maybe < 0] = -np.inf
    doubt = np.logaddexp.reduce([as_noise, as_rfi, as_repeat], axis=0)

    low, high = dm_range or (-np.inf, np.inf)
    is_outside = np.abs(signals.dm - signals.dm.clip(low, high)) > SIGMAS * signals.dm_error
    # Whatever passes or is backed comes first, and then the unusual.
    tier = np.select([passes | (doubt < 0), signals.is_unusual], [0, 1], 2)
    order = np.lexsort((doubt, tier, is_outside, is_rfi, ~is_listed))

    a, b = fractions(signals.lead_period / np.exp(signals.log_period))
    x, y, z = np.where(signals.direction.any(axis=1), signals.direction.T.astype(float), np.nan)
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


def reasons(noun: str, **columns: np.ndarray) -> list[str]:
    """`columns` are the summary's, and what else the words need. A detection is called a `noun`."""
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    rows = (SimpleNamespace(**dict(zip(columns, row, strict=True))) for row in cells)
    return ["; ".join(_clauses(row, noun)) for row in rows]


def _clauses(signal: Any, noun: str) -> Iterator[str]:
    if signal.rfi:
        yield f"RFI: {_against(signal.evidence)}"
    else:
        if signal.known:
            yield f"known pulsar {signal.known}"
        yield _strength(signal, noun)
        if signal.ratio != "1":
            yield f"its best {noun} is at {signal.ratio} times this period"
        if signal.harmonics > 1:
            yield f"{signal.harmonics - 1} harmonic{'s' * (signal.harmonics > 2)}"
    if signal.in_epoch > 1:
        fades = signal.beam_odds <= -MERGE and not signal.rfi
        how = "fades from a centre over" if fades else "in"
        yield f"{how} {signal.lit} of {signal.in_epoch} beams"
    if signal.epochs > 1:
        is_stated = signal.chance == signal.chance and not signal.rfi
        yield f"seen in {signal.epochs} epochs" + f" (chance {signal.chance:.1g})" * is_stated
    if signal.rfi:
        return
    if signal.maybe >= 0:
        at = f" at {signal.maybe_ratio} times its period" * (signal.maybe_ratio != "1")
        yield f"may be signal {signal.maybe + 1}{at}"
    if sum(signal.evidence) >= MERGE / 2:
        yield f"may be RFI: {_against(signal.evidence)}"
    if signal.over_galaxy > _BEYOND_GALAXY:
        yield f"DM is {signal.over_galaxy:.1f} times the Galaxy's"
    if signal.is_outside:
        yield "DM is outside the range"


def _against(evidence: list[float]) -> str:
    """The strongest cause, and any other that is strong."""
    (_, first), *others = sorted(zip(evidence, Cause, strict=True), reverse=True)
    return "; ".join([first, *(cause for odds, cause in others if odds >= MERGE)])


def _strength(signal: Any, noun: str) -> str:
    snr = f" with S/N {signal.lead_snr:.1f}" * (signal.lead_snr > 0)
    if noun != "fold":
        return f"found{snr}"
    if signal.lead_score >= PASS_SCORE:
        return f"passes{snr}"
    if signal.score >= PASS_SCORE:
        return f"does not pass{snr}, but another of its folds does"
    if not signal.is_unusual:
        return f"does not pass{snr}"
    if signal.lead_snr >= SIGNIFICANT_SNR:
        return f"scores low but is unusual{snr}"
    return "scores low, but is unusual in part of the data"
