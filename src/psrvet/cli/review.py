"""`psrvet review`."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from psrvet.cli.options import STANDARD_OUTPUT, Jobs, Overwrite, choice, option, switch
from psrvet.cli.printing import print_table, say
from psrvet.cli.survey_options import (
    BeamSize,
    Catalogues,
    Confirmations,
    DmRange,
    FaintPairs,
    MixedModels,
    Previous,
    Tables,
    catalogue_from,
)
from psrvet.errors import UsageError

if TYPE_CHECKING:
    from psrvet.labels.verdicts import Verdicts
    from psrvet.tables.candyjar import CandyJarTable


MOST_ROWS_TO_WAIT_FOR = 200_000
"""More take over a second to sift, so the app opens on their folds meanwhile."""
Layout = Literal["csv", "candyjar"]


def review(
    tables: Tables,
    user: Annotated[str | None, option("NAME", "Who is labelling. Default: your login.")] = None,
    port: Annotated[
        int | None, option("N", "Default: 8642, or else any free one.", min=0, max=65535)
    ] = None,
    database: Annotated[
        Path | None,
        option("FILE", "The labels. Default: psrvet-labels.sqlite beside the first table."),
    ] = None,
    export: Annotated[
        Path | None, option("FILE", "Write the labels; start no app.", "--export", "-o")
    ] = None,
    layout: Annotated[Layout | None, choice("Of --export. Default: csv.", "--format")] = None,
    candyjar: Annotated[
        str | None, option("FILE", "CandyJar's candidates.csv, whose rows to export.")
    ] = None,
    imports: Annotated[
        list[Path] | None,
        option(
            "FILE",
            "Bring in a colleague's database or export; start no app. May repeat.",
            "--import",
        ),
    ] = None,
    import_as: Annotated[
        str | None, option("NAME", "Whose the imported labels are. Default: as they say.")
    ] = None,
    undo_import: Annotated[
        bool, switch("--undo-import", "Take back the last import; start no app.")
    ] = False,
    model: Annotated[
        str | None, option("NAME|FILE", "What Adapt starts from. Default: the tables'.")
    ] = None,
    previous: Previous = None,
    confirmations: Confirmations = None,
    catalogues: Catalogues = None,
    beam_size: BeamSize = None,
    dm_range: DmRange = None,
    faint_pairs: FaintPairs = False,
    mixed_models: MixedModels = False,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Label signals and folds in a browser, or export or import labels."""
    from psrvet.drawing.facts import counted
    from psrvet.labels.events import user_name
    from psrvet.labels.importing import bring_in, withdraw
    from psrvet.labels.labelling import Labelling
    from psrvet.labels.reading import databases_of, link_labels, usual_databases
    from psrvet.labels.store import LabelStore, events_of_database
    from psrvet.review.rankings import Names, Rankings
    from psrvet.sifting.driver import without_picked
    from psrvet.sifting.signals import Options
    from psrvet.tables.candyjar import CandyJarTable
    from psrvet.tables.store import read_tables

    if layout and not export:
        raise UsageError("--format goes with --export FILE")
    if candyjar and layout == "csv":
        raise UsageError("--candyjar is for --format candyjar")
    if import_as is not None and not imports:
        raise UsageError("--import-as goes with --import FILE")
    if serves := not (export or imports or undo_import):
        from psrvet.cli.review_app import serve  # A missing extra is named before any work.
    user, import_as = user_name(user), None if import_as is None else user_name(import_as)
    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs)
    catalogue = catalogue_from(catalogues)
    tables, picked = without_picked(tables)
    folds = read_tables(tables, mixed_models=mixed_models, note=say)
    jar = CandyJarTable(candyjar) if candyjar else None
    others = [] if database else databases_of(tables)
    usual = database or usual_databases(tables)[0]
    # A table that has only a link keeps its labels where that leads.
    path = database or (databases_of(tables[:1]) or [usual])[0]
    if not (serves or imports or path.exists()):
        if not others:
            raise UsageError(f"{path}: does not exist, so there are no labels")
        path = others[0]

    only_reads = not (serves or imports or undo_import)
    with closing(LabelStore(path, user, copy=only_reads)) as store:
        for other in others:
            if other != path and store.merge(events_of_database(other, user)):
                say(f"the labels in {other} are taken in too")
        if not (database or only_reads):
            link_labels([path], tables)
        labelling, names = Labelling(folds, store), Names.of(tables, usual.absolute().parent)
        rankings = Rankings(labelling, names, catalogue, options, previous, picked)
        if not serves or len(folds) <= MOST_ROWS_TO_WAIT_FOR:
            rankings.as_scored()
        if undo_import:
            say(withdraw(labelling))
        for file in imports or ():
            say(bring_in(labelling, file, import_as))
        if elsewhere := labelling.elsewhere():
            say(f"{path} also keeps the labels of {counted(elsewhere, 'fold')} not listed here")
        if disputed := labelling.disputed().sum():
            say(f"{counted(disputed, 'fold')} disputed; training waits until people agree")
        if export:
            inputs = [*tables, path, *others, candyjar, model, previous, *(imports or ())]
            _export(labelling, export, layout == "candyjar", jar, inputs, overwrite)
        elif serves:
            serve(rankings, tables, port, jar, model, jobs, confirmations)


def _export(
    labelling: "Verdicts",
    path: Path,
    for_candyjar: bool,
    jar: "CandyJarTable | None",
    inputs: list[Path | str | None],
    overwrite: bool,
) -> None:
    from psrvet.labels.events import Label
    from psrvet.labels.exporting import candyjar_csv, exports_of, labels_csv
    from psrvet.output import check_outputs, write_bytes

    if not any(map(labelling.opinions, labelling.changes(0)["rows"])):
        raise UsageError(f"{labelling.store.path}: has no labels for this table")
    to_screen = str(path) in STANDARD_OUTPUT
    folder = None if to_screen else os.path.realpath(path.parent)
    if for_candyjar or jar:
        content = candyjar_csv(labelling, folder, jar)
    else:
        content = labels_csv(labelling, folder)
    if to_screen:
        return print_table(lambda file: print(content.decode(), end="", file=file))
    check_outputs((path, exports_of(labelling, content)), inputs=inputs, overwrite=overwrite)
    write_bytes(path, content)
    say(f"{(~labelling.given(Label.NONE)).sum():,} labels written to {path}")
