"""The signals to follow up, each with all its folds, out of tables of any size."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from math import nan
from pathlib import Path

import numpy as np

from psrvet.candidate import BARYCENTRIC
from psrvet.errors import UsageError
from psrvet.files.discovery import as_strings
from psrvet.labels.events import Label
from psrvet.labels.reading import stored_labels
from psrvet.observing.observations import Observation
from psrvet.observing.targets import Target, target_of
from psrvet.output import PathLike
from psrvet.physics.sky import separation, unit_vectors
from psrvet.sifting.arrays import hashed, places_in_runs
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.sifted import Sifted
from psrvet.tables.followups import rows_of
from psrvet.tables.on_disk import Store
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
    sifted: Sifted, store: Store, top: int, choose: Chooser | None, telescope: str
) -> Iterator[Target]:
    summary, epoch = sifted.summary, sifted.epoch
    signals, lone = np.flatnonzero(~summary.rfi)[:top], np.empty(0, int)
    if choose:
        # What a person chose is followed up even if it was taken for RFI, or has no signal.
        rows = _chosen(store.whole(), choose, sifted.signal_of)
        signal_of = sifted.signal_of[rows]
        signals, lone = np.unique(signal_of[signal_of >= 0]), rows[signal_of < 0]
    # One fold stands for each beam of each epoch.
    beam_of = hashed(sifted.place, epoch)
    usable = np.flatnonzero(store.column("period") + store.column("mjd") > 0)
    beams = usable[np.unique(beam_of[usable], return_index=True)[1]]
    directions = unit_vectors(found.column("ra")[beams], found.column("dec")[beams], float)
    for signal in signals.tolist():
        # A fold of noise at a signal's period joins the signal, but did not show it.
        showing = sifted.members(signal)[sifted.is_detected[sifted.members(signal)]]
        apart = separation(directions, unit_vectors(summary.ra[signal], summary.dec[signal], float))
        near = np.flatnonzero(apart <= summary.reach[signal])
        near = beams[near[np.lexsort((beams[near], apart[near], epoch[beams[near]]))]]
        near = near[places_in_runs(epoch[near]) < _NEAREST_BEAMS]
        rows = np.append(showing, near[~np.isin(beam_of[near], beam_of[showing])])
        table = store.take(rows)
        epochs = ({"pointing": number} for number in epoch[rows].tolist())
        folds = list(map(Observation.of, rows_of(table), epochs))
        (row,) = rows_of(sifted.signal_rows(table.take(slice(1)), signal))
        target = target_of(row, folds[: len(showing)], telescope)
        is_doubtful = sifted.measured.firmness[signal] < _FIRM_PERIOD
        rival = Fraction(*ratio_texts(sifted.measured.rival[[signal]])) if is_doubtful else None
        yield target._replace(covering=folds[len(showing) :], rival=rival)
    for row in rows_of(store.take(lone)):
        yield target_of(row, [Observation.of(row)], telescope)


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
        yield target._replace(showing=[beam])


def _chosen(table: Ranked, choose: Chooser, signal_of: np.ndarray | None) -> np.ndarray:
    rows = np.unique(np.asarray(choose(table, signal_of), int))
    if lacking := [table.path[row] for row in rows if not table.period[row] > 0]:
        raise UsageError(f"{lacking[0]}: has no period in the table, so cannot be followed up")
    return rows
