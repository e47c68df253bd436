"""The folding period at given times, from the phase predictors that a PSRFITS file can hold."""

from collections.abc import Iterator

import numpy as np

from psrvet.candidate import SECONDS_A_DAY, FloatArray
from psrvet.formats.checks import MAX_AXIS, Refusal
from psrvet.formats.fits import Unit, fortran_number

_MAX_COEFFICIENTS = 256


def polyco_periods(table: Unit, mjds: FloatArray) -> FloatArray:
    """From TEMPO's polynomials in minutes, using the nearest one at each time."""
    _check_rows(table)
    if table.repeat("COEFF") > _MAX_COEFFICIENTS:
        raise Refusal(f"its POLYCO is past the limit of {_MAX_COEFFICIENTS} coefficients")
    epochs, spins, orders = (table.numbers(name)[:, 0] for name in ("REF_MJD", "REF_F0", "NCOEF"))
    rows = _nearest(epochs, mjds)
    coefficients = table.numbers("COEFF", None)[rows, 1:]
    powers = np.arange(1, coefficients.shape[1] + 1)
    minutes = (mjds - epochs[rows])[:, None] * (SECONDS_A_DAY / 60)
    terms = np.where(
        powers < orders[rows, None], powers * coefficients * minutes ** (powers - 1), 0
    )
    return 1 / (spins[rows] + terms.sum(axis=1) / 60)


def chebyshev_periods(table: Unit, mjds: FloatArray) -> FloatArray:
    """From TEMPO2's Chebyshev series in time and radio frequency, at the middle of the band."""
    _check_rows(table)
    segments = list(_segments(table.lines()))
    if not segments:
        raise Refusal("damaged: its T2PREDICT table holds no complete model")
    nearest = _nearest(np.array([(start + end) / 2 for start, end, _ in segments]), mjds)
    periods = np.empty(len(mjds))
    for index in set(nearest.tolist()):
        start, end, series = segments[index]
        x = 2 * (mjds[nearest == index] - start) / (end - start) - 1
        periods[nearest == index] = (end - start) * SECONDS_A_DAY / 2 / _slope(series, x)
    return periods


def ephemeris_periods(table: Unit, mjds: FloatArray) -> FloatArray:
    """The ephemeris's own period: barycentric and at another epoch, so a last resort."""
    spin, period = (ephemeris_value(table, key) for key in ("F0", "P0"))
    return np.full(len(mjds), 1 / spin if spin else period or 0.0)


def ephemeris_value(table: Unit, key: str) -> float | None:
    """A number of the `.par` file that a PSRPARAM table holds."""
    _check_rows(table)
    values = {words[0]: words[1] for words in map(str.split, table.lines()) if len(words) > 1}
    return fortran_number(values.get(key, ""))


def _check_rows(table: Unit) -> None:
    if table.nrow > MAX_AXIS:
        raise Refusal(f"its {table.text('EXTNAME')} table is past the limit of {MAX_AXIS:,} rows")


def _nearest(epochs: FloatArray, mjds: FloatArray) -> np.ndarray:
    order = np.argsort(epochs)
    boundaries = (epochs[order[1:]] + epochs[order[:-1]]) / 2
    return order[np.searchsorted(boundaries, mjds)]


def _segments(lines: list[str]) -> Iterator[tuple[float, float, FloatArray]]:
    """Each model's first and last MJD, and its series in time."""
    fields: dict[str, list[str]] = {}
    key = ""
    for words in filter(None, map(str.split, lines)):
        if words == ["ChebyModel", "BEGIN"]:
            fields = {}
        elif words == ["ChebyModel", "END"]:
            yield _segment(fields)
            fields = {}
        else:
            # A line that starts with a number continues the one before it.
            if words[0][0].isalpha():
                key = words.pop(0)
            fields.setdefault("TIME_RANGE" if key == "MJD_RANGE" else key, []).extend(words)


def _segment(fields: dict[str, list[str]]) -> tuple[float, float, FloatArray]:
    try:
        start, end = map(float, fields["TIME_RANGE"])
        shape = [int(*fields[key]) for key in ("NCOEFF_TIME", "NCOEFF_FREQ")]
        coefficients = np.array(fields["COEFFS"], np.float64).reshape(shape)
    except (KeyError, TypeError, ValueError):
        raise Refusal("damaged: a model in its T2PREDICT table is incomplete") from None
    if not 0 < min(shape) <= max(shape) <= _MAX_COEFFICIENTS:
        raise Refusal(f"its T2PREDICT model must have 1 to {_MAX_COEFFICIENTS} terms on each axis")
    # Chebyshev polynomials at zero run 1, 0, -1, 0, and the constant term counts half.
    at_mid_band = np.resize([1.0, 0.0, -1.0, 0.0], shape[1])
    at_mid_band[0] = 0.5
    return start, end, coefficients @ at_mid_band


def _slope(series: FloatArray, x: FloatArray) -> FloatArray:
    """The derivative of a Chebyshev series, by Clenshaw's recurrence on T'(k) = k U(k - 1)."""
    last, before = np.zeros_like(x), np.zeros_like(x)
    for k in range(len(series) - 1, 0, -1):
        last, before = k * series[k] + 2 * x * last - before, last
    return last
