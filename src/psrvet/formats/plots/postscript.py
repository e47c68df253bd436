"""The first page of PGPLOT's PostScript, read as data and drawn.

PGPLOT's driver writes a dozen fixed abbreviations after whole-number coordinates, in thousandths of
an inch, and each image as a hex raster. Text is pen strokes. Nothing is executed: the file's own
definitions are skipped, and so are filled shapes and any other operator.
"""

import re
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


Page = list[Raster | Strokes]


def parse_page(data: bytes) -> Page:
    """What the first page draws, in order."""
    start = data.find(b"%%EndPageSetup")
    end = data.find(b"showpage", max(start, 0))
    if start < 0 or end < 0:
        raise Refusal("truncated PostScript (its first page does not end); copy it again")
    pen, rasters = _Pen(), 0
    for found in _RASTER.finditer(data, start, end):
        rasters += 1
        if rasters > MAX_RASTERS:
            raise NotACandidate(f"{NOT_A_PLOT}: it has more than {MAX_RASTERS} images on a page")
        pen.follow(data[start : found.start()])
        pen.page.append(_raster(found))
        start = found.end()
    if not rasters:
        raise NotACandidate(f"{NOT_A_PLOT}: it has no image in it")
    pen.follow(data[start:end])
    return pen.page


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


class _Pen:
    """Follows the abbreviations. y is negated, so that it runs down the page."""

    def __init__(self) -> None:
        self.page: Page = []
        self.colour: tuple[int, ...] = (0, 0, 0)
        self.width = 5
        self.words = self.changes = 0

    def follow(self, text: bytes) -> None:
        listed = _COMMENT.sub(b"", text).split(None, MAX_WORDS)
        self.words += len(listed)
        if self.words > MAX_WORDS:
            raise NotACandidate(f"past the limit of {MAX_WORDS:,} words on a PostScript page")
        words = np.array([b"", b"", b"", b"", *listed], "S7")
        numeric = np.strings.isdigit(np.strings.replace(words, b"-", b"", 1))
        numbers = np.zeros(len(words), np.int64)
        numbers[numeric] = words[numeric].astype(np.int64)
        places, ends = _lines(words, numbers)
        changes = np.flatnonzero((words == b"LW") | (words == b"K") | (words == b"G"))
        self.changes += len(changes)
        if self.changes > _MAX_PEN_CHANGES:
            raise NotACandidate(_TOO_MUCH)
        for change, batch in zip(
            [0, *changes], np.split(ends, places.searchsorted(changes)), strict=True
        ):
            if words[change] == b"LW":
                self.width = int(np.clip(5 * numbers[change - 1], 5, _MAX_PEN))
            elif change:
                levels = numbers[change - (3 if words[change] == b"K" else 1) : change]
                self.colour = tuple(np.resize(np.clip(levels // 4, 0, 255), 3).tolist())
            if len(batch):
                self.page.append(Strokes(batch, self.colour, self.width))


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


def render(page: Page) -> tuple[np.ndarray, tuple[Raster, ...]]:
    """The page on white, upright, and its rasters with their boxes in its pixels."""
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
        _draw(canvas, (mark.ends - low) * scale, mark.colour, pen)
    return canvas, tuple(rasters)


def _draw(canvas: np.ndarray, ends: np.ndarray, colour: tuple[int, ...], pen: int) -> None:
    import cv2

    # OpenCV takes sixteenths of a pixel, from the first pixel's centre.
    lines: Any = np.round((ends - 0.5) * 16).astype(np.int32)
    cv2.polylines(canvas, lines, False, colour, pen, cv2.LINE_AA, 4)


def _paste(canvas: np.ndarray, raster: Raster) -> None:
    box, clip = raster.box, raster.clip
    xs = np.arange(*np.round([max(box.left, clip.left), min(box.right, clip.right)]).astype(int))
    ys = np.arange(*np.round([max(box.top, clip.top), min(box.bottom, clip.bottom)]).astype(int))
    if len(xs) and len(ys):
        columns = ((xs + 0.5 - box.left) / box.width * raster.cells.width).astype(int)
        rows = ((ys + 0.5 - box.top) / box.height * raster.cells.height).astype(int)
        cells = np.asarray(raster.cells.convert("RGB")).take(columns, 1, mode="clip")
        canvas[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1] = cells.take(rows, 0, mode="clip")
