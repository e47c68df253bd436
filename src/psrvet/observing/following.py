"""`psrvet.followup`: from fold tables to a folder of ephemerides, commands and a shortlist."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.errors import UsageError
from psrvet.files.run_folder import write_folder
from psrvet.observing.choosing import (
    MOST_SIGNALS,
    Chooser,
    listed_targets,
    rows_of_files,
    sifted_targets,
)
from psrvet.observing.files import PAGE, REFOLDS, SHORTLIST, Entry, followup_files
from psrvet.observing.released_folder import unedited_files
from psrvet.observing.scripts import Scripts
from psrvet.output import PathLike
from psrvet.physics.sites import checked_telescope
from psrvet.review.shortlist import shortlist_page
from psrvet.sifting.driver import FoundOnDisk, without_picked
from psrvet.sifting.signals import Options
from psrvet.tables.followups import (
    Refolds,
    Shortlist,
    confirmations_by_name,
    table_of,
    usual_confirmations,
)
from psrvet.tables.signals import Signals
from psrvet.tables.store import Note, Tables, files_among, open_tables, warn
from psrvet.tables.writing import csv_text

USUAL_TOP = 10


def followup(
    tables: Tables,
    output: PathLike,
    *,
    top: int | None = None,
    folds: PathLike | Iterable[PathLike] | Chooser | None = None,
    telescope: str | None = None,
    raw: str | None = None,
    mask: str | None = None,
    previous: PathLike | Signals | None = None,
    confirmations: Sequence[PathLike] = (),
    catalogue: CatalogueOrFiles = None,
    beam_size: float | None = None,
    dm_range: tuple[float, float] | None = None,
    faint_pairs: bool = False,
    mixed_models: bool = False,
    overwrite: bool = False,
    note: Note = warn,
) -> list[Entry]:
    """Write, into the folder `output`, what it takes to refold signals and observe them again.

    `tables` are files, or what `psrvet.rank` or `psrvet.sift` returned. The signals are the `top`
    ones that are not RFI, 10 by default, or those that hold these `folds`. `beam_size` is in
    degrees, and the rest is as in `psrvet followup`. Each entry has the signal's `name`, its
    `par_files`, the scripts of its `beams`, and `notes` on what could not be written.
    """
    if top is not None and folds is not None:
        raise UsageError("choose the signals by --top or by their folds' labels, not by both")
    top = USUAL_TOP if top is None else top
    if not 0 < top <= MOST_SIGNALS:
        raise UsageError(f"--top must be from 1 to {MOST_SIGNALS:,}, not {top:,}")
    telescope, scripts = checked_telescope(telescope), Scripts(raw, mask)
    choose = folds if folds is None or callable(folds) else partial(rows_of_files, folds)
    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs)
    tables, picked = without_picked(tables)
    catalogue, catalogue_files = as_catalogue(catalogue)

    with open_tables(tables, signals=True, mixed_models=mixed_models, note=note) as store:
        first = store.paths[0]
        if store.kind is not Signals:
            found = FoundOnDisk(store, catalogue, options, previous, note, picked)
            targets = sifted_targets(found, top, choose, telescope)
        elif previous is not None or options != Options():
            raise UsageError(f"{first}: is sifted already; options of sift need the fold tables")
        else:
            note(
                f"{first}: has only each signal's lead fold; fold tables give all beams and epochs"
            )
            targets = listed_targets(store.whole(), top, choose, telescope)
    if not targets:
        raise UsageError(f"{first}: has no signal to follow up; RFI and faint folds are left out")
    if catalogue:
        positions = {
            source.name: (source.ra, source.dec) for source in catalogue.sources if source.ra >= 0
        }
        targets = [replace(each, known_position=positions.get(each.known)) for each in targets]

    entries, texts = followup_files(targets, scripts)
    origin = Path(first).name + (f" and {len(tables) - 1:,} more" if tables[1:] else "")
    method = {"origin": origin, "chosen": "by rank" if choose is None else "by inspection"}
    shortlist = table_of(Shortlist, [entry.shortlist_row() | method for entry in entries])
    refolds = table_of(Refolds, [row for entry in entries for row in entry.refolds])
    folder, paths = Path(output), files_among(tables)
    checks = confirmations_by_name(confirmations or usual_confirmations([*paths, folder / PAGE]))
    texts[PAGE] = shortlist_page(shortlist, checks)
    texts |= {SHORTLIST: csv_text(shortlist), REFOLDS: csv_text(refolds)}
    write_folder(
        folder,
        texts,
        "followup",
        inputs=[*paths, *catalogue_files],
        overwrite=overwrite,
        note=note,
        unrecorded=unedited_files,
    )
    _tell_notes(entries, note)
    return entries


def _tell_notes(entries: list[Entry], note: Note) -> None:
    concerned = defaultdict(list)
    for entry in entries:
        for text in entry.notes:
            concerned[text].append(entry.name)
    for text, names in concerned.items():
        more = f" and {len(names) - 3:,} more" if names[3:] else ""
        note(f"{', '.join(names[:3])}{more}: {text}")
