"""`psrvet features`."""

import os
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from psrvet.cli.options import Jobs, Overwrite, argument, choice, option, output_option, switch
from psrvet.cli.printing import STANDARD_OUTPUT, print_table, say
from psrvet.errors import UsageError

if TYPE_CHECKING:
    from psrvet.tables.feature_tables import FeatureTable
    from psrvet.tables.labels import LabelledSet

app = typer.Typer()


class Recipe(StrEnum):
    DEFAULT = "default"
    HTRU2 = "htru2"
    FEATURELAB = "featurelab"


@app.command("features")
def features(
    paths: Annotated[
        list[str],
        argument(
            "PATH...",
            "Candidate files, folders, tar archives or @list.txt; or one label file (.csv).",
        ),
    ],
    output: Annotated[
        str | None, output_option("FILE", "The table. Default: standard output.")
    ] = None,
    recipe: Annotated[
        Recipe,
        choice(
            "default suits every format; htru2 gives the published table's rows; "
            "featurelab gives PulsarFeatureLab's."
        ),
    ] = Recipe.DEFAULT,
    arff: Annotated[
        bool, switch("--arff", "Write ARFF, as is also done if -o ends in .arff.")
    ] = False,
    labels: Annotated[
        str | None, option("LABELS", "Add labels from a label file or sorted folder.", "--labels")
    ] = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
    allow_errors: Annotated[
        bool, switch("--allow-errors", "Exit with 0 even if some files failed.")
    ] = False,
) -> None:
    """Compute Lyon's eight features. A file that fails is named on standard error, and has no row.

    Exit status: 0 all done, 1 some failed, 2 wrong usage or no candidates.
    """
    from psrvet.files.discovery import list_file, nothing_found, scan_all
    from psrvet.output import check_outputs
    from psrvet.survey.features import extract
    from psrvet.tables.feature_writer import feature_tables, write_arff, write_csv
    from psrvet.tables.labels import read_labels

    is_label_file = not labels and len(paths) == 1 and paths[0].lower().endswith(".csv")
    labels = paths[0] if is_label_file else labels
    labelled = read_labels(labels) if labels else None
    sources = labelled.paths if labelled and is_label_file else scan_all(paths)
    if output in STANDARD_OUTPUT:
        output = None
    inputs = [*sources, labels, *map(list_file, paths)]
    kind = feature_tables(labelled=bool(labels))
    check_outputs((output, kind), inputs=inputs, overwrite=overwrite)

    table, failures = extract(sources, recipe.value, jobs)
    if not len(table) and not failures:
        raise nothing_found(paths)
    if labelled:
        table = _with_labels(table, labelled, str(labels))
    write = write_arff if arff or str(output).lower().endswith(".arff") else write_csv
    print_table(lambda file: write(table, file), output)
    for failure in failures:
        say(str(failure))
    if failures and not allow_errors:
        raise typer.Exit(1)


def _with_labels(table: "FeatureTable", labelled: "LabelledSet", source: str) -> "FeatureTable":
    import numpy as np

    from psrvet.tables.feature_tables import UNLABELLED

    # The label file's own spelling comes last, so that it wins where links share a target.
    row_of = {
        spell(path): row
        for spell in (os.path.realpath, str)
        for row, path in enumerate(labelled.paths)
    }
    rows = np.array(
        [
            row_of.get(os.path.abspath(name), row_of.get(os.path.realpath(name), -1))  # noqa: PTH100
            for name in table.names
        ],
        dtype=int,
    )
    if len(rows) and (rows < 0).all():
        raise UsageError(f"{source}: labels none of these candidates")
    groups = np.where(labelled.groups == labelled.paths, "", labelled.groups)
    groups = np.where(rows < 0, "", groups[rows])
    labels = np.where(rows < 0, UNLABELLED, labelled.labels[rows])
    return replace(table, labels=labels, groups=groups if (groups != "").any() else None)
