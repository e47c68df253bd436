"""Naming the folds that show a catalogued pulsar or a listed RFI period.

A wrong name loses a discovery. So agreement in period, DM and position is not enough: it must also
be unlikely by chance, given how many sources and harmonics were there to choose from.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.catalogue.reading import Catalogue
from psrvet.catalogue.records import STATED_ERRORS
from psrvet.physics.dispersion import DISPERSION_CONSTANT
from psrvet.sifting.detections import EARTH_DOPPLER, SIMPLE_RATIOS, Detections, ratios
from psrvet.sifting.in_view import Pairs, may_have_lost_its_sign, nearby_pairs, reach, separation

# Limits on (fraction by which the periods may differ) x (matches tried before this one).
_CHANCE_OF_FUNDAMENTAL = 5e-3
_CHANCE_OF_HARMONIC = 9e-3
_CHANCE_WITHOUT_POSITION = 3.5e-3

_BARYCENTRIC_DOUBT = 3e-5
"""Takes the place of the Earth's motion, for spin-down and glitches that no entry lists."""
_WIDEST_MISS_WITHOUT_POSITION = 6e-3
_DAYS_TO_UNKNOWN_EPOCH = 30 * 365.25
_SHARE_OF_LIKE_PERIOD = 0.3
_OCTAVE_STRIDE = 1e6
"""More than any DM, so that one sorted key holds both the octave of a period and a DM."""
_ROWS_AT_ONCE = 1 << 18

# A fold is clearly dispersed if its DM is one that a pulsar has, delays the pulse by twice its
# width, and the model does not plainly reject it, as it does narrow-band RFI at any DM.
_SMALLEST_DM = 2
_PLAINLY_REJECTED = 0.05
_TYPICAL_SWEEP = DISPERSION_CONSTANT * (1250.0**-2 - 1550.0**-2)

# Added to a match's chance, so that each kind of match goes before the next.
_OWN_ENTRY, _OWN_ENTRY_IN_DOUBT, _HARMONIC, _LISTED_RFI = range(4)


class Matches(NamedTuple):
    row: np.ndarray
    source: np.ndarray
    """Index into the catalogue's sources."""
    ratio: np.ndarray
    """Index into `ratios()`."""
    chance: np.ndarray


_NO_MATCHES = Matches(*[np.empty(0, dtype=int)] * 4)


def match_known(
    folds: Detections, catalogue: Catalogue, heads: np.ndarray | None = None
) -> Matches:
    """The likeliest source of each fold that has one.

    `heads` is the row of the brightest fold in each fold's group, which may lend it its name.
    """
    found = [_NO_MATCHES]
    for start in range(0, len(folds) if catalogue.sources else 0, _ROWS_AT_ONCE):
        some = folds.subset(np.arange(start, min(start + _ROWS_AT_ONCE, len(folds))))
        near = [_among(some, catalogue, pairs) for pairs in nearby_pairs(some, catalogue)]
        best = _likeliest([*near, *_by_period_and_dm(some, catalogue)])
        found.append(best._replace(row=best.row + start))
    matches = _likeliest(found)
    if heads is None or not len(matches.row):
        return matches
    return _likeliest([matches, _inherited(folds, catalogue, matches, heads)])


def period_offset(
    folds: Detections, catalogue: Catalogue, pairs: Pairs
) -> tuple[np.ndarray, np.ndarray]:
    """The log of each fold's period over its source's on that day, and the tolerance on it."""
    sources, (row, source) = catalogue.columns, pairs
    slowing_per_day = (sources["period_derivative"] / sources["period"] * SECONDS_A_DAY)[source]
    slowed = slowing_per_day * (folds.mjd[row] - sources["epoch"][source])
    # Glitches and braking spoil a part of what is extrapolated.
    undated = np.isnan(slowed)
    doubt = np.where(undated, slowing_per_day * _DAYS_TO_UNKNOWN_EPOCH, 0.05 * slowed)
    expected = np.log(sources["period"])[source] + np.where(undated, 0, slowed)
    doppler = folds.period_bary[row] / folds.period[row] - 1
    # RFI keeps its period at the telescope.
    at_barycentre = (np.abs(doppler) < 1.1 * EARTH_DOPPLER) & ~sources["is_rfi"][source]
    spread = sources["period_spread"] + STATED_ERRORS * sources["period_error"]
    tolerance = np.where(at_barycentre, _BARYCENTRIC_DOUBT, EARTH_DOPPLER) + np.abs(doubt)
    offset = folds.log_period[row] + np.where(at_barycentre, doppler, 0) - expected
    return offset, tolerance + folds.period_error[row] + spread[source]


def _inherited(
    folds: Detections, catalogue: Catalogue, matches: Matches, heads: np.ndarray
) -> Matches:
    source_of = np.full(len(folds), -1)
    source_of[matches.row] = matches.source
    row = np.flatnonzero((source_of < 0) & (source_of[heads] >= 0))
    source = source_of[heads[row]]
    offset, tolerance = period_offset(
        folds.subset(row), catalogue, Pairs(np.arange(len(row)), source)
    )
    ratio, miss = ratios().nearest(offset)
    keep = miss <= tolerance
    keep &= ~(catalogue.columns["is_rfi"][source] & _is_dispersed(folds, row))
    return Matches(row[keep], source[keep], ratio[keep], miss[keep])


def _likeliest(found: list[Matches]) -> Matches:
    matches = Matches(*map(np.concatenate, zip(_NO_MATCHES, *found, strict=True)))
    order = np.lexsort((matches.chance, matches.row))
    best = order[np.diff(matches.row[order], prepend=-1) != 0]
    return Matches(*(values[best] for values in matches))


def _among(folds: Detections, catalogue: Catalogue, pairs: Pairs) -> Matches:
    """The matches among these pairs, which hold every source that their folds could show."""
    sources = catalogue.columns
    dm, listed_dm = folds.dm[pairs.row], sources["dm"][pairs.source]
    dm_miss = np.abs(dm - listed_dm)
    at_dm = ~(dm_miss > _dm_tolerance(folds, catalogue, pairs))
    possible = at_dm | (dm_miss <= _older_dm_tolerance(np.maximum(dm, listed_dm)))
    row, source = pairs = pairs.where(possible)
    at_dm, has_dm = at_dm[possible], ~np.isnan(dm_miss[possible])

    apart = separation(folds.direction.take(row, axis=0), catalogue.directions.take(source, axis=0))
    apart[~folds.has_position[row]] = np.nan
    farthest = reach(folds.beam_radius[row], catalogue, source)
    # A period alone does not name a pulsar.
    fits = at_dm & np.where(np.isnan(apart), has_dm | sources["is_rfi"][source], apart <= farthest)

    south = np.flatnonzero(may_have_lost_its_sign(folds.dec[row]) & ~np.isnan(apart))
    mirrored = folds.direction[row[south]] * np.array([1, 1, -1], np.float32)
    apart[south] = np.fmin(apart[south], separation(mirrored, catalogue.directions[source[south]]))
    aimed_at = apart <= folds.beam_radius[row] / 2 + sources["position_error"][source]
    doubtful = ~fits & np.where(at_dm, apart <= farthest, aimed_at)
    fitting = _by_brightness(folds, catalogue, pairs.where(fits))
    return _likeliest([fitting, _own_entries(folds, catalogue, pairs.where(doubtful))])


def _by_brightness(folds: Detections, catalogue: Catalogue, pairs: Pairs) -> Matches:
    """Sources that fit in DM and position, each held to a tighter limit than the last."""
    sources = catalogue.columns
    is_rfi = sources["is_rfi"][pairs.source]
    rank, rivals = _ranks(2 * pairs.row + is_rfi)
    offset, tolerance = period_offset(folds, catalogue, pairs)
    ratio, miss = ratios().nearest(offset)
    close = np.flatnonzero(miss <= tolerance)
    row, source = pairs.where(close)
    is_rfi, rank, rivals, ratio, miss = (v[close] for v in (is_rfi, rank, rivals, ratio, miss))

    rank[is_rfi] = 1
    ratio_rank = ratios().rank[ratio]
    chance = rank * ratio_rank * miss
    # Among many pulsars, as in a globular cluster, only the brightest are given harmonics.
    limit = _CHANCE_OF_HARMONIC / (rank * np.sqrt(rivals))
    limit /= np.where(folds.has_position[row] | is_rfi, 1, ratio_rank)
    is_own = ratio_rank == 1
    unexplained = miss - STATED_ERRORS * sources["period_error"][source]
    keep = np.where(is_own, rank * unexplained <= _CHANCE_OF_FUNDAMENTAL, chance <= limit)
    is_line = (ratios().a[ratio] == 1) | (ratio_rank <= SIMPLE_RATIOS)
    keep &= ~is_rfi | (is_line & ~_is_dispersed(folds, row))
    # A fold that would be named for a neighbour's harmonic anyway may as well have its own name.
    keep |= is_own & ~is_rfi & np.isin(row, row[keep & ~is_own & ~is_rfi])
    kind = np.where(is_rfi, _LISTED_RFI, np.where(is_own, _OWN_ENTRY, _HARMONIC))
    return Matches(row[keep], source[keep], ratio[keep], (kind + chance)[keep])


def _own_entries(folds: Detections, catalogue: Catalogue, pairs: Pairs) -> Matches:
    """Pulsars that fit but for an older DM or the declination's sign: no harmonic will do."""
    offset, tolerance = period_offset(folds, catalogue, pairs)
    miss = np.abs(offset)
    keep = (miss <= tolerance) & (_ranks(pairs.row)[1] * miss <= _CHANCE_OF_FUNDAMENTAL)
    return _fundamentals(pairs.where(keep), _OWN_ENTRY_IN_DOUBT + miss[keep])


def _by_period_and_dm(folds: Detections, catalogue: Catalogue) -> Iterator[Matches]:
    """Folds without a position, against the whole sky: only a close fundamental will do."""
    sources = catalogue.columns
    rows = np.flatnonzero(~folds.has_position & ~np.isnan(folds.dm) & folds.is_significant)
    by_period = np.flatnonzero(~np.isnan(sources["dm"]))
    if not len(rows) or not len(by_period):
        return
    by_period = by_period[np.argsort(sources["period"][by_period])]
    periods, dms = sources["period"][by_period], sources["dm"][by_period]
    window = 1 + np.array([[-1], [1]]) * _WIDEST_MISS_WITHOUT_POSITION
    start, stop = np.searchsorted(periods, folds.period[rows] * window)
    by_dm = np.sort(dms)
    by_octave_and_dm = np.sort(_OCTAVE_STRIDE * np.floor(np.log2(periods)) + dms)
    for step in range((stop - start).max()):
        live = start + step < stop
        row, source = pairs = Pairs(rows[live], by_period[start[live] + step])
        dm_miss = np.abs(folds.dm[row] - sources["dm"][source])
        at_dm = dm_miss <= _dm_tolerance(folds, catalogue, pairs)
        row, source = pairs = pairs.where(at_dm)
        offset, tolerance = period_offset(folds, catalogue, pairs)
        octaves = np.floor(np.log2(sources["period"][source])) + np.array([[-1], [0], [1]])
        dm, span = folds.dm[row], np.maximum(dm_miss[at_dm], 0.1) * 1.001
        # Rivals are the pulsars that are as close in DM. At a rare period few of them count.
        alike = _within(by_octave_and_dm, _OCTAVE_STRIDE * octaves + dm, span).sum(axis=0)
        rivals = np.minimum(_within(by_dm, dm, span), alike / _SHARE_OF_LIKE_PERIOD)
        chance = np.maximum(np.abs(offset), EARTH_DOPPLER) * rivals
        keep = (np.abs(offset) <= tolerance) & (chance <= _CHANCE_WITHOUT_POSITION)
        yield _fundamentals(pairs.where(keep), _OWN_ENTRY + chance[keep])


def _within(ascending: np.ndarray, centre: np.ndarray, span: np.ndarray) -> np.ndarray:
    return np.searchsorted(ascending, centre + span) - np.searchsorted(ascending, centre - span)


def _fundamentals(pairs: Pairs, chance: np.ndarray) -> Matches:
    return Matches(*pairs, ratios().nearest(np.zeros(len(chance)))[0], chance)


def _ranks(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's place, from 1, in its run of equal keys, and the length of that run."""
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    lengths = np.diff(first, append=len(keys))
    return np.arange(1, len(keys) + 1) - np.repeat(first, lengths), np.repeat(lengths, lengths)


def _dm_tolerance(folds: Detections, catalogue: Catalogue, pairs: Pairs) -> np.ndarray:
    return folds.dm_error[pairs.row] + catalogue.columns["dm_error"][pairs.source]


def _older_dm_tolerance(dm: np.ndarray) -> np.ndarray:
    """How far a DM may have been revised since the ephemeris that a fold was made with."""
    return 10 + dm / 3


def _is_dispersed(folds: Detections, row: np.ndarray) -> np.ndarray:
    sweep = DISPERSION_CONSTANT * (folds.low_mhz[row] ** -2 - folds.high_mhz[row] ** -2)
    delay = folds.dm[row] * np.where(sweep > 0, sweep, _TYPICAL_SWEEP)
    width = folds.period[row] * np.fmin(folds.duty[row], 0.25)
    return (
        (folds.dm[row] >= _SMALLEST_DM)
        & (delay > 2 * width)
        & (folds.score[row] > _PLAINLY_REJECTED)
    )
