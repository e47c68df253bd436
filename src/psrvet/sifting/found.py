"""The rows of the signal table, made of what sifting found and of the leads' own rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from psrvet import __version__
from psrvet.candidate import PASS_SCORE
from psrvet.catalogue.galaxy import galaxy_dm
from psrvet.catalogue.reading import Catalogue
from psrvet.sifting.arrays import take
from psrvet.sifting.known import Names
from psrvet.sifting.naming import NEW, history, signal_name, unique
from psrvet.sifting.nearest import nearest_known
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.reasons import reasons
from psrvet.sifting.signals import Sifting
from psrvet.tables.picked import Searched
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Signals

_SCALED = ("period", "pdot", "pddot", "period_err", "pdot_err", "period_bary")


class Counts(NamedTuple):
    folds: int
    failed: int
    lone: int
    """Folds that get no row, since they neither pass nor are unusual, and nothing backs them."""
    signals: int
    rfi: int


class Found:
    """The signals of a survey. `column` gives the numbers of its rows, from memory or disk."""

    def __init__(
        self,
        sifting: Sifting,
        column: Callable[[str], np.ndarray],
        names: Names | None,
        catalogue: Catalogue | None,
        previous: Signals | None,
    ) -> None:
        self.sifting, self.column, self.names, self.catalogue = sifting, column, names, catalogue
        self.summary, self.signal_of = sifting.summary, sifting.signal_of
        self.epoch, self.place = sifting.epoch, sifting.place
        self._previous, self._history = previous, history(sifting, column, previous)
        self.status = self._history.status
        self.is_new = np.array(self.status, str) == NEW
        self._known = [*(names.names if names else ()), ""]

    @cached_property
    def counts(self) -> Counts:
        score, is_left = self.column("score"), self.signal_of < 0
        failed = int(np.isnan(score).sum())
        lone = int((is_left & (score < PASS_SCORE)).sum())
        rfi = int(self.summary.rfi.sum())
        return Counts(len(score) - failed, failed, lone, len(self.status), rfi)

    @cached_property
    def signal_names(self) -> list[str]:
        summary, seen, previous = self.summary, self.sifting.measured, self._previous
        period = summary.period * np.exp(seen.lead_doppler.astype(float) * ~summary.rfi)
        known = map(self._known.__getitem__, summary.source.tolist())
        fresh = map(signal_name, known, *np.array([summary.ra, summary.dec, period]).tolist())
        old = [*previous.name, ""] if previous is not None else [""]
        kept = [old[row] for row in self._history.earlier.tolist()]
        given = iter(unique((name for name, own in zip(fresh, kept, strict=True) if not own), old))
        return unique(own or next(given) for own in kept)

    def member_order(self) -> np.ndarray:
        """The rows that have a signal: by signal, each lead first and then the brightest."""
        rows = np.flatnonzero(self.signal_of >= 0)
        follows = self.summary.lead[self.signal_of[rows]] != rows
        return rows[np.lexsort((-self.column("snr")[rows], follows, self.signal_of[rows]))]

    def signals(self, leads: Ranked, start: int = 0) -> Signals:
        """Those from position `start` on, given the rows of their leads."""
        rows, size = slice(start, start + len(leads)), len(leads)
        summary, seen = take(self.summary, rows), take(self.sifting.measured, rows)
        is_moved = (summary.beams > 1) & ~summary.rfi & np.isfinite(summary.ra)
        ra, dec = np.where(is_moved, [summary.ra, summary.dec], [leads.ra, leads.dec])
        dm_galaxy = galaxy_dm(summary.ra, summary.dec)
        known = [self._known[source] for source in summary.source.tolist()]
        nearest = nearest_known(seen, self.catalogue)
        chance = np.where(np.isinf(seen.epoch_odds), np.nan, np.exp(-seen.epoch_odds.astype(float)))
        why = reasons(
            summary,
            "candidate" if isinstance(leads, Searched) else "fold",
            lead_snr=leads.snr,
            lead_score=leads.score,
            dm=leads.dm,
            ratio=ratio_texts(leads.period / summary.period),
            known=known,
            chance=chance,
            harmonics=seen.harmonics - 1,
            lit=seen.lit,
            in_epoch=seen.beams,
            dm_galaxy=dm_galaxy,
            maybe_ratio=ratio_texts(
                np.where(summary.maybe < 0, 1, summary.period / self.summary.period[summary.maybe])
            ),
        )
        scale = summary.period / leads.period
        columns: dict[str, Any] = {
            **{name: getattr(leads, name) * scale for name in _SCALED},
            "signal": (numbers := np.arange(rows.start, rows.stop) + 1),
            "group": numbers,
            "ra": ra,
            "dec": dec,
            "folds": summary.folds,
            "beams": summary.beams,
            "epochs": summary.epochs,
            "known": known,
            "harmonic": ["1" if name else "" for name in known],
            "rfi": summary.rfi,
            "why": why,
            "chance": chance,
            "maybe": np.where(summary.maybe >= 0, summary.maybe + 1, np.nan),
            "nearest": [self._known[source] for source in nearest.source.tolist()],
            "nearest_separation": nearest.separation,
            "nearest_period": nearest.period_difference,
            "nearest_dm": nearest.dm_difference,
            "dm_galaxy": dm_galaxy,
            "name": self.signal_names[rows],
            "status": self.status[rows],
            "named_in": self._history.named_in[rows],
            "version": [__version__] * size,
        }
        if self.catalogue is not None:
            columns["catalogue"] = [self.catalogue.identity] * size
        return Signals(**vars(leads) | columns)
