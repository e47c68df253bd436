"""The signals of fold tables that are held in memory, each with its members, epochs and beams.

    sifted = SiftedFolds(read_tables(["a.csv", "b.csv"]))  # Or what `psrvet.rank` returned.
    sifted.signals.why[0], sifted.signals.rfi[0]
    sifted.folds.path[sifted.leads[0]]
    for epoch in sifted.epochs(0):
        sifted.beams(0, epoch)

A signal is a position in `signals`, and a row is one in `folds`. Both count from 0.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from psrvet.catalogue.reading import Catalogue
from psrvet.sifting.annotate import annotations
from psrvet.sifting.arrays import best_of, firsts
from psrvet.sifting.beams import pointings
from psrvet.sifting.detections import Detections
from psrvet.sifting.found import Found, ratio_texts
from psrvet.sifting.merging import names_in_table
from psrvet.sifting.order import summarise
from psrvet.sifting.signals import InMemory, Names, Options, sift_survey
from psrvet.tables.cells import taken
from psrvet.tables.ranked import Ranked


class Epoch(NamedTuple):
    """One observation of a signal."""

    mjd: float
    """NaN for the folds that have no date."""
    row: int
    """Its brightest fold."""
    folds: int
    beams: int


class BeamMap(NamedTuple):
    """Every beam of an observation that has a fold in the table, brightest first."""

    ra: np.ndarray
    dec: np.ndarray
    snr: np.ndarray
    """Of the signal; NaN in a beam that did not find it."""
    row: np.ndarray
    """Its brightest fold there, or -1."""


class Membership:
    """The folds, epochs and beams of each signal. `column` gives numbers, from memory or disk."""

    def __init__(
        self, found: Found, place: np.ndarray, column: Callable[[str], np.ndarray]
    ) -> None:
        self.leads = found.summary.lead
        """The row that leads each signal."""
        self.signal_of = found.signal_of
        """For each row; -1 for a lone fold, or one without a score."""
        self._column, self._place = column, place
        self._members = found.member_order(column("snr"))
        self._first_member = np.append(0, np.cumsum(found.summary.folds))
        self._pointing = pointings(column("mjd"))

    def members(self, signal: int) -> np.ndarray:
        """Its rows: the lead, and then the brightest first."""
        return self._members[self._first_member[signal] : self._first_member[signal + 1]]

    def ratios(self, signal: int) -> list[str]:
        """Each member's period over the signal's: `1`, `1/2`, `3/2`."""
        periods = self._column("period")[self.members(signal)]
        return ratio_texts(periods / periods[0])

    def epochs(self, signal: int) -> list[Epoch]:
        """In order of time."""
        rows = self.members(signal)
        epoch = np.unique(self._pointing[rows], return_inverse=True)[1]
        best = rows[best_of(epoch, -self._column("snr")[rows])]
        beams = np.bincount(epoch[firsts(epoch << 32 | self._place[rows])])
        cells = (self._column("mjd")[best], best, np.bincount(epoch), beams)
        return list(map(Epoch, *(values.tolist() for values in cells)))

    def beams(self, signal: int, epoch: Epoch | None = None) -> BeamMap:
        """Of one of its epochs; by default that of its lead."""
        pointing = self._pointing[epoch.row if epoch else self.leads[signal]]
        rows = np.flatnonzero(self._pointing == pointing)
        rows = rows[np.isfinite(self._column("period")[rows] + self._column("score")[rows])]
        is_member, snr = self.signal_of[rows] == signal, self._column("snr")[rows]
        best = best_of(self._place[rows], ~is_member, -snr)
        best = best[np.lexsort((-snr[best], ~is_member[best]))]
        rows, is_member = rows[best], is_member[best]
        ra, dec = self._column("ra")[rows], self._column("dec")[rows]
        snr = np.where(is_member, snr[best], np.nan)
        return BeamMap(ra, dec, snr, np.where(is_member, rows, -1))


class SiftedFolds(Membership):
    """Without a `catalogue`, the folds keep the names that they have."""

    def __init__(
        self, folds: Ranked, catalogue: Catalogue | None = None, options: Options | None = None
    ) -> None:
        options, detections = options or Options(), Detections.of(vars(folds))
        if catalogue is None:
            rows = np.flatnonzero(list(map(bool, folds.known)))
            cells = (taken(column, rows) for column in (folds.known, folds.harmonic, folds.rfi))
            names = names_in_table(rows, *cells)
        else:
            names = Names.of_catalogue(catalogue)
        sifting = sift_survey(InMemory(detections), names, options, name_all=True)
        found = Found(sifting.seen, *summarise(sifting, options), names, catalogue)

        self.folds = replace(folds, **annotations(detections, sifting, names)._asdict())
        """In the order given, with `group`, `rfi`, `known` and `harmonic` worked out over all."""
        super().__init__(found, sifting.place, partial(getattr, self.folds))
        self.signals = found.signals(folds.take(self.leads))
        self.counts = found.counts(folds.score)
