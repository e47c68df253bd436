"""`psrvet merge`."""

import os
from functools import partial
from typing import Annotated

import typer

from psrvet.cli.options import Overwrite
from psrvet.cli.printing import STANDARD_OUTPUT, print_table, say
from psrvet.cli.survey_options import Catalogues, MixedModels, Tables, catalogue_from

app = typer.Typer()


@app.command("merge")
def merge(
    tables: Tables,
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="FILE", help="CSV, or Parquet if so named."),
    ],
    catalogues: Catalogues = None,
    mixed_models: MixedModels = False,
    overwrite: Overwrite = False,
) -> None:
    """Join fold tables into the one that scoring them together would have given."""
    from psrvet.labels.reading import databases_of, link_labels
    from psrvet.output import check_outputs
    from psrvet.sifting import merging
    from psrvet.tables.pipelines import SCORE_TABLE
    from psrvet.tables.store import open_tables
    from psrvet.tables.writing import write_pages

    if output in STANDARD_OUTPUT:
        catalogue = catalogue_from(catalogues)
        with open_tables(tables, added=True, mixed_models=mixed_models, note=say) as store:
            print_table(partial(write_pages, merging.merged_pages(store, catalogue, say)))
        return
    inputs = [*(catalogues or []), os.environ.get("PSRCAT_FILE")]
    check_outputs((output, SCORE_TABLE), inputs=inputs, overwrite=overwrite)
    rows = merging.merge(
        tables, output, catalogue=catalogue_from(catalogues), mixed_models=mixed_models,
        overwrite=overwrite, note=say,
    )  # fmt: skip
    link_labels(databases_of(tables), [output])
    say(f"wrote {rows:,} rows to {output}")
