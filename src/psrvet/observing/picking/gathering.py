"""The searches of a survey as one table, with a row for each signal in each beam."""

import math
from collections import defaultdict
from collections.abc import Iterable
from posixpath import dirname
from typing import Any

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.formats.searches.search import CANDIDATE_FIELDS, Beam, Search
from psrvet.observing.picking.trials import best_trials
from psrvet.tables.cells import taken
from psrvet.tables.picked import Searched

_SAME_START = 60 / SECONDS_A_DAY
"""A barycentric start differs between trial DMs by the dispersion delay."""


def gathered(searches: Iterable[Search]) -> tuple[Searched, list[Beam], np.ndarray]:
    """The table, the beams, and each row's beam."""
    paths: list[str] = []
    beams: list[Beam] = []
    parts = []
    for files in _by_beam(searches):
        candidates = np.concatenate([file.candidates for file in files])
        part = best_trials(candidates, files[0].beam)
        rows, ends = part.pop("row"), np.cumsum([len(file.candidates) for file in files])
        part["file"] = len(paths) + np.searchsorted(ends, rows, side="right")
        part["beam"] = np.full(len(rows), len(beams))
        parts.append(part | {name: candidates[name][rows] for name in CANDIDATE_FIELDS})
        paths += [file.path for file in files]
        beams.append(files[0].beam)
    columns: dict[str, Any] = {
        name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])
    }
    beam_of, f1, f2 = columns["beam"], columns.pop("f1"), columns.pop("f2")
    for name, column in Searched.declared.items():
        if name not in columns and not column.is_text:
            values = np.array([getattr(beam, name, column.blank) for beam in beams])
            # Sifting copies every column of millions of rows, unless it is one value throughout.
            is_constant = len(np.unique(values)) == 1
            columns[name] = np.broadcast_to(values[0], len(f1)) if is_constant else values[beam_of]
    for name, field in {"beam": "name", "frame": "frame", "telescope": "telescope"}.items():
        columns[name] = taken([getattr(beam, field) for beam in beams], beam_of)
    columns["path"] = columns["location"] = taken(paths, columns.pop("file"))
    period = 1 / columns.pop("f0")
    pdot = 0 - f1 * period**2
    pddot = np.where(f2 == 0, 0, 2 * pdot**2 / period - f2 * period**2)
    columns |= {"period": period, "pdot": pdot, "pddot": pddot}
    return Searched(**columns), beams, beam_of


def _by_beam(searches: Iterable[Search]) -> list[list[Search]]:
    """Without a position and a date, only files of one folder are taken to share a beam."""
    alike: dict[tuple, list[list[Search]]] = defaultdict(list)
    for search in searches:
        beam = search.beam
        folder = "" if math.isfinite(beam.ra + beam.mjd) else dirname(search.path)
        data = f"{beam.ra:.5f} {beam.dec:.5f} {beam.tobs:.0f}"
        groups = alike[beam.name, folder, beam.frame, beam.part, data]
        same = (files for files in groups if not abs(files[0].beam.mjd - beam.mjd) > _SAME_START)
        if files := next(same, None):
            files.append(search)
        else:
            groups.append([search])
    return [files for groups in alike.values() for files in groups]
