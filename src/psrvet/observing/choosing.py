"""The signals to follow up, each with all its folds, out of tables of any size."""

import os
from collections.abc import Iterable, Iterator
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
from psrvet.labels.store import DEFAULT_NAME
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

MOST_SIGNALS = 1000

_NEAREST_BEAMS = 7
"""Of an epoch: one beam of a tiling, and the ring about it."""
_FIRM_PERIOD = 1
"""Log-odds. A rival period with more than about one chance in four is worth a fold."""


def rows_of_files(table: Ranked, files: PathLike | Iterable[PathLike]) -> np.ndarray:
    wanted = {os.path.realpath(file): file for file in as_strings(files)}
    names = {Path(file).name for file in [*wanted, *wanted.values()]}
    rows = {
        os.path.realpath(location): row
        for row, location in enumerate(table.location)
        if location.rpartition("/")[2] in names
    }
    if absent := [file for real, file in wanted.items() if real not in rows]:
        raise UsageError(f"{absent[0]}: is not among the tables' folds")
    return np.array(sorted(rows[real] for real in wanted), int)


def labelled_rows(
    table: Ranked, sifted: Sifted | None, label: str, databases: list[Path], note: Note
) -> np.ndarray:
    with stored_labels(table, databases, signal_of=sifted.signal_of if sifted else None) as labels:
        chosen = labels.given(Label[label.upper()])
        if disputed := (chosen & labels.disputed()).sum():
            note(f"{disputed:,} of the folds labelled {label} are disputed, and are included")
    if not chosen.any():
        cause = f"labels none of these tables' folds {label}; label folds in psrvet review"
        raise UsageError(f"{databases[0] if databases else DEFAULT_NAME}: {cause}")
    return np.flatnonzero(chosen)


def targets(
    store: Store, sifted: Sifted | None, rows: np.ndarray | None, top: int, telescope: str
) -> list[Target]:
    """Of these rows, even if they were taken for RFI or have no signal; or else of the `top`."""
    if rows is None and sifted:
        rows = sifted.leads[~sifted.summary.rfi][:top]
    elif rows is None:
        rows = np.flatnonzero(store.where("period > 0 AND NOT rfi"))[:top]
    signal_of = sifted.signal_of[rows] if sifted else np.full(len(rows), -1)
    signals, lone = np.unique(signal_of[signal_of >= 0]), rows[signal_of < 0]
    if (count := len(signals) + len(lone)) > MOST_SIGNALS:
        raise UsageError(f"{count:,} signals were chosen; a shortlist holds {MOST_SIGNALS:,}")
    of_signals = _signal_targets(sifted, store, signals, telescope) if sifted else ()
    return [*of_signals, *_row_targets(store.take(lone), telescope)]


def _signal_targets(
    sifted: Sifted, store: Store, signals: np.ndarray, telescope: str
) -> Iterator[Target]:
    summary, epoch = sifted.summary, sifted.epoch
    # One fold stands for each beam of each epoch.
    beam_of = hashed(sifted.place, epoch)
    usable = np.flatnonzero(store.column("period") + store.column("mjd") > 0)
    beams = usable[np.unique(beam_of[usable], return_index=True)[1]]
    directions = unit_vectors(store.column("ra")[beams], store.column("dec")[beams], float)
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


def _row_targets(table: Ranked, telescope: str) -> Iterator[Target]:
    """Of rows that stand alone: those of a table of signals, or folds that are in no signal."""
    for row in rows_of(table):
        if not row["period"] > 0:
            raise UsageError(f"{row['path']}: has no period in the table, so cannot be followed up")
        # A signal's position has replaced its beam's, for which a barycentric period holds.
        fold = Observation.of(row)
        beam = fold if row.get("beams", 1) == 1 else replace(fold, ra=nan)
        target = target_of(row, [beam if fold.frame == BARYCENTRIC else fold], telescope)
        yield target._replace(showing=[beam])
