"""Which rows of some fold tables list a fold that another row lists better."""

from collections.abc import Callable

import numpy as np

from psrvet.tables.cells import valid_text
from psrvet.tables.engine import Engine, literal

_WHERE = r"""replace(replace(CASE WHEN starts_with(path, '/') THEN path
    ELSE coalesce(base, {folders}[source + 1]) || '/' || path END, '/./', '/'), '//', '/')"""
_UP = r"regexp_replace({}, '/[^/]*[^/.][^/]*/\.\./', '/', 'g')"
_ALL_UP = _UP.format(_UP.format(_UP.format(_WHERE)))
_FILE = f"hash(CASE WHEN contains(path, '../') THEN {_ALL_UP} ELSE {_WHERE} END)"
_FINGERPRINT = "if(fingerprint IS NULL, 0::UBIGINT, hash(fingerprint))"
_NAME = "if(score IS NULL, 0::UBIGINT, hash(path, round(score, 3)))"
_CLOSE = {"file_period": 1e-5, "file_dm": 1e-3, "mjd": 1e-4, "ra": 1e-4, "dec": 1e-4}
"""How far rounding may move the numbers of a fold that has no fingerprint."""

Pairs = tuple[np.ndarray, np.ndarray]
"""Rows, and the better row that each may repeat."""


def repeats(engine: Engine, folders: list[str], is_rounded: list[bool]) -> Pairs:
    """A fold is known by its fingerprint. Without one it is known by where it is or, after a
    move, by its name, and its numbers must agree. A failure is known only by where it is."""

    def fetch(expression: str) -> np.ndarray:
        return engine.sql.execute(f"SELECT {expression} AS cell FROM folds").fetchnumpy()["cell"]

    def agree(pairs: Pairs, name: str, within: float) -> np.ndarray:
        values = fetch(f"coalesce({name}, 'nan')")
        return np.isclose(values[pairs[0]], values[pairs[1]], 0, within, equal_nan=True)

    def same_content(pairs: Pairs) -> np.ndarray:
        marks = fetch(_FINGERPRINT)[np.array(pairs)]
        differ = marks.all(axis=0) & (marks[0] != marks[1])
        return ~differ & np.all([agree(pairs, *close) for close in _CLOSE.items()], axis=0)

    def same_place(pairs: Pairs) -> np.ndarray:
        return fetch("score IS NULL")[pairs[0]] | same_content(pairs)

    def same_name(pairs: Pairs) -> np.ndarray:
        return agree(pairs, "score", 1e-6) & same_content(pairs)

    def in_other_table(pairs: Pairs) -> np.ndarray:
        """Copies of a file that one run scored keep their rows."""
        return ~agree(pairs, "source", 0)

    of_tables = ", ".join(literal(valid_text(folder)) for folder in folders)
    tests: dict[str, Callable[[Pairs], np.ndarray]] = {
        _FILE.format(folders=f"[{of_tables}]"): same_place,
        _NAME: same_name,
        _FINGERPRINT: in_other_table,
    }
    worth = f"4 * (score IS NULL)::INT + 2 * (model IS NULL)::INT + {is_rounded}[source + 1]::INT"
    rows = better = np.empty(0, int)
    if np.diff(np.sort(fetch(_FINGERPRINT)), prepend=np.uint64(0)).all():
        return rows, better  # Every row has a fingerprint of its own.
    for key, is_same in tests.items():
        keys = fetch(key)
        keys[rows] = 0
        ordered = np.sort(keys[keys != 0])
        if (ordered[1:] == ordered[:-1]).any():
            pairs = _with_best_of_key(keys, fetch(worth))
            later, best = np.array(pairs)[:, is_same(pairs)]
            # A row that was the better one may now have a better one still.
            successor = np.arange(len(keys))
            successor[later] = best
            rows, better = np.append(rows, later), np.append(successor[better], best)
    return rows, better


def _with_best_of_key(keys: np.ndarray, rank: np.ndarray) -> Pairs:
    """Each row that is not the first by `rank` of those with its key. A key of 0 is none."""
    order = np.lexsort((rank, keys))
    keys = keys[order]
    later = np.flatnonzero((keys[1:] == keys[:-1]) & (keys[1:] != 0)) + 1
    return order[later], order[keys.searchsorted(keys[later])]
