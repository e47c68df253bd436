"""As much of the FITS container as PSRFITS needs: header cards and binary tables, not copied.

Importing astropy takes longer than scoring a thousand archives.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from psrvet.formats.checks import Buffer, Refusal, c_string, check_length

_KEYWORD = 8
_CARD = 80
_BLOCK = 2880
_MAX_HEADER_BYTES = 100 * _BLOCK
_MAX_UNITS = 1000
_MAX_TEXT_BYTES = 1 << 24
_COLUMN_KEYWORDS = ("TTYPE", "TFORM", "TSCAL", "TZERO")
_QUOTED = re.compile(r" *'((?:[^']|'')*)")
_FORM = re.compile(r"(\d*)([A-Z])")
_NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_BITS = {"X": 1, "A": 8, "L": 8, "B": 8, "I": 16, "J": 32, "K": 64, "E": 32, "D": 64, "C": 64,
         "M": 128, "P": 64, "Q": 128}  # fmt: skip


class _Column(NamedTuple):
    offset: int
    repeat: int
    letter: str
    scale: float
    zero: float


class _Header:
    """Cards, which are parsed only when asked for."""

    def __init__(self, cards: bytes) -> None:
        self._cards = cards
        keywords = np.ndarray(len(cards) // _CARD, f"S{_KEYWORD}", cards, strides=_CARD)
        self._places, self._column_places = _places(keywords.tobytes())

    def text(self, keyword: str) -> str:
        """A card's value without its quotes or comment; empty if there is no such card."""
        at = self._places.get(keyword)
        return "" if at is None else _value(self._cards[at : at + _CARD])

    def number(self, keyword: str) -> float | None:
        """None for a card that is absent or unset (`*`)."""
        return fortran_number(self.text(keyword))

    def count(self, keyword: str, default: int | None = None) -> int:
        number = self.number(keyword)
        number = default if number is None else number
        if number is None or number < 0 or number % 1:
            raise Refusal(f"damaged: the FITS keyword {keyword} is missing or not a count")
        return int(number)

    @cached_property
    def data_bytes(self) -> int:
        axes = [self.count(f"NAXIS{axis + 1}") for axis in range(self.count("NAXIS"))]
        values = math.prod(axes) + self.count("PCOUNT", 0) if axes else 0
        if values > 1 << 62:
            raise Refusal("damaged: a FITS header gives an impossible size")
        return values * int(abs(self.number("BITPIX") or 8)) // 8

    @cached_property
    def layout(self) -> tuple[dict[str, _Column], int]:
        return _layout(tuple([self._cards[at : at + _CARD] for at in self._column_places]))


_header = lru_cache(maxsize=32)(_Header)  # Most headers are the same in all of a beam's folds.


class Unit:
    """A header and its data."""

    def __init__(self, data: Buffer, start: int) -> None:
        end = _find_end(data, start)
        if end < 0 and len(data) >= start + _MAX_HEADER_BYTES:
            raise Refusal("damaged: a FITS header has no END")
        self._body = _padded((len(data) if end < 0 else end) + 1)
        check_length(data, self._body)
        self._data, self._header = data, _header(bytes(data[start:end]))
        self.text, self.number = self._header.text, self._header.number
        self.count = self._header.count

    @cached_property
    def nrow(self) -> int:
        return self.count("NAXIS2")

    @property
    def end(self) -> int:
        """Where the next unit starts."""
        check_length(self._data, self._body + self._header.data_bytes)
        return self._body + _padded(self._header.data_bytes)

    def has_column(self, name: str) -> bool:
        return name in self._columns

    def repeat(self, name: str) -> int:
        """How many numbers a column holds in each row."""
        column = self._column(name)
        if column.letter not in _NUMBER_TYPES or column.repeat == 0:
            raise Refusal(f"damaged: the column {name} holds no numbers")
        return column.repeat

    def stored(self, name: str) -> tuple[np.ndarray, float]:
        """A numeric column as it lies in the file, rows x values, and its TSCAL."""
        repeat, column = self.repeat(name), self._columns[name]
        return self._view(column.offset, repeat, _NUMBER_TYPES[column.letter]), column.scale

    def numbers(self, name: str, per_row: int | None = 1) -> np.ndarray:
        """A column's physical values, rows x `per_row` (None for however many it has)."""
        stored, scale = self.stored(name)
        if per_row not in (None, stored.shape[1]):
            raise Refusal(f"damaged: {name} has {stored.shape[1]:,} values a row, not {per_row:,}")
        values, zero = stored.astype(np.float64), self._columns[name].zero
        return values if scale == 1 and zero == 0 else values * scale + zero

    def lines(self, name: str = "") -> list[str]:
        """The rows of a column of text, by default the first."""
        column = self._column(name or next(iter(self._columns), "of text"))
        if column.letter != "A" or not 0 < column.repeat * self.nrow <= _MAX_TEXT_BYTES:
            raise Refusal(f"damaged: {self.text('EXTNAME')} is not a short table of text")
        rows = self._view(column.offset, 1, f"S{column.repeat}")[:, 0].tolist()
        return [c_string(row) for row in rows]

    def _column(self, name: str) -> _Column:
        if name not in self._columns:
            raise Refusal(f"damaged: the table {self.text('EXTNAME')} has no column {name}")
        return self._columns[name]

    def _view(self, offset: int, repeat: int, dtype: str) -> np.ndarray:
        strides = (self._row_bytes, np.dtype(dtype).itemsize)
        return np.ndarray((self.nrow, repeat), dtype, self._data, self._body + offset, strides)

    @cached_property
    def _row_bytes(self) -> int:
        row_bytes = self.count("NAXIS1")
        check_length(self._data, self._body + row_bytes * self.nrow)
        return row_bytes

    @cached_property
    def _columns(self) -> dict[str, _Column]:
        columns, width = self._header.layout
        if width != self._row_bytes:
            raise Refusal(f"damaged: the columns of {self.text('EXTNAME')} do not fill its rows")
        return columns


def units(data: Buffer) -> Iterator[Unit]:
    """The primary unit, then each extension."""
    start = 0
    for _ in range(_MAX_UNITS):
        unit = Unit(data, start)
        yield unit
        start = unit.end
        if data[start : start + 8] != b"XTENSION":
            return
    raise Refusal(f"past the limit of {_MAX_UNITS:,} FITS extensions")


@lru_cache(maxsize=1024)
def fortran_number(text: str) -> float | None:
    """A finite number whose exponent may be written with D, or None."""
    try:
        number = float(text.upper().replace("D", "E"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _padded(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _find_end(data: Buffer, start: int) -> int:
    at = data.find(b"END", start, start + _MAX_HEADER_BYTES)
    while at > 0 and (at % _CARD or data[at : at + _KEYWORD] != b"END     "):
        at = data.find(b"END", at - at % _CARD + _CARD, start + _MAX_HEADER_BYTES)
    return at


@lru_cache(maxsize=32)
def _places(keywords: bytes) -> tuple[dict[str, int], list[int]]:
    """Where each keyword's first card starts, and where those do that describe columns."""
    cards = reversed(list(enumerate(np.frombuffer(keywords, f"S{_KEYWORD}").tolist())))
    places = {keyword.decode("latin-1").rstrip(): card * _CARD for card, keyword in cards}
    return places, [at for keyword, at in places.items() if keyword[:5] in _COLUMN_KEYWORDS]


@lru_cache(maxsize=1024)
def _value(card: bytes) -> str:
    text = card[_KEYWORD + 1 :].decode("latin-1")
    if quoted := _QUOTED.match(text):
        return quoted[1].replace("''", "'").strip()
    return text.partition("/")[0].strip()


@lru_cache(maxsize=32)
def _layout(cards: tuple[bytes, ...]) -> tuple[dict[str, _Column], int]:
    """A table's columns by name, and the bytes in a row. One pipeline's files all share them."""
    values = {card[:_KEYWORD].decode("latin-1").rstrip(): _value(card) for card in cards}
    columns, offset, index = {}, 0, 1
    while (form := values.get(f"TFORM{index}")) is not None:
        match = _FORM.match(form)
        if not match or match[2] not in _BITS:
            raise Refusal(f"damaged: {form!r} is not a FITS column format")
        repeat, letter = int(match[1] or 1), match[2]
        scale, zero = (fortran_number(values.get(f"{k}{index}", "")) for k in ("TSCAL", "TZERO"))
        name = values.get(f"TTYPE{index}", "").upper()
        columns[name] = _Column(offset, repeat, letter, scale or 1.0, zero or 0.0)
        offset += (repeat * _BITS[letter] + 7) // 8
        index += 1
    return columns, offset
