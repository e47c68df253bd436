"""Which rows of some fold tables list a fold that another row lists better."""

from collections.abc import Iterable

import numpy as np

from psrvet.tables.engine import Engine

_WHERE = "replace(replace(if(path ^@ '/', path, base || '/' || path), '/./', '/'), '//', '/')"
_UP = r"regexp_replace({}, '/[^/]*[^/.][^/]*/\.\./', '/', 'g')"
_PLACE = f"if(contains(path, '../'), {_UP.format(_UP.format(_UP.format(_WHERE)))}, {_WHERE})"
_CLOSE = {"file_period": 1e-5, "file_dm": 1e-3, "mjd": 1e-4, "ra": 1e-4, "dec": 1e-4}
"""How far rounding may move the numbers of a fold that has no fingerprint."""
_ALIKE = "coalesce(a.fingerprint = b.fingerprint, true) AND " + " AND ".join(
    f"coalesce(abs(a.{name} - b.{name}) <= {most}, a.{name} IS NOT DISTINCT FROM b.{name})"
    for name, most in _CLOSE.items()
)
_NAME = "if(score IS NULL, 0::UBIGINT, hash(path, round(score, 3)))"
_FINGERPRINT = "if(fingerprint IS NULL, 0::UBIGINT, hash(fingerprint))"
_RULES = {
    f"hash({_PLACE})": f"a.score IS NULL OR {_ALIKE}",
    _NAME: f"abs(a.score - b.score) <= 1e-6 AND {_ALIKE}",
    _FINGERPRINT: "a.source != b.source",  # Copies of a file that one run scored keep their rows.
}
"""A key or 0, and what else must hold for a row `a` to repeat the best row `b` with its key."""


def repeats(engine: Engine, rounded: list[int], added: Iterable[str]) -> np.ndarray:
    """A fold is known by its fingerprint. Without one it is known by where it is or, after a
    move, by its name, and its numbers must agree. A failure is known only by where it is.

    The better row is that of a table that is not `rounded`, and gets both rows' `added` cells.
    """
    rows = np.empty(0, int)
    if np.diff(np.sort(engine.fetch(_FINGERPRINT)), prepend=np.uint64(0)).all():
        return rows  # Every row has a fingerprint of its own.
    fault = f"4 * (score IS NULL)::INT + 2 * (model IS NULL)::INT + (source IN {rounded})::INT"
    for key, is_same in _RULES.items():
        keys = engine.fetch(key)
        keys[rows] = 0
        if np.diff(np.sort(keys[keys != 0])).all():
            continue
        engine.sql.register("pairs", _with_best_of_key(keys, engine.fetch(f"({fault})::TINYINT")))
        both = "pairs JOIN folds AS a ON a.rowid = later JOIN folds AS b ON b.rowid = better"
        same = f"FROM {both} WHERE {is_same}"
        rows = np.append(rows, engine.sql.execute(f"SELECT later {same}").fetchnumpy()["later"])
        for name in added:
            cells = f"SELECT better, list(a.{name}) AS cells {same} GROUP BY better"
            joined = f"array_to_string(list_sort(list_distinct(list_append(cells, {name}))), '; ')"
            update = f"UPDATE folds SET {name} = {joined} FROM ({cells})"
            engine.change(f"{update} WHERE folds.rowid = better")
    return rows


def _with_best_of_key(keys: np.ndarray, rank: np.ndarray) -> dict[str, np.ndarray]:
    """Each row that is not the first by `rank` of those with its key, and that first."""
    order = np.lexsort((rank, keys))
    keys = keys[order]
    later = np.flatnonzero((keys[1:] == keys[:-1]) & (keys[1:] != 0)) + 1
    return {"later": order[later], "better": order[keys.searchsorted(keys[later])]}
