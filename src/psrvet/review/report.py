"""One HTML file of the best signals, with no script and nothing fetched from elsewhere."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.drawing.facts import counted
from psrvet.errors import UsageError
from psrvet.labels.events import NAMES, Label
from psrvet.labels.reading import databases_of
from psrvet.output import Kind, PathLike, check_outputs, head, writing_text
from psrvet.progress import progress_bar
from psrvet.review.cards import Card, Row, SignalCard, card_of, original_of, signal_cards
from psrvet.review.filters import Filters
from psrvet.review.pages import PAGES, catalogue_used, joined
from psrvet.review.report_choice import Standing, choose
from psrvet.sifting.driver import without_picked
from psrvet.sifting.sifted import Sifted
from psrvet.sifting.signals import Options
from psrvet.tables.followups import confirmations_by_name, rows_of
from psrvet.tables.on_disk import Store
from psrvet.tables.signals import Signals
from psrvet.tables.store import Note, Tables, files_among, open_tables, warn

REPORT = Kind(
    "a report",
    lambda path: re.match(rb"(?s)<!doctype html>.* psrvet report</title>", head(path)),
)


def write_report(
    tables: Tables,
    output: PathLike,
    *,
    top: int = 50,
    filters: Filters | None = None,
    labels: Sequence[Label] = (),
    database: Path | None = None,
    originals: bool = True,
    catalogue: CatalogueOrFiles = None,
    options: Options | None = None,
    previous: PathLike | None = None,
    confirmations: Sequence[PathLike] = (),
    mixed_models: bool = False,
    overwrite: bool = False,
    note: Note = warn,
) -> list[str]:
    """Plot the lead fold of the `top` signals, then up to a fifth as many unusual ones.

    With `labels`, only signals that have one of them; NONE asks for those that have none.
    Returns a message for each plot that is missing because its file could not be read.
    """
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output}: the report's name must end in .html")
    (tables, picked), (catalogue, inputs) = without_picked(tables), as_catalogue(catalogue)
    filters, options = filters or Filters(), options or Options()
    if names := filters.reversed_limits():
        raise UsageError(f"the least {names[0]} is above the most, so nothing would be shown")
    needs_labels = bool(set(labels) - {Label.NONE})
    databases = databases_of(files_among(tables), database, needed=needs_labels) if labels else []
    others = [*files_among(tables), *databases, *confirmations, previous]
    check_outputs((output, REPORT), inputs=[*inputs, *others], overwrite=overwrite)
    checks = confirmations_by_name(confirmations)
    with open_tables(tables, signals=True, mixed_models=mixed_models, note=note) as store:
        found = None
        if store.kind is not Signals:
            if filters.only_new and not previous:
                raise UsageError("--only-new needs --previous, the signal table to compare with")
            found = Sifted(store, catalogue, options, previous, picked, note)
        elif catalogue or previous or picked or options != Options():
            raise UsageError(f"{store.paths[0]}: is sifted already; give it alone, or its folds")
        rows = Standing(store, found)
        cells = [catalogue.identity] if catalogue else store.distinct("catalogue")
        named_from = catalogue_used(cells, has_names=bool(rows["known"].any()))
        if cannot_hide := filters.hide_known and not named_from:
            note("no catalogue was used, so --hide-known hides nothing; give --catalogue")
            filters = replace(filters, hide_known=False)

        is_wanted, words = filters.passing(rows.__getitem__), filters.words()
        if labels:
            is_wanted &= rows.labelled(labels, databases)
            words.append(f"the label {' or '.join(NAMES[label] for label in labels)}")
        best, unusual = choose(rows, is_wanted, top)
        if not len(leads := np.append(best, unusual)) and words:
            note(f"no signal or fold is left by the filters: {', '.join(words)}")
        root = os.path.commonpath(list(map(os.path.abspath, store.distinct("base"))))
        entries = list(_entries(store, found, leads, root))
        locations = [card.row["location"] for card, _ in entries]
        pictures = [original_of(each, small=True) if originals else {} for each in locations]
        failed = np.flatnonzero(store.where("score IS NULL"))
        first, *more = store.paths
        title = Path(first).name + (f" and {counted(len(more), 'more table')}" if more else "")
        page = PAGES.get_template("templates/report.html").generate(
            title=title,
            models=joined(store.distinct("model")),
            catalogue=named_from,
            cannot_hide=cannot_hide,
            has_history=not rows["new"][rows.leads].all() or bool(previous),
            totals=_totals(store, rows),
            filters=words,
            entries=entries,
            pictures=pictures,
            checks=checks,
            best=len(best),
            matching=is_wanted[rows.leads].sum(),
            failed=len(failed),
            failures=(
                _from_root(row, root) for page in store.pages(failed) for row in rows_of(page)
            ),
        )
        with writing_text(output) as file:
            file.writelines(page)
    return [card.error for card, _ in entries if card.error]


def _entries(
    store: Store, sifted: Sifted | None, leads: np.ndarray, root: str
) -> Iterator[tuple[Card, SignalCard | None]]:
    """Unless it was `sifted`, the store holds signals. A lone fold has no signal's card."""
    numbers = sifted.signal_of[leads] if sifted else leads
    rows = list(rows_of(store.take(leads)))
    signals = signal_cards(sifted, [*numbers[numbers >= 0]]) if sifted else map(SignalCard, rows)
    with progress_bar("Plotting", len(leads)) as advance:
        for number, row in zip(numbers, rows, strict=True):
            signal = next(signals) if number >= 0 else None
            yield card_of(_from_root(signal.row if signal else row, root), "halves"), signal
            advance(1)


def _from_root(row: Row, root: str) -> Row:
    """Jobs that ran in different folders may give different files one relative path."""
    return row | {"path": str(Path(os.path.relpath(row["base"], root), row["path"]))}


def _totals(store: Store, rows: Standing) -> list[list[str]]:
    """Each is a number and its words."""
    is_rfi, of_folds = rows["rfi"][rows.leads], store.kind is not Signals
    known = (rows["known"][rows.leads] & ~is_rfi).sum()
    unusual = store.where("unusual AND rfi IS NOT true").sum()
    totals = [
        of_folds and counted(len(store), "candidate"),
        of_folds and f"{store.where(f'score >= {PASS_SCORE}').sum():,} worth a look",
        counted(len(rows.leads), "signal"),
        is_rfi.any() and f"{is_rfi.sum():,} of them RFI",
        known and counted(known, "known source"),
        unusual and counted(unusual, "unusual fold"),
    ]
    return [total.split(" ", 1) for total in totals if isinstance(total, str)]
