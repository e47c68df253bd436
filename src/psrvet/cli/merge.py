"""`psrvet merge`."""

import os
from functools import partial
from typing import Annotated

from psrvet.cli.options import Overwrite, table_output
from psrvet.cli.printing import print_table, say
from psrvet.cli.survey_options import Catalogues, MixedModels, Tables, catalogue_from


def merge(
    tables: Tables,
    output: Annotated[str | None, table_output("CSV, or Parquet if so named.")],
    catalogues: Catalogues = None,
    mixed_models: MixedModels = False,
    overwrite: Overwrite = False,
) -> None:
    """Join fold tables into the one that scoring them together would have given.

    Each fold counts once, and your own columns are kept.
    """
    from psrvet.labels.reading import link_labels, usual_databases
    from psrvet.output import check_outputs
    from psrvet.sifting.sifted import Sifted
    from psrvet.tables.pipelines import SCORE_TABLE
    from psrvet.tables.store import open_tables
    from psrvet.tables.writing import save, write_pages

    inputs = [*tables, *(catalogues or []), os.environ.get("PSRCAT_FILE")]
    check_outputs((output, SCORE_TABLE), inputs=inputs, overwrite=overwrite)
    catalogue = catalogue_from(catalogues)
    with open_tables(tables, added=True, mixed_models=mixed_models, note=say) as store:
        pages = Sifted(store, catalogue, note=say).merged_pages(store.best_first())
        if output is None:
            return print_table(partial(write_pages, pages))
        save(pages, output)
        link_labels(usual_databases(tables), [output])
        say(f"wrote {len(store):,} rows to {output}")
