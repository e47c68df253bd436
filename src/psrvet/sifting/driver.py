"""`psrvet.sift`: from fold tables to the table of signals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from psrvet.catalogue.reading import Catalogue, CatalogueOrFiles, as_catalogue
from psrvet.errors import UsageError
from psrvet.output import PathLike, check_outputs
from psrvet.sifting.findings import Rfi
from psrvet.sifting.found import Counts, Found, ratio_texts
from psrvet.sifting.merging import joining, note_catalogues
from psrvet.sifting.order import summarise
from psrvet.sifting.sifted import SiftedFolds
from psrvet.sifting.signals import Options
from psrvet.tables.on_disk import Store
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import SIGNAL_TABLE, Members, Signals
from psrvet.tables.store import Note, Tables, files_among, listed, warn
from psrvet.tables.writing import save

_LARGEST_BEAM = 90.0


def sift(
    tables: Tables,
    output: PathLike | None = None,
    *,
    catalogue: CatalogueOrFiles = None,
    beam_size: float | None = None,
    dm_range: tuple[float, float] | None = None,
    faint_pairs: bool = False,
    mixed_models: bool = False,
    overwrite: bool = False,
) -> Signals:
    """One row for each signal in the tables of `psrvet score`, in the order to look at them.

    `tables` are CSV or Parquet files, or what `psrvet.rank` returned. `beam_size` is the FWHM in
    degrees. The rest is as in `psrvet sift`, whose notes become warnings.
    """
    options = checked(Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs))
    catalogue, inputs = as_catalogue(catalogue)
    tables = tables if type(tables) is Ranked else listed(tables)
    inputs += files_among(listed(tables))
    check_outputs((output, SIGNAL_TABLE), inputs=inputs, overwrite=overwrite)
    if isinstance(tables, Ranked):
        signals = SiftedFolds(tables, catalogue, options).signals
    else:
        with sifting_tables(tables, catalogue, options, mixed_models=mixed_models) as found:
            signals = _joined(list(found.signal_pages()))
    if output is not None:
        save([signals], output)
    return signals


def checked(options: Options) -> Options:
    if options.beam_size is not None and not 0 < options.beam_size < _LARGEST_BEAM:
        raise UsageError(f"the beam's size must be above 0 and below {_LARGEST_BEAM:g} degrees")
    if options.dm_range is not None and not options.dm_range[0] <= options.dm_range[1]:
        raise UsageError("give the range of DM with its lower end first")
    return options


@dataclass(frozen=True, eq=False)
class FoundOnDisk(Found):
    store: Store
    place: np.ndarray
    """A number for each fold's beam."""

    @cached_property
    def totals(self) -> Counts:
        return self.counts(self.store.column("score"))

    def signal_pages(self) -> Iterator[Signals]:
        start = 0
        for leads in self.store.pages(self.summary.lead):
            yield self.signals(leads, start)
            start += len(leads)

    def member_pages(self) -> Iterator[Members]:
        rows, stop = self.member_order(self.store.column("snr")), 0
        periods = self.store.column("period")[self.summary.lead]
        for page in self.store.pages(rows):
            signal = self.signal_of[rows[stop : (stop := stop + len(page))]]
            page = replace(page, rfi=self.summary.rfi[signal] != Rfi.NO)
            ratio = ratio_texts(page.period / periods[signal])
            yield Members(**vars(page), signal=signal + 1, ratio=ratio)


@contextmanager
def sifting_tables(
    tables: Tables,
    catalogue: Catalogue | None,
    options: Options,
    *,
    mixed_models: bool = False,
    note: Note = warn,
) -> Iterator[FoundOnDisk]:
    """For tables of any size: neither the folds nor the signals' rows are ever all in memory."""
    with joining(tables, mixed_models=mixed_models, note=note) as joined:
        if catalogue is None:
            note_catalogues(joined.store, note)
        names = joined.names(catalogue)
        sifting = joined.sifted(names, options, name_all=False)
        found = FoundOnDisk(
            sifting.seen,
            *summarise(sifting, options),
            names,
            catalogue,
            joined.store,
            sifting.place,
        )
        del sifting
        yield found


def _joined(pages: Sequence[Signals]) -> Signals:
    if len(pages) == 1:
        return pages[0]
    columns: dict[str, Any] = {}
    for name in ("location", *Signals.declared):
        parts = [getattr(page, name) for page in pages]
        is_text = not isinstance(parts[0], np.ndarray)
        columns[name] = [*chain(*parts)] if is_text else np.concatenate(parts)
    return Signals(**columns)
