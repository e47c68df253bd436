"""Tables on disk as a survey, with what a search saw beside the folds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from psrvet.candidate import BARYCENTRIC
from psrvet.catalogue.reading import Catalogue
from psrvet.output import PathLike
from psrvet.physics.sky import has_position
from psrvet.progress import progress_bar
from psrvet.sifting.arrays import starts
from psrvet.sifting.detections import COLUMNS_USED, Detections
from psrvet.sifting.known import Names
from psrvet.sifting.odds import WIDEST_MISS
from psrvet.sifting.ratios import LONGEST_MULTIPLE, nearest_ratio, ratios
from psrvet.sifting.signals import Options, Sifting, Survey, sift_survey
from psrvet.tables.on_disk import Store
from psrvet.tables.picked import SEARCHED, Searched
from psrvet.tables.store import Note, read_as


def sift_store(
    store: Store,
    catalogue: Catalogue | None,
    options: Options,
    note: Note,
    *,
    picked: Sequence[PathLike] = (),
    name_all: bool = False,
) -> tuple[Sifting, Names | None]:
    """Without a `catalogue`, the folds keep their names. `picked` are folders of `psrvet pick`."""
    for path in _pasted(store):
        note(f"{path}: its groups collide, as in tables pasted together; they are found anew")
    if catalogue is None:
        _note_catalogues(store, note)
        rows = np.flatnonzero(store.where("known IS NOT NULL"))
        (cells,) = store.columns([rows], ("known", "harmonic", "rfi"))
        names = Names.of_table(rows, **cells)
    else:
        names = Names.of_catalogue(catalogue)
    tables = (read_as(Searched, Path(folder, SEARCHED)) for folder in picked)
    searched = Detections.joined([Detections.of(vars(table), searched=True) for table in tables])
    # A search and its folds may label one beam differently, and only a fold earns a row.
    beam = np.where(has_position(searched.ra, searched.dec), np.nan, searched.beam)
    searched = replace(searched, beam=beam, unusual=np.zeros(1))

    def column(name: str) -> np.ndarray:
        if name == "barycentric":
            values = store.where(f"frame = '{BARYCENTRIC}'").astype(np.float32)
        else:
            values = store.column(name)
        return np.append(values, getattr(searched, name)) if len(searched) else values

    def parts(rows: Sequence[np.ndarray]) -> Iterator[Detections]:
        pages = [some[some < len(store)] for some in rows] if len(searched) else rows
        with progress_bar("Sifting", len(store)) as advance:
            for some, page in zip(rows, store.columns(pages, COLUMNS_USED), strict=True):
                part, is_searched = Detections.of(page), some >= len(store)
                advance(len(part))
                if is_searched.any():
                    context = searched.subset(some[is_searched] - len(store))
                    part = Detections.joined([part, context])
                    part = part.subset(np.argsort(np.argsort(is_searched, kind="stable")))
                yield part

    return sift_survey(Survey(column, parts, len(store)), names, options, name_all=name_all), names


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
