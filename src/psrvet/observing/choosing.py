"""The signals to follow up, each with all its folds, out of tables of any size."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, same_period
from psrvet.errors import PsrvetError, UsageError
from psrvet.files.discovery import as_strings
from psrvet.files.locations import load
from psrvet.observing.observations import NAN, Fold
from psrvet.observing.targets import Target, observations_of
from psrvet.output import PathLike
from psrvet.physics.sky import separation, unit_vectors
from psrvet.sifting.driver import FoundOnDisk
from psrvet.sifting.naming import signal_name
from psrvet.sifting.ratios import ratio_texts
from psrvet.tables.followups import rows_of
from psrvet.tables.ranked import Ranked

MOST_SIGNALS = 1000

_NEAREST_BEAMS = 7
"""Of an epoch: one beam of a tiling, and the ring about it."""
_FIRM_PERIOD = 1
"""Log-odds. A rival period with more than about one chance in four is worth a fold."""

Chooser = Callable[[Ranked, np.ndarray | None], Sequence[int]]
"""Picks rows of a table. It is also given each fold's signal, or -1, if the rows are folds."""


def rows_of_files(files: PathLike | Iterable[PathLike], table: Ranked, _: object) -> list[int]:
    wanted = {os.path.realpath(file): file for file in as_strings(files)}
    names = {Path(file).name for file in [*wanted, *wanted.values()]}
    rows = {
        os.path.realpath(location): row
        for row, location in enumerate(table.location)
        if location.rpartition("/")[2] in names
    }
    if absent := [file for real, file in wanted.items() if real not in rows]:
        raise UsageError(f"{absent[0]}: is not among the tables' folds")
    return [rows[real] for real in wanted]


def sifted_targets(
    found: FoundOnDisk, top: int, choose: Chooser | None, telescope: str
) -> list[Target]:
    summary = found.summary
    if choose is None:
        signals, lone = np.flatnonzero(~summary.rfi)[:top], np.empty(0, int)
    else:
        # What a person chose is followed up even if it was taken for RFI, or has no signal.
        rows = _chosen(found.store.whole(), choose, found.signal_of)
        signal = found.signal_of[rows]
        signals, lone = np.unique(signal[signal >= 0]), rows[signal < 0]
    _check_count(len(signals) + len(lone))
    listed = np.flatnonzero(np.isin(found.signal_of, signals))
    # A fold of noise at a signal's period joins the signal, but did not show it.
    listed = np.union1d(listed[found.sifting.is_detected[listed]], summary.lead[signals])
    members = {signal: listed[found.signal_of[listed] == signal] for signal in signals.tolist()}
    covering = dict(zip(members, _covering_rows(found, members), strict=True))
    rows = np.unique(np.concatenate([listed, lone, *covering.values()]))
    pages = list(found.store.pages(rows))
    starts = np.cumsum([0, *map(len, pages)])
    cells = zip(rows.tolist(), chain.from_iterable(map(rows_of, pages)), strict=True)
    folds = {row: Fold.of(each | {"pointing": int(found.epoch[row])}) for row, each in cells}

    def row_at(row: int) -> Ranked:
        place = rows.searchsorted(row)
        page = starts.searchsorted(place, "right") - 1
        return pages[page].take(np.array([place - starts[page]]))

    targets = []
    for signal, own in members.items():
        lead = int(summary.lead[signal])
        seen = [folds[row] for row in dict.fromkeys([lead, *own.tolist()])]
        ratios = ratio_texts(np.array([fold.period for fold in seen]) / summary.period[signal])
        seen = [replace(f, ratio=float(Fraction(r))) for f, r in zip(seen, ratios, strict=True)]
        beams = [_placed(folds[row], seen[0], telescope) for row in covering[signal].tolist()]
        is_doubtful = summary.firmness[signal] < _FIRM_PERIOD
        rival = Fraction(*ratio_texts(summary.rival[[signal]])) if is_doubtful else None
        (cells_of_signal,) = rows_of(found.signals(row_at(lead), signal))
        target = _target(seen, cells_of_signal, telescope)
        targets.append(replace(target, covering=beams, rival=rival))
    for row in lone.tolist():
        targets.append(_target([folds[row]], next(rows_of(row_at(row))), telescope))
    return targets


def listed_targets(table: Ranked, top: int, choose: Chooser | None, telescope: str) -> list[Target]:
    """The rows of a table of signals, in its order."""
    rows = np.flatnonzero(~table.rfi & (table.period > 0))[:top]
    table = table.take(rows if choose is None else _chosen(table, choose, None))
    _check_count(len(table))
    targets = []
    for row in rows_of(table):
        # The signal's position has replaced the beam's, for which a barycentric period holds.
        fold = Fold.of(row)
        beam = fold if row["beams"] == 1 else replace(fold, ra=NAN, dec=NAN)
        target = _target([beam if fold.frame == BARYCENTRIC else fold], row, telescope)
        observation = replace(target.observations[0], beams=(beam,))
        targets.append(replace(target, observations=[observation]))
    return targets


def _chosen(table: Ranked, choose: Chooser, signal_of: np.ndarray | None) -> np.ndarray:
    rows = np.unique(np.asarray(choose(table, signal_of), int))
    if lacking := [table.path[row] for row in rows if not table.period[row] > 0]:
        raise UsageError(f"{lacking[0]}: has no period in the table, so cannot be followed up")
    return rows


def _check_count(signals: int) -> None:
    if signals > MOST_SIGNALS:
        raise UsageError(f"{signals:,} signals were chosen; a shortlist holds {MOST_SIGNALS:,}")


def _covering_rows(found: FoundOnDisk, members: dict[int, np.ndarray]) -> Iterator[np.ndarray]:
    """For each signal, a row of each beam, in any epoch, that covers it and did not show it."""
    store, summary = found.store, found.summary
    beam_of = np.unique(found.place, return_inverse=True)[1] + (found.epoch.astype(np.int64) << 32)
    usable = np.flatnonzero(store.column("period") + store.column("mjd") > 0)
    rows = usable[np.unique(beam_of[usable], return_index=True)[1]]
    directions = unit_vectors(store.column("ra")[rows], store.column("dec")[rows], float)
    for signal, own in members.items():
        apart = separation(directions, unit_vectors(summary.ra[signal], summary.dec[signal], float))
        near = np.flatnonzero(apart <= summary.reach[signal])
        near = rows[near[np.lexsort((apart[near], found.epoch[rows[near]]))]]
        rank = np.arange(len(near)) - found.epoch[near].searchsorted(found.epoch[near])
        yield near[(rank < _NEAREST_BEAMS) & ~np.isin(beam_of[near], beam_of[own])]


def _placed(beam: Fold, lead: Fold, telescope: str) -> Fold:
    return replace(beam, telescope=beam.telescope or telescope or lead.telescope)


def _target(folds: list[Fold], row: dict[str, Any], telescope: str) -> Target:
    observations = observations_of(folds, telescope, _completed)
    ra, dec, known = row["ra"], row["dec"], row["known"]
    target = Target(row.get("name", ""), observations, ra, dec, known, row=row)
    return replace(target, name=target.name or signal_name(known, ra, dec, 1 / target.spin.f0))


def _completed(fold: Fold) -> Fold:
    """Older tables lack the frame, epoch, derivative or top of the band, but the file has them."""
    if fold.frame and fold.high_mhz > 0 and (fold.position or fold.frame != BARYCENTRIC):
        return fold
    try:
        in_file = Fold.of_candidate(load(fold.location), fold.path)
    except PsrvetError:
        return fold
    if not same_period(in_file.period, fold.file_period):
        return fold
    known = {name: cell for name, cell in vars(fold).items() if cell != "" and cell == cell}
    return Fold.of(vars(in_file) | known)
