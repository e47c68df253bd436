"""The signals to follow up, each with all its folds, out of tables of any size."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from psrvet.candidate import BARYCENTRIC, same_period
from psrvet.errors import PsrvetError, UsageError
from psrvet.files.discovery import as_strings
from psrvet.files.locations import load
from psrvet.observing.observations import Fold
from psrvet.observing.targets import Target, observations_of
from psrvet.output import PathLike
from psrvet.physics.sky import j_name
from psrvet.sifting.driver import FoundOnDisk
from psrvet.sifting.ratios import ratio_texts
from psrvet.tables.ranked import Ranked

MOST_SIGNALS = 1000

_COLUMNS = [item.name for item in fields(Fold) if item.name not in ("ratio", "pointing")]
_FROM_FILE = ("pdot", "pddot", "pepoch", "frame", "tobs", "telescope", "ra", "dec")

Chooser = Callable[[Ranked], Sequence[int]]
"""Picks rows of a table."""


def rows_of_files(files: PathLike | Iterable[PathLike], table: Ranked) -> list[int]:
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


def _chosen(table: Ranked, choose: Chooser) -> np.ndarray:
    rows = np.unique(np.asarray(choose(table), int))
    if lacking := [table.path[row] for row in rows if not table.period[row] > 0]:
        raise UsageError(f"{lacking[0]}: has no period in the table, so cannot be followed up")
    return rows


def sifted_targets(
    found: FoundOnDisk, top: int, choose: Chooser | None, telescope: str
) -> list[Target]:
    if choose is None:
        signals, lone = np.flatnonzero(~found.summary.rfi)[:top], np.empty(0, int)
    else:
        # What a person chose is followed up even if it was taken for RFI, or has no signal.
        rows = _chosen(found.store.whole(), choose)
        signal = found.signal_of[rows]
        signals, lone = np.unique(signal[signal >= 0]), rows[signal < 0]
    _check_count(len(signals) + len(lone))
    rows = np.union1d(np.flatnonzero(np.isin(found.signal_of, signals)), lone)
    pages = list(found.store.pages(rows))
    folds = [fold for page in pages for fold in _folds(page)]
    pointing = found.epoch[rows]
    starts = np.cumsum([0, *map(len, pages)])

    def row_at(place: int) -> Ranked:
        page = starts.searchsorted(place, "right") - 1
        return pages[page].take(np.array([place - starts[page]]))

    targets, signal_of = [], found.signal_of[rows]
    for signal in signals.tolist():
        lead = int(rows.searchsorted(found.summary.lead[signal]))
        row = found.signals(row_at(lead), signal)
        members = list(dict.fromkeys([lead, *np.flatnonzero(signal_of == signal).tolist()]))
        ratios = ratio_texts(np.array([folds[each].period for each in members]) / row.period[0])
        seen = [
            replace(folds[each], ratio=float(Fraction(ratio)), pointing=int(pointing[each]))
            for each, ratio in zip(members, ratios, strict=True)
        ]
        targets.append(_target(seen, row, row.why[0], telescope))
    for place in rows.searchsorted(lone):
        alone = replace(folds[place], pointing=int(pointing[place]))
        targets.append(_target([alone], row_at(place), "", telescope))
    return targets


def listed_targets(table: Ranked, top: int, choose: Chooser | None, telescope: str) -> list[Target]:
    """The rows of a table of signals, in its order."""
    rows = np.flatnonzero(~table.rfi & (table.period > 0))[:top]
    table = table.take(rows if choose is None else _chosen(table, choose))
    _check_count(len(table))
    targets = []
    for row, (fold, pointing) in enumerate(zip(_folds(table), range(len(table)), strict=True)):
        if fold.frame == BARYCENTRIC:
            # Its period holds only for the beam's position, which the signal's has replaced.
            fold = replace(fold, ra=math.nan, dec=math.nan)
        fold = replace(fold, pointing=int(pointing))
        targets.append(_target([fold], table.take(np.array([row])), "", telescope))
    return targets


def _check_count(signals: int) -> None:
    if signals > MOST_SIGNALS:
        raise UsageError(f"{signals:,} signals were chosen; a shortlist holds {MOST_SIGNALS:,}")


def _folds(table: Ranked) -> Iterator[Fold]:
    columns = [getattr(table, name)[:] for name in _COLUMNS]
    cells = (each.tolist() if isinstance(each, np.ndarray) else each for each in columns)
    for row in zip(*cells, strict=True):
        yield Fold(**dict(zip(_COLUMNS, row, strict=True)))


def _target(folds: list[Fold], signal: Ranked, why: str, telescope: str) -> Target:
    observations = observations_of(folds, telescope, _completed)
    target = Target(
        "",
        observations,
        ra=float(signal.ra[0]),
        dec=float(signal.dec[0]),
        known=signal.known[0],
        harmonic=signal.harmonic[0],
        why=why,
    )
    name = target.known or (j_name(*target.position) if target.position else "candidate")
    return replace(target, name=f"{name}_{1e3 / target.spin.f0:.6g}ms")


def _completed(fold: Fold) -> Fold:
    """The first release's tables lack the frame, epoch and derivative, but the file has them."""
    if fold.frame and fold.high_mhz > 0 and (fold.has_position or fold.frame != BARYCENTRIC):
        return fold
    try:
        candidate = load(fold.location)
    except PsrvetError:
        return fold
    if not same_period(candidate.period, fold.file_period):
        return fold
    found = {name: getattr(candidate, name) for name in _FROM_FILE}
    found["high_mhz"] = candidate.top_mhz
    if candidate.freqs is not None:
        found |= {"low_mhz": candidate.freqs[0], "high_mhz": candidate.freqs[-1]}
    lacking = [name for name in found if (cell := getattr(fold, name)) == "" or cell != cell]
    return replace(fold, **{name: found[name] for name in lacking if found[name] is not None})
