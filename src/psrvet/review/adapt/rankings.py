"""The tables' own ranking, and those that Adapt has saved beside the label database."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psrvet.drawing.facts import printable
from psrvet.errors import TableError
from psrvet.review.queues import Ranking
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import read_ranked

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

    def model(self, number: int) -> Path:
        return self.table(number).with_suffix(".psrvet")

    def saved(self) -> list[int]:
        names = (_ADAPTED.fullmatch(path.stem) for path in self.folder.glob("*.adapted-*.csv"))
        numbers = (int(name[2]) for name in names if name and name[1] == self.stem)
        return sorted(number for number in numbers if number > self.after)

    def unused(self) -> int:
        numbers = count(max([self.after, *self.saved()]) + 1)
        return next(number for number in numbers if not self.model(number).exists())


class Rankings:
    """All have the same rows, so a tab can keep to the one that it shows. The tables' own is 0."""

    def __init__(self, own: Ranking, names: Names) -> None:
        self.names, self.saved = names, names.saved()
        self._read = {0: own}

    def __getitem__(self, number: int) -> Ranking:
        if number not in self._read:
            own = self._read[0]
            table = _in_order_of(own.table, self.names.table(number))
            self._read[number] = own.of(table)
        return self._read[number]


def _in_order_of(own: Ranked, path: Path) -> Ranked:
    new, real = read_ranked(path), cache(os.path.realpath)

    def place(location: str) -> tuple[str, str]:
        folder, name = os.path.split(location)
        return real(folder), name

    row_of = {place(location): row for row, location in enumerate(new.location)}
    by_content = {text: row for row, text in enumerate(new.fingerprint) if text}
    folds = zip(own.location, own.fingerprint, strict=True)
    rows = np.array([row_of.get(place(at), by_content.get(text, -1)) for at, text in folds])
    if len(absent := np.flatnonzero(rows < 0)):
        raise TableError(
            f"{path}: lacks {len(absent):,} of these folds, such as {own.path[absent[0]]}; "
            "adapt again, or review that table by itself"
        )
    kept = ("path", "location", "base", "known", "harmonic")
    return replace(new.take(rows), **{name: getattr(own, name) for name in kept})
