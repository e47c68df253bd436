"""The four panels of the diagnostic plot, whatever they are drawn on.

Positions are fractions of a panel's width and height, from its lower left corner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import Candidate, FloatArray
from psrvet.drawing.axes import LEVEL_CHARACTERS, Axis, axis_of
from psrvet.folds.evidence import dm_curve
from psrvet.physics.dispersion import dispersion_delay

INK, MUTED, FRAME, ACCENT = "#14213d", "#566074", "#aab2c2", "#d9480f"
_SHADES = 64
_RAMP = np.array([(255, 255, 255), (169, 182, 207), (68, 88, 138), (7, 13, 31)])
PALETTE: NDArray[np.uint8] = np.column_stack(
    [np.interp(np.linspace(0, 3, _SHADES), range(4), channel) for channel in _RAMP.T]
).astype(np.uint8)
"""Red, green and blue of each value in `Panel.image`."""

_MARGIN = 0.08
_LEAST_TRACK = 0.03
"""Turns."""
_PIXEL = 0.003
_DASHES = 32
_UP = np.linspace(0, 1, 4 * _DASHES)
_PHASE = Axis("Phase (turns)", [(turns / 2, f"{turns:g}") for turns in (0, 0.5, 1, 1.5, 2)])


class Line(NamedTuple):
    color: str
    x: FloatArray
    y: FloatArray


class Panel(NamedTuple):
    x: Axis = Axis()
    y: Axis = Axis()
    image: NDArray[np.uint8] | None = None
    """Indices into PALETTE, bottom row first."""
    lines: Sequence[Line] = ()
    was_refined: bool = False
    """Whether refinement moved it visibly. Lines in the ACCENT colour show it as in the file."""
    absent: str = ""
    """Why there is nothing to draw."""


class Panels(NamedTuple):
    profile: Panel
    dm_curve: Panel
    subints: Panel
    subbands: Panel


def lay_out(candidate: Candidate, bins: int) -> Panels:
    """Two turns of the fold, rotated so that its peak lies at phases 0.5 and 1.5.

    An image has at most `bins` cells a turn and half as many rows; the profile four times as many.
    """
    profile = _level(candidate.profile[None])[0]
    smooth = sum(np.roll(profile, step) for step in (-1, 0, 0, 1))
    peak = (float(np.argmax(smooth)) + 0.5) / len(profile)
    return Panels(
        _profile_panel(profile, peak, 4 * bins),
        _dm_panel(candidate),
        _subint_panel(candidate, peak, bins),
        _subband_panel(candidate, peak, bins),
    )


def _profile_panel(profile: FloatArray, peak: float, bins: int) -> Panel:
    values = np.tile(_average(_centre(profile, peak), bins), 2)
    phases = (np.arange(len(values)) + 0.5) / len(values)
    heights = np.interp(values, _padded(values.min(), values.max()), (0, 1))
    return Panel(_PHASE, Axis("Profile"), lines=[Line(INK, phases, heights)])


def _subint_panel(candidate: Candidate, peak: float, bins: int) -> Panel:
    rows = len(candidate.subints)
    if candidate.tobs is None or candidate.tobs <= 0:
        axis = axis_of("Sub-integration", "", (0, rows), most=min(rows, 6))
    else:
        axis = axis_of("Time", "s", (0, candidate.tobs))
    track = _track(candidate.refinement.track(2 * _UP - 1)) if candidate.refinement else []
    return Panel(_PHASE, axis, _shades(candidate.subints, peak, bins), track, bool(track))


def _subband_panel(candidate: Candidate, peak: float, bins: int) -> Panel:
    if candidate.subbands is None or candidate.freqs is None:
        return Panel(absent="no sub-bands")
    freqs, track = candidate.freqs, []
    # Rows are drawn evenly, so the ticks must follow any gap in the band.
    centres = (np.arange(len(freqs)) + 0.5) / len(freqs)
    if candidate.refinement and freqs[0] < freqs[-1]:
        delays = dispersion_delay(1, freqs)
        lags = (delays - delays.mean()) / delays[0]
        track = _track(candidate.refinement.sweep * np.interp(_UP, centres, lags))
    axis = axis_of("Frequency", "MHz", freqs, centres)
    return Panel(_PHASE, axis, _shades(candidate.subbands, peak, bins), track, bool(track))


def _track(late: FloatArray) -> list[Line]:
    """Where the pulse lay. Dashes in the second turn only, or they would lead the eye."""
    if np.ptp(late) < _LEAST_TRACK:
        return []
    phases = (1 + (0.5 + late) % 1) / 2
    dashes = zip(phases.reshape(_DASHES, -1)[:, :-1], _UP.reshape(_DASHES, -1)[:, :-1], strict=True)
    return [Line(ACCENT, x, y) for x, y in dashes if np.ptp(x) < 0.25]


def _dm_panel(candidate: Candidate) -> Panel:
    curve = dm_curve(candidate)
    if curve is None or candidate.dm is None:
        return Panel(absent="no DM curve")
    dms, snr = curve
    across, up = (dms[0], dms[-1]), _padded(min(snr.min(), 0), snr.max())
    file_dm = candidate.refinement.file_dm if candidate.refinement else candidate.dm
    lines: list[Line] = []
    for color, dm in ((ACCENT, file_dm), (FRAME, candidate.dm)):
        if dm is not None and across[0] <= dm <= across[1]:
            x = np.interp([dm, dm], across, (0, 1))
            if not lines or abs(x[0] - lines[0].x[0]) >= _PIXEL:
                lines.insert(0, Line(color, x, np.array([0, 1])))
    lines.append(Line(INK, np.interp(dms, across, (0, 1)), np.interp(snr, up, (0, 1))))
    dm_axis = axis_of("DM", "pc/cm³", across, characters=LEVEL_CHARACTERS)
    return Panel(dm_axis, axis_of("S/N", "", up, most=4), lines=lines, was_refined=len(lines) > 2)


def _padded(low: float, high: float) -> tuple[float, float]:
    room = _MARGIN * (high - low) or 1.0
    return low - room, high + room


def _shades(panel: FloatArray, peak: float, bins: int) -> NDArray[np.uint8]:
    cells = _average(_centre(_level(panel), peak), bins)
    cells = _average(cells.T, bins // 2).T
    zapped = np.ptp(cells, axis=1) == 0
    if zapped.all():
        return np.zeros((len(cells), 2 * cells.shape[1]), np.uint8)
    # Percentiles, so that one burst of RFI does not bleach the rest.
    white, black = np.percentile(cells[~zapped], (4, 99.7))
    if black <= white:
        white, black = cells.min(), cells.max()
    shades = np.interp(cells, (white, black), (0, _SHADES - 1)).round()
    shades[zapped] = 0
    return np.tile(shades.astype(np.uint8), 2)


def _level(panel: FloatArray) -> FloatArray:
    """Each row about its own median, on a scale that cannot overflow."""
    rows = panel.astype(np.float64) / (float(np.abs(panel).max()) or 1.0)
    return rows - np.median(rows, axis=1, keepdims=True)


def _centre(values: FloatArray, peak: float) -> FloatArray:
    return np.roll(values, round((0.5 - peak) * values.shape[-1]), axis=-1)


def _average(values: FloatArray, most: int) -> FloatArray:
    """Average neighbours along the last axis until there are at most `most`."""
    count = values.shape[-1]
    starts = np.arange(0, count, -(-count // most))
    return np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=count)
