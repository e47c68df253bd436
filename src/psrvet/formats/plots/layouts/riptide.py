"""riptide's candidate plot. It comes as riptide draws it, and as pulsar-kit restyles it."""

from functools import partial
from statistics import fmean

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.formats.checks import NotACandidate
from psrvet.formats.plots import forms
from psrvet.formats.plots.axes import axis_range, within
from psrvet.formats.plots.description import VIRIDIS, Axis, Box, Layout, Line, Numbers, Panel, greys
from psrvet.formats.plots.forms import as_float
from psrvet.formats.plots.printed import Form, Printed, lines_in, read, read_line, writing_in
from psrvet.formats.plots.sheet import Sheet

_ROWS = ("Period", "DM", "Width", "Duty cycle", "S/N", "Source", "RA", "Dec", "MJD", "UTC")
_SUBINTS = Box(0.325, 0.083, 0.992, 0.428)
_FIRST_TURN = _SUBINTS._replace(right=_SUBINTS.left + _SUBINTS.width / 1.5)
_FIRST_LABEL = Form(r"(Per.od)", lambda found: True)
_FRAME = Form(r"(True|False)", lambda found: BARYCENTRIC if found[1] == "True" else TOPOCENTRIC)


def _numbers(sheet: Sheet) -> Numbers:
    """The table has no frame, and its rows vary between versions."""
    curve, subints = sheet.match.frames["dm"], sheet.match.frames["time"]
    table = Box(curve.left - 2, subints.top - 2, curve.left + 0.815 * curve.width, curve.top - 3)
    lines = lines_in(sheet, table._replace(right=curve.left + 0.05 * curve.width))
    if (
        len(lines) != len(_ROWS)
        or not read(writing_in(sheet, lines[0]._replace(right=table.right)), _FIRST_LABEL).guess
    ):
        raise NotACandidate("a picture laid out like riptide's plot, but without a legible table")
    height = fmean(line.height for line, name in zip(lines, _ROWS, strict=True) if name.isupper())

    def entry(name: str, form: Form) -> Printed:
        baseline = lines[_ROWS.index(name)].bottom
        box = Box(table.left + 6 * height, baseline - height, table.right, baseline)
        return read(writing_in(sheet, box), form)

    digit = height / sheet.match.page.height
    dm_range = axis_range(sheet, Axis("dm", "bottom", 0.7 * digit, 2.5 * digit, digit))
    far = 5 * height / sheet.match.page.width
    span = axis_range(sheet, Axis("time", "left", far / 10, far, digit, turned=False))
    dm = entry("DM", forms.fixed(2)).where(partial(within, dm_range)).value
    fields = {
        "period": as_float(entry("Period", forms.fixed(6)).value, 1000),
        "dm": as_float(dm),
        "snr": as_float(entry("S/N", forms.fixed(1)).value),
        "tobs": span and span[0],
        "ra": entry("RA", forms.RIGHT_ASCENSION).value,
        "dec": entry("Dec", forms.DECLINATION).value,
        "mjd": as_float(entry("MJD", forms.MJD).value),
    }
    return Numbers(fields)


def _restyled_numbers(sheet: Sheet) -> Numbers:
    def entry(column: int, row: int, form: Form) -> Printed:
        left, right = ((0.44, 0.635), (0.8, 0.972))[column]
        return read_line(sheet, Line(left, right, 0.1215 + 0.0356 * row, 0.0121, "table"), form)

    fields = {
        "period": as_float(entry(1, 0, forms.fixed(6)).value, 1000),
        "frame": entry(1, 6, _FRAME).likely or "",
        "dm": as_float(entry(1, 1, forms.fixed(3)).value),
        "snr": as_float(entry(1, 4, forms.fixed(2)).value),
        "tobs": as_float(entry(1, 5, forms.fixed(2)).value),
        "ra": entry(0, 0, forms.RIGHT_ASCENSION).value,
        "dec": entry(0, 1, forms.DECLINATION).value,
        "mjd": as_float(entry(0, 2, forms.MJD).value),
        "telescope": entry(0, 4, forms.NAME).likely or "",
    }
    return Numbers(fields)


RIPTIDE = Layout(
    name="riptide",
    aspect=3,
    frames={
        "time": _SUBINTS,
        "profile": Box(0.325, 0.514, 0.992, 0.86),
        "dm": Box(0.04, 0.514, 0.283, 0.86),
    },
    rigid=False,
    smallest=660,
    subints=Panel("time", 1, _FIRST_TURN, downwards=True),
    colours=greys(255, 240, 217, 189, 150, 115, 82, 37, 0),
    numbers=_numbers,
)

RESTYLED = Layout(
    name="riptide",
    aspect=1.2,
    frames={
        "profile": Box(0.0523, 0.0173, 0.2804, 0.221),
        "narrow": Box(0.0523, 0.2285, 0.2804, 0.727),
        "table": Box(0.3192, 0.0173, 0.9818, 0.4315),
        "dm": Box(0.3192, 0.439, 0.9818, 0.727),
        "time": Box(0.0523, 0.7763, 0.9818, 0.9375),
    },
    smallest=400,
    subints=Panel("time", 1, Box(0.0523, 0.7763, 0.672, 0.9375), downwards=True),
    colours=VIRIDIS,
    numbers=_restyled_numbers,
)
