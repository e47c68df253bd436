"""`psrvet.pick`: from the files of a search to a folder that says what to fold, and how."""

from collections.abc import Iterable
from dataclasses import replace
from math import isnan, nan
from pathlib import Path

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.catalogue.birdies import birdie_files
from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.errors import UsageError
from psrvet.files.discovery import as_strings, nothing_found
from psrvet.files.run_folder import write_folder
from psrvet.observing.commands import Refold
from psrvet.observing.notes import folding_notes, tell_each_once
from psrvet.observing.observations import Observation
from psrvet.observing.picking.reading import FACTS, Reading
from psrvet.observing.picking.spending import Queue
from psrvet.observing.picking.trials import gathered
from psrvet.observing.picking.zapping import birdies_of
from psrvet.observing.scripts import Scripts
from psrvet.output import PathLike
from psrvet.physics.beam import Beam
from psrvet.physics.sites import checked_telescope
from psrvet.physics.sky import degrees_of
from psrvet.sifting.sifted import Sifted
from psrvet.sifting.signals import Options
from psrvet.tables.followups import rows_of
from psrvet.tables.picked import PICKED, SEARCHED, Picked
from psrvet.tables.store import Note, warn
from psrvet.tables.writing import csv_text

USUAL_PER_BEAM = 30


def pick(
    searches: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    total: int | None = None,
    per_beam: int | None = None,
    catalogue: CatalogueOrFiles = None,
    dm_range: tuple[float, float] | None = None,
    beam_size: float | None = None,
    position: tuple[float | str, float | str] | None = None,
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
    if frame not in (None, TOPOCENTRIC, BARYCENTRIC):
        raise UsageError(f"--frame: give {TOPOCENTRIC} or {BARYCENTRIC}")
    if band and band[0] >= band[1]:
        raise UsageError("--band: give the bottom and then the top, in MHz")
    (ra, dec), (low, high) = map(str, position or (nan, nan)), band or (nan, nan)
    place = {"ra": degrees_of(ra, hours=":" in ra), "dec": degrees_of(dec)}
    facts = {"mjd": mjd, "tobs": tobs, "low_mhz": low, "high_mhz": high, "frame": frame}
    given = Beam.of(place, facts, {"telescope": checked_telescope(telescope)})
    for value, (option, field, fact) in zip((position, mjd, tobs, band), FACTS, strict=True):
        if value is not None and isnan(getattr(given, field)):
            raise UsageError(f"{option} {value}: no observation has such a {fact}")
    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=True)
    scripts, paths = Scripts(raw, mask), list(as_strings(searches))
    catalogue, inputs = as_catalogue(catalogue)

    reading = Reading(paths, given, failed)
    if not any(len(search.candidates) for search in reading.searches):
        raise nothing_found(paths, "no search candidates found")
    tell_each_once(reading.assumed, note)
    searched, beams, beam_of = gathered(reading.searches)
    del reading

    queue = Queue(Sifted(searched, catalogue, options), dm_range)
    rows = queue.to_fold(beam_of, total, per_beam or USUAL_PER_BEAM)
    picked, refolds = queue.picked(rows), []
    for row, beam in zip(rows_of(picked), beam_of[rows].tolist(), strict=True):
        fold = Observation.of(row, {"pointing": beam, "part": beams[beam].part})
        refolds.append(Refold(row["name"], fold, fold, is_predicted=True))
    texts = scripts.files(refolds)
    picked = replace(picked, script=[each.script for each in refolds])
    notes = ((each.script, text) for each in refolds for text in folding_notes(each.observation))
    tell_each_once(notes, note)

    texts |= birdie_files(birdies_of(queue, picked)) | {PICKED: csv_text(picked)}
    texts[SEARCHED] = csv_text(searched.take(queue.seen_with(rows, beam_of)))
    write_folder(Path(output), texts, "pick", inputs=paths + inputs, overwrite=overwrite, note=note)
    return picked
