"""Naming the detections that show a catalogued pulsar or a listed birdie.

An entry is a head like any other. Its rivals are the pulsars yet to be found, which are as many as
the known ones and lie where they do: so a cluster needs a closer match than an empty field.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics.budget import SIGMAS
from psrvet.physics.sky import may_have_lost_its_sign, separation
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, best_of, hashed, spans, stacked, take, view
from psrvet.sifting.birdies import NO_MATCHES, Matches, match_birdies, most_from_period
from psrvet.sifting.detections import Grade, Measured, has_direction
from psrvet.sifting.links import GROUP_STRIDE
from psrvet.sifting.odds import (
    DM_FREEDOM,
    TINY,
    WIDEST_MISS,
    dm_density,
    dm_e_folds,
    dm_width,
    in_either_frame,
)
from psrvet.sifting.ratios import nearest_ratio, ratios

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue

FARTHEST_SIDE_LOBE = 8
"""Widest beams."""
SEEN_FROM_ANYWHERE = 30
"""How many of the brightest pulsars lend their harmonics to a row without a position."""
_RATIO = re.compile(r"[1-9]\d{0,3}(/[1-9]\d{0,3})?", re.ASCII)
_UNDATED_DAYS = 30 * 365.25
_REVISED_DM = 0.4
"""E-folds by which a pulsar's DM may have been revised."""
_UNSTEADY = 0.05
"""The share of an extrapolated spin-down that glitches and braking spoil."""


class Names(NamedTuple):
    """Known sources, and the way to find them."""

    names: Sequence[str]
    is_rfi: np.ndarray
    match: Callable[[Measured], Matches]

    @classmethod
    def of_catalogue(cls, catalogue: "Catalogue") -> "Names":
        return cls(
            [source.name for source in catalogue.sources],
            np.array([source.is_rfi for source in catalogue.sources], bool),
            lambda seen: match_known(seen, catalogue),
        )

    @classmethod
    def of_table(
        cls, rows: np.ndarray, known: Sequence[str], harmonic: Sequence[str], rfi: np.ndarray
    ) -> "Names | None":
        """Those that these rows of a survey, which ascend, were given when they were scored."""
        if not len(rows):
            return None
        names, source = np.unique(np.array(known, object), return_inverse=True)
        # A row whose ratio was lost is taken as it stands.
        ratio = np.array(
            [float(Fraction(text)) if _RATIO.fullmatch(text) else 1 for text in harmonic]
        )

        def match(seen: Measured) -> Matches:
            at = rows.searchsorted(seen.lead).clip(max=len(rows) - 1)
            row = np.flatnonzero(rows[at] == seen.lead)
            offset = np.log(ratio[at[row]] / seen.lead_period[row]) + seen.log_period[row]
            odds = np.full(len(row), 2 * model.MERGE)
            return Matches(row, source[at[row]], nearest_ratio(offset), odds)

        return cls(names.tolist(), np.bincount(source, rfi) > 0, match)


def match_known(seen: Measured, catalogue: "Catalogue") -> Matches:
    """The likeliest source of each row that has a safe one, whatever the other rows are."""
    if not catalogue.sources:
        return NO_MATCHES
    found = [_weighed(seen, catalogue, *pairs) for pairs in _pairs(seen, catalogue)]
    matches = stacked([_listed(seen, catalogue), *found])
    # A pulsar's own period goes before a neighbour's harmonic, and either before a birdie.
    is_rfi = catalogue.columns["is_rfi"][matches.source]
    return take(matches, best_of(matches.row, is_rfi, matches.ratio > 0, -matches.log_odds))


def _listed(seen: Measured, catalogue: "Catalogue") -> Matches:
    entries = catalogue.columns
    listed = np.flatnonzero(entries["is_rfi"])
    found = match_birdies(seen, np.log(entries["period"][listed]), entries["period_spread"][listed])
    # However long the list, the user has vouched for each of its periods.
    odds = np.where(found.ratio == 0, np.inf, found.log_odds)
    is_safe = np.minimum(odds, most_from_period(seen)[found.row]) >= model.MERGE
    return take(found._replace(source=listed[found.source]), is_safe)


def period_offset(
    seen: Measured, catalogue: "Catalogue", source: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log of each row's period over its source's on that day, and the room for it."""
    entries = catalogue.columns
    slowing = (entries["period_derivative"] / entries["period"] * SECONDS_A_DAY)[source]
    slowed = slowing * (seen.middle - entries["epoch"][source])
    doubt = np.abs(np.where(np.isnan(slowed), slowing * _UNDATED_DAYS, _UNSTEADY * slowed))
    expected = np.log(entries["period"])[source] + np.nan_to_num(slowed)
    spread = (entries["period_spread"] + SIGMAS * entries["period_error"])[source]
    return seen.log_period - expected, spread + doubt + seen.doppler_tolerance + model.WANDER


def reach(widest_beam: np.ndarray, catalogue: "Catalogue", source: np.ndarray) -> np.ndarray:
    """Degrees from a beam's centre within which a source may be seen. Bright ones reach far."""
    beams = np.minimum(3 / 2 + np.sqrt(_flux(catalogue)), FARTHEST_SIDE_LOBE)
    return widest_beam * beams[source] + catalogue.columns["position_error"][source]


def _flux(catalogue: "Catalogue") -> np.ndarray:
    return np.fmax(catalogue.columns["flux"], model.TYPICAL_FLUX)


def _weighed(
    every: Measured, catalogue: "Catalogue", row: np.ndarray, source: np.ndarray
) -> Matches:
    """The safe matches among these pairs, which hold every source that their rows could show."""
    entries, seen = catalogue.columns, view(every, row)
    is_placed = has_direction(seen.direction)
    apart = separation(seen.direction, catalogue.directions[source])
    mirrored = separation(_mirrored(seen.direction), catalogue.directions[source])
    apart = np.fmin(apart, mirrored) / reach(seen.widest_beam, catalogue, source)
    is_anywhere = np.isnan(apart) | ~is_placed
    dm_error = np.hypot(dm_width(seen), entries["dm_error"][source])
    offset, room = period_offset(seen, catalogue, source)
    ratio = nearest_ratio(offset)
    # A fold at a pulsar's own period may have been made with an older DM.
    listed_dm = entries["dm"][source]
    is_revised = (ratio == 0) & (np.abs(dm_e_folds(seen.dm) - dm_e_folds(listed_dm)) < _REVISED_DM)
    weight = dm_density(seen.dm, listed_dm, dm_error, np.where(is_revised, 2, DM_FREEDOM))
    # A period alone names no pulsar.
    has_dm = np.isfinite(seen.dm + listed_dm)
    weight *= np.where(is_anywhere, has_dm, (apart <= 1) / (1 + (2 * apart) ** 2))

    period = in_either_frame(offset - ratios().log[ratio], seen.doppler, seen.tolerance, room)
    # A rounded period is equally likely anywhere within its last digit.
    period = np.where(seen.is_rounded, np.minimum(period, 1 / (2 * seen.tolerance)), period)
    # Among many pulsars, only the brightest show harmonics.
    bright = weight * _flux(catalogue)[source]
    share = bright / (np.bincount(row, bright)[row] + TINY)
    prior = np.where(ratio == 0, 1, share / ratios().rarity[ratio] ** 2)

    rivals = np.bincount(row, weight)[row] / model.E_FOLDS[0]
    if not is_placed.all():
        rivals = np.where(is_placed, rivals, _density_in_sky(seen, catalogue, source))
    # Noise is common among faint folds, and RFI at no DM.
    is_common = (seen.grade < Grade.PROMISING) | (seen.dm < model.LOWEST_DM)
    others = model.LEAST_DENSITY / np.where(is_common, model.FAINT_IS_REAL, 1)
    odds = np.log(prior * period * weight / (rivals + others) + TINY)
    return take(Matches(row, source, ratio, odds), odds >= model.MERGE)


def _mirrored(direction: np.ndarray) -> np.ndarray:
    """Where each beam was if its declination lost its sign; otherwise where it says."""
    is_lost = may_have_lost_its_sign(np.degrees(np.arcsin(direction[:, 2])))
    return np.where(is_lost[:, None], direction * np.array([1, 1, -1], np.float32), direction)


def _density_in_sky(seen: Measured, catalogue: "Catalogue", source: np.ndarray) -> np.ndarray:
    """Of the catalogue's pulsars, in period and DM, around each source. A cluster's lie closer in
    DM than any fold can tell."""
    entries = catalogue.columns
    octave = np.floor(np.log(entries["period"]) / model.CROWD_CELL[0])
    keys = GROUP_STRIDE * octave + np.nan_to_num(dm_e_folds(entries["dm"]))
    half = dm_width(seen) / (np.abs(seen.dm) + model.DM_OFFSET)
    low, high = np.sort(keys).searchsorted([keys[source] - half, keys[source] + half])
    return (high - low) / (2 * half * model.CROWD_CELL[0])


def _pairs(seen: Measured, catalogue: "Catalogue") -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and the pulsars that they could show. All of a row's pairs come together."""
    entries = catalogue.columns
    pulsars = np.flatnonzero(~entries["is_rfi"])
    is_placed = has_direction(seen.direction)

    rows = np.flatnonzero(~is_placed & (seen.grade >= Grade.PROMISING))
    by_period = pulsars[np.argsort(entries["period"][pulsars], kind="stable")]
    window = seen.log_period[rows] + np.array([[-WIDEST_MISS], [WIDEST_MISS]])
    low, high = np.log(entries["period"][by_period]).searchsorted(window)
    yield from _paired(rows, low, high, by_period)
    brightest = pulsars[np.argsort(-_flux(catalogue)[pulsars], kind="stable")[:SEEN_FROM_ANYWHERE]]
    brightest = brightest[entries["flux"][brightest] > 0]
    yield from _paired(rows, np.zeros_like(rows), np.full(len(rows), len(brightest)), brightest)

    rows = np.flatnonzero(is_placed)
    place = hashed(*seen.direction[rows].T, seen.widest_beam[rows])
    _, first, place = np.unique(place, return_index=True, return_inverse=True)
    there, order = catalogue.directions[pulsars].T, np.argsort(place, kind="stable")
    rows, place, first = rows[order], place[order], rows[first]
    for some in batches(np.full(len(first), len(pulsars)), 1 << 20):
        here = seen.direction[first[some]]
        farthest = reach(seen.widest_beam[first[some]].max(initial=0), catalogue, pulsars)
        # A degree more covers the cosine's rounding, and an entry without a position is near.
        least = np.cos(np.radians(np.minimum(farthest + 1, 180)), dtype=np.float32)
        beam, source = np.nonzero(~(np.maximum(here @ there, _mirrored(here) @ there) < least))
        inside = slice(*place.searchsorted([some.start, some.stop]))
        own = place[inside] - some.start
        low, high = beam.searchsorted(own), beam.searchsorted(own, "right")
        yield from _paired(rows[inside], low, high, pulsars[source])


def _paired(
    rows: np.ndarray, low: np.ndarray, high: np.ndarray, sources: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return ((rows[asked], sources[at]) for asked, at in spans(low, high))
