"""The orders in which the app offers one set of folds: as scored, and as Adapt scored them."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psrvet.catalogue.reading import Catalogue
from psrvet.drawing.facts import printable
from psrvet.errors import TableError
from psrvet.labels.labelling import Labelling
from psrvet.review.queues import Ranking
from psrvet.sifting.naming import Previous, read_previous
from psrvet.sifting.sifted import Sifted
from psrvet.sifting.signals import Options
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import read_ranked

UNSIFTED, AS_SCORED = -1, 0
"""Adapt's results are numbered from 1."""

_ADAPTED = re.compile(r"(.*)\.adapted-([1-9]\d{0,5})")


class Names(NamedTuple):
    """Such as `ranked.adapted-1.csv`, with its model `ranked.adapted-1.psrvet`."""

    folder: Path
    stem: str
    after: int
    """The number of the table under review, if Adapt made that too."""

    @classmethod
    def of(cls, tables: Sequence[str], folder: Path) -> "Names":
        stem = printable(Path(tables[0]).stem) + f"+{len(tables) - 1}" * (len(tables) > 1)
        found = _ADAPTED.fullmatch(stem)
        return cls(folder, found[1], int(found[2])) if found else cls(folder, stem, 0)

    def table(self, number: int) -> Path:
        return self.folder / f"{self.stem}.adapted-{number}.csv"

    def saved(self) -> list[int]:
        names = (_ADAPTED.fullmatch(path.stem) for path in self.folder.glob("*.adapted-*.csv"))
        numbers = (int(name[2]) for name in names if name and name[1] == self.stem)
        return sorted(number for number in numbers if number > self.after)

    def unused(self) -> tuple[Path, Path]:
        """For the next table and its model."""
        tables = map(self.table, count(max([self.after, *self.saved()]) + 1))
        pairs = ((table, table.with_suffix(".psrvet")) for table in tables)
        return next(pair for pair in pairs if not pair[1].exists())


class Rankings:
    """Each is sifted when it is first asked for. All have the same rows, so labels fit them all."""

    def __init__(
        self,
        labelling: Labelling,
        names: Names,
        catalogue: Catalogue | None = None,
        options: Options | None = None,
        previous: Previous = None,
        picked: Sequence[str] = (),
    ) -> None:
        self.names, self.saved = names, names.saved()
        self.catalogue, self.previous = catalogue, read_previous(previous)
        self.ready = {UNSIFTED: Ranking(labelling.table)}
        self.labelling, self._lock = labelling, threading.Lock()
        self._sift = lambda table: Sifted(table, catalogue, options, self.previous, picked)

    def __getitem__(self, number: int) -> Ranking:
        if number not in self.ready:
            table = self._adapted(number) if number else self.labelling.table
            with self._lock:
                if number not in self.ready:
                    sifted = self._sift(table)
                    if number == AS_SCORED:
                        self.labelling.sifted(sifted.folds, sifted.signal_of)
                    self.ready[number] = Ranking(sifted.folds, sifted)
        return self.ready[number]

    def as_scored(self) -> Ranking:
        """Until it has been asked for, a signal's label reaches only the folds that it lists."""
        return self[AS_SCORED]

    def _adapted(self, number: int) -> Ranked:
        own, real = self.as_scored().table, self.labelling.contents.real
        new = read_ranked(path := self.names.table(number))
        row_of = {real(location): row for row, location in enumerate(new.location)}
        by_content = {text: row for row, text in enumerate(new.fingerprint) if text}
        folds = zip(own.location, own.fingerprint, strict=True)
        rows = np.array([row_of.get(real(at), by_content.get(text, -1)) for at, text in folds])
        if len(absent := np.flatnonzero(rows < 0)):
            raise TableError(
                f"{path}: lacks {len(absent):,} of these folds, such as {own.path[absent[0]]}; "
                "adapt again, or review that table by itself"
            )
        kept = ("path", "location", "base", "known", "harmonic")
        return replace(new.take(rows), **{name: getattr(own, name) for name in kept})
