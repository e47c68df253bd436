"""Diagnostic plots and contact sheets as image files."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from psrvet.atomic import replacing
from psrvet.candidate import Candidate
from psrvet.errors import UsageError
from psrvet.review.panels import (
    ACCENT,
    FRAME,
    INK,
    MUTED,
    PALETTE,
    TILE_BOXES,
    TILE_SIZE,
    Box,
    Panel,
    lay_out,
)

IMAGE_TYPES = ("png", "pdf", "svg", "jpg")

_UNITS_PER_INCH = 100
_TILE_GAP, _TILE_TITLE, _TILE_TITLE_LENGTH = 14, 30, 46


def contact_sheet(
    candidates: Sequence[Candidate], titles: Sequence[str], path: str | os.PathLike[str]
) -> None:
    """Draw a titled thumbnail of each candidate on one sheet. A title may have two lines."""
    columns = max(1, min(6, math.ceil(math.sqrt(len(candidates)))))
    rows = max(1, math.ceil(len(candidates) / columns))
    width, height = TILE_SIZE[0] + _TILE_GAP, TILE_SIZE[1] + _TILE_TITLE + _TILE_GAP
    sheet = _Sheet(columns * width + _TILE_GAP, rows * height + _TILE_GAP)
    for index, (candidate, title) in enumerate(zip(candidates, titles, strict=True)):
        row, column = divmod(index, columns)
        left, bottom = _TILE_GAP + column * width, _TILE_GAP + (rows - 1 - row) * height
        for panel, box in zip(lay_out(candidate), TILE_BOXES, strict=True):
            sheet.panel(panel, box._replace(left=left + box.left, bottom=bottom + box.bottom))
        lines = [_ending(line, _TILE_TITLE_LENGTH) for line in title.splitlines()[:2]]
        sheet.text(left, bottom + TILE_SIZE[1] + 2, "\n".join(lines), size=8, va="bottom")
    sheet.save(path)


def _ending(text: str, length: int) -> str:
    """The end of a long name is what tells it from its neighbours."""
    return text if len(text) <= length else "…" + text[1 - length :]


class _Sheet:
    """One matplotlib Axes for the whole page: an Axes a panel is several times slower."""

    def __init__(self, width: float, height: float) -> None:
        self._figure = Figure((width / _UNITS_PER_INCH, height / _UNITS_PER_INCH))
        self._axes: Axes = self._figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
        self._axes.set_axis_off()
        self._axes.set_autoscale_on(False)
        self._strokes: dict[str, list[Any]] = {FRAME: [], ACCENT: [], INK: []}

    def text(self, x: float, y: float, text: str, color: str = INK, **style: Any) -> None:
        self._axes.text(x, y, text, color=color, parse_math=False, usetex=False, **style)

    def panel(self, panel: Panel, box: Box) -> None:
        left, bottom, width, height = box
        right, top = left + width, bottom + height
        corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
        self._strokes[FRAME].append(corners)
        if panel.image is not None:
            self._axes.imshow(
                PALETTE[panel.image],
                extent=(left, right, bottom, top),
                origin="lower",
                aspect="auto",
                interpolation="none",
            )
        if panel.line is not None:
            x, y = panel.line
            self._strokes[INK].append(list(zip(left + x * width, bottom + y * height, strict=True)))
        if panel.marker is not None:
            at = left + panel.marker * width
            self._strokes[ACCENT].append([(at, bottom), (at, top)])
        if panel.absent:
            centre = left + width / 2, bottom + height / 2
            self.text(*centre, panel.absent, MUTED, size=7, ha="center", va="center")

    def save(self, path: str | os.PathLike[str], dpi: int = _UNITS_PER_INCH) -> None:
        kind = Path(path).suffix[1:].lower()
        if kind not in IMAGE_TYPES:
            raise UsageError(f"{path}: the name must end in one of .{', .'.join(IMAGE_TYPES)}")
        for color, strokes in self._strokes.items():
            self._axes.add_collection(LineCollection(strokes, colors=color, linewidths=0.8))
        with replacing(path) as scratch:
            self._figure.savefig(scratch, format=kind, dpi=dpi, facecolor="white")
