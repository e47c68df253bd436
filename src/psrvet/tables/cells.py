"""Whole columns of a table at once: their text, and the rounding that the text implies."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

import numpy as np

from psrvet.tables.delimited import as_path, as_text

_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_HEXADECIMAL = re.compile(r"[0-9a-f]*")
_EXACT_POWER = 22
_ROWS_AT_ONCE = 10_000


class LazyTexts(Sequence[str]):
    """Reads like a list, but makes its strings when asked: a million would take 100 MB."""

    def __init__(self, length: int, cells: Callable[[np.ndarray], list[str]]) -> None:
        self._rows, self._cells = range(length), cells

    @classmethod
    def coded(cls, texts: Sequence[str], codes: np.ndarray) -> "LazyTexts":
        choices = np.array(texts, object)
        return cls(len(codes), lambda rows: choices[codes[rows]].tolist())

    @classmethod
    def repeating(cls, text: str, length: int) -> "LazyTexts":
        return cls(length, lambda rows: [text] * len(rows))

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, rows: int) -> str: ...
    @overload
    def __getitem__(self, rows: slice | np.ndarray) -> list[str]: ...
    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, np.ndarray):
            return self._cells(rows)
        if isinstance(rows, slice):
            return self._cells(np.arange(*rows.indices(len(self))))
        return self._cells(np.array([self._rows[rows]]))[0]

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[start : start + _ROWS_AT_ONCE]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | LazyTexts) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return repr(self[:10]).replace("]", ", ...]" if len(self) > 10 else "]")


def taken(column: Any, rows: np.ndarray | slice) -> Any:
    if isinstance(column, list) and not isinstance(rows, slice):
        return [column[row] for row in rows.tolist()]
    return column[rows]


def each_distinct(change: Callable[[Any], str], cells: Sequence[Any]) -> list[str]:
    """`change` is called once for each value, and equal cells share one string."""
    changed = {cell: change(cell) for cell in set(cells)}
    return list(map(changed.__getitem__, cells))


def rounded(values: np.ndarray, spec: str) -> np.ndarray:
    """Values that `spec`, such as `.2f` or `.7g`, writes without loss."""
    digits = int(spec[1:-1])
    with np.errstate(all="ignore"):
        decimals: Any = digits
        if spec[-1] == "g":
            decimals = digits - 1 - np.floor(np.log10(np.abs(values) + (values == 0)))
        # Only a quotient of two exact numbers is the double that its decimal text is read as.
        scale = 10.0 ** np.arange(_EXACT_POWER + 1)
        scale = scale[np.clip(np.nan_to_num(decimals), 0, _EXACT_POWER).astype(int)]
        result = np.rint(values * scale) / scale + 0.0
        odd = (decimals < 0) | (decimals > _EXACT_POWER) | (np.abs(values * scale) > 1e15)
    odd = np.flatnonzero(odd & np.isfinite(values))
    result[odd] = [float(format(value, spec)) for value in values[odd].tolist()]
    return np.where(np.isfinite(result), result, np.nan)


def number_cells(values: np.ndarray, spec: str) -> list[str]:
    """NaN is an empty cell."""
    distinct, which = np.unique(values, return_inverse=True)
    texts = (f"%{spec}\n" * len(distinct) % tuple(distinct.tolist())).replace("nan", "")
    return np.array(texts.split("\n"), object)[which].tolist()


def text_cells(texts: Sequence[str]) -> list[str]:
    """Text that stays text in a spreadsheet."""
    if _HEXADECIMAL.fullmatch("".join(texts)):
        return list(texts)
    return each_distinct(lambda text: as_text(valid_text(text)), texts)


def path_cell(path: str) -> str:
    return valid_text(as_path(path))


def quoted(cells: list[str]) -> list[str]:
    if not _NEEDS_QUOTES.search("".join(cells)):
        return cells
    return each_distinct(
        lambda text: '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text,
        cells,
    )


def csv_line(cells: list[str]) -> str:
    return ",".join(quoted(cells)) + "\n"


def valid_text(text: str) -> str:
    """Bytes of a file name that are not UTF-8 are spelled `\\xe9`, so that the table is."""
    if text.isascii():
        return text
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
