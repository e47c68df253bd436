"""`psrvet features`."""

from typing import Annotated, Literal

import typer

from psrvet.cli.options import (
    AllowErrors,
    Jobs,
    Overwrite,
    argument,
    choice,
    option,
    switch,
    table_output,
)
from psrvet.cli.printing import print_table, say
from psrvet.errors import UsageError

Recipe = Literal["default", "htru2", "featurelab"]


def features(
    paths: Annotated[
        list[str],
        argument(
            "PATH...",
            "Candidate files, folders, tar archives or @list.txt; or one label file (.csv).",
        ),
    ],
    output: Annotated[str | None, table_output("The table. Default: standard output.")] = None,
    recipe: Annotated[
        Recipe,
        choice(
            "default suits every format; htru2 gives the published table's rows; "
            "featurelab gives PulsarFeatureLab's."
        ),
    ] = "default",
    arff: Annotated[
        bool, switch("--arff", "Write ARFF, as is also done if -o ends in .arff.")
    ] = False,
    labels: Annotated[
        str | None, option("LABELS", "Add labels from a label file or sorted folder.", "--labels")
    ] = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
    allow_errors: AllowErrors = False,
) -> None:
    """Compute Lyon's eight features. A file that fails is named on standard error, and has no row.

    Exit status: 0 all done, 1 some failed, 2 wrong usage or no candidates.
    """
    from psrvet.files.discovery import list_file, nothing_found, scan_all
    from psrvet.output import check_outputs
    from psrvet.survey.features import extract, with_labels
    from psrvet.tables.feature_writer import feature_tables, write_arff, write_csv
    from psrvet.tables.labels import UNLABELLED, read_labels

    is_label_file = not labels and len(paths) == 1 and paths[0].lower().endswith(".csv")
    labels = paths[0] if is_label_file else labels
    labelled = read_labels(labels) if labels else None
    sources = labelled.paths if labelled and is_label_file else scan_all(paths)
    inputs = [*sources, labels, *map(list_file, paths)]
    kind = feature_tables(labelled=bool(labels))
    check_outputs((output, kind), inputs=inputs, overwrite=overwrite)

    table, failures = extract(sources, recipe, jobs)
    if not len(table) and not failures:
        raise nothing_found(paths)
    if labelled:
        table = with_labels(table, labelled)
        if len(table) and (table.labels == UNLABELLED).all():
            raise UsageError(f"{labels}: labels none of these candidates")
    write = write_arff if arff or str(output).lower().endswith(".arff") else write_csv
    print_table(lambda file: write(table, file), output)
    for failure in failures:
        say(str(failure))
    if failures and not allow_errors:
        raise typer.Exit(1)
