"""`psrvet.pick`: from the files of a search to a folder that says what to fold, and how."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from math import nan
from pathlib import Path

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.catalogue.birdies import peasoup_text, zaplist_text
from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.errors import UsageError
from psrvet.files.discovery import as_strings, nothing_found
from psrvet.files.run_folder import write_folder
from psrvet.formats.searches.search import Beam
from psrvet.observing.observations import Fold, Observation
from psrvet.observing.picking.gathering import gathered
from psrvet.observing.picking.reading import Reading
from psrvet.observing.picking.spending import Queue
from psrvet.observing.picking.zapping import birdies_of
from psrvet.observing.scripts import Scripts
from psrvet.output import PathLike
from psrvet.physics.sites import checked_telescope
from psrvet.sifting.sifted import SiftedFolds
from psrvet.sifting.signals import Options
from psrvet.tables.followups import rows_of
from psrvet.tables.picked import PICKED, SEARCHED, Picked, Searched
from psrvet.tables.store import Note, warn
from psrvet.tables.writing import csv_text

USUAL_PER_BEAM = 30
_OF_A_FOLD = Searched.columns.keys() - {"dm_err", "unusual"}


def pick(
    searches: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    total: int | None = None,
    per_beam: int | None = None,
    catalogue: CatalogueOrFiles = None,
    dm_range: tuple[float, float] | None = None,
    beam_size: float | None = None,
    position: tuple[float, float] | None = None,
    mjd: float | None = None,
    tobs: float | None = None,
    band: tuple[float, float] | None = None,
    telescope: str | None = None,
    frame: str | None = None,
    raw: str | None = None,
    mask: str | None = None,
    overwrite: bool = False,
    note: Note = warn,
    failed: Note = warn,
) -> Picked:
    """Choose what to fold among the candidates of PRESTO, peasoup, riptide or any table.

    `searches` are files, folders or tar archives. The budget is `total` folds, or `per_beam` for
    each beam, 30 by default. The folder `output` gets the table that is returned, the folding
    scripts and the birdies. `position` (degrees), `mjd`, `tobs` (s), `band` (MHz), `telescope` and
    `frame` are for files that do not give their own. `note` is told what was assumed, and `failed`
    of each file that cannot be read. The rest is as in `psrvet pick`.
    """
    if total is not None and per_beam is not None:
        raise UsageError("give the budget as --total or as --per-beam, not as both")
    if any(budget is not None and budget < 1 for budget in (total, per_beam)):
        raise UsageError("the budget must be 1 fold or more")
    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=True)
    given = _given_beam(position, mjd, tobs, band, telescope, frame)
    scripts = Scripts(raw, mask)
    paths = list(as_strings(searches))
    catalogue, inputs = as_catalogue(catalogue)

    searched, beams, beam_of = _read(paths, given, note, failed)
    queue = Queue(SiftedFolds(searched, catalogue, options), dm_range)
    rows = queue.to_fold(beam_of, total, per_beam or USUAL_PER_BEAM)
    picked = queue.picked(rows)
    picked = replace(picked, script=_add_folds(scripts, picked, beam_of[rows], beams, note))

    birdies = birdies_of(queue, picked)
    texts = scripts.texts() | {
        PICKED: csv_text(picked),
        SEARCHED: csv_text(searched.take(queue.seen_with(rows, beam_of))),
        "birdies.zaplist": zaplist_text(birdies),
        "birdies.txt": peasoup_text(birdies),
    }
    write_folder(Path(output), texts, "pick", inputs=paths + inputs, overwrite=overwrite, note=note)
    return picked


def _given_beam(
    position: tuple[float, float] | None,
    mjd: float | None,
    tobs: float | None,
    band: tuple[float, float] | None,
    telescope: str | None,
    frame: str | None,
) -> Beam:
    if position and not (0 <= position[0] <= 360 and abs(position[1]) <= 90):
        raise UsageError("--position: give a right ascension and a declination that are on the sky")
    if band and not 0 < band[0] < band[1]:
        raise UsageError("--band: give the bottom and then the top, in MHz")
    if tobs is not None and not tobs > 0:
        raise UsageError("--tobs: give the seconds that were observed")
    if frame not in (None, TOPOCENTRIC, BARYCENTRIC):
        raise UsageError(f"--frame: give {TOPOCENTRIC} or {BARYCENTRIC}")
    where, mhz = position or (nan, nan), band or (nan, nan)
    return Beam(
        "", *where, mjd or nan, tobs or nan, *mhz, checked_telescope(telescope), frame or ""
    )


def _read(
    paths: list[str], given: Beam, note: Note, failed: Note
) -> tuple[Searched, list[Beam], np.ndarray]:
    reading = Reading(paths, given)
    for failure in reading.failures:
        failed(str(failure))
    if not any(len(search.candidates) for search in reading.searches):
        raise nothing_found(paths, "no search candidates found")
    for assumption, files in reading.assumed.items():
        note(f"{_some(files)}: {assumption}")
    return gathered(reading.searches)


def _add_folds(
    scripts: Scripts, picked: Picked, beam_of: np.ndarray, beams: Sequence[Beam], note: Note
) -> list[str]:
    """Returns each fold's script."""
    used = []
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for row, beam in zip(rows_of(picked), beam_of.tolist(), strict=True):
        observation = Observation(Fold(**{name: row[name] for name in _OF_A_FOLD}, pointing=beam))
        used.append(scripts.add(row["name"], observation, search=True, part=beams[beam].part))
        for text in observation.notes:
            concerned[text][used[-1]] = None
    for text, files in concerned.items():
        note(f"{_some(files)}: {text}")
    return used


def _some(files: Collection[str]) -> str:
    return next(iter(files)) + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
