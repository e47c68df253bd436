"""From paths to the ranked table: find, score, annotate and write."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext
from itertools import chain
from typing import TYPE_CHECKING

from psrvet.errors import UsageError
from psrvet.files.discovery import as_strings, holds_candidates, list_file, nothing_found, scan_all
from psrvet.files.locations import Archive, SidecarSnrs
from psrvet.files.names import named_like_candidate
from psrvet.files.plots import Pictures
from psrvet.formats.checks import NO_CANDIDATE
from psrvet.models import Model, load_model
from psrvet.output import PathLike, check_outputs, is_stream, remember, writing_text
from psrvet.progress import progress_bar
from psrvet.survey.journal import Journal, open_journal
from psrvet.survey.rows import Rows
from psrvet.survey.scoring import check_scores_folds, map_rows
from psrvet.tables.pipelines import SCORE_TABLE, Layout
from psrvet.tables.ranked import REFINED, Ranked
from psrvet.tables.writing import save

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue
    from psrvet.tables.candyjar import CandyJarTable


def rank(
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    model: PathLike | Model | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    catalogue: "Catalogue | PathLike | Sequence[PathLike] | None" = None,
    plots: bool = False,
    refine: bool = True,
    resume: bool = False,
    overwrite: bool = False,
    layout: "Layout | CandyJarTable | None" = None,
    other_inputs: Sequence[PathLike] = (),
    on_resume: Callable[[int, int], None] = lambda kept, outdated: None,
    on_plots_left: Callable[[int], None] = lambda count: None,
) -> Ranked:
    """Score files, folders, archives, `@list`s and feature tables, best first, as `psrvet score`.

    A file that fails gets a row with its `error`. `output` replaces only an earlier table of
    scores unless `overwrite` is set, and never an input or one of `other_inputs`. A `layout` is
    given no groups or known sources. `on_resume` is told how many rows an earlier run had scored,
    and how many an earlier release had, which are scored again. Diagnostic plots are scored with
    `plots`, or when no fold is found; never one whose fold is. `on_plots_left` is told how many
    pictures without a fold were passed over.
    """
    if isinstance(catalogue, str | os.PathLike | Sequence):
        from psrvet.catalogue.reading import as_catalogue

        catalogue, files = as_catalogue(catalogue)
        other_inputs = [*other_inputs, *files]
    named = list(as_strings(paths))
    output = None if output is None else os.fspath(output)
    model = load_model(model, refine=refine)
    file = None if output is None or is_stream(output) else output
    if resume and not file:
        raise UsageError("--resume needs -o FILE, the table to continue")
    pictures = Pictures(wanted=plots)
    sources = scan_all(named, pictures)
    # A fold is no table of scores, so without `overwrite` they need not be looked at one by one.
    read = chain(sources, pictures) if overwrite else ()
    inputs = chain([model.name], other_inputs, map(list_file, named), read)
    kind = layout.kind if layout else SCORE_TABLE
    check_outputs((output, kind), inputs=inputs, overwrite=overwrite)
    if layout:
        layout.check(sources)

    rows = Rows()
    snrs: dict[str, SidecarSnrs] = {}
    with open_journal(file, model.fingerprint, resume=resume) if file else nullcontext() as journal:

        def add_rows(sources: list[str]) -> None:
            if journal and resume:
                before = len(rows)
                sources = journal.restore(sources, rows, snrs)
                on_resume(len(rows) - before, journal.outdated)
                journal.outdated = 0
            if sources:
                snrs.update(_score_folds(sources, model, rows, journal, jobs, scheduler))

        add_rows(_score_tables(named, sources, model, rows, beside_others=bool(pictures)))
        del sources
        if found := pictures.to_read(rows.folds()) if pictures else []:
            if layout:
                layout.check(found)
            add_rows(layout.numbered(found) if layout else found)
        if not len(rows):
            raise nothing_found(named)
        if found and not (plots or pictures.named) and rows.failed_only_as(*NO_CANDIDATE):
            cause = "no candidates found, and no picture there is a fold's plot in a known layout"
            raise nothing_found(named, cause)
        on_plots_left(pictures.passed_over)
        rows.add_sidecars(snrs)
        table = rows.take_ranked(catalogue, model_cell(model), annotated=layout is None)
        # The earlier table may have been edited during the run. Its kind is checked already.
        check_outputs((file, kind._replace(recognises=bool)), overwrite=overwrite)
        if output is not None and layout:
            with writing_text(output) as text:
                layout.write(table, text)
            remember(output)
        elif output is not None:
            save([table], output)
    return table


def model_cell(model: Model) -> str:
    return f"{model.method}@{model.fingerprint[:8]}{REFINED * model.refines}"


def _score_folds(
    sources: list[str],
    model: Model,
    rows: Rows,
    journal: Journal | None,
    jobs: int | None,
    scheduler: str | None,
) -> dict[str, SidecarSnrs]:
    """Add to `rows`, and return what the sidecars in each archive say."""
    check_scores_folds(model)
    snrs = {}
    total = None if any(isinstance(source, Archive) for source in sources) else len(sources)
    stamped = journal.stamped(sources) if journal else sources
    batches = map_rows(model, stamped, jobs=jobs, scheduler=scheduler)
    with closing(batches), progress_bar("Scoring", total) as advance:
        for batch in batches:
            if journal:
                journal.record(batch)
            if batch.archive and batch.ending:
                snrs[batch.archive] = batch.ending
            if batch.locations:
                rows.add(batch.locations, batch.result)
            for failure in batch.failures:
                if journal and (earlier := journal.earlier_row(failure.path)) is not None:
                    rows.add([failure.path], earlier)
                else:
                    rows.add_failure(failure.path, failure.cause)
            advance(len(batch.locations) + len(batch.failures))
    return snrs


def _score_tables(
    paths: list[str], sources: list[str], model: Model, rows: Rows, *, beside_others: bool
) -> list[str]:
    """Score the feature tables among the named files, and return the other sources."""
    odd = [path for path in paths if not named_like_candidate(path) and os.path.isfile(path)]
    # Beside folds, and with a model for folds, a table is just a file in no known format.
    beside_others = beside_others or len(odd) < len(sources)
    if not odd or (model.inputs["kind"] != "features" and beside_others):
        return sources
    tables = [path for path in dict.fromkeys(odd) if not holds_candidates(path)]
    if not tables:
        return sources
    from psrvet.models.feature_rows import score_features
    from psrvet.tables.feature_tables import is_feature_table, read_feature_table

    tables = list(filter(is_feature_table, tables))
    for table in map(read_feature_table, tables):
        rows.add_scores(table.names.tolist(), *score_features(model, table.features, table.recipe))
    return [source for source in sources if source not in tables]
