"""Several fold tables as if they had been scored together."""

from collections.abc import Iterator
from dataclasses import replace

from psrvet import __version__
from psrvet.catalogue.reading import Catalogue
from psrvet.progress import progress_bar
from psrvet.sifting.annotate import group_numbers, name_cells
from psrvet.sifting.on_disk import sift_store
from psrvet.sifting.signals import Options
from psrvet.tables.on_disk import Store
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import Note


def merged_pages(store: Store, catalogue: Catalogue | None, note: Note) -> Iterator[Ranked]:
    sifting, names = sift_store(store, catalogue, Options(), note, name_all=True)
    order, stop = store.best_first(), 0
    group = group_numbers(sifting, order)
    with progress_bar("Writing", len(order)) as advance:
        for page in store.pages(order):
            rows = slice(stop, stop := stop + len(page))
            known, harmonic = name_cells(sifting, names, order[rows], page.period)
            version = [__version__] * len(page)
            page = replace(page, group=group[rows], rfi=sifting.rfi[order[rows]], version=version)
            if catalogue is not None:
                identity = [catalogue.identity] * len(page)
                page = replace(page, catalogue=identity)
            yield replace(page, known=known, harmonic=harmonic)
            advance(len(page))
