"""Tables on disk as a survey, with what a search saw beside the folds."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from psrvet.candidate import BARYCENTRIC
from psrvet.catalogue.reading import Catalogue
from psrvet.progress import progress_bar
from psrvet.sifting.annotate import names_in_table
from psrvet.sifting.arrays import starts
from psrvet.sifting.detections import COLUMNS_USED, Detections
from psrvet.sifting.known import Names
from psrvet.sifting.odds import WIDEST_MISS
from psrvet.sifting.ratios import LONGEST_MULTIPLE, nearest_ratio, ratios
from psrvet.sifting.signals import Options, Sifting, sift_survey
from psrvet.tables.on_disk import Store
from psrvet.tables.picked import SEARCHED, Searched
from psrvet.tables.store import Note, read_as


def read_searched(folder: str | os.PathLike[str]) -> Detections:
    """What `psrvet pick` left in its folder."""
    table = read_as(Searched, Path(folder, SEARCHED))
    return Detections.of(vars(table), searched=True)


class OnDisk:
    """The rows of the `store`, and after them those of the searches."""

    def __init__(self, store: Store, searches: Sequence[Detections] = ()) -> None:
        self._store, self._searches = store, Detections.joined(searches)

    def __len__(self) -> int:
        return len(self._store) + len(self._searches)

    def column(self, name: str) -> np.ndarray:
        if name == "barycentric":
            values = np.zeros(len(self._store), np.float32)
            values[self._store.where(f"frame = '{BARYCENTRIC}'")] = 1
        else:
            values = self._store.column(name)
        return np.append(values, getattr(self._searches, name)) if len(self._searches) else values

    def parts(self, rows: Sequence[np.ndarray]) -> Iterator[Detections]:
        folds = len(self._store)
        pages = [some[some < folds] for some in rows] if len(self._searches) else rows
        for some, page in zip(rows, self._store.columns(pages, COLUMNS_USED), strict=True):
            part, searched = Detections.of(page), some[some >= folds] - folds
            if len(searched):
                part = Detections.joined([part, self._searches.subset(searched)])
                part = part.subset(np.argsort(np.argsort(some >= folds, kind="stable")))
            yield part

    def sifted(
        self, catalogue: Catalogue | None, options: Options, note: Note, *, name_all: bool
    ) -> tuple[Sifting, Names | None]:
        """Without a `catalogue`, the folds keep the names that they were given."""
        store = self._store
        for path in _pasted(store):
            note(f"{path}: its groups collide, as in tables pasted together; they are found anew")
        if catalogue is None:
            _note_catalogues(store, note)
            rows = store.rows_with("known")
            (cells,) = store.columns([rows], ("known", "harmonic", "rfi"))
            names = names_in_table(rows, **cells)
        else:
            names = Names.of_catalogue(catalogue)
        with progress_bar("Sifting", len(self)) as advance:
            sifting = sift_survey(
                self, names, options, name_all=name_all, folds=len(store), advance=advance
            )
        return sifting, names


def _note_catalogues(store: Store, note: Note) -> None:
    if len(found := store.distinct("catalogue")) > 1 and len(store.distinct("version")) == 1:
        listed = " and ".join(f"{path} {name or 'none'}" for name, path in list(found.items())[:2])
        note(f"the catalogues differ ({listed}); give --catalogue to name all folds from one")


def _pasted(store: Store) -> Iterator[str]:
    """The tables in which most groups hold folds that are plainly unrelated."""
    for path, group, period in store.first_groups():
        is_head = starts(group)
        log_ratio = np.log(period / period[is_head][np.cumsum(is_head) - 1])
        ratio = nearest_ratio(log_ratio)
        is_stranger = np.abs(log_ratio - ratios().log[ratio]) > WIDEST_MISS
        is_stranger |= ratios().rarity[ratio] > 2 * LONGEST_MULTIPLE
        collided, shared = (len(np.unique(group[rows])) for rows in (is_stranger, ~is_head))
        if collided > max(shared / 2, 1) or (collided and shared == is_head.sum()):
            yield path
