"""A sighting is what one epoch saw of one signal. It is all that is kept of the epoch."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import best_of, distinct, greatest, hashed, roots, take
from psrvet.sifting.birdies import Matches
from psrvet.sifting.detections import Detections, Grade, Measured
from psrvet.sifting.fading import judge_fading
from psrvet.sifting.fundamental import Lines, find_fundamentals
from psrvet.sifting.links import Linking
from psrvet.sifting.observations import Tiling
from psrvet.sifting.ratios import nearest_ratio, ratios
from psrvet.sifting.rfi import judge_dms

HARMONIC_PASSES = 3
"""Each starts from the fundamentals of the last, and so reaches further along a comb."""


class Context(NamedTuple):
    """Of each sighting. Rows are those of the whole survey."""

    tie: np.ndarray
    """Settles the order where all else is equal."""
    beams: np.ndarray
    """In how many it was detected."""
    beam_odds: np.ndarray
    """For RFI, by its S/N over those beams; and the next, by its DMs."""
    dm_odds: np.ndarray
    is_unusual: np.ndarray
    maybe: np.ndarray
    """The row of a detection that it probably repeats, or -1."""
    maybe_odds: np.ndarray
    source: np.ndarray
    """Its number in the catalogue, or -1."""
    source_ratio: np.ndarray
    """The log of its period over that source's."""
    name_odds: np.ndarray


class Leads(NamedTuple):
    """The best detection of each line."""

    row: np.ndarray
    period: np.ndarray
    score: np.ndarray
    snr: np.ndarray
    standing: np.ndarray
    """0 for a significant fold, 1 for another fold, and more for a search's candidate."""


class Sightings(NamedTuple):
    seen: Measured
    """As its strongest detection, but at the fundamental, and with the best score and position."""
    context: Context
    lines: Lines
    leads: Leads


def find_sightings(
    rows: np.ndarray,
    detections: Detections,
    seen: Measured,
    tiling: Tiling,
    named: Matches,
    is_kept: np.ndarray,
    beam_size: float | None,
) -> tuple[Sightings, np.ndarray]:
    """And each detection's among them, which is -1 if it is alone and not `is_kept`.

    `named` holds the matches that may give a sighting its name.
    """
    size, everything = len(rows), np.ones(len(rows), bool)
    linking = Linking(size, across_epochs=False)
    linking.join(seen, everything, everything, harmonics=False)
    line = roots(linking.parent)
    is_fold = ~(detections.searched > 0)
    standing = (seen.grade < Grade.SIGNIFICANT) + 2 * ~is_fold
    lead = best_of(line, ~is_fold, seen.score < PASS_SCORE)
    # Search and fold measure S/N differently, and the search looked in every beam.
    is_judged = ~is_fold | (np.bincount(line, ~is_fold, size) == 0)[line]
    is_judged &= (seen.grade >= Grade.DETECTED) | (line == np.arange(size))
    lines = Lines(
        line[lead],
        np.zeros(len(lead)),
        _line_snr(seen, line, tiling.spot, np.flatnonzero(is_judged))[line[lead]],
        detections.peaks[lead].astype(np.float32),
    )
    at_fundamental, lines = _join_harmonics(linking, seen, lines)
    head = roots(linking.parent)

    heads = np.flatnonzero(
        (head == np.arange(size)) & (is_kept | (np.bincount(head, None, size) > 1))
    )
    number = np.full(size, -1, np.int32)
    number[heads] = np.arange(len(heads))
    detected = np.flatnonzero(is_judged & (seen.grade >= Grade.DETECTED))
    fading = judge_fading(
        tiling, head[detected], tiling.spot[detected], seen.snr[detected], beam_size
    )
    beam_odds, direction = np.zeros(size), seen.direction.copy()
    beam_odds[fading.label] = fading.log_odds
    is_source = fading.log_odds < model.MERGE
    direction[fading.label[is_source]] = fading.direction[is_source]
    source, source_ratio, name_odds = _lent_names(named, seen, at_fundamental, head)
    context = Context(
        tie=hashed(detections.period, seen.dm, detections.ra, detections.dec, seen.middle) >> 32,
        beams=distinct(head[detected], tiling.spot[detected], size),
        beam_odds=beam_odds,
        dm_odds=judge_dms(seen, head, tiling.spot),
        is_unusual=np.bincount(head, detections.unusual > 0, size) > 0,
        maybe=np.where(linking.maybe >= 0, rows[linking.maybe], -1),
        maybe_odds=linking.log_odds,
        source=source,
        source_ratio=source_ratio,
        name_odds=name_odds,
    )
    has_folds = np.bincount(head, is_fold, size) > 0
    at_fundamental = at_fundamental._replace(
        direction=direction,
        score=greatest(head, seen.score * (is_fold | ~has_folds[head]), size),
        pulsar=greatest(head, seen.pulsar, size, -1),
    )
    kept = number[lines.sighting] >= 0
    lines, lead = take(lines._replace(sighting=number[lines.sighting]), kept), lead[kept]
    leads = Leads(
        rows[lead],
        detections.period[lead],
        seen.score[lead],
        seen.snr[lead],
        standing[lead].astype(np.int8),
    )
    context = Context(*(_narrow(values[heads]) for values in context))
    return Sightings(take(at_fundamental, heads), context, lines, leads), number[head]


def _line_snr(seen: Measured, line: np.ndarray, spot: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Over the best detection in each beam."""
    rows = rows[best_of(hashed(line[rows], spot[rows]))]
    snr = np.sqrt(np.bincount(line[rows], seen.snr[rows] ** 2, len(line)))
    passes = greatest(line, seen.score, len(line)) >= PASS_SCORE
    failing = np.maximum(model.FAILING_SNR * snr, np.minimum(snr, SIGNIFICANT_SNR))
    return np.where(passes, snr, failing).astype(np.float32)


def _join_harmonics(linking: Linking, seen: Measured, lines: Lines) -> tuple[Measured, Lines]:
    """Gather the lines, each of which is a sighting to begin with, and move the heads to their
    fundamentals."""
    line, size, table = lines.sighting, len(seen.snr), ratios()
    log_period, tolerance = seen.log_period[line], seen.tolerance[line]
    weight = (seen.snr[line] / tolerance).astype(float) ** 2
    may_head, is_detected = seen.grade >= Grade.PROMISING, seen.grade[line] >= Grade.DETECTED
    for _ in range(HARMONIC_PASSES):
        linking.join(seen, may_head, np.ones(size, bool), harmonics=True)
        head = roots(linking.parent)[line]
        log_ratio = table.log[nearest_ratio(log_period - seen.log_period[head])]
        lines = lines._replace(sighting=head, log_ratio=log_ratio)
        log_ratio = log_ratio - find_fundamentals(lines, head, seen.log_period).log_ratio[head]
        total = np.bincount(head, weight, size)[head]
        implied = np.bincount(head, (log_period - log_ratio) * weight / total, size)
        vagueness = np.bincount(head, tolerance * weight / total, size).astype(np.float32)
        harmonics = np.bincount(head, is_detected, size).clip(1, np.iinfo(np.int16).max)
        may_head = (harmonics > seen.harmonics) & (seen.grade >= Grade.PROMISING)
        seen = seen._replace(
            log_period=np.where(vagueness > 0, implied, seen.log_period),
            tolerance=np.where(vagueness > 0, vagueness, seen.tolerance),
            harmonics=harmonics.astype(np.int16),
            highest=greatest(head, np.exp(-log_ratio) * is_detected, size, 1).astype(np.int16),
        )
        if not may_head.any():
            break
    return seen, lines._replace(log_ratio=log_ratio)


def _lent_names(
    named: Matches, seen: Measured, at_fundamental: Measured, head: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each head takes the best name that any of its members has earned."""
    table, size = ratios(), len(head)
    of = head[named.row]
    own = nearest_ratio(seen.log_period[named.row] - at_fundamental.log_period[of])
    odds = named.log_odds - np.log(table.rarity[own])
    # A faint member may be there by chance, and one harmonic on a birdie does not make RFI.
    lends = (seen.grade[named.row] >= Grade.PROMISING) & (named.log_odds >= model.MERGE)
    lends &= (named.ratio == 0) | (odds >= model.MERGE)
    best = np.flatnonzero(lends | (of == named.row))
    best = best[best_of(of[best], -odds[best])]
    source, log_ratio, name_odds = np.full(size, -1), np.zeros(size), np.zeros(size)
    source[of[best]], name_odds[of[best]] = named.source[best], odds[best]
    log_ratio[of[best]] = table.log[named.ratio[best]] - table.log[own[best]]
    return source, log_ratio, name_odds


def _narrow(values: np.ndarray) -> np.ndarray:
    return values.astype({"f": np.float32, "i": np.int32}.get(values.dtype.kind, values.dtype))
