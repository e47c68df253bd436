"""From sightings to signals: other epochs, one row for each known source, and the RFI."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import best_of, distinct, greatest, roots, take
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.fundamental import Fundamentals, find_fundamentals
from psrvet.sifting.links import Linking
from psrvet.sifting.ratios import nearest_ratio, ratios
from psrvet.sifting.rfi import Cause, judge_periods
from psrvet.sifting.sightings import Leads, Sightings


class Found(NamedTuple):
    """One value for each signal, strongest first."""

    head: np.ndarray
    """Its strongest sighting."""
    lead: np.ndarray
    """The line that leads it."""
    lead_ratio: np.ndarray
    """The log of that line's period over the fundamental."""
    firmness: np.ndarray
    log_rival: np.ndarray
    harmonics: np.ndarray
    source: np.ndarray
    is_unusual: np.ndarray
    link_odds: np.ndarray
    """Of its best link between epochs."""
    maybe: np.ndarray
    """A signal that it probably repeats, or -1."""
    maybe_odds: np.ndarray
    evidence: np.ndarray
    """Signals x `Cause`: log-odds for RFI."""
    gathered: np.ndarray
    """The signal whose row it shares: another only if both are RFI."""


def join_sightings(
    sightings: Sightings, repeats: np.ndarray, is_listed_rfi: np.ndarray, faint_pairs: bool
) -> tuple[Measured, Found, np.ndarray]:
    """The signals, and each sighting's among them.

    `repeats` is the sighting that each may repeat. `is_listed_rfi` is for each source, then False.
    """
    seen, context = sightings.seen, sightings.context
    linking = Linking(len(repeats), across_epochs=True)
    if len(repeats) and seen.epoch.min() < seen.epoch.max():
        # A fold adds an epoch by its own significance, not by the period that it was folded at.
        is_detected, is_promising = seen.grade >= Grade.DETECTED, seen.grade >= Grade.PROMISING
        linking.join(seen, is_promising | faint_pairs, is_detected, harmonics=False)
        linking.join(seen, is_promising, is_promising, harmonics=True)
    is_linked = linking.parent != np.arange(len(repeats))
    root, lender = _by_name(roots(linking.parent), context.source, context.name_odds)
    head, signal = np.unique(root, return_inverse=True)
    size, lender = len(head), lender[head]
    source = context.source[lender]

    # A name settles the fundamental.
    reference = np.where(source >= 0, lender, head)
    log_period = seen.log_period[reference] - context.source_ratio[reference]
    log_period = seen.log_period[head] - _snapped(seen.log_period[head] - log_period)
    lines, of_line = sightings.lines, signal[sightings.lines.sighting]
    log_ratio = lines.log_ratio + _snapped(seen.log_period - log_period[signal])[lines.sighting]
    fundamentals = find_fundamentals(lines._replace(log_ratio=log_ratio), of_line, log_period)
    fundamentals = _settled(fundamentals, source >= 0)
    log_ratio -= fundamentals.log_ratio[of_line]
    ratio = nearest_ratio(log_ratio)
    lead = _leads(sightings.leads, of_line, ratio)
    is_shown = (sightings.leads.snr >= model.DETECTED_SNR) | (sightings.leads.standing != 1)

    signals = take(seen, head)._replace(
        log_period=log_period + fundamentals.log_ratio,
        score=greatest(signal, seen.score, size),
        direction=seen.direction[_best_located(sightings, signal)],
    )
    evidence = np.zeros((size, len(Cause)), np.float32)
    evidence[:, Cause.BEAMS] = np.bincount(signal, context.beam_odds, size)
    evidence[:, Cause.DMS] = np.bincount(signal, context.dm_odds, size)
    evidence[is_listed_rfi[source], Cause.LISTED] = np.inf
    gathered = judge_periods(signals, evidence, (source >= 0) & ~is_listed_rfi[source])

    # Its doubt is that of its strongest sighting, in its own epoch or across them.
    is_across = linking.log_odds[head] > context.maybe_odds[head]
    maybe = np.where(is_across, linking.maybe[head], repeats[head])
    maybe = np.where((maybe >= 0) & (source < 0), signal[maybe], -1)
    found = Found(
        head=head,
        lead=lead,
        lead_ratio=log_ratio[lead],
        firmness=fundamentals.firmness,
        log_rival=fundamentals.log_rival,
        harmonics=np.maximum(distinct(of_line[is_shown], ratio[is_shown], size) - 1, 0),
        source=source,
        is_unusual=np.bincount(signal, context.is_unusual, size) > 0,
        link_odds=greatest(signal[is_linked], linking.log_odds[is_linked], size, np.nan),
        maybe=np.where(maybe == np.arange(size), -1, maybe),
        maybe_odds=np.maximum(linking.log_odds, context.maybe_odds)[head],
        evidence=evidence,
        gathered=gathered,
    )
    return signals, found, signal.astype(np.int32)


def _snapped(log_ratio: np.ndarray) -> np.ndarray:
    return ratios().log[nearest_ratio(log_ratio)]


def _by_name(
    root: np.ndarray, source: np.ndarray, odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Unite the signals of one name. Returns the roots, and by root the sighting that names it."""
    lender, named = np.arange(len(root)), np.flatnonzero(source >= 0)
    named = named[best_of(root[named], -odds[named])]
    first = np.full(source.max(initial=0) + 1, len(root))
    np.minimum.at(first, source[named], root[named])
    parent = root.copy()
    parent[root[named]] = first[source[named]]
    named = named[best_of(source[named], -odds[named])]
    lender[first[source[named]]] = named
    return roots(parent), lender


def _settled(fundamentals: Fundamentals, is_named: np.ndarray) -> Fundamentals:
    fundamentals.log_ratio[is_named], fundamentals.firmness[is_named] = 0, np.inf
    return fundamentals


def _leads(leads: Leads, of_line: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """A significant fold at the commonest ratio, which passes if any does."""
    return best_of(
        of_line, leads.standing, ratio, leads.score < PASS_SCORE, -leads.snr, -leads.score
    )


def _best_located(sightings: Sightings, signal: np.ndarray) -> np.ndarray:
    seen = sightings.seen
    is_placeless = ~seen.direction.any(axis=1)
    return best_of(
        signal, is_placeless, sightings.context.beams < 2, np.floor(np.log(seen.spacing))
    )
