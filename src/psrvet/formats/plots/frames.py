"""Find a layout in a picture by its frames, at any size, quarter turn or margin.

Long straight runs of ink give rough boxes. Each box, taken for each frame, says where the page is;
the likeliest guesses are then checked side by side at full resolution.
"""

from collections.abc import Iterator, Sequence
from statistics import linear_regression
from typing import NamedTuple

import cv2
import numpy as np

from psrvet.formats.plots.description import PAGE, Box, Layout

_WORKING_SIDE = 800
_MOST_BOXES = 16
_GUESSES = 4
# A guess that covers this many boxes is not bettered by turning the picture.
_PLAIN = 4
_MAX_STRETCH = 1.45
# Of the range from paper to ink. A thin line in a shrunken picture is faint.
_INK_LEVEL = 0.16
_SOLID = 0.9
# How far a side may be from where it is expected, as a fraction of the page's height.
_SLACK = 0.008


# Parallel work is done by processes.
cv2.setNumThreads(0)


class Match(NamedTuple):
    layout: Layout
    quarter_turns: int
    """Anticlockwise, to set the picture upright. All boxes are in the upright picture."""
    dark: bool
    page: Box
    frames: dict[str, Box]
    line_width: float
    cropped: bool


def find_layout(grey: np.ndarray, layouts: Sequence[Layout]) -> Match | None:
    counts = np.bincount(grey[::7, ::7].ravel(), minlength=256)
    mostly_dark = bool(counts[:48].sum() > counts[-48:].sum())
    cropped = None
    # A screenshot's margin may outweigh the plot's own background.
    for dark in (mostly_dark, not mostly_dark):
        paper = int(counts[:64].argmax() if dark else 192 + counts[192:].argmax())
        level = paper + _INK_LEVEL * (255 * dark - paper)
        ink = (grey > int(level) if dark else grey < int(level)).view(np.uint8)
        for layout, turns, expected in _guesses(_rough_boxes(ink), ink.shape, layouts):
            if fit := _confirmed(np.rot90(ink, turns), layout, expected):
                match = Match(layout, turns, dark, *fit)
                if not match.cropped:
                    return match
                cropped = cropped or match
    return cropped


def _rough_boxes(ink: np.ndarray) -> np.ndarray:
    """The outlines of the largest joined groups of long straight runs."""
    shrink = min(-(-max(ink.shape) // _WORKING_SIDE), min(ink.shape))
    if shrink > 1:
        ink = cv2.dilate(ink, np.ones((shrink, shrink), np.uint8), anchor=(0, 0))
        ink = np.ascontiguousarray(ink[::shrink, ::shrink])
    run = max(ink.shape) // 100 * 2 + 5
    across, down = (
        cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for shape in ((1, run), (run, 1))
    )
    # A dark cursor line may cut through a frame.
    joined = cv2.morphologyEx(
        cv2.bitwise_or(across, down), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)
    )
    _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    sizes = stats[1:, 2:4].min(axis=1)
    boxes = []
    for index in np.argsort(-sizes)[: min(_MOST_BOXES, (sizes > run).sum())] + 1:
        x, y, width, height, _ = stats[index]
        window = np.s_[y : y + height, x : x + width]
        own = labels[window] == index
        left, right = _outermost((own & down[window]).sum(axis=0))
        top, bottom = _outermost((own & across[window]).sum(axis=1))
        # A frame that runs off the picture has no last line.
        if bottom - top <= run and (y == 0 or y + height == len(ink)):
            top, bottom = 0.5, height - 0.5
        if right - left <= run and (x == 0 or x + width == ink.shape[1]):
            left, right = 0.5, width - 0.5
        if min(right - left, bottom - top) > run:
            boxes.append((x + left, y + top, x + right, y + bottom))
    return np.array(boxes, float).reshape(-1, 4) * shrink


def _outermost(lengths: np.ndarray) -> tuple[float, float]:
    """The first and last long lines, which leaves out the curves and labels that touch a frame."""
    long = np.flatnonzero(lengths >= 0.8 * lengths.max())
    return long[0] + 0.5, long[-1] + 0.5


def _guesses(
    boxes: np.ndarray, shape: tuple[int, ...], layouts: Sequence[Layout]
) -> Iterator[tuple[Layout, int, np.ndarray]]:
    """Places for a layout's frames at which they would cover the most boxes, best first."""
    height, width = shape
    guesses = []
    for turns in range(4 if len(boxes) else 0):
        for layout in layouts:
            frames = np.array(list(layout.frames.values()))
            sizes = _sizes(boxes)[:, None] / _sizes(frames)
            corners = boxes[:, None, :2] - frames[:, :2] * sizes
            stretch = np.abs(np.log(sizes[..., 0] / sizes[..., 1] / layout.aspect))
            shaped = stretch < np.log(_MAX_STRETCH)
            if not shaped.any():
                continue
            stretch, sizes, corners = stretch[shaped], sizes[shaped, None], corners[shaped, None]
            expected = frames * np.tile(sizes, 2) + np.tile(corners, 2)
            visible = np.clip(expected, 0, (width, height) * 2)
            overlaps = _overlaps(visible[:, :, None], boxes)
            merits = (overlaps.max(axis=2) ** 2).sum(axis=1)
            best = merits.argmax()
            if merits[best] > 1.3:
                paired = overlaps[best].max(axis=1) > (0.9 if layout.rigid else 0.55)
                seen = boxes[overlaps[best].argmax(axis=1)]
                whole = ((seen > 2) & (seen < np.array((width, height) * 2) - 2)).all(axis=1)
                if layout.rigid:
                    cut_off = np.abs(visible[best] - expected[best]).max(axis=1)
                    whole &= cut_off < 0.02 * sizes[best].max()
                seen = np.where((paired & whole)[:, None], seen, np.nan)
                if page := _fitted(frames, seen):
                    placed = _placed(layout, page, seen)
                    guesses.append((merits[best] - stretch[best], layout, turns, placed))
        if any(merit > _PLAIN for merit, *_ in guesses):
            break
        left, top, right, bottom = boxes.T
        boxes = np.column_stack([top, width - right, bottom, width - left])
        height, width = width, height
    guesses.sort(key=lambda guess: -guess[0])
    yield from (guess[1:] for guess in guesses[:_GUESSES])


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def _overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Shared area over joint area."""
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = np.maximum(sides, 0).prod(axis=-1)
    return shared / (_sizes(a).prod(axis=-1) + _sizes(b).prod(axis=-1) - shared)


def _fitted(frames: np.ndarray, seen: np.ndarray) -> Box | None:
    """The page that best puts the frames' sides where they were seen; NaN marks the unseen."""
    ends = []
    for axis in (0, 1):
        known = np.isfinite(seen[:, axis::2])
        described, found = frames[:, axis::2][known], seen[:, axis::2][known]
        if len(set(described)) < 2:
            return None
        size, start = linear_regression(described.tolist(), found.tolist())
        ends.append((start, start + size))
    (left, right), (top, bottom) = ends
    return Box(left, top, right, bottom) if right > left and bottom > top else None


def _placed(layout: Layout, page: Box, seen: np.ndarray) -> np.ndarray:
    placed = np.array([frame.moved(PAGE, page) for frame in layout.frames.values()])
    return placed if layout.rigid else np.where(np.isfinite(seen), seen, placed)


def _confirmed(
    ink: np.ndarray, layout: Layout, expected: np.ndarray
) -> tuple[Box, dict[str, Box], float, bool] | None:
    """The page, the frames, the width of their lines, and whether some lie off the picture."""
    frames = np.array(list(layout.frames.values()))
    height = np.ptp(expected[:, 1::2]) / np.ptp(frames[:, 1::2])
    slack = 2 + round(height * _SLACK)
    edges, widths = np.full((2, *frames.shape), np.nan)
    visible = np.zeros(frames.shape, bool)
    for index, side in np.ndindex(frames.shape):
        lines = ink if side % 2 else ink.T
        ends = expected[index, 1 - side % 2 :: 2]
        inset = min(slack, (ends[1] - ends[0]) / 4)
        start, stop = np.clip(ends + np.array([inset, -inset]), 0, lines.shape[1]).astype(int)
        place = float(expected[index, side])
        if stop - start > 2 * slack or stop - start > (ends[1] - ends[0]) / 3:
            visible[index, side] = -1 <= place <= len(lines) + 1
        if visible[index, side]:
            edges[index, side], widths[index, side] = _outer_edge(
                lines[:, start:stop], round(place), slack, outwards=1 if side > 1 else -1
            )
    found = np.isfinite(edges)
    if found.sum() < max(7, 0.85 * visible.sum()):
        return None
    line_width = float(min(np.percentile(widths[found], 15), 1 + height / 400))
    centres = edges + np.array([0.5, 0.5, -0.5, -0.5]) * line_width
    fitted = _fitted(frames, centres)
    if fitted is None:
        return None
    placed = _placed(layout, fitted, np.where(found, centres, expected))
    if np.nanpercentile(np.abs(centres - placed), 80) > 1 + slack / 4:
        return None
    boxes = {name: Box(*box) for name, box in zip(layout.frames, placed.tolist(), strict=True)}
    return fitted, boxes, line_width, not visible.all()


def _outer_edge(lines: np.ndarray, place: int, slack: int, outwards: int) -> tuple[float, float]:
    """Where solid ink meets the paper outside a frame, nearest to `place`, and its thickness."""
    indices = place - outwards * np.arange(-slack - 2, slack + 3)
    inside = (indices >= 0) & (indices < len(lines))
    cover = np.zeros(len(indices))
    cover[inside] = lines[indices[inside]].mean(axis=1)
    solid = cover >= _SOLID
    starts = np.flatnonzero(solid[2:] & ~solid[1:-1] & (np.minimum(cover[:-2], cover[1:-1]) < 0.7))
    if not len(starts):
        return np.nan, np.nan
    # Further in, the first dark row of an image would pass for the edge.
    first = starts[0] + 2
    return indices[first] + (outwards > 0), int(np.append(solid[first:], False).argmin())
