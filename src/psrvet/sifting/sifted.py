"""The signals of a fold table, each with its row, its members, its epochs and its beams.

    sifted = Sifted(read_tables(["a.csv", "b.csv"]))  # Or what `psrvet.rank` returned, or a store.
    sifted.signals.why[0], sifted.folds.path[sifted.leads[0]]
    sifted.members(0), sifted.epochs(0), sifted.beams(0)

A signal is a position in `signals`, and a row is one in the table. Both count from 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from psrvet import __version__
from psrvet.catalogue.galaxy import galaxy_dm
from psrvet.catalogue.reading import Catalogue
from psrvet.output import PathLike
from psrvet.physics.budget import SIGMAS
from psrvet.physics.spin import acceleration_of
from psrvet.progress import progress_bar
from psrvet.sifting.arrays import best_of, distinct, take
from psrvet.sifting.detections import Detections, measure
from psrvet.sifting.known import nearest_columns
from psrvet.sifting.naming import Previous, history, read_previous
from psrvet.sifting.order import reasons
from psrvet.sifting.ratios import fractions, ratio_texts
from psrvet.sifting.signals import UNSCORED, Options, Sifting
from psrvet.tables.on_disk import Store
from psrvet.tables.picked import SEARCHED, Searched
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Members, Signals
from psrvet.tables.store import Note, read_as, warn

_SCALED = ("period", "pdot", "pddot", "period_err", "pdot_err", "period_bary")
_WORDED = ("score", "is_unusual", "harmonics", "lit", "beam_odds")


class Epoch(NamedTuple):
    """One in which a signal was detected."""

    mjd: float
    """NaN for the folds that have no date."""
    row: int
    """Its brightest fold."""
    folds: int
    beams: int


class BeamMap(NamedTuple):
    """Every beam of an epoch that has a fold in the table, brightest first."""

    ra: np.ndarray
    dec: np.ndarray
    snr: np.ndarray
    """Of the signal; NaN in a beam that did not detect it."""


class Sifted(Sifting):
    """Of a store, neither the folds nor the signals' rows need ever be all in memory.

    Without a `catalogue`, the folds keep their names. `picked` are folders of `psrvet pick`.
    """

    def __init__(
        self,
        table: Ranked | Store,
        catalogue: Catalogue | None = None,
        options: Options | None = None,
        previous: Previous = None,
        picked: Sequence[PathLike] = (),
        note: Note = warn,
    ) -> None:
        previous = read_previous(previous)
        searches = [read_as(Searched, Path(folder, SEARCHED)) for folder in picked]
        super().__init__(table, catalogue, options, searches)
        self._cached, self._history = cache(self.column), cache(partial(history, self, previous))
        if isinstance(table, Store):
            self._note_oddities(table, note)

    def _note_oddities(self, store: Store, note: Note) -> None:
        found = list(store.distinct("catalogue").items())
        if len(found) > 1 and not self.catalogue and len(store.distinct("version")) == 1:
            listed = " and ".join(f"{path} {name or 'none'}" for name, path in found[:2])
            note(f"the catalogues differ ({listed}); give --catalogue to name all folds from one")
        rows = np.flatnonzero(store.where('"group" = 1 AND NOT rfi') & (self.signal_of >= 0))
        best = distinct(store.column("source")[rows], self.signal_of[rows], len(store.paths))
        for path in compress(store.paths, best > 1):
            note(f"{path}: its groups collide, as in tables pasted together; they are found anew")

    @property
    def signal_names(self) -> list[str]:
        return self._history()["name"]

    @property
    def status(self) -> list[str]:
        return self._history()["status"]

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a signal, as `members` orders them, and where each signal's begin."""
        rows = np.flatnonzero(self.signal_of >= 0)
        follows = self.leads[self.signal_of[rows]] != rows
        order = np.lexsort((-self.column("snr")[rows], follows, self.signal_of[rows]))
        return rows[order], np.append(0, np.cumsum(self.summary.folds))

    def members(self, signal: int) -> np.ndarray:
        """Its rows: the lead, and then the brightest first."""
        rows, first = self._members
        return rows[first[signal] : first[signal + 1]]

    def epochs(self, signal: int) -> list[Epoch]:
        """In order of time."""
        rows = self.members(signal)[self.is_detected[self.members(signal)]]
        epoch = np.unique(self.epoch[rows], return_inverse=True)[1]
        best = rows[best_of(epoch, -self._cached("snr")[rows])]
        beams = distinct(epoch, self.place[rows], len(best))
        cells = (self._cached("mjd")[best], best, np.bincount(epoch), beams)
        return list(map(Epoch, *(values.tolist() for values in cells)))

    def beams(self, signal: int) -> BeamMap:
        """Of its lead's epoch."""
        rows = np.flatnonzero(self.epoch == self.epoch[self.leads[signal]])
        rows = rows[self._signal[rows] != UNSCORED]
        is_member = (self.signal_of[rows] == signal) & self.is_detected[rows]
        snr = np.where(is_member, self._cached("snr")[rows], np.nan)
        best = best_of(self.place[rows], ~is_member, -snr)
        best = best[np.lexsort((-snr[best], ~is_member[best]))]
        ra, dec = self._cached("ra")[rows], self._cached("dec")[rows]
        return take(BeamMap(ra, dec, snr), best)

    @cached_property
    def signals(self) -> Signals:
        return self.signal_rows(self.table.take(self.leads))

    def signal_rows(self, leads: Ranked, start: int = 0) -> Signals:
        """Those from position `start` on, given the rows of their leads."""
        rows = slice(start, start + len(leads))
        summary, seen = take(self.summary, rows), take(self.measured, rows)
        known, dm_galaxy = self.names.names[seen.source], galaxy_dm(summary.ra, summary.dec)
        chance = np.where(np.isinf(seen.epoch_odds), np.nan, np.exp(-seen.epoch_odds.astype(float)))
        of_maybe = np.where(summary.maybe < 0, summary.period, self.summary.period[summary.maybe])
        why = reasons(
            "candidate" if isinstance(leads, Searched) else "fold",
            **summary._asdict(),
            **{name: getattr(seen, name) for name in _WORDED},
            lead_snr=leads.snr,
            lead_score=leads.score,
            ratio=np.array(ratio_texts(leads.period / summary.period)),
            maybe_ratio=np.array(ratio_texts(summary.period / of_maybe)),
            known=known,
            chance=chance,
            in_epoch=seen.beams,
            over_galaxy=leads.dm / dm_galaxy,
        )
        is_moved = (summary.beams > 1) & ~summary.rfi & np.isfinite(summary.ra)
        columns: dict[str, Any] = {
            **{name: getattr(leads, name) * (summary.period / leads.period) for name in _SCALED},
            **{name: getattr(summary, name) for name in ("folds", "beams", "epochs", "rfi")},
            **dict.fromkeys(("signal", "group"), np.arange(rows.start, rows.stop) + 1),
            **(nearest_columns(seen, self.catalogue) if self.catalogue else {}),
            **{name: values[rows] for name, values in self._history().items()},
            **self._provenance(len(leads)),
            "ra": np.where(is_moved, summary.ra, leads.ra),
            "dec": np.where(is_moved, summary.dec, leads.dec),
            "known": known.tolist(),
            "harmonic": ["1" if name else "" for name in known],
            "why": why,
            "chance": chance,
            "maybe": np.where(summary.maybe >= 0, summary.maybe + 1, np.nan),
            "dm_galaxy": dm_galaxy,
        }
        return Signals(**vars(leads) | columns)

    def signal_pages(self) -> Iterator[Signals]:
        for rows, leads in self._pages(self.leads):
            yield self.signal_rows(leads, rows.start)

    def member_pages(self) -> Iterator[Members]:
        for rows, page in self._pages(members := self._members[0]):
            signal = self.signal_of[members[rows]]
            page = replace(page, rfi=self.summary.rfi[signal])
            ratio = ratio_texts(page.period / self.summary.period[signal])
            yield Members(**vars(page), signal=signal + 1, ratio=ratio)

    def merged_pages(self, best_first: np.ndarray) -> Iterator[Ranked]:
        """The folds as if they had been scored together."""
        group = self._groups(best_first)
        with progress_bar("Writing", len(best_first)) as advance:
            for some, page in self._pages(best_first):
                page = replace(page, **self._provenance(len(page)))
                yield self._annotated(page, self._signal[best_first[some]], group[best_first[some]])
                advance(len(page))

    def _pages(self, rows: np.ndarray) -> Iterator[tuple[slice, Ranked]]:
        """These rows of the table, some at a time, and where those are among them."""
        table, stop = self.table, 0
        for page in table.pages(rows) if isinstance(table, Store) else [table.take(rows)]:
            yield slice(stop, stop + len(page)), page
            stop += len(page)

    def _provenance(self, rows: int) -> dict[str, Any]:
        catalogue = {"catalogue": [self.catalogue.identity] * rows} if self.catalogue else {}
        return catalogue | {"version": [__version__] * rows}


def epoch_spins(folds: Ranked, period: float) -> tuple[np.ndarray, ...]:
    """Of one fold from each epoch of the signal that has this `period`: its barycentric period at
    mid-observation, its acceleration away from us in m/s^2, and after each its standard error.

    Where the frame, date or position is lacking, the period's error covers the Earth's motion.
    """
    detections, (a, b) = Detections.of(vars(folds)), fractions(folds.period / period)
    seen, is_barycentric = measure(detections), detections.barycentric > 0
    barycentric = np.exp(seen.log_period + seen.doppler) * b / a
    error = np.where(folds.period_err > 0, folds.period_err / folds.period, seen.tolerance / SIGMAS)
    error = np.hypot(error, seen.doppler_tolerance / SIGMAS * ~is_barycentric)
    accelerations = (acceleration_of(folds.period, x) for x in (folds.pdot, folds.pdot_err))
    return barycentric, barycentric * error, *accelerations
