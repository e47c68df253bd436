"""`psrvet.sift`: from fold tables to the table of signals."""

import os
from pathlib import Path
from typing import Any

from psrvet.catalogue.reading import CatalogueOrFiles, as_catalogue
from psrvet.output import PathLike, check_outputs
from psrvet.sifting.naming import Previous
from psrvet.sifting.sifted import Sifted
from psrvet.sifting.signals import Options
from psrvet.tables.picked import SEARCHED
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import SIGNAL_TABLE, Signals
from psrvet.tables.store import Tables, files_among, listed, open_tables
from psrvet.tables.writing import save


def sift(
    tables: Tables,
    output: PathLike | None = None,
    *,
    catalogue: CatalogueOrFiles = None,
    previous: Previous = None,
    beam_size: float | None = None,
    dm_range: tuple[float, float] | None = None,
    faint_pairs: bool = False,
    mixed_models: bool = False,
    overwrite: bool = False,
) -> Signals:
    """One row for each signal in the tables of `psrvet score`, in the order to look at them.

    `tables` are CSV or Parquet files, or what `psrvet.rank` returned, and may include the folder
    of `psrvet.pick`. `previous` is an earlier result or its file, whose names are kept.
    `beam_size` is the FWHM in degrees. The rest is as in `psrvet sift`; its notes become warnings.
    """
    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs)
    catalogue, inputs = as_catalogue(catalogue)
    tables = tables if type(tables) is Ranked else listed(tables)
    inputs += files_among(listed(tables))
    check_outputs((output, SIGNAL_TABLE), inputs=inputs, overwrite=overwrite)
    if isinstance(tables, Ranked):
        signals = Sifted(tables, catalogue, options, previous).signals
    else:
        tables, picked = without_picked(tables)
        with open_tables(tables, mixed_models=mixed_models) as store:
            signals = Sifted(store, catalogue, options, previous, picked).signals
    if output is not None:
        save([signals], output)
    return signals


def without_picked(tables: Tables) -> tuple[list[Any], list[str]]:
    """The tables, and apart from them the folders of `psrvet pick`."""
    tables = listed(tables)
    picked = [path for path in files_among(tables) if Path(path, SEARCHED).is_file()]
    return [x for x in tables if isinstance(x, Ranked) or os.fspath(x) not in picked], picked
