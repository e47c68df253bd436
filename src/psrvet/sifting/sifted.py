"""The signals of fold tables that are held in memory, each with its members, epochs and beams.

    sifted = SiftedFolds(read_tables(["a.csv", "b.csv"]))  # Or what `psrvet.rank` returned.
    sifted.signals.why[0], sifted.signals.rfi[0]
    sifted.folds.path[sifted.leads[0]]
    for epoch in sifted.epochs(0):
        sifted.beams(0, epoch)

A signal is a position in `signals`, and a row is one in `folds`. Both count from 0.
"""

from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from psrvet.catalogue.reading import Catalogue
from psrvet.physics.budget import SIGMAS
from psrvet.physics.spin import acceleration_of
from psrvet.sifting.annotate import annotations
from psrvet.sifting.arrays import best_of, distinct
from psrvet.sifting.detections import Detections, measure
from psrvet.sifting.found import Found
from psrvet.sifting.known import Names
from psrvet.sifting.naming import Previous, read_previous
from psrvet.sifting.ratios import fractions, ratio_texts
from psrvet.sifting.signals import Options, Survey, sift_survey
from psrvet.tables.cells import taken
from psrvet.tables.picked import Searched
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Signals


class Epoch(NamedTuple):
    """One in which a signal was detected."""

    mjd: float
    """NaN for the folds that have no date."""
    row: int
    """Its brightest fold."""
    folds: int
    beams: int


class EpochSpins(NamedTuple):
    """At the fundamental and at mid-observation, with standard errors. NaN if not known."""

    period: np.ndarray
    """Barycentric. Where the frame, date or position is lacking, the error covers the Earth."""
    period_err: np.ndarray
    acceleration: np.ndarray
    """m/s^2, away from us."""
    acceleration_err: np.ndarray


def epoch_spins(folds: Ranked, period: float) -> EpochSpins:
    """Of one fold from each epoch of the signal that has this `period`."""
    detections, (a, b) = Detections.of(vars(folds)), fractions(folds.period / period)
    seen, is_barycentric = measure(detections), detections.barycentric > 0
    barycentric = np.exp(seen.log_period + seen.doppler) * b / a
    error = np.where(folds.period_err > 0, folds.period_err / folds.period, seen.tolerance / SIGMAS)
    return EpochSpins(
        barycentric,
        barycentric * np.hypot(error, seen.doppler_tolerance / SIGMAS * ~is_barycentric),
        acceleration_of(folds.period, folds.pdot),
        acceleration_of(folds.period, folds.pdot_err),
    )


class BeamMap(NamedTuple):
    """Every beam of an epoch that has a fold in the table, brightest first."""

    ra: np.ndarray
    dec: np.ndarray
    snr: np.ndarray
    """Of the signal; NaN in a beam that did not detect it."""
    row: np.ndarray
    """Its brightest fold there, or -1."""


class Membership:
    """The folds, epochs and beams of each signal."""

    def __init__(self, found: Found) -> None:
        self.found, self.summary, self._column = found, found.summary, cache(found.column)
        self.leads = found.summary.lead
        """The row that leads each signal."""
        self.signal_of = found.signal_of
        """For each row; -1 for a lone fold, or one without a score."""
        self._members = found.member_order()
        self._first_member = np.append(0, np.cumsum(found.summary.folds))

    def members(self, signal: int) -> np.ndarray:
        """Its rows: the lead, and then the brightest first."""
        return self._members[self._first_member[signal] : self._first_member[signal + 1]]

    def ratios(self, signal: int) -> list[str]:
        """Each member's period over the signal's: `1`, `1/2`, `3/2`."""
        return ratio_texts(
            self._column("period")[self.members(signal)] / self.summary.period[signal]
        )

    def epochs(self, signal: int) -> list[Epoch]:
        """In order of time."""
        rows = self.members(signal)
        rows = rows[self.found.sifting.is_detected[rows]]
        epoch = np.unique(self.found.epoch[rows], return_inverse=True)[1]
        best = rows[best_of(epoch, -self._column("snr")[rows])]
        beams = distinct(epoch, self.found.place[rows], len(best))
        cells = (self._column("mjd")[best], best, np.bincount(epoch), beams)
        return list(map(Epoch, *(values.tolist() for values in cells)))

    def beams(self, signal: int, epoch: Epoch | None = None) -> BeamMap:
        """Of one of its epochs; by default that of its lead."""
        found = self.found
        rows = np.flatnonzero(
            found.epoch == found.epoch[epoch.row if epoch else self.leads[signal]]
        )
        rows = rows[np.isfinite(self._column("period")[rows] + self._column("score")[rows])]
        is_member = (self.signal_of[rows] == signal) & found.sifting.is_detected[rows]
        snr = self._column("snr")[rows]
        best = best_of(found.place[rows], ~is_member, -snr)
        best = best[np.lexsort((-snr[best], ~is_member[best]))]
        rows, is_member = rows[best], is_member[best]
        ra, dec = self._column("ra")[rows], self._column("dec")[rows]
        snr = np.where(is_member, snr[best], np.nan)
        return BeamMap(ra, dec, snr, np.where(is_member, rows, -1))


class SiftedFolds(Membership):
    """Without a `catalogue`, the folds keep the names that they have."""

    def __init__(
        self,
        folds: Ranked,
        catalogue: Catalogue | None = None,
        options: Options | None = None,
        previous: Previous = None,
    ) -> None:
        detections = Detections.of(vars(folds), searched=isinstance(folds, Searched))
        if catalogue is None:
            rows = np.flatnonzero(list(map(bool, folds.known)))
            cells = (taken(column, rows) for column in (folds.known, folds.harmonic, folds.rfi))
            names = Names.of_table(rows, *cells)
        else:
            names = Names.of_catalogue(catalogue)
        sifting = sift_survey(Survey.of(detections), names, options or Options(), name_all=True)
        self.folds = replace(folds, **annotations(detections, sifting, names)._asdict())
        """In the order given, with `group`, `rfi`, `known` and `harmonic` worked out over all."""
        column = partial(getattr, self.folds)
        super().__init__(Found(sifting, column, names, catalogue, read_previous(previous)))
        self.status, self.counts = self.found.status, self.found.counts

    @cached_property
    def signals(self) -> Signals:
        return self.signal_rows(slice(0, None))

    def signal_rows(self, signals: slice) -> Signals:
        return self.found.signals(self.folds.take(self.leads[signals]), signals.start or 0)
