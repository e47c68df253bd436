"""A value printed on a plot, and the odds that it was read rightly."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from psrvet.formats.plots.description import Box, Line
from psrvet.formats.plots.recogniser import MARGIN, Writing, recognise
from psrvet.formats.plots.sheet import Sheet

DIGIT_SHAPE = 0.92
"""Its width over its height."""
SURE = 50
"""The odds at which a number is believed."""
# The network learnt mostly from blurred text, so it is too doubtful of digits wider than this.
_LARGE, _LARGE_ODDS = 8.5, 5
# How far a line may be above or below its place, in digits' heights.
_PLAY = 0.3


class Form(NamedTuple):
    """How a value is written."""

    pattern: str
    """Searched for in the text. What its groups span must be right."""
    convert: Callable[[re.Match[str]], Any]
    """May give None, for a value that cannot be."""


class Printed(NamedTuple):
    guess: Any = None
    odds: float = 0

    @property
    def value(self) -> Any:
        """What it says, or None if that is in doubt."""
        return self.guess if self.odds >= SURE else None

    @property
    def likely(self) -> Any:
        """The same, for what does no harm if it is wrong, or is checked in another way."""
        return self.guess if self.odds >= 1 else None

    def where(self, fits: Callable[[Any], bool]) -> "Printed":
        return self if self.guess is None or fits(self.guess) else Printed()

    def against(self, witness: "Printed", agree: Callable[[Any, Any], bool]) -> "Printed":
        """A witness that shows the number only roughly can contradict it, but not confirm it."""
        return self.where(lambda guess: witness.value is None or agree(guess, witness.value))

    def and_again(self, other: "Printed") -> "Printed":
        """Two printings of one number: their odds multiply if they agree, and else divide."""
        weaker, stronger = sorted([self, other], key=lambda printed: printed.odds)
        weight = max(weaker.odds, 1)
        odds = stronger.odds * weight if self.guess == other.guess else stronger.odds / weight
        return Printed(stronger.guess, odds)


def read(writing: Writing | None, form: Form) -> Printed:
    if writing is None:
        return Printed()
    reading = recognise(writing)
    found = re.search(form.pattern, reading.text)
    if not found or (guess := form.convert(found)) is None:
        return Printed()
    # The character on either side may have been a sign or a digit.
    start = max(found.start(1) - 1, 0)
    stop = min(found.end(found.lastindex or 0) + 1, len(reading.text))
    probability = min(reading.probability(start, stop), 0.9999)
    odds = probability / (1 - probability)
    return Printed(guess, odds * _LARGE_ODDS if writing.pitch > _LARGE else odds)


def read_line(sheet: Sheet, line: Line, form: Form) -> Printed:
    return read(writing_in(sheet, sheet.place(line.box, line.frame)), form)


def writing_in(sheet: Sheet, box: Box, widest_space: float = 1.9) -> Writing | None:
    """The text whose digits fill the height of this box of pixels, up to the first wide gap.

    `widest_space` is in digits. The text starts at the widest space near the box's left side.
    """
    pitch = box.height * DIGIT_SHAPE
    if sheet.layout.rigid:
        pitch *= sheet.match.page.width / sheet.match.page.height / sheet.layout.aspect
    lead = round(pitch / 2)
    left = round(box.left) - lead
    ink = inked(sheet.writing(box._replace(left=left, top=box.top + 0.15 * box.height)))
    spaces = runs(~ink[: 2 * lead], 0)
    ink[: max(spaces, key=lambda space: space[1] - space[0], default=(lead,))[0]] = False
    if ink.sum() < 2:
        return None
    start, stop = runs(ink, widest_space * pitch)[0]
    if not sheet.holds(box._replace(left=left + start, right=left + stop + 2)):
        return None
    # A faint sign or digit at either end may not have passed for ink.
    box = box._replace(left=left + start - 1.6 * pitch, right=min(left + stop + pitch, box.right))
    return Writing(_centred(sheet, box), pitch)


def _centred(sheet: Sheet, box: Box) -> np.ndarray:
    """The box with its margins, moved a little up or down to where it holds the most ink."""
    height, margin, play = (round(box.height * share) for share in (1, MARGIN, _PLAY))
    top = round(box.top) - margin - play
    pixels = sheet.writing(box._replace(top=top, bottom=top + height + 2 * (margin + play)))
    paper = np.convolve(pixels[margin:-margin].sum(axis=1), np.ones(height), "valid")
    return pixels[paper.argmin() :][: height + 2 * margin]


def inked(pixels: np.ndarray, axis: int = 0) -> np.ndarray:
    """Whether each column has ink in it, or with `axis` 1, each row."""
    return np.asarray(_ink(pixels).any(axis=axis))


def _ink(pixels: np.ndarray) -> np.ndarray:
    darkest, paper = int(pixels.min(initial=255)), int(pixels.max(initial=0))
    return pixels < paper - max(0.4 * (paper - darkest), 40)


def runs(marks: np.ndarray, gap: float) -> list[tuple[int, int]]:
    """The start and stop of each stretch of marks with no more than `gap` between them."""
    places = marks.nonzero()[0]
    breaks = places[1:] - places[:-1] > gap + 1
    starts = places[:1].tolist() + places[1:][breaks].tolist()
    lasts = places[:-1][breaks].tolist() + places[-1:].tolist()
    return [(start, last + 1) for start, last in zip(starts, lasts, strict=True)]


def lines_in(sheet: Sheet, box: Box) -> list[Box]:
    """The lines of text in a box of pixels, from the top, each as high as its digits."""
    ink = _ink(sheet.writing(box)).sum(axis=1)
    # Brackets and descenders would join the lines.
    rows = runs(ink > 0.3 * np.median(ink[ink > 0]), 0) if ink.any() else []
    tallest = max((stop - start for start, stop in rows), default=0)
    top = round(box.top)
    return [
        Box(box.left, top + start, box.right, top + stop)
        for start, stop in rows
        if stop - start > tallest / 2
    ]
