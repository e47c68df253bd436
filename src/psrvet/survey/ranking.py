"""From paths to the ranked table: find, score, annotate and write."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext
from itertools import chain
from typing import TYPE_CHECKING, Any

from psrvet.errors import UsageError
from psrvet.files.discovery import as_strings, holds_candidates, list_file, nothing_found, scan_all
from psrvet.files.locations import Archive, base_name
from psrvet.files.names import named_like_candidate
from psrvet.files.plots import Pictures
from psrvet.formats.checks import NO_CANDIDATE
from psrvet.models import Model, load_model
from psrvet.output import PathLike, check_outputs, is_stream, remember, writing_text
from psrvet.progress import progress_bar
from psrvet.survey.journal import Journal, open_journal
from psrvet.survey.rows import Rows, blank_rows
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
    if isinstance(layout, Layout):
        layout.check(sources)

    rows = Rows()
    with open_journal(file, model.fingerprint, resume=resume) if file else nullcontext() as journal:

        def add_rows(sources: list[str]) -> None:
            if journal and resume:
                before = len(rows.paths)
                sources = journal.restore(sources, rows)
                on_resume(len(rows.paths) - before, journal.outdated)
                journal.outdated = 0
            if sources:
                _score_folds(sources, model, rows, journal, jobs=jobs, scheduler=scheduler)

        add_rows(_score_tables(named, sources, model, rows, beside_others=bool(pictures)))
        del sources
        pictures.add_members(rows.endings)
        if found := pictures.to_read(_folds(rows)) if pictures else []:
            add_rows(
                found if layout is None or isinstance(layout, Layout) else layout.numbered(found)
            )
        if not rows.paths:
            raise nothing_found(named)
        is_no_plot = all(error.startswith(NO_CANDIDATE) for error in rows.errors)
        if found and is_no_plot and not (plots or pictures.named):
            cause = "no candidates found, and no picture there is a fold's plot in a known layout"
            raise nothing_found(named, cause)
        on_plots_left(pictures.passed_over)
        table = rows.take_ranked(model_cell(model), catalogue.identity if catalogue else "")
        if not layout:
            from psrvet.sifting.signals import Sifting

            table = Sifting(table, catalogue).folds
        check_outputs((file, kind), overwrite=overwrite)  # It may have been edited meanwhile.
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
    sources: list[str], model: Model, rows: Rows, journal: Journal | None, **workers: Any
) -> None:
    """Add a row for each fold, whatever becomes of it."""
    check_scores_folds(model)
    total = None if any(isinstance(source, Archive) for source in sources) else len(sources)
    batches = map_rows(model, journal.stamped(sources) if journal else sources, **workers)
    with closing(batches), progress_bar("Scoring", total) as advance:
        for batch in batches:
            advance(len(batch.locations) + len(batch.failures))
            if journal:
                journal.record(batch)
                journal.salvage(batch, rows)
            rows.add_batch(batch)


def _folds(rows: Rows) -> list[str]:
    """The paths that were scored, or that failed under a fold's name."""
    outcomes = zip(rows.paths, rows.errors, strict=True)
    return [path for path, error in outcomes if not error or named_like_candidate(base_name(path))]


def _score_tables(
    paths: list[str], sources: list[str], model: Model, rows: Rows, *, beside_others: bool
) -> list[str]:
    """Score the feature tables among the named files, and return the other sources."""
    odd = [path for path in paths if not named_like_candidate(path) and os.path.isfile(path)]
    # Beside folds, and with a model for folds, a table is just a file in no known format.
    if model.inputs["kind"] != "features" and (beside_others or len(odd) < len(sources)):
        return sources
    if not (tables := [path for path in dict.fromkeys(odd) if not holds_candidates(path)]):
        return sources
    from psrvet.survey.features import score_features
    from psrvet.tables.feature_tables import is_feature_table, read_feature_table

    tables = list(filter(is_feature_table, tables))
    for table in map(read_feature_table, tables):
        scored = blank_rows(len(table.names))
        scored["score"], causes = score_features(model, table.features, table.recipe)
        rows.add(table.names.tolist(), scored, [causes.get(row, "") for row in range(len(scored))])
    return [source for source in sources if source not in tables]
