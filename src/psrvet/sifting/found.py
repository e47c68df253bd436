"""The rows of the signal table, made of what sifting found and of the leads' own rows."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from psrvet import __version__
from psrvet.catalogue.galaxy import galaxy_dm
from psrvet.catalogue.reading import Catalogue
from psrvet.sifting.annotate import name_cells
from psrvet.sifting.detections import Detections, ratios
from psrvet.sifting.findings import Rfi
from psrvet.sifting.known import Matches
from psrvet.sifting.nearest import Nearest, nearest_known
from psrvet.sifting.order import Summary
from psrvet.sifting.reasons import reasons
from psrvet.sifting.sightings import Sightings
from psrvet.sifting.signals import Names
from psrvet.tables.cells import LazyTexts
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Signals


class Counts(NamedTuple):
    folds: int
    failed: int
    lone: int
    """Folds that are alone, and neither pass nor are unusual. They get no row."""
    signals: int
    rfi: int


@dataclass(frozen=True, eq=False)
class Found:
    """The signals of a survey, still to be joined with the rows of their leads."""

    seen: Sightings
    summary: Summary
    signal_of: np.ndarray
    """The position of each fold's signal, or -1."""
    names: Names | None
    catalogue: Catalogue | None

    def counts(self, score: np.ndarray) -> Counts:
        failed, rfi = int(np.isnan(score).sum()), int((self.summary.rfi != Rfi.NO).sum())
        lone = int((self.signal_of < 0).sum()) - failed
        return Counts(len(score) - failed, failed, lone, len(self.summary.lead), rfi)

    def member_order(self, snr: np.ndarray) -> np.ndarray:
        """The folds that have a signal: by signal, each lead first and then the brightest."""
        is_lead = np.zeros(len(snr), bool)
        is_lead[self.summary.lead] = True
        rows = np.flatnonzero(self.signal_of >= 0)
        return rows[np.lexsort((-snr[rows], ~is_lead[rows], self.signal_of[rows]))]

    def signals(self, leads: Ranked, start: int = 0) -> Signals:
        """Those from position `start` on, given the rows of their leads."""
        rows = slice(start, start + len(leads))
        summary, seen, size = self.summary.part(rows), self.seen, len(leads)
        x, y, z = seen.direction[summary.located].astype(float).T
        located = seen.is_located[summary.located] & (summary.rfi == Rfi.NO)
        ra = np.where(located, np.degrees(np.arctan2(y, x)) % 360, leads.ra)
        dec = np.where(located, np.degrees(np.arctan2(z, np.hypot(x, y))), leads.dec)
        placed = Detections.of(vars(leads) | {"ra": ra, "dec": dec})
        dm_galaxy = galaxy_dm(ra, np.where(placed.has_position, dec, np.nan))

        at = np.flatnonzero(seen.source[summary.named] >= 0)
        named = summary.named[at]
        to_source = ratios().log[seen.ratio[named]] - seen.log_period[named]
        ratio = ratios().nearest(placed.log_period[at] + to_source)[0]
        known, harmonic = name_cells(self.names, size, at, seen.source[named], ratio)
        nearest, identity = Nearest(np.full(size, -1), *np.full((3, size), np.nan)), leads.catalogue
        if self.catalogue is not None:
            matches = Matches(at, seen.source[named], ratio, np.zeros(len(at)))
            nearest = nearest_known(placed, self.catalogue, matches)
            identity = LazyTexts.repeating(self.catalogue.identity, size)
        names = [*(self.names.names if self.names else ()), ""]
        columns: dict[str, Any] = {
            "signal": (numbers := np.arange(rows.start, rows.stop) + 1),
            "group": numbers,
            "ra": ra,
            "dec": dec,
            "folds": summary.folds,
            "beams": summary.beams,
            "epochs": summary.epochs,
            "known": known,
            "harmonic": harmonic,
            "rfi": summary.rfi != Rfi.NO,
            "why": reasons(seen, self.summary, rows, known, dm_galaxy),
            "chance": summary.chance.astype(float),
            "maybe": np.where(summary.maybe >= 0, summary.maybe + 1, np.nan),
            "nearest": [names[source] for source in nearest.source.tolist()],
            "nearest_separation": nearest.separation,
            "nearest_period": nearest.period_difference,
            "nearest_dm": nearest.dm_difference,
            "dm_galaxy": dm_galaxy,
            "version": LazyTexts.repeating(__version__, size),
            "catalogue": identity,
        }
        return Signals(**vars(leads) | columns)


def ratio_texts(ratio: np.ndarray) -> list[str]:
    """Such as `1`, `1/2` or `3/2`."""
    index, miss = ratios().nearest(np.log(ratio))
    texts = {each: ratios().text(each) for each in set(index.tolist())}
    return [
        texts[each] if is_listed else str(Fraction(exact).limit_denominator(128))
        for each, is_listed, exact in zip(index.tolist(), miss < 0.01, ratio.tolist(), strict=True)
    ]
