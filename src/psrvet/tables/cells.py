"""Whole columns of a table at once: their text, and the rounding that the text implies."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from psrvet.tables.delimited import as_path

_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def taken(column: Any, rows: np.ndarray | slice) -> Any:
    if isinstance(column, np.ndarray) or isinstance(rows, slice):
        return column[rows]
    return [column[row] for row in rows.tolist()]


def each_distinct(change: Callable[[Any], str], cells: Sequence[Any]) -> list[str]:
    """`change` is called once for each value, and equal cells share one string."""
    changed = {cell: change(cell) for cell in set(cells)}
    return list(map(changed.__getitem__, cells))


def number_cells(values: np.ndarray, spec: str) -> list[str]:
    """By a `spec` such as `.2f` or `.7g`. NaN is an empty cell."""
    distinct, which = np.unique(values, return_inverse=True)
    texts = (f"%{spec}\n" * len(distinct) % tuple(distinct.tolist())).replace("nan", "")
    return np.array(texts.split("\n"), object)[which].tolist()


@np.errstate(all="ignore")
def rounded(values: np.ndarray, spec: str) -> np.ndarray:
    """As they are read back from those cells. What is not finite becomes NaN."""
    decimals: Any = int(spec[1:-1])
    if spec.endswith("g"):
        decimals -= 1 + np.floor(np.log10(np.abs(values) + (values == 0)))
    scale = 10.0 ** np.minimum(decimals, 300)
    return np.where(np.isfinite(values), np.rint(values * scale) / scale + 0.0, np.nan)


def path_cell(path: str) -> str:
    return valid_text(as_path(path))


def quoted(cells: list[str]) -> list[str]:
    if not _NEEDS_QUOTES.search("".join(cells)):
        return cells
    return ['"' + c.replace('"', '""') + '"' if _NEEDS_QUOTES.search(c) else c for c in cells]


def csv_line(cells: Iterable[str]) -> str:
    return ",".join(quoted(list(cells))) + "\n"


def valid_text(text: str) -> str:
    """Bytes of a file name that are not UTF-8 are spelled `\\xe9`, so that the table is."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
