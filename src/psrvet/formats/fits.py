"""As much of the FITS container as PSRFITS needs: header cards and binary tables, not copied.

Importing astropy takes longer than scoring a thousand archives. The folds of a beam share nearly
all their cards, so what is parsed is remembered by its bytes.
"""

import math
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from psrvet.formats.checks import Buffer, Refusal, c_string, check_length, finite

_BLOCK = 2880
_CARDS = struct.Struct("80s" * 36)
_MAX_HEADER_BLOCKS = 100
_MAX_UNITS = 1000
_MAX_COLUMNS = 999
_MAX_TEXT_BYTES = 1 << 24
_QUOTED = re.compile(r" *'((?:[^']|'')*)")
_TYPES = {"A": "S", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_BITS = {"X": 1, "A": 8, "L": 8, "B": 8, "I": 16, "J": 32, "K": 64, "E": 32, "D": 64, "C": 64,
         "M": 128, "P": 64, "Q": 128}  # fmt: skip
_FORM = re.compile(rf"(\d{{0,9}})([{''.join(_BITS)}])")


class Cards(dict[str, str]):
    """Values by keyword, without their quotes or comments; empty where there is no such card."""

    def __missing__(self, keyword: str) -> str:
        return ""

    def number(self, keyword: str) -> float | None:
        """None for a card that is absent or unset (`*`)."""
        return fortran_number(self[keyword])

    def count(self, keyword: str, default: int | None = None) -> int:
        number = fortran_number(self[keyword])
        number = default if number is None else number
        if number is None or number < 0 or number % 1:
            raise Refusal(f"damaged: the FITS keyword {keyword} is missing or not a count")
        return int(number)


class Table:
    """A binary table: its header, and its rows where they lie in the file."""

    def __init__(self, cards: Cards, data: Buffer, start: int) -> None:
        self.cards, self.name, self.nrow = cards, cards["EXTNAME"], cards.count("NAXIS2")
        keywords = _column_keywords(min(cards.count("TFIELDS"), _MAX_COLUMNS))
        row, self.columns = _layout(tuple(map(cards.get, keywords)))
        if row.itemsize != cards.count("NAXIS1"):
            raise Refusal(f"damaged: the columns of {self.name} do not fill its rows")
        check_length(data, start + self.nrow * row.itemsize)
        self._rows = np.ndarray(self.nrow, row, data, start)

    def stored(self, name: str) -> np.ndarray:
        """A numeric column as it lies in the file, rows x values."""
        if name not in self.columns or (values := self._rows[name]).ndim == 1:
            raise Refusal(f"damaged: the table {self.name} has no numbers named {name}")
        return values

    def numbers(self, name: str) -> np.ndarray:
        """A column's physical values, rows x values."""
        values = self.stored(name).astype(np.float64)
        scale, zero = self.columns[name]
        return values if scale == 1 and zero == 0 else values * scale + zero

    def lines(self, name: str = "") -> list[str]:
        """The rows of a column of text, by default the first."""
        rows = self._rows[name or next(iter(self.columns), "of text")]
        if rows.ndim > 1 or rows.nbytes > _MAX_TEXT_BYTES:
            raise Refusal(f"damaged: {self.name} is not a short table of text")
        return [c_string(row) for row in rows.tolist()]


def units(data: Buffer) -> Iterator[tuple[Cards, int]]:
    """The primary header and each extension's, with the place where its data start."""
    at = 0
    for _ in range(_MAX_UNITS):
        blocks = _header_blocks(data, at)
        cards, size = _header(blocks)
        at += len(blocks) * _BLOCK
        check_length(data, at + size)
        yield cards, at
        at += size + -size % _BLOCK
        if data[at : at + 8] != b"XTENSION":
            return
    raise Refusal(f"past the limit of {_MAX_UNITS:,} FITS extensions")


@lru_cache(maxsize=1024)
def fortran_number(text: str) -> float | None:
    """A finite number whose exponent may be written with D, or None."""
    return finite(text.upper().replace("D", "E"))


def _header_blocks(data: Buffer, start: int) -> tuple[bytes, ...]:
    blocks = []
    for at in range(start, start + _MAX_HEADER_BLOCKS * _BLOCK, _BLOCK):
        check_length(data, at + _BLOCK)
        blocks.append(bytes(data[at : at + _BLOCK]))
        if "END" in _cards(blocks[-1]):
            return tuple(blocks)
    raise Refusal("damaged: a FITS header has no END")


@lru_cache(maxsize=2 * _MAX_HEADER_BLOCKS)
def _cards(block: bytes) -> Cards:
    return Cards(map(_card, reversed(_CARDS.unpack(block))))


@lru_cache(maxsize=4096)
def _card(card: bytes) -> tuple[str, str]:
    text = card.decode("latin-1")
    quoted = _QUOTED.match(text, 9)
    value = quoted[1].replace("''", "'") if quoted else text[9:].partition("/")[0]
    return text[:8].rstrip(), value.strip()


@lru_cache(maxsize=32)
def _header(blocks: tuple[bytes, ...]) -> tuple[Cards, int]:
    """Its cards, and the bytes of its data."""
    cards = Cards()
    for block in reversed(blocks):  # The first of two cards counts.
        cards.update(_cards(block))
    axes = [cards.count(f"NAXIS{axis + 1}") for axis in range(cards.count("NAXIS"))]
    values = math.prod(axes) + cards.count("PCOUNT", 0) if axes else 0
    if values > 1 << 62:
        raise Refusal("damaged: a FITS header gives an impossible size")
    return cards, values * int(abs(cards.number("BITPIX") or 8)) // 8


@lru_cache(maxsize=16)
def _column_keywords(count: int) -> list[str]:
    keywords = ("TTYPE", "TFORM", "TSCAL", "TZERO")
    return [f"{keyword}{column + 1}" for column in range(count) for keyword in keywords]


@lru_cache(maxsize=32)
def _layout(values: tuple[str | None, ...]) -> tuple[np.dtype, dict[str, tuple[float, float]]]:
    """From the `_column_keywords`' values: a row's type, and each column's TSCAL and TZERO."""
    fields: list[Any] = []
    scalings = {}
    for first in range(0, len(values), 4):
        name, form, scale, zero = ((value or "").upper() for value in values[first : first + 4])
        if not (match := _FORM.match(form)):
            raise Refusal(f"damaged: {form!r} is not a FITS column format")
        repeat, letter = int(match[1] or 1), match[2]
        if not (name and repeat and letter in _TYPES) or name in scalings:
            fields.append(("", "u1", ((repeat * _BITS[letter] + 7) // 8,)))
            continue
        fields.append((name, "S", repeat) if letter == "A" else (name, _TYPES[letter], (repeat,)))
        scalings[name] = fortran_number(scale) or 1.0, fortran_number(zero) or 0.0
    return np.dtype(fields), scalings
