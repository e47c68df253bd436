"""The searches of a survey as one table, with a row for each signal in each beam."""

import math
from collections import defaultdict
from collections.abc import Iterable
from posixpath import dirname

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.formats.searches.search import Beam, Search
from psrvet.observing.picking.trials import best_trials
from psrvet.tables.cells import LazyTexts
from psrvet.tables.picked import Searched

_NUMBERS = ("ra", "dec", "mjd", "tobs", "low_mhz", "high_mhz")
_SAME_START = 60 / SECONDS_A_DAY
"""A barycentric start differs between trial DMs by the dispersion delay."""


def gathered(searches: Iterable[Search]) -> tuple[Searched, list[Beam], np.ndarray]:
    """The table, the beams, and each row's beam."""
    by_beam = _by_beam(searches)
    beams = [files[0].beam for files in by_beam]
    paths: list[str] = []
    parts = []
    for files in by_beam:
        candidates = np.concatenate([file.candidates for file in files])
        part = best_trials(candidates, files[0].beam)
        ends = np.cumsum([len(file.candidates) for file in files])
        part["file"] = len(paths) + np.searchsorted(ends, part["row"], side="right")
        part["best"] = candidates[part["row"]]
        paths += [file.path for file in files]
        parts.append(part)
    file, best, score, dm_err = (
        np.concatenate([part[name] for part in parts])
        for name in ("file", "best", "score", "dm_err")
    )
    beam_of = np.repeat(np.arange(len(beams)), [len(part["row"]) for part in parts])
    facts = dict(zip(Beam._fields, zip(*beams, strict=True), strict=True))
    period = 1 / best["f0"]
    pdot = -best["f1"] * period**2
    pddot = np.where(best["f2"] == 0, 0, 2 * pdot**2 / period - best["f2"] * period**2)
    numbers = {name: np.array(facts[name], float)[beam_of] for name in _NUMBERS}
    table = Searched(
        path=LazyTexts.coded(paths, file),
        location=LazyTexts.coded(paths, file),
        beam=LazyTexts.coded(facts["name"], beam_of),
        frame=LazyTexts.coded(facts["frame"], beam_of),
        telescope=LazyTexts.coded(facts["telescope"], beam_of),
        period=period, pdot=pdot, pddot=pddot,
        pepoch=numbers["mjd"] + numbers["tobs"] / 2 / SECONDS_A_DAY,
        dm=best["dm"], dm_err=dm_err, snr=best["snr"], duty=best["duty"], score=score,
        **numbers,
    )  # fmt: skip
    return table, beams, beam_of


def _by_beam(searches: Iterable[Search]) -> list[list[Search]]:
    """Without a position and a date, only files of one folder are taken to share a beam."""
    alike: dict[tuple, list[list[Search]]] = defaultdict(list)
    for search in searches:
        beam = search.beam
        folder = "" if math.isfinite(beam.ra + beam.mjd) else dirname(search.path)
        groups = alike[
            beam.name, folder, beam.frame, f"{beam.ra:.5f} {beam.dec:.5f} {beam.tobs:.0f}"
        ]
        same = (files for files in groups if not abs(files[0].beam.mjd - beam.mjd) > _SAME_START)
        if files := next(same, None):
            files.append(search)
        else:
            groups.append([search])
    return [files for groups in alike.values() for files in groups]
