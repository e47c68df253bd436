"""PSRCHIVE's `pdmp`. It draws the archive as it was folded, and prints the corrections."""

import math
from dataclasses import replace
from functools import partial

from psrvet.candidate import SECONDS_A_DAY, TOPOCENTRIC
from psrvet.formats.plots import forms
from psrvet.formats.plots.description import Layout, Line, Numbers, Panel, viewport
from psrvet.formats.plots.forms import as_float, doppler_apart, last_digit, reciprocal
from psrvet.formats.plots.printed import Form, Printed, read, read_line, writing_in
from psrvet.formats.plots.sheet import Sheet

_DIGIT = 0.0112
_HEADER_ROWS = (0.0467, 0.0675, 0.0885)
_RESULT_ROWS = (0.7255, 0.7432, 0.7608, 0.7785)


def _numbers(sheet: Sheet) -> Numbers:
    # PGPLOT sizes its letters by the shorter side of the page.
    digit = _DIGIT * min(sheet.match.page.width / sheet.match.page.height, 1)

    def header(row: int, label: str, form: Form) -> Printed:
        box = sheet.place(Line(0.004, 0.99, _HEADER_ROWS[row], digit).box)
        pattern = rf"{label} ?(?:[=-] )?{form.pattern}"
        return read(writing_in(sheet, box, math.inf), Form(pattern, form.convert))

    def result(left: float, right: float, row: int, decimals: int) -> Printed:
        line = Line(left, right, _RESULT_ROWS[row], digit, "time")
        return read_line(sheet, line, forms.fixed(decimals))

    sheet.require(Line(0.02, 0.75, _HEADER_ROWS[0], digit))
    frequency = result(0.845, 0.999, 0, 9)
    bary = result(0.13, 0.287, 0, 9).against(frequency, partial(reciprocal, product=1000))
    folded = header(0, r"TC ?P\(ms\)", forms.fixed(9))
    topo, period_offset = _corrected(result(0.414, 0.572, 0, 9), folded, result(0.414, 0.572, 1, 9))
    topo = topo.against(bary, doppler_apart)
    folded = header(0, "DM", forms.fixed(3))
    dm, dm_offset = _corrected(result(0.635, 0.713, 0, 3), folded, result(0.635, 0.713, 1, 3))
    tobs = as_float(header(2, r"Sp\w*\(s\)", forms.fixed(3)).value)
    middle = as_float(header(1, "D", forms.MJD).value)
    centre = header(1, r"req\(\w+\)", forms.fixed(3)).likely
    width = header(1, r"th\(\w+\)", forms.PLAIN).likely
    fields = {
        "period": as_float(topo.value, 1000),
        "frame": TOPOCENTRIC,
        "period_bary": as_float(bary.value, 1000),
        "dm": as_float(dm.value),
        "tobs": tobs,
        "mjd": middle - tobs / 2 / SECONDS_A_DAY if middle and tobs else None,
        "snr": as_float(result(0.845, 0.999, 3, 2).value),
        "ra": header(0, "RAJ", forms.RIGHT_ASCENSION).value,
        "dec": header(0, "cJ", forms.DECLINATION).value,
    }
    return Numbers(
        fields,
        band=(float(centre - width / 2), float(centre + width / 2)) if centre and width else None,
        nbin=header(2, "^N.in", forms.COUNT).value,
        period_offset=period_offset / 1000,
        dm_offset=dm_offset,
    )


def _corrected(best: Printed, folded: Printed, correction: Printed) -> tuple[Printed, float]:
    """The best value, and how far it is from that at which the panels were drawn.

    The folded value plus its correction is a second printing of it, to the last digit but one.
    """
    if folded.guess is not None and correction.guess is not None:
        total = folded.guess + correction.guess
        agrees = best.guess is not None and abs(total - best.guess) < 1.5 * last_digit(total)
        odds = min(folded.odds, correction.odds)
        best = best.and_again(Printed(best.guess if agrees else total, odds))
    if best.guess is not None and folded.odds > correction.odds:
        return best, float(best.guess - folded.guess)
    return (best, float(correction.guess)) if correction.odds else (Printed(), 0)


PDMP = Layout(
    name="pdmp",
    aspect=1.3,
    frames={
        "plane": viewport(0.05, 0.45, 0.68, 0.86),
        "time": viewport(0.05, 0.45, 0.35, 0.57),
        "band": viewport(0.55, 0.95, 0.35, 0.57),
    },
    rigid=False,
    smallest=400,
    subints=Panel("time", 1.2),
    subbands=Panel("band", 1.2),
    colours=((0, 0, 0), (128, 0, 0), (255, 128, 0), (255, 255, 77), (255, 255, 166), (255,) * 3),
    blue_lines=True,
    numbers=_numbers,
)

PORTRAIT = replace(PDMP, aspect=1 / PDMP.aspect, smallest=300)
