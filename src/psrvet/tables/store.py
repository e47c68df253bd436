"""Any number of fold tables as one, on disk, to be read a column or a page at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from psrvet.output import PathLike
from psrvet.tables.cells import LazyTexts, each_distinct, taken, valid_text
from psrvet.tables.delimited import unguarded
from psrvet.tables.engine import Engine, running
from psrvet.tables.loading import CREATE_FOLDS, FLAGS, load
from psrvet.tables.places import locations
from psrvet.tables.ranked import COLUMNS, Ranked

ROWS_IN_PAGE = 50_000

TEXTS = [name for name in COLUMNS[1:] if Ranked.columns[name].is_text]
_LISTS = ("path", "error", "known", "harmonic")
_WHERE = r"""replace(replace(CASE WHEN starts_with(path, '/') THEN path
    ELSE coalesce(base, $folders[source + 1]) || '/' || path END, '/./', '/'), '//', '/')"""
_UP = r"regexp_replace({}, '/[^/]*[^/.][^/]*/\.\./', '/', 'g')"
_ALL_UP = _UP.format(_UP.format(_UP.format(_WHERE)))
_FILE = f"CASE WHEN contains(path, '../') THEN {_ALL_UP} ELSE {_WHERE} END"
_CONTENT = "file_period, file_dm, mjd, ra, dec"


def read_ranked(path: PathLike) -> Ranked:
    """Read a CSV or Parquet table in its own order. Only `path` and `score` must be there."""
    with open_tables([path], as_one_run=False) as store:
        return store.whole()


@contextmanager
def open_tables(paths: Sequence[PathLike], *, as_one_run: bool = True) -> Iterator["Store"]:
    """With `as_one_run`, a file that is listed twice counts once."""
    size = 0
    for path in paths:
        with suppress(OSError, ValueError):
            size += os.path.getsize(path)
    with running(size) as engine:
        yield Store(engine, [os.fspath(path) for path in paths], as_one_run)


class Store:
    """Rows are numbered from 0, in the order of the tables."""

    def __init__(self, engine: Engine, paths: list[str], as_one_run: bool) -> None:
        self.engine, self.paths, self._sql = engine, paths, engine.sql
        self._folders = [os.path.dirname(os.path.abspath(path)) for path in paths]
        self._sql.execute(CREATE_FOLDS)
        for source, path in enumerate(paths):
            load(engine, path, source)
        self._stored = self._sql.execute("SELECT count(*) FROM folds").fetchall()[0][0]
        self._kept: np.ndarray | None = None
        if as_one_run:
            self._drop_repeats()

    def __len__(self) -> int:
        return self._stored if self._kept is None else len(self._kept)

    @property
    def repeats(self) -> int:
        return self._stored - len(self)

    def column(self, name: str) -> np.ndarray:
        """Of numbers, with NaN for an empty cell."""
        return self._fetch(_select(name))

    def distinct(self, name: str) -> dict[str, str]:
        """The values in a column of text, each with the first table that has it."""
        query = f"SELECT {_select(name)}, min(source) FROM folds GROUP BY 1 ORDER BY 2, 1"
        found = self._sql.execute(query).fetchall()
        return {_cleaned(value): self.paths[source] for value, source in found}

    def rows_with(self, name: str) -> np.ndarray:
        """Those in which a column is not empty."""
        return np.flatnonzero(self._fetch(f'"{name}" IS NOT NULL'))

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
        selected = ", ".join(f'{_select(name)} AS "{name}"' for name in names)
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
        return map(self._ranked, self.columns(pages, ("source", *COLUMNS)))

    def whole(self) -> Ranked:
        """Every row, in as little memory as will do."""
        columns: dict[str, Any] = {}
        for name in ("source", *COLUMNS):
            if name != "path" and name not in TEXTS:
                columns[name] = self.column(name)
            elif name == "fingerprint":
                columns[name] = LazyTexts.of_bytes(np.concatenate(list(self._fingerprints())))
            elif name == "path":
                columns[name] = [path for page in self._in_pages(name) for path in page.tolist()]
            else:
                columns[name] = self._coded(name)
        return self._ranked(columns)

    def _fingerprints(self) -> Iterator[np.ndarray]:
        for page in self._in_pages("fingerprint"):
            yield np.array([text.strip().encode() for text in page.tolist()], bytes)

    def _coded(self, name: str) -> Sequence[str]:
        query = f"SELECT DISTINCT {_select(name)} AS text, hash(text) FROM folds ORDER BY 2"
        found = self._sql.execute(query).fetchall()
        texts = [_cleaned(text, name) for text, _ in found]
        if len(texts) == 1:
            cells = LazyTexts.repeating(texts[0], len(self))
        else:
            hashes = np.array([code for _, code in found], np.uint64)
            codes = hashes.searchsorted(self._fetch(f"hash({_select(name)})"))
            cells = LazyTexts.coded(texts, codes.astype(np.min_scalar_type(len(texts))))
        return list(cells) if name in _LISTS else cells

    def _in_pages(self, name: str) -> Iterator[np.ndarray]:
        """The engine would hold the whole of a result beside the strings made of it."""
        last = self._sql.execute("SELECT coalesce(max(rowid), 0) FROM folds").fetchall()[0][0]
        done = 0
        for start in range(0, last + 1, 4 * ROWS_IN_PAGE):
            rows = f"rowid >= {start} AND rowid < {start + 4 * ROWS_IN_PAGE}"
            query = f"SELECT {_select(name)} AS cell FROM folds WHERE {rows}"
            page = self._sql.execute(query).fetchnumpy()["cell"]
            first, done = done, done + len(page)
            if self._kept is not None:
                page = page[self._kept[slice(*self._kept.searchsorted([first, done]))] - first]
            yield page

    def _ranked(self, columns: dict[str, Any]) -> Ranked:
        source = columns.pop("source")
        beside, written = LazyTexts.coded(self._folders, source), columns["base"]
        columns["base"] = base = LazyTexts(
            len(source),
            lambda rows: [a or b for a, b in zip(taken(written, rows), beside[rows], strict=True)],
        )
        columns["group"] = np.nan_to_num(columns["group"]).clip(0, 2**53).astype(np.int64)
        return Ranked(location=locations(columns["path"], base, beside), **columns)

    def _page(self, query: str) -> dict[str, Any]:
        page: dict[str, Any] = self._sql.execute(query).fetchnumpy()
        for name, values in page.items():
            if name in ("path", "fingerprint"):
                page[name] = values.tolist()
            elif name in TEXTS:
                page[name] = each_distinct(partial(_cleaned, name=name), values.tolist())
        return page

    def _fetch(self, expression: str, **parameters: Any) -> np.ndarray:
        query = f"SELECT {expression} AS cell FROM folds"
        values = self._sql.execute(query, parameters or None).fetchnumpy()["cell"]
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

    def _drop_repeats(self) -> None:
        """A file is known by where it is, or after a move by its name and content."""
        folders = [valid_text(folder) for folder in self._folders]
        period = self.column("file_period")
        keep = np.ones(len(self), bool)
        for key in (
            self._fetch(f"hash({_FILE}, {_CONTENT})", folders=folders),
            self._fetch(f"hash(path, {_CONTENT}, coalesce(fingerprint, score::VARCHAR, error))"),
        ):
            ordered = np.sort(key)
            if (ordered[1:] == ordered[:-1]).any():
                order = np.lexsort((self._fetch("model IS NULL"), ~keep, key))
                same = (np.diff(key[order]) == 0) & ~(np.abs(np.diff(period[order])) > 0)
                keep[order[1:][same]] = False
        failed = np.isnan(self.column("score"))
        if failed.any():
            file = self._fetch(f"hash({_FILE})", folders=folders)
            file = file.view(np.int64)  # numpy 2.0's `isin` overflows on unsigned hashes.
            keep[failed] &= ~np.isin(file[failed], file[~failed & np.isin(file, file[failed])])
        if not keep.all():
            self._kept = np.flatnonzero(keep).astype(np.int32)


def _select(name: str) -> str:
    if name == "source":
        return name
    blank = "''" if name == "path" or name in TEXTS else "false" if name in FLAGS else "'nan'"
    return f'coalesce("{name}", {blank})'


def _cleaned(text: str, name: str = "") -> str:
    return unguarded(text if name == "base" else text.strip())
