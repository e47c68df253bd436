"""The range of an axis, from the places and values of its tick labels."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations
from statistics import linear_regression

import cv2
import numpy as np

from psrvet.formats.plots.description import Axis
from psrvet.formats.plots.printed import DIGIT_SHAPE, Form, inked, read, runs
from psrvet.formats.plots.recogniser import MARGIN, Writing
from psrvet.formats.plots.sheet import Sheet

# In digits' heights, widest first: crowded labels are closer than some digits are to each other.
_GAPS = (1.2, 0.85, 0.6)
_MOST_LABELS = 5
_LABEL = Form(r"^(-?(?:0|[1-9]\d{0,5})(?:\.\d{1,4})?)$", lambda found: float(found[1]))

Label = tuple[float, np.ndarray]
"""How far along the axis it is, from 0 to 1, and its pixels."""


def axis_range(sheet: Sheet, axis: Axis, *, from_zero: bool = False) -> tuple[float, float] | None:
    """The values at the left and right ends, or the bottom and top, if the labels agree."""
    height = axis.height * sheet.match.page.height
    tried: list[int] = []
    for gap in _GAPS:
        labels = list(_labels(sheet, axis, height, gap))
        if len(labels) in tried:
            continue
        tried.append(len(labels))
        ticks = [(0.0, 0.0)] if from_zero else []
        # The outermost give the best lever.
        order = sorted(labels, key=lambda label: -abs(label[0] - (0 if from_zero else 0.5)))
        for place, pixels in order[:_MOST_LABELS]:
            if (value := read(_alone(pixels, height), _LABEL).likely) is not None:
                ticks.append((place, value))
            if ends := _straight_line(ticks, 3):
                return ends
        if len(labels) + from_zero <= 3 and _round_step(ticks):
            return _straight_line(ticks, 2)
    return None


def _straight_line(ticks: list[tuple[float, float]], needed: int) -> tuple[float, float] | None:
    for chosen in combinations(ticks, needed):
        places, values = np.array(chosen).T
        if len(set(values)) == needed and np.ptp(places) > 0.15:
            span, start = linear_regression(places, values)
            if np.abs(start + span * places - values).max() < 0.008 * abs(span):
                return float(start), float(start + span)
    return None


def _round_step(ticks: list[tuple[float, float]]) -> bool:
    """Whether two labels could be neighbours: multiples of a step such as 20, 50 or 100."""
    if len(ticks) != 2 or not (step := abs(ticks[1][1] - ticks[0][1])):
        return False
    mantissa = round(step / 10 ** math.floor(math.log10(step) + 1e-6), 6)
    return mantissa in (1, 2, 2.5, 5) and round(ticks[0][1] / step, 6).is_integer()


def _labels(sheet: Sheet, axis: Axis, height: float, gap: float) -> Iterator[Label]:
    span = axis.span or sheet.layout.frames[axis.frame]
    strips = {
        "left": span._replace(left=span.left - axis.far, right=span.left - axis.near),
        "right": span._replace(left=span.right + axis.near, right=span.right + axis.far),
        "bottom": span._replace(top=span.bottom + axis.near, bottom=span.bottom + axis.far),
    }
    strip = sheet.place(strips[axis.side], axis.frame)
    # A label at the very end overhangs it.
    reach = 2 * height
    if axis.side == "bottom":
        pixels = sheet.writing(strip._replace(left=strip.left - reach, right=strip.right + reach))
        start, length = strip.left - round(strip.left - reach), strip.width
    else:
        pixels = sheet.writing(strip._replace(top=strip.top - reach, bottom=strip.bottom + reach))
        if not axis.turned and (words := runs(inked(pixels), 0.35 * height)):
            # The axis's title closes up to short labels.
            pixels = pixels[:, max(words[-1][0] - 1, 0) :]
        pixels = np.rot90(pixels, -1)
        start, length = round(strip.bottom + reach) - strip.bottom, strip.height
    for first, last in runs(inked(pixels), gap * height):
        place = ((first + last) / 2 - start) / length
        label = pixels[:, max(first - 1, 0) : last + 1]
        # The end of a tick is no label.
        tall = inked(label, axis=1).sum() > height / 2
        if tall and first > 0 and last < pixels.shape[1] and -0.01 < place < 1.01:
            yield place, label if axis.turned else np.rot90(label)


def _alone(label: np.ndarray, height: float) -> Writing:
    """A label cut from its neighbours, on a clean margin."""
    top, bottom = (runs(inked(label, axis=1), np.inf) or [(0, 1)])[0]
    left, right = (runs(inked(label), np.inf) or [(0, 1)])[0]
    label = label[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
    margin = max(round((height * (1 + 2 * MARGIN) - len(label)) / 2), round(height / 3))
    paper = int(label.max())
    label = cv2.copyMakeBorder(label, margin, margin, 0, 0, cv2.BORDER_CONSTANT, value=paper)
    return Writing(label, DIGIT_SHAPE * height)


def within(ends: tuple[float, float] | None, value: Decimal) -> bool:
    """Whether a value lies on an axis. Anything does on one that could not be read."""
    if ends is None:
        return True
    slack = 0.03 * abs(ends[1] - ends[0])
    return min(ends) - slack <= float(value) <= max(ends) + slack
