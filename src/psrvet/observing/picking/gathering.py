"""The searches of a survey as one table, with a row for each signal in each beam."""

from collections import defaultdict
from collections.abc import Iterable
from posixpath import dirname
from typing import Any

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.formats.searches.search import Search
from psrvet.observing.picking.trials import best_trials
from psrvet.physics.beam import Beam
from psrvet.physics.spin import Spin
from psrvet.tables.picked import Searched

_SAME_START = 60 / SECONDS_A_DAY
"""A barycentric start differs between trial DMs by the dispersion delay."""


def gathered(searches: Iterable[Search]) -> tuple[Searched, list[Beam], np.ndarray]:
    """The table, the beams, and each row's beam."""
    groups = _by_beam(searches)
    beams, parts = [files[0].beam for files in groups], list(map(_best_of_beam, groups))
    beam_of = np.repeat(np.arange(len(beams)), [len(part["dm"]) for part in parts])
    columns: dict[str, Any] = {
        name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])
    }
    for name in vars(beams[0]).keys() & Searched.declared:
        values = [getattr(beam, name) for beam in beams]
        if Searched.declared[name].is_text:
            columns[name] = np.array(values, object)[beam_of].tolist()
        else:
            columns[name] = np.array(values)[beam_of]
    columns["pepoch"] = columns["mjd"] + columns["tobs"] / 2 / SECONDS_A_DAY
    columns["path"] = columns["location"] = columns["path"].tolist()
    return Searched(**columns), beams, beam_of


def _best_of_beam(files: list[Search]) -> dict[str, Any]:
    candidates = np.concatenate([file.candidates for file in files])
    paths = np.array([file.path for file in files], object)
    rows, columns = best_trials(candidates, files[0].beam)
    columns["path"] = paths.repeat([len(file.candidates) for file in files])[rows]
    columns |= {name: candidates[name][rows] for name in ("dm", "snr", "duty")}
    spin = Spin(0, *(candidates[name][rows] for name in ("f0", "f1", "f2")))
    return columns | dict(zip(("period", "pdot", "pddot"), spin.periods(), strict=True))


def _by_beam(searches: Iterable[Search]) -> list[list[Search]]:
    """Without a position and a date, only files of one folder are taken to share a beam."""
    alike: dict[tuple, list[list[Search]]] = defaultdict(list)
    for search in searches:
        beam = search.beam
        folder = "" if beam.position and beam.has_date else dirname(search.path)
        data = f"{beam.ra:.5f} {beam.dec:.5f} {beam.tobs:.0f}"
        groups = alike[beam.beam, folder, beam.frame, beam.part, data]
        same = (files for files in groups if not abs(files[0].beam.mjd - beam.mjd) > _SAME_START)
        if files := next(same, None):
            files.append(search)
        else:
            groups.append([search])
    return [files for groups in alike.values() for files in groups]
