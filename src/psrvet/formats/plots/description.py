"""The words in which a layout is described. Positions are fractions of the page, y downwards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def moved(self, old: "Box", new: "Box") -> "Box":
        """Where this box goes when `old` is stretched onto `new`."""
        across, down = new.width / old.width, new.height / old.height
        return Box(
            new.left + (self.left - old.left) * across,
            new.top + (self.top - old.top) * down,
            new.left + (self.right - old.left) * across,
            new.top + (self.bottom - old.top) * down,
        )


PAGE = Box(0, 0, 1, 1)
VIRIDIS = (
    (68, 1, 84), (71, 44, 123), (58, 82, 139), (44, 114, 142), (32, 144, 140),
    (40, 174, 127), (94, 201, 97), (173, 220, 48), (253, 231, 36),
)  # fmt: skip


def viewport(left: float, right: float, bottom: float, top: float) -> Box:
    """A box as PGPLOT programs give it, with y upwards."""
    return Box(left, 1 - top, right, 1 - bottom)


def greys(*levels: int) -> tuple[tuple[int, int, int], ...]:
    return tuple((level, level, level) for level in levels)


class Line(NamedTuple):
    """Where a piece of text is printed."""

    left: float
    right: float
    """The furthest that it can reach."""
    baseline: float
    height: float
    """Of a digit."""
    frame: str = ""
    """The frame that it moves with, in a layout that is not rigid."""

    @property
    def box(self) -> Box:
        return Box(self.left, self.baseline - self.height, self.right, self.baseline)


class Axis(NamedTuple):
    """A row or column of tick labels."""

    frame: str
    side: str
    """left, right or bottom."""
    near: float
    far: float
    """The labels lie between these distances from the frame."""
    height: float
    """Of a digit, as a fraction of the page's height."""
    span: Box | None = None
    """The part of the frame that it measures, if not all."""
    turned: bool = True
    """Whether labels beside the frame run upwards, as PGPLOT's do."""


class Panel(NamedTuple):
    """An image of phase against time or frequency."""

    frame: str
    turns: float
    box: Box | None = None
    """The part of the frame that it fills, if not all."""
    tick_turns: float = 0
    """The spacing of the ticks that reach into it from above and below."""
    tick_length: float = 0
    """Of the longest tick, as a fraction of the page's height."""
    centred: bool = False
    """Whether it runs from the middle of the first cell to the middle of the last."""
    downwards: bool = False
    """Whether its first row is at the top."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    name: str
    aspect: float
    """The page's width over its height."""
    frames: Mapping[str, Box]
    """The outline of each group of axes. Axes that touch are one frame."""
    rigid: bool = True
    """False where the frames shift to make room for their labels."""
    smallest: int
    """The fewest pixels across the page at which its numbers can be read."""
    subints: Panel
    subbands: Panel | None = None
    colours: tuple[tuple[int, int, int], ...]
    """Its colour map at equal steps, from the lowest value to the highest."""
    blue_lines: bool = False
    """Whether blue lines are drawn over its panels."""
    numbers: Callable[[Any], "Numbers"]
    """Reads them from a `Sheet`."""

    @property
    def panels(self) -> list[Panel]:
        return [panel for panel in (self.subints, self.subbands) if panel]


@dataclass
class Numbers:
    """What a plot prints."""

    fields: dict[str, Any]
    """Arguments of `Candidate`; None where unknown."""
    band: tuple[float, float] | None = None
    """MHz at the bottom and the top of the sub-band panel."""
    nbin: int | None = None
    period_offset: float = 0
    dm_offset: float = 0
    """The printed values less those at which the panels were drawn."""
