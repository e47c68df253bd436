"""Several fold tables as if they had been scored together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from psrvet import __version__
from psrvet.catalogue.reading import Catalogue, CatalogueOrFiles, as_catalogue
from psrvet.output import PathLike, check_outputs
from psrvet.progress import progress_bar
from psrvet.sifting.annotate import group_numbers, name_cells
from psrvet.sifting.arrays import starts
from psrvet.sifting.detections import COLUMNS_USED, Detections, ratios
from psrvet.sifting.signals import Names, Options, Sifting, sift_survey
from psrvet.tables.cells import LazyTexts
from psrvet.tables.on_disk import Store
from psrvet.tables.pipelines import SCORE_TABLE
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import Note, Tables, files_among, listed, open_tables, warn
from psrvet.tables.writing import save


@dataclass(frozen=True)
class Joined:
    """Tables on disk, as a `Survey`."""

    store: Store

    def __len__(self) -> int:
        return len(self.store)

    def column(self, name: str) -> np.ndarray:
        return self.store.column(name)

    def parts(self, rows: Sequence[np.ndarray]) -> Iterator[Detections]:
        return map(Detections.of, self.store.columns(rows, COLUMNS_USED))

    def names(self, catalogue: Catalogue | None) -> Names | None:
        if catalogue is not None:
            return Names.of_catalogue(catalogue)
        rows = self.store.rows_with("known")
        (cells,) = self.store.columns([rows], ("known", "harmonic", "rfi"))
        return names_in_table(rows, **cells)

    def sifted(self, names: Names | None, options: Options, *, name_all: bool) -> Sifting:
        with progress_bar("Sifting", len(self)) as advance:
            return sift_survey(self, names, options, name_all=name_all, advance=advance)


@contextmanager
def joining(
    tables: Tables, *, mixed_models: bool, note: Note, added: bool = False
) -> Iterator[Joined]:
    with open_tables(tables, added=added, mixed_models=mixed_models, note=note) as store:
        for path in _pasted(store):
            note(f"{path}: its groups collide, as in tables pasted together; they are found anew")
        yield Joined(store)


def merge(
    tables: Tables,
    output: PathLike,
    *,
    catalogue: CatalogueOrFiles = None,
    mixed_models: bool = False,
    overwrite: bool = False,
    note: Note = warn,
) -> int:
    """Write the table that one run of `score` would have, and return how many rows it has.

    Without a `catalogue`, the folds keep the names that they were given.
    """
    tables, (catalogue, files) = listed(tables), as_catalogue(catalogue)
    check_outputs((output, SCORE_TABLE), inputs=[*files_among(tables), *files], overwrite=overwrite)
    with joining(tables, added=True, mixed_models=mixed_models, note=note) as joined:
        save(merged_pages(joined, catalogue, note), output, joined.store.engine)
        return len(joined)


def note_catalogues(store: Store, note: Note) -> None:
    if len(found := store.distinct("catalogue")) > 1 and len(store.distinct("version")) == 1:
        listed = " and ".join(f"{path} {name or 'none'}" for name, path in list(found.items())[:2])
        note(f"the catalogues differ ({listed}); give --catalogue to name all folds from one")


def names_in_table(
    rows: np.ndarray, known: Sequence[str], harmonic: Sequence[str], rfi: np.ndarray
) -> Names | None:
    """The names that these rows, which ascend, were given when they were scored."""
    if not len(rows):
        return None
    names = sorted(set(known))
    number = {name: index for index, name in enumerate(names)}
    source = np.array([number[name] for name in known])
    index = {ratios().text(index): index for index in range(len(ratios().log))}
    ratio = np.array([index.get(text, index["1/2" if text else "1"]) for text in harmonic])

    def match(asked: np.ndarray, folds: Detections, heads: np.ndarray | None) -> list[np.ndarray]:
        place = np.minimum(rows.searchsorted(asked), len(rows) - 1)
        at = np.flatnonzero(rows[place] == asked)
        return [at, source[place[at]], ratio[place[at]]]

    return Names(names, np.bincount(source, rfi) > 0, match)


def merged_pages(joined: Joined, catalogue: Catalogue | None, note: Note) -> Iterator[Ranked]:
    if catalogue is None:
        note_catalogues(joined.store, note)
    names, store = joined.names(catalogue), joined.store
    sifting = joined.sifted(names, Options(), name_all=True)
    order = store.best_first()
    group = group_numbers(sifting, order)
    rfi, (named, source, ratio) = sifting.rfi[order], sifting.named
    del sifting
    by_row, stop = np.argsort(named), 0
    named = named[by_row]
    with progress_bar("Writing", len(order)) as advance:
        for page in store.pages(order):
            rows = slice(stop, stop := stop + len(page))
            page = replace(page, group=group[rows], rfi=rfi[rows], version=_same(__version__, page))
            if catalogue is not None:
                place = named.searchsorted(order[rows])
                at = np.flatnonzero(named.searchsorted(order[rows], side="right") > place)
                match = by_row[place[at]]
                known, harmonic = name_cells(names, len(page), at, source[match], ratio[match])
                identity = _same(catalogue.identity, page)
                page = replace(page, known=known, harmonic=harmonic, catalogue=identity)
            yield page
            advance(len(page))


def _same(text: str, table: Ranked) -> LazyTexts:
    return LazyTexts.repeating(text, len(table))


def _pasted(store: Store) -> Iterator[str]:
    """The tables in which many groups hold folds that are plainly unrelated."""
    for path, group, period in store.first_groups():
        is_head = starts(group)
        head = np.flatnonzero(is_head)[np.cumsum(is_head) - 1]
        ratio, miss = ratios().nearest(np.log(period / period[head]))
        # Slow folds are vague, but no signal is made mostly of rare harmonics.
        strangers = (miss > 3e-3 + 2e-3 * period[head]) | (ratios().rank[ratio] > 150)
        collided, shared = (len(np.unique(group[rows])) for rows in (strangers, ~is_head))
        if collided > max(0.3 * shared, 1) or (collided and shared == is_head.sum()):
            yield path
