"""The first page of PGPLOT's PostScript, read as data and drawn.

PGPLOT's driver writes a dozen fixed abbreviations after whole-number coordinates, in thousandths of
an inch, and each image as a hex raster. Text is pen strokes. Nothing is executed: the file's own
definitions are skipped, and so are filled shapes and any other operator.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from psrvet.formats.checks import NOT_A_PLOT, NotACandidate, Refusal
from psrvet.formats.plots.description import Box

MAX_WORDS = 1_000_000
MAX_RASTERS = 64

_LONG_SIDE = 1600
# Pixels of line that a page may cost. A fold's plot takes under a twentieth.
_MAX_INK = 5_000_000
_MAX_COORDINATE = 100_000
_MAX_PEN = 100
_MAX_PEN_CHANGES = 2000
_MARGIN = 0.03
_TOO_MUCH = f"{NOT_A_PLOT}: it draws far more than one"

_WHOLE = rb"(-?\d{1,6})"
_RASTER = re.compile(
    rb"newpath\s{1,2}%b %b moveto %b 0 rlineto 0 %b rlineto\s{1,2}-?\d{1,6} 0 rlineto "
    rb"closepath clip\s{1,2}/picstr \d{1,6} string def\s{1,2}(\d{1,6}) (\d{1,6}) 8 "
    rb"\[([-+.E\d\s]{1,100})\]\s{1,2}"
    rb"\{currentfile picstr readhexstring pop\} +(false 3 color)?image([\dA-Fa-f\s]*)"
    % ((_WHOLE,) * 4)
)
_COMMENT = re.compile(rb"%[^\n]*")
_RASTER_WORD = b"%"
"""Holds an image's place among the words. With the comments gone, no file can say it."""


class Raster(NamedTuple):
    cells: Image.Image
    """As seen, with the top row first."""
    box: Box
    """The outer edges of its cells."""
    clip: Box


class Strokes(NamedTuple):
    ends: np.ndarray
    """Line x end x (x, y)."""
    colour: tuple[int, ...]
    width: int


def _parse_page(data: bytes) -> list[Raster | Strokes]:
    """What the first page draws, in order."""
    start = data.find(b"%%EndPageSetup")
    end = data.find(b"showpage", max(start, 0))
    if start < 0 or end < 0:
        raise Refusal("truncated PostScript (its first page does not end); copy it again")
    text = data[start:end]
    rasters = list(islice(_RASTER.finditer(text), MAX_RASTERS + 1))
    if len(rasters) > MAX_RASTERS:
        raise NotACandidate(f"{NOT_A_PLOT}: it has more than {MAX_RASTERS} images on a page")
    if not rasters:
        raise NotACandidate(f"{NOT_A_PLOT}: it has no image in it")
    edges = [0, *(edge for found in rasters for edge in found.span()), len(text)]
    between = [_COMMENT.sub(b"", text[first:last]) for first, last in list(pairwise(edges))[::2]]
    words = (b" %b " % _RASTER_WORD).join(between).split(None, MAX_WORDS)
    if len(words) > MAX_WORDS:
        raise NotACandidate(f"past the limit of {MAX_WORDS:,} words on a PostScript page")
    # The padding stands in for operands that the first operator lacks.
    return list(_marks(np.array([b""] * 4 + words, "S7"), map(_raster, rasters)))


def _raster(found: re.Match[bytes]) -> Raster:
    x, y, width, height, columns, rows = map(int, found.groups()[:6])
    matrix = [float(number) for number in found[7].split()]
    mode = "RGB" if found[8] else "L"
    digits = b"".join(found[9].split())
    values = bytes.fromhex(digits[: len(digits) // 2 * 2].decode())
    if len(matrix) != 6 or not 0 < len(values) == columns * rows * len(mode):
        raise Refusal("damaged PostScript (an image has too few or too many values)")
    across, _, _, up, column, row = matrix
    xs, ys = (np.array([[0, columns], [0, rows]]) - [[column], [row]]) / [[across], [-up]]
    if not np.abs([xs, ys]).max() < _MAX_COORDINATE:
        raise Refusal("damaged PostScript (an image lies off the page)")
    cells = np.asarray(Image.frombytes(mode, (columns, rows), values))
    cells = cells[:: 1 if up < 0 else -1, :: 1 if across > 0 else -1]
    box = Box(min(xs), min(ys), max(xs), max(ys))
    return Raster(Image.fromarray(cells), box, Box(x, -y - height, x + width, -y))


def _marks(words: np.ndarray, rasters: Iterator[Raster]) -> Iterator[Raster | Strokes]:
    """Follow the abbreviations. y is negated, so that it runs down the page."""
    numeric = np.strings.isdigit(np.strings.replace(words, b"-", b"", 1))
    numbers = np.zeros(len(words), np.int64)
    numbers[numeric] = words[numeric].astype(np.int64)
    places, ends = _lines(words, numbers)
    changes = np.flatnonzero(np.isin(words, [b"LW", b"K", b"G", _RASTER_WORD]))
    if len(changes) > _MAX_PEN_CHANGES:
        raise NotACandidate(_TOO_MUCH)
    colour: tuple[int, ...] = (0, 0, 0)
    width = 5
    for at, batch in zip([0, *changes], np.split(ends, places.searchsorted(changes)), strict=True):
        if words[at] == _RASTER_WORD:
            yield next(rasters)
        elif words[at] == b"LW":
            width = int(np.clip(5 * numbers[at - 1], 5, _MAX_PEN))
        elif at:
            levels = numbers[at - (3 if words[at] == b"K" else 1) : at]
            colour = tuple(np.resize(np.clip(levels // 4, 0, 255), 3).tolist())
        if len(batch):
            yield Strokes(batch, colour, width)


def _lines(words: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where among the words each line is drawn, and its ends.

    `dx dy x y L` draws from a point, `dx dy C` goes on from the last, and `x y D` is a dot.
    """
    places = np.flatnonzero((words == b"L") | (words == b"C") | (words == b"D"))
    kinds = words[places][:, None]
    near, far = (numbers[places[:, None] - back] * (1, -1) for back in ((2, 1), (4, 3)))
    steps = np.select([kinds == b"L", kinds == b"C"], [far, near])
    starts = np.maximum.accumulate(np.where(kinds[:, 0] == b"C", 0, np.arange(len(places))))
    before = np.cumsum(steps, axis=0) - steps
    origins = near[starts] + before - before[starts]
    return places, np.stack([origins, origins + steps], axis=1)


def render(data: bytes) -> tuple[np.ndarray, tuple[Raster, ...]]:
    """The first page on white, upright, and its rasters with their boxes in its pixels."""
    import cv2

    page = _parse_page(data)
    corners = [mark.clip if isinstance(mark, Raster) else mark.ends for mark in page]
    points = np.concatenate([np.reshape(each, (-1, 2)) for each in corners])
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    if size.min() < 1000 or size.max() > _MAX_COORDINATE:
        raise NotACandidate(f"{NOT_A_PLOT}: its page is not of the size of one")
    # A round scale and origin give the same text the same pixels in every file of a survey.
    low = np.floor((low - _MARGIN * size) / 500) * 500
    size = np.ceil(size * (1 + 2 * _MARGIN) / 500 + 1) * 500
    scale = 1 / np.ceil(size.max() / _LONG_SIDE)
    width, height = np.ceil(size * scale).astype(int)
    canvas = np.full((height, width, 3), 255, np.uint8)
    whole, onto = Box(*low, *(low + size)), Box(0, 0, *(size * scale))
    rasters, ink = [], 0.0
    for mark in page:
        if isinstance(mark, Raster):
            rasters.append(Raster(mark.cells, *(box.moved(whole, onto) for box in mark[1:])))
            _paste(canvas, rasters[-1])
            continue
        pen = max(round(mark.width * scale), 1)
        ink += (np.abs(np.diff(mark.ends, axis=1)).sum() * scale + pen * len(mark.ends)) * pen
        if ink > _MAX_INK:
            raise NotACandidate(_TOO_MUCH)
        # OpenCV takes sixteenths of a pixel, from the first pixel's centre.
        lines: Any = np.round(((mark.ends - low) * scale - 0.5) * 16).astype(np.int32)
        cv2.polylines(canvas, lines, False, mark.colour, pen, cv2.LINE_AA, 4)
    return canvas, tuple(rasters)


def _paste(canvas: np.ndarray, raster: Raster) -> None:
    box, clip = raster.box, raster.clip
    xs = np.arange(*np.round([max(box.left, clip.left), min(box.right, clip.right)]).astype(int))
    ys = np.arange(*np.round([max(box.top, clip.top), min(box.bottom, clip.bottom)]).astype(int))
    if len(xs) and len(ys):
        columns = ((xs + 0.5 - box.left) / box.width * raster.cells.width).astype(int)
        rows = ((ys + 0.5 - box.top) / box.height * raster.cells.height).astype(int)
        cells = np.asarray(raster.cells.convert("RGB")).take(columns, 1, mode="clip")
        canvas[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1] = cells.take(rows, 0, mode="clip")
