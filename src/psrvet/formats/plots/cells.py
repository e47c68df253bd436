"""One turn of each panel, at the cells in which it was drawn where those can be found."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import MIN_BINS, FloatArray
from psrvet.formats.plots.combs import Comb, find_comb, rough_pitch
from psrvet.formats.plots.description import Box, Panel, greys
from psrvet.formats.plots.sheet import Sheet

_FEWEST_BINS, _FEWEST_ROWS = 32, 16
"""Where the cells cannot be found. Smooth interference makes them seem wider than they are."""
_BLUR = 1.3
# Of the usual row's scatter. Compression leaves a zapped row not quite constant.
_ZAPPED = 0.2
_LUMA = (0.299, 0.587, 0.114)
# The median distance of pixels from the colour map. Shrinking and JPEG blend its colours.
_OFF_THE_MAP = 40
_SAMPLES_A_SIDE = 16


class _Pixels(NamedTuple):
    panel: Panel
    values: FloatArray
    clear: FloatArray
    """0 under ticks and lines."""
    box: Box
    """The panel's edges among these pixels."""


def read_panels(sheet: Sheet, nbin: int | None) -> list[FloatArray]:
    """The sub-integrations, then any sub-bands, each from the first row drawn to the last."""
    panels = sheet.layout.panels
    usual = _has_usual_colours(sheet, sheet.box_of(panels[0]))
    table = _value_table(sheet.layout.colours if usual else greys(0, 255))
    exact = [cells for each in panels if (cells := _raster_cells(sheet, each, table)) is not None]
    found = exact or _sampled(sheet, [_pixels(sheet, panel, table) for panel in panels], nbin)
    found = [
        _levelled(cells if panel.downwards else cells[::-1])
        for cells, panel in zip(found, panels, strict=False)
        if cells.shape[1] == found[0].shape[1]
    ]
    sign = 1 if usual else _pulse_sign(found[0])
    return [sign * cells for cells in found]


def _raster_cells(sheet: Sheet, panel: Panel, table: FloatArray) -> FloatArray | None:
    box = sheet.box_of(panel)
    for raster in sheet.rasters:
        if np.abs(np.subtract(raster.clip, box)).max() < 4:
            cells = table[np.asarray(raster.cells.convert("L"))]
            half = cells.shape[1] // 2
            two_turns = raster.box.width > 0.75 * box.width and panel.turns == 2
            return cells[:, :half] if two_turns and _repeats(cells, half) else cells
    return None


def _repeats(values: FloatArray, lag: int) -> bool:
    rows = values - values.mean(axis=1, keepdims=True)
    first, second = rows[:, :-lag], rows[:, lag:]
    return bool(np.square(first - second).sum() <= 0.7 * (first**2 + second**2).sum())


def _pixels(sheet: Sheet, panel: Panel, table: FloatArray) -> _Pixels:
    box = sheet.box_of(panel)
    # PGPLOT leaves a pixel of background inside the frame of a centred image.
    inset = sheet.match.line_width * (1.5 if panel.centred else 0.5) + 0.3
    left, top = (max(int(np.ceil(side + inset - 0.5)), 0) for side in box[:2])
    right, bottom = (int(side - inset + 0.5) for side in box[2:])
    values = table.take(sheet.grey[top:bottom, left:right])
    clear = np.ones(values.shape, np.float32)
    if sheet.layout.blue_lines:
        colours = sheet.pixels[top:bottom, left:right].astype(np.int16)
        blue = colours[..., 2] > colours[..., 1] + 24
        clear[blue & (blue.mean() < 0.5)] = 0
    box = Box(box.left - left, box.top - top, box.right - left, box.bottom - top)
    return _Pixels(panel, values, clear, box)


def _count_bins(parts: list[_Pixels]) -> int:
    widths = [rough_pitch(part.values) for part in parts]
    for (panel, values, _, box), width in zip(parts, widths, strict=True):
        if comb := find_comb(values, width):
            return max(round((box.width / comb.pitch + panel.centred) / panel.turns), MIN_BINS)
    return max(round(_BLUR * parts[0].box.width / parts[0].panel.turns / min(widths)), _FEWEST_BINS)


def _sampled(sheet: Sheet, parts: list[_Pixels], printed_bins: int | None) -> list[FloatArray]:
    nbin = printed_bins if printed_bins and printed_bins >= MIN_BINS else _count_bins(parts)
    # The earliest prepfold drew one turn of each sub-band as a curve.
    repeating = [_repeats(part.values[::4], round(part.box.width / 2)) for part in parts]
    if parts[0].panel.turns == 2 and repeating == [True, False] and _is_line_art(parts[1].values):
        parts = parts[:1]
    nbin = min(nbin, *(int(part.box.width / part.panel.turns) for part in parts))
    return [_cells(sheet, part, nbin) for part in parts]


def _is_line_art(values: FloatArray) -> bool:
    return bool(np.percentile(values, 30) < 0.04 and np.percentile(values, 99) > 0.3)


def _rows(part: _Pixels) -> tuple[Comb, int]:
    panel, values, _, box = part
    inner = values[:, values.shape[1] // 16 : -values.shape[1] // 16]  # Clear of the ticks.
    inner = inner - inner.mean(axis=1, keepdims=True)
    if np.abs(np.diff(inner[:, ::8], axis=0)).mean() <= 0.01 * np.abs(np.diff(inner[::8])).mean():
        return Comb(0, len(values)), 1
    height = rough_pitch(inner.T)
    if comb := find_comb(inner.T, height):
        count = max(round(box.height / comb.pitch), 1) + panel.centred
        return comb.from_near(box.top - panel.centred * comb.pitch / 2), count
    count = min(max(round(len(values) / height), _FEWEST_ROWS), len(values))
    return Comb(0, len(values) / count), count


def _cells(sheet: Sheet, part: _Pixels, nbin: int) -> FloatArray:
    panel, values, clear, box = part
    pitch = box.width / (nbin * panel.turns - panel.centred)
    start = box.left - panel.centred * pitch / 2
    columns = (find_comb(values, pitch, exact=True) or Comb(start, pitch)).from_near(start)
    rows, count = _rows(part)
    if panel.tick_length:
        depth = int(panel.tick_length * sheet.match.page.height + 1)
        spacing = columns.pitch * nbin * panel.tick_turns
        along = np.arange(values.shape[1]) + 0.5 - box.left
        ticked = (
            np.abs((along + spacing / 2) % spacing - spacing / 2) < sheet.match.line_width + 0.7
        )
        clear[:depth, ticked] = clear[-depth:, ticked] = clear[:, :depth] = clear[:, -depth:] = 0
    across = _shares(columns, values.shape[1], nbin, wrap=True)
    down = _shares(rows, len(values), count, wrap=False)
    return _filled(down @ (values * clear) @ across.T, down @ clear @ across.T)


def _shares(comb: Comb, pixels: int, cells: int, *, wrap: bool) -> FloatArray:
    """Cell x pixel: the weight of each pixel in its cell, least near the cell's blurred edges."""
    places = (np.arange(pixels) + 0.5 - comb.start) / comb.pitch
    owners = np.floor(places).astype(int)
    depths = np.minimum(places - owners, owners + 1 - places) * comb.pitch
    shares = np.zeros((cells, pixels), np.float32)
    inside = np.ones(pixels, bool) if wrap else (owners >= 0) & (owners < cells)
    shares[owners[inside] % cells, inside] = np.clip(depths[inside], 0.1, 1.5) ** 2
    return shares


def _filled(sums: FloatArray, weights: FloatArray) -> FloatArray:
    """Mean values. A hidden cell takes the value of the one before it."""
    seen = weights > 0
    rows = seen.any(axis=1)
    means, seen = (sums / np.where(seen, weights, 1))[rows], seen[rows]
    sources = np.maximum.accumulate(np.where(seen, np.arange(seen.shape[1]), -1), axis=1)
    sources = np.where(sources < 0, sources[:, -1:], sources)
    cells = np.zeros_like(sums)
    cells[rows] = np.take_along_axis(means, sources, axis=1)
    return cells


def _levelled(cells: FloatArray) -> FloatArray:
    cells = cells - cells.mean(axis=1, keepdims=True)
    scatter = np.abs(cells).mean(axis=1)
    cells[scatter <= max(_ZAPPED * np.median(scatter), 1e-5)] = 0
    return cells


def _has_usual_colours(sheet: Sheet, panel: Box) -> bool:
    """False for another colour map, and for what may be a negative, as dark modes make."""
    stops = np.array(sheet.layout.colours, float)
    if sheet.match.dark and not np.ptp(stops, axis=1).any():
        return False
    places = np.linspace(0, len(stops) - 1, 64)
    colours = np.column_stack([np.interp(places, range(len(stops)), each) for each in stops.T])
    corners = np.linspace(panel[:2], panel[2:], _SAMPLES_A_SIDE + 2)[1:-1].astype(int)
    pixels = sheet.pixels[corners[:, 1:], corners[:, 0], :3].reshape(-1, 1, 3)
    return bool(np.median(np.linalg.norm(pixels - colours, axis=2).min(axis=1)) < _OFF_THE_MAP)


def _value_table(colours: tuple[tuple[int, int, int], ...]) -> FloatArray:
    """The value, from 0 to 1, of each level of luminance."""
    tones = np.array(colours) @ _LUMA
    order = tones.argsort()
    values = np.linspace(0, 1, len(tones))[order]
    return np.interp(np.arange(256), tones[order], values).astype(np.float32)


def _pulse_sign(subints: FloatArray) -> int:
    """1 if the profile's sharpest feature rises, -1 if it dips."""
    profile = subints.sum(axis=0, dtype=float)
    skew, width = 0.0, 1
    while width <= max(len(profile) // 4, 1):
        skew += float(np.sum(profile**3))
        profile = (profile + np.roll(profile, width)) / np.sqrt(2)
        width *= 2
    return 1 if skew >= 0 else -1
