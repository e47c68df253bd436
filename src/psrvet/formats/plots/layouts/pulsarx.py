"""PulsarX, as PGPLOT draws it on black or white, and as its earlier matplotlib style."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

import erfa
import numpy as np

from psrvet.candidate import SECONDS_A_DAY, TOPOCENTRIC
from psrvet.formats.plots import forms
from psrvet.formats.plots.axes import axis_range
from psrvet.formats.plots.description import (
    VIRIDIS,
    Axis,
    Box,
    Layout,
    Line,
    Numbers,
    Panel,
    viewport,
)
from psrvet.formats.plots.forms import as_float, last_digit, reciprocal
from psrvet.formats.plots.printed import Form, Printed, read_line
from psrvet.formats.plots.sheet import Sheet

_BEAM = Form(r"([ci]fbf\d{5})", lambda found: found[1])


@dataclass(frozen=True)
class _Style:
    starts: dict[str, tuple[float, int]]
    """Where each value of the table starts, and its row."""
    second_column: float
    digit: float
    period_title: Line
    dm_title: Line
    time_axis: Axis
    band_axis: Axis


def _numbers(style: _Style, sheet: Sheet) -> Numbers:
    table = sheet.layout.frames["table"]

    def entry(name: str, form: Form = forms.WITH_ERROR) -> Printed:
        left, row = style.starts[name]
        right = style.second_column if left < style.second_column else table.right - 0.005
        baseline = table.bottom - (0.91 - 0.11 * row) * table.height
        return read_line(sheet, Line(left, right, baseline, style.digit, "table"), form)

    frequency = entry("F0")
    periods = read_line(sheet, style.period_title, forms.WITH_ERROR), entry("P0")
    period = Printed.and_again(*(each.against(frequency, reciprocal) for each in periods)).value
    dm = read_line(sheet, style.dm_title, forms.WITH_ERROR).and_again(entry("DM")).value
    fields = {
        "period": as_float(period),
        "frame": TOPOCENTRIC,
        "pdot": _pdot(period, entry("P1", forms.MANTISSA).value, entry("F1").value),
        "dm": as_float(dm),
        "snr": as_float(entry("S/N", forms.fixed(2)).value),
        "telescope": entry("Telescope", forms.NAME).likely or "",
        "beam": entry("Beam", _BEAM).value or "",
    }
    ra, dec = entry("RA", forms.RIGHT_ASCENSION).value, entry("DEC", forms.DECLINATION).value
    if ra is not None and dec is not None:
        latitude = entry("GB", forms.fixed(6)).value
        implied = np.degrees(erfa.icrs2g(*np.radians([ra, dec]))[1])
        if latitude is None or abs(float(latitude) - implied) < 0.01:
            fields |= {"ra": ra, "dec": dec}
    span = axis_range(sheet, style.time_axis, from_zero=True)
    fields |= _times(entry("Date", forms.MJD), entry("Pepoch", forms.MJD), span)
    return Numbers(fields, axis_range(sheet, style.band_axis))


def _pdot(period: Decimal | None, mantissa: Decimal | None, fdot: Decimal | None) -> float | None:
    """A long P1 runs into the next column, so its power of ten is taken from F1."""
    if period is None or mantissa is None or fdot is None:
        return None
    implied = -fdot * period**2
    power = round(abs(implied / mantissa).log10()) if mantissa and fdot else 0
    pdot = mantissa.scaleb(power)
    rounding = last_digit(pdot) + last_digit(fdot) * float(period) ** 2
    return float(pdot) if abs(pdot - implied) <= 0.6 * rounding else None


def _times(start: Printed, pepoch: Printed, span: tuple[float, float] | None) -> dict[str, Any]:
    """The period holds at mid-observation unless the user chose another epoch."""
    tobs, mjd = span and span[1], as_float(start.value)
    if start.likely is None or pepoch.likely is None:
        return {"tobs": tobs}
    elapsed = float(pepoch.likely - start.likely) * SECONDS_A_DAY
    # The axis stops at the start of the last sub-integration.
    if tobs is None or 0.95 < 2 * elapsed / tobs < 1.15:
        return {"tobs": 2 * elapsed if 1 < elapsed < SECONDS_A_DAY else None, "mjd": mjd}
    if mjd is None or pepoch.value is None:
        return {"tobs": tobs}
    return {"tobs": tobs, "mjd": mjd, "epoch_fraction": elapsed / tobs}


_TIME, _BAND = viewport(0.08, 0.38, 0.08, 0.42), viewport(0.08, 0.38, 0.42, 0.76)
_PGPLOT_STYLE = _Style(
    starts={
        "Telescope": (0.5827, 0), "Beam": (0.5537, 1), "RA": (0.5305, 2), "DEC": (0.5415, 3),
        "P0": (0.5597, 4), "P1": (0.5777, 5), "DM": (0.598, 6), "S/N": (0.5426, 8),
        "Date": (0.8135, 1), "GB": (0.799, 3), "F0": (0.789, 4), "F1": (0.807, 5),
        "Pepoch": (0.834, 8),
    },
    second_column=0.7095,
    digit=0.0096,
    period_title=Line(0.59, 0.85, 0.268, 0.0112),
    dm_title=Line(0.635, 0.85, 0.788, 0.0112),
    time_axis=Axis("panels", "left", 0.008, 0.029, 0.0112, _TIME),
    band_axis=Axis("panels", "left", 0.008, 0.029, 0.0112, _BAND),
)  # fmt: skip

PGPLOT = Layout(
    name="PulsarX",
    aspect=1,
    frames={
        "panels": viewport(0.08, 0.38, 0.08, 0.96),
        "table": viewport(0.48, 0.98, 0.76, 0.96),
        "f0": viewport(0.48, 0.78, 0.6, 0.72),
        "plane": viewport(0.48, 0.78, 0.24, 0.52),
        "f1": viewport(0.86, 0.98, 0.24, 0.52),
        "dm": viewport(0.48, 0.78, 0.08, 0.2),
    },
    smallest=350,
    subints=Panel("panels", 2, _TIME, tick_turns=0.1, tick_length=0.0095, centred=True),
    subbands=Panel("panels", 2, _BAND, tick_turns=0.1, tick_length=0.0095, centred=True),
    colours=VIRIDIS,
    numbers=partial(_numbers, _PGPLOT_STYLE),
)

_MATPLOTLIB_STYLE = _Style(
    starts={
        "Telescope": (0.572, 0), "Beam": (0.541, 1), "RA": (0.517, 2), "DEC": (0.5285, 3),
        "P0": (0.5405, 4), "P1": (0.5535, 5), "DM": (0.5785, 6), "S/N": (0.523, 8),
        "Date": (0.8005, 1), "GB": (0.7855, 3), "F0": (0.7725, 4), "F1": (0.7855, 5),
        "Pepoch": (0.8195, 8),
    },
    second_column=0.6975,
    digit=0.0111,
    period_title=Line(0.6145, 0.85, 0.3585, 0.0111, "f0"),
    dm_title=Line(0.649, 0.85, 0.8385, 0.0111, "dm"),
    time_axis=Axis("time", "left", 0.002, 0.05, 0.0101, turned=False),
    band_axis=Axis("band", "left", 0.002, 0.05, 0.0101, turned=False),
)  # fmt: skip

MATPLOTLIB = replace(
    PGPLOT,
    frames={
        "profile": Box(0.0755, 0.0495, 0.3805, 0.1475),
        "band": Box(0.0755, 0.2095, 0.3805, 0.5475),
        "time": Box(0.0755, 0.6085, 0.3805, 0.9475),
        "table": Box(0.4675, 0.0495, 0.9695, 0.3075),
        "f0": Box(0.4675, 0.3685, 0.7725, 0.4675),
        "plane": Box(0.4675, 0.5285, 0.7725, 0.7875),
        "f1": Box(0.8605, 0.5285, 0.9695, 0.7875),
        "dm": Box(0.4675, 0.8485, 0.7725, 0.9475),
    },
    rigid=False,
    subints=Panel("time", 2, tick_turns=0.5, tick_length=0.005),
    subbands=Panel("band", 2, tick_turns=0.5, tick_length=0.005),
    numbers=partial(_numbers, _MATPLOTLIB_STYLE),
)
