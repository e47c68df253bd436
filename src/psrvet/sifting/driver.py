"""`psrvet.sift`: from fold tables to the table of signals."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from psrvet.catalogue.reading import Catalogue, CatalogueOrFiles, as_catalogue
from psrvet.output import PathLike, check_outputs
from psrvet.sifting.found import Found
from psrvet.sifting.naming import Previous, read_previous
from psrvet.sifting.on_disk import sift_store
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.sifted import SiftedFolds
from psrvet.sifting.signals import Options
from psrvet.tables.on_disk import Store
from psrvet.tables.picked import SEARCHED
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import SIGNAL_TABLE, Members, Signals
from psrvet.tables.store import Note, Tables, files_among, listed, open_tables, warn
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
        signals = SiftedFolds(tables, catalogue, options, previous).signals
    else:
        with sifting_tables(
            tables, catalogue, options, previous=previous, mixed_models=mixed_models
        ) as found:
            signals = _joined(list(found.signal_pages()))
    if output is not None:
        save([signals], output)
    return signals


class FoundOnDisk(Found):
    """For tables of any size: neither the folds nor the signals' rows are ever all in memory.

    `picked` are folders of `psrvet pick`, which hold what the search saw in other beams.
    """

    def __init__(
        self,
        store: Store,
        catalogue: Catalogue | None,
        options: Options,
        previous: Previous = None,
        note: Note = warn,
        picked: Sequence[PathLike] = (),
    ) -> None:
        self.store, earlier = store, read_previous(previous)
        sifting, names = sift_store(store, catalogue, options, note, picked=picked)
        super().__init__(sifting, store.column, names, catalogue, earlier)

    def signal_pages(self) -> Iterator[Signals]:
        start = 0
        for leads in self.store.pages(self.summary.lead):
            yield self.signals(leads, start)
            start += len(leads)

    def member_pages(self) -> Iterator[Members]:
        rows, stop = self.member_order(), 0
        for page in self.store.pages(rows):
            signal = self.signal_of[rows[stop : (stop := stop + len(page))]]
            page = replace(page, rfi=self.summary.rfi[signal])
            ratio = ratio_texts(page.period / self.summary.period[signal])
            yield Members(**vars(page), signal=signal + 1, ratio=ratio)


@contextmanager
def sifting_tables(
    tables: Tables,
    catalogue: Catalogue | None,
    options: Options,
    *,
    previous: Previous = None,
    mixed_models: bool = False,
    note: Note = warn,
) -> Iterator[FoundOnDisk]:
    tables, picked = without_picked(tables)
    with open_tables(tables, mixed_models=mixed_models, note=note) as store:
        yield FoundOnDisk(store, catalogue, options, previous, note, picked)


def without_picked(tables: Tables) -> tuple[list[Any], list[str]]:
    """The tables, and apart from them the folders of `psrvet pick`."""
    tables = listed(tables)
    picked = [path for path in files_among(tables) if Path(path, SEARCHED).is_file()]
    return [
        each for each in tables if isinstance(each, Ranked) or os.fspath(each) not in picked
    ], picked


def _joined(pages: Sequence[Signals]) -> Signals:
    if len(pages) == 1:
        return pages[0]
    columns: dict[str, Any] = {}
    for name in ("location", *Signals.declared):
        parts = [getattr(page, name) for page in pages]
        is_text = not isinstance(parts[0], np.ndarray)
        columns[name] = [*chain(*parts)] if is_text else np.concatenate(parts)
    return Signals(**columns)
