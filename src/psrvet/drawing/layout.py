"""The plot as images, lines and words, so that files, the report and the app show the same."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from psrvet.candidate import Candidate, FloatArray
from psrvet.drawing.panels import ACCENT, FRAME, MUTED, Panel, lay_out

FONT_SIZE = 12


class Box(NamedTuple):
    left: float
    bottom: float
    width: float
    height: float


class Text(NamedTuple):
    x: float
    y: float
    """The middle of the letters."""
    text: str
    anchor: str = "middle"
    """Which part of the text lies at `x`: start, middle or end."""
    upright: bool = True
    color: str = MUTED
    size: int = FONT_SIZE
    bold: bool = False


PLOT_SIZE, TILE_SIZE = (920, 620), (300, 190)

_HALF_BOXES = (Box(68, 452, 384, 158), Box(68, 44, 384, 358))
# In the order of `Panels`.
_TILE_BOXES = (Box(1, 134, 147, 55), Box(152, 134, 147, 55),
               Box(1, 1, 147, 129), Box(152, 1, 147, 129))  # fmt: skip
# No cell may be narrower than a pixel, or a sharp pulse could fall between two.
_PLOT_BINS, _TILE_BINS = 128, 64
_TICK = 4
# Pages enlarge the letters on a narrow screen.
_WIDEST_DIGIT = 9


@dataclass
class Drawing:
    """Positions are in pixels from the lower left corner."""

    width: int
    height: int
    images: list[tuple[Box, NDArray[np.uint8]]] = field(default_factory=list)
    strokes: list[tuple[str, FloatArray]] = field(default_factory=list)
    """A colour and the (x, y) points of a line."""
    texts: list[Text] = field(default_factory=list)

    def add(self, other: "Drawing", left: int, bottom: int) -> None:
        for box, shades in other.images:
            moved = box._replace(left=box.left + left, bottom=box.bottom + bottom)
            self.images.append((moved, shades))
        self.strokes += [(color, np.add(points, (left, bottom))) for color, points in other.strokes]
        self.texts += [text._replace(x=text.x + left, y=text.y + bottom) for text in other.texts]

    def add_panel(self, panel: Panel, box: Box) -> None:
        left, bottom, width, height = box
        right, top = left + width, bottom + height
        if panel.image is not None:
            self.images.append((box, panel.image))
        self._stroke(FRAME, [left, right, right, left, left], [bottom, bottom, top, top, bottom])
        for color, x, y in panel.lines:
            self._stroke(color, left + x * width, bottom + y * height)
        self.write(left + width / 2, bottom + height / 2, panel.absent)

    def add_axes(self, panel: Panel, box: Box) -> None:
        left, bottom, width, height = box
        for fraction, text in panel.x.ticks:
            x = left + fraction * width
            self._stroke(FRAME, [x, x], [bottom, bottom - _TICK])
            self.write(min(x, self.width - len(text) * _WIDEST_DIGIT / 2), bottom - 13, text)
        for fraction, text in panel.y.ticks:
            y = bottom + fraction * height
            self._stroke(FRAME, [left, left - _TICK], [y, y])
            self.write(left - 7, y, text, "end")
        self.write(left + width / 2, bottom - 30, panel.x.label)
        self.write(left - 59, bottom + height / 2, panel.y.label, upright=False)
        if panel.was_refined:
            self.write(left + width, bottom - 30, "as in the file", "end", color=ACCENT)

    def _stroke(self, color: str, x: ArrayLike, y: ArrayLike) -> None:
        self.strokes.append((color, np.column_stack([x, y]).astype(np.float64)))

    def write(self, x: float, y: float, text: str, anchor: str = "middle", **style: Any) -> None:
        """`style` is as in `Text`."""
        if text:
            self.texts.append(Text(x, y, text, anchor, **style))


def draw(candidate: Candidate, *, tile: bool = False) -> Drawing:
    """The diagnostic plot, or a thumbnail of it without axes."""
    drawing = Drawing(*(TILE_SIZE if tile else PLOT_SIZE))
    if tile:
        for panel, box in zip(lay_out(candidate, _TILE_BINS), _TILE_BOXES, strict=True):
            drawing.add_panel(panel, box)
    else:
        for number, half in enumerate(draw_halves(candidate)):
            drawing.add(half, number * half.width, 0)
    return drawing


def draw_halves(candidate: Candidate) -> list[Drawing]:
    """Profile over time, and DM curve over frequency. A narrow screen shows one under the other."""
    panels = lay_out(candidate, _PLOT_BINS)
    halves = [Drawing(PLOT_SIZE[0] // 2, PLOT_SIZE[1]) for _ in range(2)]
    for number, panel in enumerate(panels):
        half, box = halves[number % 2], _HALF_BOXES[number // 2]
        half.add_panel(panel, box)
        half.add_axes(panel, box)
    return halves
