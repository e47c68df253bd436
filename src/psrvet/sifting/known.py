"""Naming the detections that show a catalogued pulsar or a listed birdie.

An entry is a head like any other. Its rivals are the pulsars yet to be found, which lie where the
known ones do: so a cluster needs a closer match than an empty field.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics.budget import SIGMAS
from psrvet.physics.sky import may_have_lost_its_sign, separation
from psrvet.sifting import arrays
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, best_of, hashed, spans, take, view
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.odds import TINY, Links, dm_density, dm_e_folds, in_either_frame
from psrvet.sifting.ratios import RATIOS, nearest_ratio
from psrvet.sifting.rfi import match_birdies, most_from_period
from psrvet.tables.ranked import Ranked

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue
    from psrvet.tables.on_disk import Store

_RATIO = re.compile(r"[1-9]\d{0,3}(/[1-9]\d{0,3})?", re.ASCII)
_WORSE = 1e3
"""More than any difference in log period."""


class Names:
    """The sources of a catalogue; or else those that the table's folds were scored with."""

    def __init__(self, table: "Ranked | Store", catalogue: "Catalogue | None") -> None:
        known = table.known if isinstance(table, Ranked) else table.where("known IS NOT NULL")
        rows = np.flatnonzero([] if catalogue else np.array(known, bool))
        named, self.catalogue, self._rows = table.take(rows), catalogue, np.append(rows, np.inf)
        # A row whose ratio was lost is taken as it stands.
        ratios = [float(Fraction(x)) if _RATIO.fullmatch(x) else 1 for x in named.harmonic]
        self._log_ratio = np.log(ratios)
        names, self._source = np.unique(np.array(named.known, object), return_inverse=True)
        is_rfi = np.bincount(self._source, named.rfi)
        if catalogue:
            names, is_rfi = catalogue.columns["name"].tolist(), catalogue.columns["is_rfi"]
        self.names, self.is_rfi = np.array([*names, ""], object), np.append(is_rfi, 0) > 0
        """Each has a last entry, for the source -1."""

    def give(self, seen: Measured, rows: np.ndarray) -> None:
        """Each of these rows that earns a name moves to its source's fundamental."""
        asked = view(seen, rows)
        found = match_known(asked, self.catalogue) if self.catalogue else self._as_scored(asked)
        rows = rows[found.row]
        seen.source[rows], seen.firmness[rows] = found.head, np.maximum(found.log_odds, model.MERGE)
        seen.log_period[rows] -= RATIOS.log[found.ratio]
        seen.peaks[rows] = np.nan

    def _as_scored(self, seen: Measured) -> Links:
        at = self._rows.searchsorted(seen.lead)
        row = np.flatnonzero(self._rows[at] == seen.lead)
        offset = self._log_ratio[at[row]] + seen.log_period[row] - np.log(seen.lead_period[row])
        odds = np.full(len(row), 2 * model.MERGE)
        return Links(row, self._source[at[row]], nearest_ratio(offset), odds)


def match_known(seen: Measured, catalogue: "Catalogue") -> Links:
    """The likeliest source of each row that has a safe one, whatever the other rows are."""
    entries = catalogue.columns
    listed = np.flatnonzero(entries["is_rfi"])
    rfi = match_birdies(seen, np.log(entries["period"][listed]), entries["period_spread"][listed])
    # However long the list, the user has vouched for each of its periods.
    odds = np.minimum(np.where(rfi.ratio, rfi.log_odds, np.inf), most_from_period(seen)[rfi.row])
    rfi = take(rfi._replace(head=listed[rfi.head]), odds >= model.MERGE)
    weighed = (_weighed(seen, catalogue, *pairs) for pairs in _pairs(seen, catalogue))
    found = arrays.stacked([rfi, *weighed])
    # A pulsar's own period goes before a neighbour's harmonic, and either before a birdie.
    is_rfi = entries["is_rfi"][found.head]
    return take(found, best_of(found.row, is_rfi, found.ratio > 0, -found.log_odds))


def _pairs(seen: Measured, catalogue: "Catalogue") -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and the pulsars that they could show. All of a row's pairs come together."""
    entries, is_placed = catalogue.columns, seen.direction.any(axis=1)
    pulsars = np.flatnonzero(entries["is_rfi"] == 0)
    pulsars = pulsars[np.argsort(entries["dm"][pulsars], kind="stable")]

    rows = np.flatnonzero(~is_placed & (seen.grade >= Grade.PROMISING) & np.isfinite(seen.dm))
    dm = seen.dm[rows]
    half = SIGMAS * seen.dm_error[rows] + model.CROWD_CELL[1] * np.abs(dm)
    for asked, at in spans(*entries["dm"][pulsars].searchsorted([dm - half, dm + half])):
        yield rows[asked], pulsars[at]

    rows = np.flatnonzero(is_placed)
    place = hashed(*seen.direction[rows].T, seen.widest_beam[rows])
    rows, is_first = rows[np.argsort(place)], arrays.starts(np.sort(place))
    first, place, there = rows[is_first], np.cumsum(is_first) - 1, catalogue.directions[pulsars].T
    for some in batches(np.full(len(first), len(pulsars)), 1 << 20):
        here, widest = seen.direction[first[some]], seen.widest_beam[first[some]].max(initial=0)
        # A degree more covers the cosine's rounding, and an entry without a position is near.
        least = np.cos(np.radians(_reach(widest, entries, pulsars) + 1).clip(max=np.pi), dtype="f4")
        beam, source = np.nonzero(~(np.maximum(here @ there, _mirrored(here) @ there) < least))
        inside = slice(*place.searchsorted([some.start, some.stop]))
        for asked, at in spans(*beam.searchsorted(place[inside] - some.start + [[0], [1]])):
            yield rows[inside][asked], pulsars[source[at]]


def _weighed(rows: Measured, catalogue: "Catalogue", row: np.ndarray, source: np.ndarray) -> Links:
    """The safe matches among these pairs, which hold every source that their rows could show."""
    entries, seen, there = catalogue.columns, view(rows, row), catalogue.directions[source]
    offset, room = _period_offset(seen, entries, source)
    ratio = nearest_ratio(offset)
    miss = offset - RATIOS.log[ratio]
    period = in_either_frame(miss, seen.doppler, seen.error, room)
    # A period that was rounded, or cut short, lies anywhere within its last digit.
    edge = seen.tolerance + room
    period = np.where(seen.is_rounded, (edge - np.abs(miss)).clip(min=0) / edge**2 / 2, period)

    listed_dm, error = entries["dm"][source], np.hypot(seen.dm_error, entries["dm_error"][source])
    weight = dm_density(seen.dm, listed_dm, error)
    # A fold at a pulsar's own period may have been made with its very DM, or with an older one.
    revised = 3 / 2 * model.CROWD_CELL[1]
    is_near = np.abs(dm_e_folds(seen.dm) - dm_e_folds(listed_dm)) < revised
    as_told = (weight + dm_density(seen.dm, listed_dm, error / SIGMAS)) / 2
    weight = np.where(ratio == 0, as_told + is_near * model.ANY_DM / revised, weight)
    apart = np.fmin(separation(seen.direction, there), separation(_mirrored(seen.direction), there))
    apart /= _reach(seen.widest_beam, entries, source)
    # A period alone names no pulsar.
    is_placed, has_dm = seen.direction.any(axis=1), np.isfinite(seen.dm + listed_dm)
    weight *= np.where(is_placed & np.isfinite(apart), (apart <= 1) / (1 + 4 * apart**2), has_dm)

    # Among many pulsars, only the brightest show harmonics.
    bright = weight * np.fmax(entries["flux"][source], model.TYPICAL_FLUX)
    share = bright / (np.bincount(row, bright)[row] + TINY)
    share *= is_placed | (seen.grade == Grade.SIGNIFICANT)
    prior = np.where(ratio == 0, 1, share * 2 / RATIOS.rarity[ratio] ** 2)
    # Rivals have about the periods of the other pulsars. In their view, they are fewer.
    cell = model.CROWD_CELL[0] / 2
    alike = weight * (np.abs(offset) < cell / 2) / cell
    rivals = (np.bincount(row, alike)[row] - alike + weight / model.E_FOLDS[0]) / (1 + is_placed)
    # Noise is common among faint folds, and RFI at no DM.
    is_common = (seen.grade < Grade.PROMISING) | (seen.dm < model.LOWEST_DM)
    others = model.LEAST_DENSITY / np.where(is_common, model.FAINT_IS_REAL, 1)
    odds = np.log(prior * period * weight / (rivals + others) + TINY)
    return take(Links(row, source, ratio, odds), odds >= model.MERGE)


def _period_offset(
    seen: Measured, entries: dict, source: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log of each row's period over its source's on that day, and the room for it."""
    slowing = (entries["period_derivative"] / entries["period"] * SECONDS_A_DAY)[source]
    slowed = slowing * (seen.middle - entries["epoch"][source])
    # Glitches and braking spoil a twentieth of that. Without a date, 30 years may have passed.
    doubt = np.abs(np.where(np.isnan(slowed), slowing * 30 * 365.25, slowed / 20))
    expected = np.log(entries["period"])[source] + np.nan_to_num(slowed)
    spread = (entries["period_spread"] + SIGMAS * entries["period_error"])[source]
    return seen.log_period - expected, spread + doubt + seen.doppler_tolerance + model.WANDER


def _reach(widest_beam: np.ndarray, entries: dict, source: np.ndarray) -> np.ndarray:
    """Degrees from a beam's centre within which a source may be seen. Bright ones reach far."""
    beams = np.minimum(3 / 2 + np.sqrt(np.fmax(entries["flux"], model.TYPICAL_FLUX)), model.FIELD)
    return widest_beam * beams[source] + entries["position_error"][source]


def _mirrored(direction: np.ndarray) -> np.ndarray:
    """Where each beam was if its declination lost its sign; otherwise where it says."""
    is_lost = may_have_lost_its_sign(np.degrees(np.arcsin(direction[:, 2].clip(-1, 1))))
    return np.where(is_lost[:, None], direction * np.array([1, 1, -1], np.float32), direction)


def nearest_columns(seen: Measured, catalogue: "Catalogue") -> dict[str, Any]:
    """Those of the signal table that start with `nearest`; none if the catalogue has no pulsar.

    It is the source that a row is named for; or else the closest in period of the pulsars in view
    at its DM, as in a cluster; or else the closest on the sky. Without a position all are in view.
    """
    entries, is_placed = catalogue.columns, np.count_nonzero(seen.direction, axis=1) > 0
    if not len(pulsars := np.flatnonzero(entries["is_rfi"] == 0)):
        return {}
    source, there = seen.source.copy(), catalogue.directions[pulsars].astype(float)
    log_period, dm = np.log(entries["period"][pulsars]), entries["dm"][pulsars]
    for some in batches(np.full(len(source), len(pulsars))):
        rows = take(seen, some)
        # Rounding leaves the vectors' lengths uneven by more than neighbours' cosines differ.
        squared = 1 + (there**2).sum(axis=1) - 2 * rows.direction @ there.T
        farthest = np.radians(_reach(rows.widest_beam.max(initial=0), entries, pulsars))
        is_alike = (squared <= farthest**2) | ~is_placed[some, None]
        is_alike &= ~(np.abs(rows.dm[:, None] - dm) > SIGMAS * rows.dm_error[:, None])
        miss = np.abs(rows.log_period[:, None] - log_period)
        otherwise = _WORSE + np.where(is_placed[some, None], np.fmin(squared, _WORSE), miss)
        closest = pulsars[np.where(is_alike, miss, otherwise).argmin(axis=1)]
        source[some] = np.where(rows.source < 0, closest, rows.source)
    apart = separation(seen.direction, catalogue.directions[source])
    offset = _period_offset(seen, entries, source)[0] + seen.doppler
    return {
        "nearest": entries["name"][source].tolist(),
        "nearest_separation": np.where(is_placed, apart, np.nan),
        "nearest_period": -np.exp(seen.log_period) * np.expm1(-offset),
        "nearest_dm": seen.dm - entries["dm"][source],
    }
