"""The signals to follow up, each with all its folds, out of tables of any size."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, PASS_SCORE, same_period
from psrvet.errors import PsrvetError, UsageError
from psrvet.files.discovery import as_strings
from psrvet.files.locations import load
from psrvet.labels.events import Label
from psrvet.labels.reading import stored_labels
from psrvet.observing.observations import Observation
from psrvet.observing.scripts import beam_key
from psrvet.observing.targets import Target
from psrvet.output import PathLike
from psrvet.physics.sites import site_of
from psrvet.physics.sky import separation, unit_vectors
from psrvet.sifting.arrays import places_in_runs
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.sifted import Sifted
from psrvet.tables.followups import rows_of
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import Note

_NEAREST_BEAMS = 7
"""Of an epoch: one beam of a tiling, and the ring about it."""
_FIRM_PERIOD = 1
"""Log-odds. A rival period with more than about one chance in four is worth a fold."""

Chooser = Callable[[Ranked, np.ndarray | None], Sequence[int] | np.ndarray]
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


def labelled_rows(
    label: str, databases: list[Path], note: Note, table: Ranked, signal_of: np.ndarray | None
) -> np.ndarray:
    with stored_labels(table, databases, signal_of=signal_of) as labels:
        chosen = labels.given(Label[label.upper()])
        if disputed := (chosen & labels.disputed()).sum():
            note(f"{disputed:,} of the folds labelled {label} are disputed, and are included")
    if not chosen.any():
        raise UsageError(f"{databases[0]}: labels none of these tables' folds {label}")
    return np.flatnonzero(chosen)


def sifted_targets(
    found: Sifted, top: int, choose: Chooser | None, telescope: str
) -> Iterator[Target]:
    summary = found.summary
    signals, lone = np.flatnonzero(~summary.rfi)[:top], np.empty(0, int)
    if choose:
        # What a person chose is followed up even if it was taken for RFI, or has no signal.
        rows = _chosen(found.folds, choose, found.signal_of)
        signal_of = found.signal_of[rows]
        signals, lone = np.unique(signal_of[signal_of >= 0]), rows[signal_of < 0]
    # One fold stands for each beam of each epoch.
    beam_of = found.place + (found.epoch.astype(np.int64) << 32)
    usable = np.flatnonzero(found.column("period") + found.column("mjd") > 0)
    beams = usable[np.unique(beam_of[usable], return_index=True)[1]]
    directions = unit_vectors(found.column("ra")[beams], found.column("dec")[beams], float)
    for signal in signals.tolist():
        # A fold of noise at a signal's period joins the signal, but did not show it.
        rows = np.flatnonzero((found.signal_of == signal) & found.is_detected)
        rows = np.append(found.measured.lead[signal], rows[rows != found.measured.lead[signal]])
        apart = separation(directions, unit_vectors(summary.ra[signal], summary.dec[signal], float))
        near = np.flatnonzero(apart <= summary.reach[signal])
        near = beams[near[np.lexsort((apart[near], found.epoch[beams[near]]))]]
        near = near[places_in_runs(found.epoch[near]) < _NEAREST_BEAMS]
        near = near[~np.isin(beam_of[near], beam_of[rows])]
        yield _signal_target(found, signal, rows, near, telescope)
    for row in rows_of(found.table.take(lone)):
        yield target_of(row, [Observation.of(row)], telescope)


def _signal_target(
    found: Sifted, signal: int, showing: np.ndarray, covering: np.ndarray, telescope: str
) -> Target:
    rows, summary = np.append(showing, covering), found.summary
    table = found.table.take(rows)
    ratios = ratio_texts(table.period[: len(showing)] / summary.period[signal])
    folds = [
        Observation.of(row, {"pointing": epoch, "ratio": float(Fraction(ratio))})
        for row, epoch, ratio in zip(
            rows_of(table), found.epoch[rows].tolist(), ratios + ["1"] * len(covering), strict=True
        )
    ]
    (row,) = rows_of(found.signal_rows(table.take(slice(1)), signal))
    target = target_of(row, folds[: len(showing)], telescope)
    telescope = telescope or target.lead.telescope
    beams = [Observation.of(vars(each), {"telescope": telescope}) for each in folds[len(showing) :]]
    (rival,) = ratio_texts(found.measured.rival[[signal]])
    is_doubtful = found.measured.firmness[signal] < _FIRM_PERIOD
    return replace(target, covering=beams, rival=Fraction(rival) if is_doubtful else None)


def listed_targets(
    table: Ranked, top: int, choose: Chooser | None, telescope: str
) -> Iterator[Target]:
    """The rows of a table of signals, in its order."""
    rows = np.flatnonzero(~table.rfi & (table.period > 0))[:top]
    for row in rows_of(table.take(_chosen(table, choose, None) if choose else rows)):
        # The signal's position has replaced the beam's, for which a barycentric period holds.
        fold = Observation.of(row)
        beam = fold if row["beams"] == 1 else replace(fold, ra=nan)
        target = target_of(row, [beam if fold.frame == BARYCENTRIC else fold], telescope)
        yield replace(target, showing=[beam])


def target_of(row: dict[str, Any], folds: Sequence[Observation], telescope: str = "") -> Target:
    """`folds` show the signal, the lead first. `telescope` is for those that name none."""
    epochs: dict[int, list[Observation]] = {}
    for fold in [folds[0], *sorted(folds[1:], key=_merit, reverse=True)]:
        epochs.setdefault(fold.pointing, []).append(fold)
    observations, showing = [], dict[tuple, Observation]()
    for own in epochs.values():
        own[0] = _completed(own[0])
        placed = next(filter(site_of, [*(fold.telescope for fold in own), telescope]), "")
        observations.append(replace(own[0], dm=folds[0].dm, telescope=placed or own[0].telescope))
        for fold in own:
            showing.setdefault(beam_key(fold), fold)
    return Target(row, observations, list(showing.values()))


def _chosen(table: Ranked, choose: Chooser, signal_of: np.ndarray | None) -> np.ndarray:
    rows = np.unique(np.asarray(choose(table, signal_of), int))
    if lacking := [table.path[row] for row in rows if not table.period[row] > 0]:
        raise UsageError(f"{lacking[0]}: has no period in the table, so cannot be followed up")
    return rows


def _merit(fold: Observation) -> tuple[bool, bool, float]:
    return fold.score >= PASS_SCORE, fold.ratio == 1, fold.snr if fold.snr > 0 else 0


def _completed(seen: Observation) -> Observation:
    """Older tables lack the frame, epoch, derivative or top of the band, but the file has them."""
    if not (seen.frame and seen.high_mhz > 0 and (seen.position or seen.frame != BARYCENTRIC)):
        with suppress(PsrvetError):
            in_file = Observation.of_fold(load(seen.location), seen.path)
            if same_period(in_file.period, seen.file_period):
                return Observation.of(vars(seen), vars(in_file))
    return seen
