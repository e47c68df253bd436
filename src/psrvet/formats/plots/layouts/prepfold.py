"""PRESTO's `prepfold`, with sub-bands or of a time series."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.formats.plots import forms
from psrvet.formats.plots.axes import axis_range, within
from psrvet.formats.plots.description import Axis, Layout, Line, Numbers, Panel, greys, viewport
from psrvet.formats.plots.forms import DOPPLER, as_float, doppler_apart, last_digit
from psrvet.formats.plots.printed import Form, Printed, read_line
from psrvet.formats.plots.sheet import Sheet

_SMALL, _LARGE = 0.01124, 0.01285
_FIRST_ROW, _ROW_STEP = 0.0817, 0.021667
# The radius of the Earth's orbit in light-days, with some to spare.
_ROEMER = 0.007

_TIME_PANEL = viewport(0.06, 0.27, 0.09, 0.68)
_TIME_AXIS = Axis("time", "left", 0.003, 0.023, _LARGE, _TIME_PANEL)
_BAND_AXIS = Axis("band", "right", 0.0095, 0.0235, _SMALL)
_DM_AXIS = Axis("dm", "bottom", 0.005, 0.026, _SMALL)
# Centred, so that a longer period starts further left.
_FOLDED_PERIOD = {
    "band": Line(0.793, 0.905, 0.9505, _SMALL),
    "series": Line(0.612, 0.74, 0.958, _LARGE),
}
# The words before these vary, so they are read too. A small "=" passes for a minus.
_FOLDED, _DM = (forms.fixed(decimals, before=r"(?:^|[-=) ])(?!-)") for decimals in (8, 3))
_SHORTEST_MS = 0.1


def _row(left: float, right: float, row: int) -> Line:
    return Line(left, right, _FIRST_ROW + row * _ROW_STEP, _SMALL)


def _numbers(sheet: Sheet) -> Numbers:
    def printed(left: float, right: float, row: int, form: Form = forms.WITH_ERROR) -> Printed:
        return read_line(sheet, _row(left, right, row), form)

    def periods(row: int) -> list[Printed]:
        pair = printed(0.6275, 0.765, row), printed(0.857, 0.999, row)
        return [period.where(lambda value: value > _SHORTEST_MS) for period in pair]

    has_band = "band" in sheet.layout.frames
    sheet.require(_row(0.29, 0.88, 0))
    folded = read_line(sheet, _FOLDED_PERIOD["band" if has_band else "series"], _FOLDED)
    # Before the position was printed, the other lines of that column stood one higher.
    row = next((row for row in (4, 3) if any(period.guess for period in periods(row))), 4)
    searched = [_beside(folded, period) for period in periods(row)]
    topo, bary = _of_two_frames(searched, doppler_apart)
    # A copy must not change frames because it is harder to read.
    is_legible = periods(row)[0].value or printed(0.6275, 0.765, row, forms.NOT_GIVEN).likely
    period = as_float(topo or bary, 1000) if topo or is_legible else None
    pdots = [printed(0.634, 0.77, row + 1), printed(0.863, 0.999, row + 1)]
    pdot, pdot_bary = _of_two_frames(pdots, partial(_same_pdot, period))
    epochs = [printed(0.3737, 0.525, line, forms.MJD) for line in (2, 3)]
    mjd, mjd_bary = _of_two_frames(epochs, lambda one, other: abs(one - other) < _ROEMER)
    only_barycentric = printed(0.3737, 0.525, 2, forms.NOT_GIVEN).likely
    fields = {
        "period": period,
        "frame": TOPOCENTRIC if topo else BARYCENTRIC,
        "period_bary": as_float(bary, 1000),
        "epoch_fraction": 0.0,
        "pdot": as_float(pdot if topo else pdot_bary),
        "mjd": as_float(mjd_bary if only_barycentric else mjd),
        "mjd_bary": as_float(mjd_bary),
        "tobs": _duration(sheet, *(printed(0.41, 0.53, line, forms.PLAIN) for line in (4, 5))),
        "telescope": printed(0.366, 0.53, 1, forms.NAME).likely or "",
    }
    if row == 4:
        fields["ra"] = printed(0.6047, 0.73, 0, forms.RIGHT_ASCENSION).value
        fields["dec"] = printed(0.844, 0.98, 0, forms.DECLINATION).value
    nbin = None if sheet.rasters else printed(0.41, 0.53, 8, forms.COUNT).value
    if not has_band:
        return Numbers(fields, nbin=nbin)
    on_axis = partial(within, axis_range(sheet, _DM_AXIS))
    fields["dm"] = as_float(printed(0.7, 0.88, row - 1, _DM).where(on_axis).value)
    return Numbers(fields, axis_range(sheet, _BAND_AXIS), nbin)


def _of_two_frames(pair: list[Printed], agree: Callable[[Decimal, Decimal], bool]) -> list[Any]:
    """The topocentric value and the barycentric one, unless they contradict each other."""
    topo, bary = pair
    if topo.guess == bary.guess:
        topo = bary = topo.and_again(bary)
    return [topo.against(bary, agree).value, bary.against(topo, agree).value]


def _beside(folded: Printed, best: Printed) -> Printed:
    """Where the search kept the folded period, the label under its axis is a second printing."""
    if best.guess and folded.guess and abs(best.guess - folded.guess) < last_digit(best.guess) / 2:
        return best.and_again(Printed(best.guess, folded.odds))
    return best.against(folded, _searched_from)


def _searched_from(best: Decimal, folded: Decimal) -> bool:
    """The search covers a few turns of drift, in an observation of a quarter of a minute."""
    return abs(best - folded) <= folded * (1 + folded / 5) / 1000


def _same_pdot(period: float | None, one: Decimal, other: Decimal) -> bool:
    """The Earth accelerates an observatory by up to 0.04 m/s^2."""
    rounding = last_digit(one) + last_digit(other) + 2 * DOPPLER * abs(float(one))
    return period is not None and abs(one - other) <= rounding + 1.5e-10 * period


def _duration(sheet: Sheet, sample: Printed, samples: Printed) -> float | None:
    if sample.value and samples.value:
        return float(sample.value * samples.value)
    ends = axis_range(sheet, _TIME_AXIS, from_zero=True)
    return ends and ends[1]


WITH_SUBBANDS = Layout(
    name="prepfold",
    aspect=11 / 8.5,
    frames={
        "time": viewport(0.06, 0.36, 0.09, 0.68),
        "band": viewport(0.44, 0.66, 0.3, 0.68),
        "dm": viewport(0.44, 0.66, 0.09, 0.22),
        "pdot": viewport(0.74, 0.94, 0.58, 0.68),
        "period": viewport(0.74, 0.94, 0.41, 0.51),
        "plane": viewport(0.74, 0.94, 0.09, 0.29),
    },
    smallest=440,
    subints=Panel("time", 2, _TIME_PANEL, tick_turns=0.1, tick_length=0.0107),
    subbands=Panel("band", 2, tick_turns=0.2, tick_length=0.0094),
    colours=greys(255, 0),
    numbers=_numbers,
)

TIME_SERIES = replace(
    WITH_SUBBANDS,
    frames={
        "time": viewport(0.06, 0.39, 0.09, 0.68),
        "plane": viewport(0.51, 0.82, 0.09, 0.49),
        "plane and period": viewport(0.51, 0.82, 0.09, 0.63),
        "plane and pdot": viewport(0.51, 0.93, 0.09, 0.49),
    },
    subbands=None,
)
