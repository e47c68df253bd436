"""Any number of tables as one, on disk, to be read a column or a page at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from psrvet.tables.cells import LazyTexts, each_distinct, taken
from psrvet.tables.columns import Type
from psrvet.tables.delimited import column_name, unguarded
from psrvet.tables.engine import Engine
from psrvet.tables.loading import Opened, load, sql_type
from psrvet.tables.places import locations
from psrvet.tables.ranked import Ranked
from psrvet.tables.repeats import repeats
from psrvet.tables.spreadsheets import restore_ratios, widen_errors

ROWS_IN_PAGE = 50_000

_ONE_FOR_EACH_ROW = ("path", "fingerprint")
"""Other columns of text repeat a few values."""
_BLANKS = {"VARCHAR": "''", "BOOLEAN": "false", "DOUBLE": "'nan'"}


class Store:
    """Rows are numbered from 0, in the order of the tables."""

    def __init__(
        self, engine: Engine, files: Sequence[Opened], kind: type[Ranked], *, added: bool = False
    ) -> None:
        self.engine, self.kind, self._sql = engine, kind, engine.sql
        self.paths = [file.table.path for file in files]
        self._folders = [os.path.normpath(Path(path).absolute().parent) for path in self.paths]
        self._types = {name: sql_type(column) for name, column in kind.declared.items()}
        headings = [_added_headings(file, kind) if added else {} for file in files]
        names = dict.fromkeys(heading for of_file in headings for heading in of_file)
        self._added = {heading: f"added{number}" for number, heading in enumerate(names)}
        self._types |= dict.fromkeys(self._added.values(), "VARCHAR")
        columns = ", ".join(f'"{name}" {sql}' for name, sql in self._types.items())
        self._sql.execute(f"CREATE TABLE folds (source INTEGER, {columns})")
        self._is_rounded = []
        for source, file in enumerate(files):
            positions = {self._added[heading]: at for heading, at in headings[source].items()}
            positions |= _own_positions(file, kind)
            load(engine, file, source, positions, self._types, alone=len(files) == 1)
            if issubclass(kind, Ranked):
                self._is_rounded.append(widen_errors(engine, source))
        if issubclass(kind, Ranked):
            restore_ratios(engine)
        self._stored = self._sql.execute("SELECT count(*) FROM folds").fetchall()[0][0]
        self._kept: np.ndarray | None = None

    def __len__(self) -> int:
        return self._stored if self._kept is None else len(self._kept)

    def drop_repeats(self) -> int:
        """Keep each fold once, with what users added to any of its rows. Returns how many went."""
        rows, better = repeats(self.engine, self._folders, self._is_rounded)
        if len(rows):
            self._kept = np.delete(np.arange(self._stored, dtype=np.int32), rows)
            self._sql.register("repeats", {"later": rows, "better": better})
            for name in self._added.values():
                self.engine.change(
                    f"UPDATE folds SET {name} = array_to_string(list_sort(list_distinct("
                    f"list_append(cells, {name}))), '; ') FROM (SELECT better, list({name}) AS "
                    "cells FROM folds JOIN repeats ON rowid = later GROUP BY better) "
                    "WHERE folds.rowid = better"
                )
        return len(rows)

    def column(self, name: str) -> np.ndarray:
        """Of numbers, with NaN for an empty cell."""
        return self._fetch(self._select(name))

    def distinct(self, name: str) -> dict[str, str]:
        """The values in a column of text, each with the first table that has it."""
        query = f"SELECT {self._select(name)}, min(source) FROM folds GROUP BY 1 ORDER BY 2, 1"
        found = self._sql.execute(query).fetchall()
        return {_cleaned(value, name): self.paths[source] for value, source in found}

    def rows_with(self, name: str) -> np.ndarray:
        """Those in which a column is not empty."""
        return np.flatnonzero(self.where(f'"{name}" IS NOT NULL'))

    def where(self, condition: str) -> np.ndarray:
        """Whether each row meets a condition in SQL."""
        return self._fetch(f"coalesce({condition}, false)")

    def first_groups(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each table's name, and the group and period of the rows in its first groups."""
        rows = self._sql.execute(
            'SELECT source, "group", period FROM folds WHERE "group" BETWEEN 1 AND 200 '
            "AND period BETWEEN 1e-9 AND 1e9 ORDER BY 1, 2, snr DESC"
        ).fetchnumpy()
        edges = rows["source"].searchsorted(np.arange(len(self.paths) + 1))
        for path, start, stop in zip(self.paths, edges, edges[1:], strict=False):
            yield path, rows["group"][start:stop], rows["period"][start:stop]

    def best_first(self) -> np.ndarray:
        """The rows by score and then by path, with failures last."""
        score = np.nan_to_num(-self.column("score"), nan=np.inf, copy=False)
        order = np.argsort(score).astype(np.int32)
        score.sort()
        ties = score[1:] == score[:-1]
        ties = np.flatnonzero(np.append(ties, False) | np.append(False, ties))
        with self._numbering(order[ties]):
            by_path = self._sql.execute(
                "SELECT place FROM folds POSITIONAL JOIN places WHERE place >= 0 "
                "ORDER BY score DESC NULLS LAST, path, base, fingerprint, period"
            ).fetchnumpy()["place"]
        order[ties] = order[ties][by_path]
        return order

    def columns(self, pages: Sequence[np.ndarray], names: Sequence[str]) -> Iterator[dict]:
        """These columns for each array of rows in turn. No row may be asked for twice."""
        selected = ", ".join(f'{self._select(name)} AS "{name}"' for name in names)
        arranged = (
            f"SELECT {selected} FROM folds POSITIONAL JOIN places WHERE place >= 0 ORDER BY place"
        )
        if len(pages) == 1:
            with self._numbering(pages[0]):
                page = self._page(arranged)
            yield page
        elif pages:
            with self._numbering(np.concatenate(pages)):
                self._sql.execute(f"CREATE OR REPLACE TABLE arranged AS {arranged}")
            stop = 0
            for rows in pages:
                start, stop = stop, stop + len(rows)
                yield self._page(f"FROM arranged WHERE rowid >= {start} AND rowid < {stop}")
            self._sql.execute("DROP TABLE arranged")

    def pages(self, rows: np.ndarray) -> Iterator[Ranked]:
        """These rows in this order, in one page at least."""
        pages = np.split(rows, range(ROWS_IN_PAGE, len(rows), ROWS_IN_PAGE))
        return map(self._table, self.columns(pages, ("source", *self._types)))

    def whole(self) -> Ranked:
        """Every row, in as little memory as will do."""
        columns: dict[str, Any] = {"source": self.column("source")}
        for name, sql in self._types.items():
            if name in _ONE_FOR_EACH_ROW:
                columns[name] = self.column(name).tolist()
            else:
                columns[name] = self._coded(name) if sql == "VARCHAR" else self.column(name)
        return self._table(columns)

    def _coded(self, name: str) -> LazyTexts:
        text = self._select(name)
        found = self._sql.execute(
            f"SELECT text, hash(text) FROM (SELECT DISTINCT {text} AS text FROM folds) ORDER BY 2"
        ).fetchall()
        texts = [_cleaned(text, name) for text, _ in found]
        if len(texts) == 1:
            return LazyTexts.repeating(texts[0], len(self))
        hashes = np.array([code for _, code in found], np.uint64)
        codes = hashes.searchsorted(self._fetch(f"hash({text})"))
        return LazyTexts.coded(texts, codes.astype(np.min_scalar_type(len(texts))))

    def _table(self, columns: dict[str, Any]) -> Ranked:
        beside = LazyTexts.coded(self._folders, columns.pop("source"))
        for name, column in self.kind.declared.items():
            if column.type == Type.INTEGER and column.blank == 0:
                columns[name] = np.nan_to_num(columns[name]).clip(0, 2**53).astype(np.int64)
        columns["added"] = {heading: columns.pop(name) for heading, name in self._added.items()}
        if (written := columns.get("base")) is not None:
            columns["base"] = LazyTexts(
                len(beside),
                lambda at: [a or b for a, b in zip(taken(written, at), beside[at], strict=True)],
            )
        if issubclass(self.kind, Ranked):
            columns["location"] = locations(columns["path"], columns["base"], beside)
        return self.kind(**columns)

    def _page(self, query: str) -> dict[str, Any]:
        page: dict[str, Any] = self._sql.execute(query).fetchnumpy()
        for name, values in page.items():
            if name in _ONE_FOR_EACH_ROW:
                page[name] = values.tolist()
            elif self._types.get(name) == "VARCHAR":
                page[name] = each_distinct(partial(_cleaned, name=name), values.tolist())
        return page

    def _select(self, name: str) -> str:
        return name if name == "source" else f'coalesce("{name}", {_BLANKS[self._types[name]]})'

    def _fetch(self, expression: str) -> np.ndarray:
        values = self._sql.execute(f"SELECT {expression} AS cell FROM folds").fetchnumpy()["cell"]
        return values if self._kept is None else values[self._kept]

    @contextmanager
    def _numbering(self, rows: np.ndarray) -> Iterator[None]:
        """Beside `folds`, a column `place` with each row's position in `rows`, or -1."""
        place = np.full(self._stored, -1, np.int32)
        stored = rows if self._kept is None else self._kept[rows]
        place[stored] = np.arange(len(rows), dtype=np.int32)
        del rows, stored
        self._sql.register("places", {"place": place})
        yield
        self._sql.unregister("places")


def _own_positions(file: Opened, kind: type[Ranked]) -> dict[str, int]:
    found = {name: at for name in kind.columns if (at := file.table.column(name)) is not None}
    for name in ("period", "dm"):
        # A table without these columns was not refined.
        if name in found and f"file_{name}" in kind.columns:
            found.setdefault(f"file_{name}", found[name])
    return found


def _added_headings(file: Opened, kind: type[Ranked]) -> dict[str, int]:
    """Where the user's own columns are. A nameless first one is the index that pandas saves."""
    found: dict[str, int] = {}
    for at, (heading, name) in enumerate(zip(file.table.header, file.table.names, strict=True)):
        if name not in kind.columns and (at or name not in ("", "unnamed_0")):
            is_usable = heading and heading not in found
            found[unguarded(heading) if is_usable else f"{heading or 'column'}_{at + 1}"] = at
    return found


def _cleaned(text: str, name: str) -> str:
    if name == "frame":
        return column_name(text)
    return unguarded(text if name == "base" else text.strip())
