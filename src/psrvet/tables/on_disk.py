"""Any number of tables as one, on disk, to be read a column or a page at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from psrvet.formats.delimited import unguarded
from psrvet.tables.columns import ADDED
from psrvet.tables.engine import Engine
from psrvet.tables.loading import Opened, load
from psrvet.tables.places import Locations
from psrvet.tables.ranked import Ranked
from psrvet.tables.repeats import repeats
from psrvet.tables.spreadsheets import restore_ratios, widen_errors

ROWS_IN_PAGE = 50_000


class Store:
    """Rows are numbered from 0, in the order of the tables."""

    def __init__(
        self, engine: Engine, files: list[Opened], kind: type[Ranked], *, added: bool = False
    ) -> None:
        self.engine, self.kind, self._sql = engine, kind, engine.sql
        self.paths = [file.table.path for file in files]
        self._folders = np.array([file.folder for file in files], object)
        self._added = load(engine, files, kind, added)
        self._columns = kind.declared | dict.fromkeys(self._added.values(), ADDED)
        # Most columns of text repeat a few values, which are fetched once and then by their hashes.
        self._hashed = {n for n, c in self._columns.items() if c.is_text} - {"path", "fingerprint"}
        self._texts = cache(self._distinct_texts)
        if issubclass(kind, Ranked):
            self._rounded = widen_errors(engine)
            restore_ratios(engine)
        self._stored = self._sql.execute("SELECT count(*) FROM folds").fetchall()[0][0]
        self._dropped = np.empty(0, int)

    def __len__(self) -> int:
        return self._stored - len(self._dropped)

    def drop_repeats(self) -> int:
        """Keep each fold once, with what users added to any of its rows. Returns how many went."""
        self._dropped = np.sort(repeats(self.engine, self._rounded, self._added.values()))
        return len(self._dropped)

    def column(self, name: str) -> Any:
        """An array of numbers, with NaN for an empty cell, or a list of texts."""
        if name in self._hashed and len(texts := self.distinct(name)) == 1:
            return list(texts) * len(self)
        return self._decoded(name, self._fetch(self._coded(name)))

    def where(self, condition: str) -> np.ndarray:
        """Whether each row meets a condition in SQL, in which an empty cell is NULL."""
        return self._fetch(f"coalesce({condition}, false)")

    def distinct(self, name: str) -> dict[str, str]:
        """The values in a column of text, each with the first table that has it."""
        _, texts, sources = self._texts(name)
        return {text: self.paths[at] for at, text in sorted(zip(sources, texts, strict=True))}

    def best_first(self) -> np.ndarray:
        """The rows by score and then by path, with failures last."""
        order = "score DESC NULLS LAST, path, base, fingerprint, period"
        with self._placed(np.arange(len(self), dtype=np.int32)) as rows:
            return self._sql.execute(f"SELECT place {rows} ORDER BY {order}").fetchnumpy()["place"]

    def columns(self, pages: Sequence[np.ndarray], names: Sequence[str]) -> Iterator[dict]:
        """These columns for each array of rows in turn. No row may be asked for twice."""
        # Tables come night by night, so each page often lies in a narrow range of rows.
        spanned = sum(int(np.ptp(rows)) for rows in pages if len(rows))
        if len(pages) < 2 or (spanned < 4 * len(self) and not self.engine.parquet):
            yield from (self._taken(rows, names) for rows in pages)
            return
        with self._placed(np.concatenate(pages)) as rows:
            arranged = f"{self._selection(names)} {rows} ORDER BY place"
            self._sql.execute(f"CREATE OR REPLACE TABLE arranged AS {arranged}")
        for stop, page in zip(np.cumsum(list(map(len, pages))), pages, strict=True):
            yield self._page(f"FROM arranged WHERE rowid >= {stop - len(page)} AND rowid < {stop}")
        self._sql.execute("DROP TABLE arranged")

    def pages(self, rows: np.ndarray) -> Iterator[Ranked]:
        """These rows in this order, in one page at least."""
        pages = np.split(rows, range(ROWS_IN_PAGE, len(rows), ROWS_IN_PAGE))
        return map(self._table, self.columns(pages, ("source", *self._columns)))

    def take(self, rows: np.ndarray) -> Ranked:
        """These rows in this order. A few are fetched without a pass over the others."""
        return self._table(self._taken(rows, ("source", *self._columns)))

    def whole(self) -> Ranked:
        return self._table({name: self.column(name) for name in ("source", *self._columns)})

    def _taken(self, rows: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
        self._sql.register("wanted", {"stored": self._rowids(rows), "place": np.arange(len(rows))})
        wanted = "FROM folds JOIN wanted ON rowid = stored ORDER BY place"
        return self._page(f"{self._selection(names)} {wanted}")

    @contextmanager
    def _placed(self, rows: np.ndarray) -> Iterator[str]:
        """These rows, in SQL, with the `place` of each among them. It needs no index in memory."""
        place = np.full(self._stored, -1, np.int32)
        place[self._rowids(rows)] = np.arange(len(rows), dtype=np.int32)
        self._sql.register("places", {"place": place})
        yield "FROM folds POSITIONAL JOIN places WHERE place >= 0"
        self._sql.unregister("places")

    def _rowids(self, rows: np.ndarray) -> np.ndarray:
        kept_before = self._dropped - np.arange(len(self._dropped))
        return rows + kept_before.searchsorted(rows, "right") if len(kept_before) else rows

    def _fetch(self, expression: str) -> np.ndarray:
        values = self.engine.fetch(expression)
        return np.delete(values, self._dropped) if len(self._dropped) else values

    def _selection(self, names: Sequence[str]) -> str:
        return "SELECT " + ", ".join(f'{self._coded(name)} AS "{name}"' for name in names)

    def _page(self, query: str) -> dict[str, Any]:
        page = self._sql.execute(query).fetchnumpy()
        return {name: self._decoded(name, values) for name, values in page.items()}

    def _coded(self, name: str) -> str:
        if name in self._hashed:
            return f'hash("{name}")'
        return name if name == "source" else f"coalesce(\"{name}\", '{self._columns[name].blank}')"

    def _decoded(self, name: str, values: np.ndarray) -> Any:
        if name in self._hashed:
            hashes, texts, _ = self._texts(name)
            values = texts[hashes.searchsorted(values)]
        return values.tolist() if values.dtype == object else values

    def _distinct_texts(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the order of their hashes, and with the first table that has each."""
        found = f'SELECT "{name}" AS text, min(source) AS first FROM folds GROUP BY 1'
        query = f"SELECT hash(text), coalesce(text, ''), first FROM ({found}) ORDER BY 1"
        hashes, texts, sources = self._sql.execute(query).fetchnumpy().values()
        cleaned = [unguarded(text if name == "base" else text.strip()) for text in texts]
        return hashes, np.array(cleaned, object), sources

    def _table(self, columns: dict[str, Any]) -> Ranked:
        folders = self._folders[columns.pop("source")]
        columns["added"] = {heading: columns.pop(name) for heading, name in self._added.items()}
        if issubclass(self.kind, Ranked):
            columns["location"] = Locations(columns["path"], columns["base"], folders)
        return self.kind(**columns)
