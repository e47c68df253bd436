"""One HTML file of the best signals, with no script and nothing fetched from elsewhere."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from psrvet import __version__
from psrvet.candidate import PASS_SCORE
from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.drawing.facts import counted, printable
from psrvet.errors import UsageError
from psrvet.files.discovery import as_strings
from psrvet.output import Kind, PathLike, check_outputs, head, writing_text
from psrvet.progress import progress_bar
from psrvet.review.pages import PAGES
from psrvet.review.report_choice import Column, ReportFilters, choose, known_pulsars
from psrvet.review.report_entries import Entries, told_apart
from psrvet.sifting.driver import FoundOnDisk, sifting_tables
from psrvet.sifting.signals import Options
from psrvet.tables.store import Note, Tables, warn

REPORT = Kind(
    "a report",
    lambda path: re.match(rb"(?s)<!doctype html>.* psrvet report</title>", head(path)),
)


def write_report(
    tables: Tables,
    output: PathLike,
    *,
    top: int = 50,
    filters: ReportFilters | None = None,
    originals: bool = True,
    catalogue: CatalogueOrFiles = None,
    options: Options | None = None,
    mixed_models: bool = False,
    overwrite: bool = False,
    note: Note = warn,
) -> list[str]:
    """Plot the lead fold of the `top` signals, then up to a fifth as many unusual ones.

    Returns a message for each plot that is missing because its file could not be read.
    """
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output}: the report's name must end in .html")
    paths, (catalogue, catalogue_files) = list(as_strings(tables)), as_catalogue(catalogue)
    filters, options = filters or ReportFilters(), options or Options()
    inputs: list[PathLike] = [*paths, *catalogue_files, *filters.databases]
    check_outputs((output, REPORT), inputs=inputs, overwrite=overwrite)
    with sifting_tables(paths, catalogue, options, mixed_models=mixed_models, note=note) as found:
        column = cache(found.store.column)
        choice, source = choose(found, column, filters, top), Entries(found, column, originals)
        leads, entries = np.append(choice.best, choice.unusual), []
        if not len(leads) and filters.words():
            note(f"no signal or fold is left by the filters: {', '.join(filters.words())}")
        with progress_bar("Plotting", len(leads)) as advance:
            for entry in source.led_by(leads):
                entries.append(entry)
                advance(1)
        others = f" and {counted(len(paths) - 1, 'more table')}" if paths[1:] else ""
        page = PAGES.get_template("templates/report.html").generate(
            title=printable(Path(paths[0]).name) + others,
            version=__version__,
            models=[printable(model) for model in found.store.distinct("model") if model],
            totals=_totals(found, column),
            filters=filters.words(),
            entries=entries,
            names=told_apart([entry.card.folder + entry.card.name for entry in entries]),
            best=len(choice.best),
            matching=choice.matching,
            failed=found.counts.failed,
            failures=source.failures(),
        )
        with writing_text(output) as file:
            file.writelines(page)
    return [entry.card.error for entry in entries if entry.card.error]


def _totals(found: FoundOnDisk, column: Column) -> list[list[str]]:
    """Each is a number and its words."""
    counts, known = found.counts, known_pulsars(found)
    unusual = int((found.store.column("unusual") & ~found.store.column("rfi")).sum())
    totals = [
        counted(len(found.store), "candidate"),
        f"{(column('score') >= PASS_SCORE).sum():,} worth a look",
        counted(counts.signals, "signal"),
        counts.rfi and f"{counts.rfi:,} of them RFI",
        known and counted(known, "known source"),
        unusual and counted(unusual, "unusual fold"),
    ]
    return [total.split(" ", 1) for total in totals if isinstance(total, str)]
