"""`psrvet.followup`: from fold tables to a folder of ephemerides, commands and a shortlist."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.errors import UsageError
from psrvet.files.run_folder import write_folder
from psrvet.labels.reading import databases_of
from psrvet.observing import choosing
from psrvet.observing.entries import PAGE, REFOLDS, SHORTLIST, Entry
from psrvet.observing.notes import tell_each_once
from psrvet.observing.released_folder import unedited_files
from psrvet.observing.scripts import Scripts, file_stems
from psrvet.output import PathLike
from psrvet.physics.sites import checked_telescope
from psrvet.review.shortlist import shortlist_page
from psrvet.sifting.driver import without_picked
from psrvet.sifting.sifted import Sifted
from psrvet.sifting.signals import Options
from psrvet.tables import followups
from psrvet.tables.followups import Refolds, Shortlist, table_of
from psrvet.tables.signals import Signals
from psrvet.tables.store import Note, Tables, files_among, open_tables, warn
from psrvet.tables.writing import csv_text

USUAL_TOP = 10


def followup(
    tables: Tables,
    output: PathLike,
    *,
    top: int | None = None,
    folds: PathLike | Iterable[PathLike] | None = None,
    labelled: str | None = None,
    database: PathLike | None = None,
    telescope: str | None = None,
    raw: str | None = None,
    mask: str | None = None,
    previous: PathLike | Signals | None = None,
    confirmations: Sequence[PathLike] | None = None,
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
    ones that are not RFI, 10 by default, or those that hold these `folds` or were `labelled` so.
    `beam_size` is in degrees, and the rest is as in `psrvet followup`. Each entry has the signal's
    `name`, `par_files`, the scripts of its `beams`, and `notes` on what could not be written.
    """
    if sum(choice is not None for choice in (top, folds, labelled)) > 1:
        raise UsageError("choose the signals by --top or by their folds' labels, not by both")
    if database and not labelled:
        raise UsageError("--database goes with --labelled")
    top = USUAL_TOP if top is None else top
    if not 0 < top <= choosing.MOST_SIGNALS:
        raise UsageError(f"--top must be from 1 to {choosing.MOST_SIGNALS:,}, not {top:,}")
    telescope, scripts = checked_telescope(telescope), Scripts(raw, mask)
    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs)
    tables, picked = without_picked(tables)
    folder, paths = Path(output), files_among(tables)
    catalogue, inputs = as_catalogue(catalogue)

    with open_tables(tables, signals=True, mixed_models=mixed_models, note=note) as store:
        first, sifted, rows = store.paths[0], None, None
        if store.kind is not Signals:
            sifted = Sifted(store, catalogue, options, previous, picked, note)
        elif previous is not None or options != Options():
            raise UsageError(f"{first}: is sifted already; options of sift need the fold tables")
        else:
            note(f"{first}: has only each signal's lead fold; fold tables give all its beams")
        if folds is not None:
            rows = choosing.rows_of_files(store.whole(), folds)
        elif labelled:
            databases = databases_of(paths, Path(database) if database else None)
            rows = choosing.labelled_rows(store.whole(), sifted, labelled, databases, note)
        targets = choosing.targets(store, sifted, rows, top, telescope)
    if not targets:
        raise UsageError(f"{first}: has no signal to follow up; RFI and faint folds are left out")

    sources = catalogue.sources if catalogue else ()
    positions = {each.name: (each.ra, each.dec) for each in sources if each.ra >= 0}
    names = file_stems(target.cells["name"] for target in targets)
    entries = list(map(Entry, names, targets, (positions.get(x.cells["known"]) for x in targets)))
    texts = scripts.files(refold for entry in entries for refold in entry.refolds)
    texts |= {name: text for entry in entries for name, text in entry.pars.items()}
    origin = Path(first).name + (f" and {len(tables) - 1:,} more" if tables[1:] else "")
    method = {"origin": origin, "chosen": "by rank" if rows is None else "by inspection"}
    shortlist = table_of(Shortlist, [entry.shortlist_row() | method for entry in entries])
    refolds = table_of(Refolds, [row for entry in entries for row in entry.refold_rows()])
    confirmations = confirmations or followups.usual_confirmations([*paths, folder / PAGE])
    texts[PAGE] = shortlist_page(shortlist, followups.confirmations_by_name(confirmations))
    texts |= {SHORTLIST: csv_text(shortlist), REFOLDS: csv_text(refolds)}
    write_folder(
        folder,
        texts,
        "followup",
        inputs=paths + inputs,
        overwrite=overwrite,
        note=note,
        unrecorded=unedited_files,
    )
    tell_each_once(((entry.name, text) for entry in entries for text in entry.notes), note)
    return entries
