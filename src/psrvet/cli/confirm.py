"""`psrvet confirm`."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from psrvet.cli.options import Overwrite, argument, table_output
from psrvet.cli.printing import print_table, say


def confirm(
    folder: Annotated[Path, argument("FOLLOWUP_DIR", "The folder that psrvet followup wrote.")],
    folds: Annotated[list[str], argument("FOLD...", "Other data's folds: files, folders or tars.")],
    output: Annotated[
        str | None,
        table_output(
            "CSV, or Parquet if so named. The pages find FOLLOWUP_DIR/confirmed.csv by "
            "themselves. Default: standard output."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Say whether folds of other beams or epochs show the signals that were followed up.

    Each fold is matched to its signal and searched within that signal's ranges. It confirms the
    signal if noise would do as well at most once in 1,000 folds.
    """
    from psrvet.observing import confirming
    from psrvet.tables.writing import write_pages

    table = confirming.confirm(folder, folds, output, overwrite=overwrite)
    if output is None:
        print_table(partial(write_pages, [table]))
    for path, verdict in zip(table.path, table.verdict, strict=True):
        if verdict.startswith(confirming.UNREADABLE):
            say(f"{path}: {verdict}")
    verdicts = Counter(verdict.partition(":")[0] for verdict in table.verdict)
    for verdict, count in verdicts.most_common():
        say(f"{count:,} of {len(table):,} folds: {verdict}")
    if confirming.UNREADABLE in verdicts:
        raise typer.Exit(1)
