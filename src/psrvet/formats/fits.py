"""As much of the FITS container as PSRFITS needs: header cards and binary tables, not copied.

Importing astropy takes longer than scoring a thousand archives.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from psrvet.formats.checks import Buffer, Refusal, check_length

_CARD = 80
_BLOCK = 2880
_MAX_HEADER_BLOCKS = 1000
_MAX_UNITS = 1000
_MAX_COLUMNS = 999
_QUOTED = re.compile(r" *'((?:[^']|'')*)")
_FORM = re.compile(r"(\d*)([A-Z])")
_NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_BITS = {"X": 1, "A": 8, "L": 8, "B": 8, "I": 16, "J": 32, "K": 64, "E": 32, "D": 64, "C": 64,
         "M": 128, "P": 64, "Q": 128}  # fmt: skip


class Unit:
    """A header and its data. Cards are parsed only when asked for."""

    def __init__(self, data: Buffer, start: int) -> None:
        self._data = data
        self._cards: dict[str, str] = {}
        for block in range(start, start + _MAX_HEADER_BLOCKS * _BLOCK, _BLOCK):
            self._body = block + _BLOCK
            check_length(data, self._body)
            text = data[block : self._body].decode("latin-1")
            cards = {text[i : i + 8]: text[i + 9 : i + _CARD] for i in range(0, _BLOCK, _CARD)}
            self._cards |= cards
            if "END     " in cards:
                break
        else:
            raise Refusal("damaged: a FITS header has no END")

    def text(self, keyword: str) -> str:
        """A card's value without its quotes or comment; empty if there is no such card."""
        value = self._cards.get(keyword.ljust(8), "")
        if quoted := _QUOTED.match(value):
            return quoted[1].replace("''", "'").strip()
        return value.partition("/")[0].strip()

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
    def nrow(self) -> int:
        return self.count("NAXIS2")

    @cached_property
    def end(self) -> int:
        """Where the next unit starts."""
        axes = [self.count(f"NAXIS{axis + 1}") for axis in range(self.count("NAXIS"))]
        values = math.prod(axes) + self.count("PCOUNT", 0) if axes else 0
        if values > 1 << 62:
            raise Refusal("damaged: a FITS header gives an impossible size")
        size = values * int(abs(self.number("BITPIX") or 8)) // 8
        check_length(self._data, self._body + size)
        return self._body + -(-size // _BLOCK) * _BLOCK

    def has_column(self, name: str) -> bool:
        return name in self._columns

    def stored(self, name: str) -> tuple[np.ndarray, float]:
        """A numeric column as it lies in the file, rows x values, and its TSCAL."""
        index, offset, repeat, letter = self._column(name)
        if letter not in _NUMBER_TYPES or repeat == 0:
            raise Refusal(f"damaged: the column {name} holds no numbers")
        dtype = np.dtype(_NUMBER_TYPES[letter])
        return self._view(offset, repeat, dtype), self.number(f"TSCAL{index}") or 1.0

    def numbers(self, name: str, per_row: int | None = 1) -> np.ndarray:
        """A column's physical values, rows x `per_row` (None for however many it has)."""
        stored, scale = self.stored(name)
        if per_row not in (None, stored.shape[1]):
            raise Refusal(f"damaged: {name} has {stored.shape[1]:,} values a row, not {per_row:,}")
        values = stored.astype(np.float64)
        zero = self.number(f"TZERO{self._columns[name][0]}") or 0.0
        return values if scale == 1 and zero == 0 else values * scale + zero

    def lines(self) -> list[str]:
        """The rows of a table that is one column of text."""
        _, offset, repeat, letter = self._column(next(iter(self._columns), "of text"))
        if letter != "A" or repeat == 0:
            raise Refusal(f"damaged: the table {self.text('EXTNAME')} holds no text")
        rows = self._view(offset, 1, np.dtype(f"S{repeat}"))[:, 0].tolist()
        return [row.partition(b"\0")[0].decode("latin-1") for row in rows]

    def _column(self, name: str) -> tuple[int, int, int, str]:
        if name not in self._columns:
            raise Refusal(f"damaged: the table {self.text('EXTNAME')} has no column {name}")
        return self._columns[name]

    def _view(self, offset: int, repeat: int, dtype: np.dtype) -> np.ndarray:
        strides = (self._row_bytes, dtype.itemsize)
        return np.ndarray((self.nrow, repeat), dtype, self._data, self._body + offset, strides)

    @cached_property
    def _row_bytes(self) -> int:
        row_bytes = self.count("NAXIS1")
        check_length(self._data, self._body + row_bytes * self.nrow)
        return row_bytes

    @cached_property
    def _columns(self) -> dict[str, tuple[int, int, int, str]]:
        """Number, byte offset, repeat count and type letter of each column, by name."""
        columns, offset = {}, 0
        for index in range(1, min(self.count("TFIELDS"), _MAX_COLUMNS) + 1):
            repeat, letter, width = _form(self.text(f"TFORM{index}"))
            columns[self.text(f"TTYPE{index}").upper()] = (index, offset, repeat, letter)
            offset += width
        if offset != self._row_bytes:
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


def fortran_number(text: str) -> float | None:
    """A finite number whose exponent may be written with D, or None."""
    try:
        number = float(text.upper().replace("D", "E"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


@lru_cache(maxsize=256)
def _form(form: str) -> tuple[int, str, int]:
    """Repeat count, type letter and bytes of a TFORM."""
    match = _FORM.match(form)
    if not match or match[2] not in _BITS:
        raise Refusal(f"damaged: {form!r} is not a FITS column format")
    repeat = int(match[1] or 1)
    return repeat, match[2], (repeat * _BITS[match[2]] + 7) // 8
