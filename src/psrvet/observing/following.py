"""`psrvet.followup`: from fold tables to a folder of ephemerides, commands and a shortlist."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.errors import UsageError
from psrvet.files.discovery import as_strings
from psrvet.observing import shortlist
from psrvet.observing.choosing import (
    MOST_SIGNALS,
    Chooser,
    listed_targets,
    rows_of_files,
    sifted_targets,
)
from psrvet.observing.files import Entry, followup_files
from psrvet.observing.par_files import MARK
from psrvet.observing.scripts import BEAMS, Scripts
from psrvet.output import Kind, PathLike, check_outputs, head, make_folder, write_bytes
from psrvet.physics.sites import SITES, site_of
from psrvet.sifting.driver import sifting_tables
from psrvet.sifting.signals import Options
from psrvet.tables.signals import SIGNAL_TABLE
from psrvet.tables.store import Note, Tables, read_ranked, warn

USUAL_TOP = 10
_OUR_TEXT = Kind("a file of psrvet followup", lambda path: MARK.encode() in head(path, 100))


def followup(
    tables: Tables,
    output: PathLike,
    *,
    top: int | None = None,
    folds: PathLike | Iterable[PathLike] | Chooser | None = None,
    telescope: str | None = None,
    catalogue: CatalogueOrFiles = None,
    beam_size: float | None = None,
    dm_range: tuple[float, float] | None = None,
    faint_pairs: bool = False,
    mixed_models: bool = False,
    overwrite: bool = False,
    note: Note = warn,
) -> list[Entry]:
    """Write, into the folder `output`, what it takes to refold signals and observe them again.

    They are the `top` signals of `psrvet.sift` that are not RFI, 10 by default, or those that hold
    these `folds`. `telescope` is for folds that do not name theirs. Each entry lists its files,
    and in `notes` what could not be written.
    """
    if top is not None and folds is not None:
        raise UsageError("choose the signals by --top or by their folds' labels, not by both")
    top = USUAL_TOP if top is None else top
    if not 0 < top <= MOST_SIGNALS:
        raise UsageError(f"--top must be from 1 to {MOST_SIGNALS:,}, not {top:,}")
    if telescope and not site_of(telescope):
        known = ", ".join(site.name for site in SITES)
        raise UsageError(f"--telescope {telescope}: its site is not known; these are: {known}")
    choose = folds if folds is None or callable(folds) else partial(rows_of_files, folds)
    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs)
    paths, (catalogue, catalogue_files) = list(as_strings(tables)), as_catalogue(catalogue)

    if signal_tables := list(filter(_is_signal_table, paths)):
        if paths[1:] or catalogue or options != Options():
            raise UsageError(f"{signal_tables[0]}: is sifted already; give it alone, or its folds")
        note(f"{paths[0]}: has only each signal's lead fold; fold tables give all beams and epochs")
        targets = listed_targets(read_ranked(paths[0]), top, choose, telescope or "")
    else:
        sifting = sifting_tables(paths, catalogue, options, mixed_models=mixed_models, note=note)
        with sifting as found:
            targets = sifted_targets(found, top, choose, telescope or "")
    if not targets:
        raise UsageError(
            f"{paths[0]}: has no signal to follow up; RFI and faint folds are left out"
        )
    entries, texts = followup_files(targets, Scripts())
    method = shortlist.method(entries, paths, is_chosen=choose is not None)
    _write(Path(output), entries, texts, method, [*paths, *catalogue_files], overwrite)
    concerned = defaultdict(list)
    for entry in entries:
        for text in entry.notes:
            concerned[text].append(entry.name)
    for text, names in concerned.items():
        more = f" and {len(names) - 3:,} more" if names[3:] else ""
        note(f"{', '.join(names[:3])}{more}: {text}")
    return entries


def _write(
    folder: Path,
    entries: list[Entry],
    texts: dict[str, str],
    method: str,
    inputs: list[str],
    overwrite: bool,
) -> None:
    kinds = dict.fromkeys(texts, _OUR_TEXT) | shortlist.KINDS
    make_folder(folder / BEAMS)
    outputs = ((folder / name, kind) for name, kind in kinds.items())
    check_outputs(*outputs, inputs=inputs, overwrite=overwrite)
    for name, text in (texts | shortlist.pages(entries, method)).items():
        write_bytes(folder / name, text.encode())


def _is_signal_table(path: str) -> bool:
    with suppress(OSError, ValueError):
        return Path(path).is_file() and bool(SIGNAL_TABLE.recognises(Path(path)))
    return False
