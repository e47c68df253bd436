"""The folding period at given times, from the phase predictors that a PSRFITS file can hold."""

import re
from collections import defaultdict

import numpy as np

from psrvet.candidate import SECONDS_A_DAY, FloatArray
from psrvet.formats.checks import Refusal
from psrvet.formats.fits import Table, fortran_number

_MAX_COEFFICIENTS = 256
# A keyword of a T2PREDICT model and its numbers, which may go on in the next line.
_ENTRY = re.compile(r" ([A-Z_]+)( [-+.\d][-+.\deE ]*)(?= )")


def polyco_periods(table: Table, mjds: FloatArray) -> FloatArray:
    """From TEMPO's polynomials in minutes, using the nearest one at each time."""
    if table.stored("COEFF").shape[1] > _MAX_COEFFICIENTS:
        raise Refusal(f"its POLYCO is past the limit of {_MAX_COEFFICIENTS} coefficients")
    epochs, spins, orders = (table.numbers(name)[:, 0] for name in ("REF_MJD", "REF_F0", "NCOEF"))
    rows = _nearest(epochs, mjds)
    coefficients = table.numbers("COEFF")[rows, 1:]
    powers = np.arange(1, coefficients.shape[1] + 1)
    minutes = (mjds - epochs[rows])[:, None] * (SECONDS_A_DAY / 60)
    terms = powers * coefficients * minutes ** (powers - 1)
    return 1 / (spins[rows] + terms.sum(axis=1, where=powers < orders[rows, None]) / 60)


def chebyshev_periods(table: Table, mjds: FloatArray) -> FloatArray:
    """From TEMPO2's Chebyshev series in time and radio frequency, at the middle of the band."""
    from numpy.polynomial.chebyshev import chebder, chebval

    _, *models = " ".join(" ".join(table.lines()).split()).split("ChebyModel BEGIN")
    segments = [_segment(model) for model in models if "ChebyModel END" in model]
    if not segments:
        raise Refusal("damaged: its T2PREDICT table holds no complete model")
    nearest = _nearest(np.array([(start + end) / 2 for start, end, _ in segments]), mjds)
    periods = np.empty(len(mjds))
    for index in set(nearest.tolist()):
        start, end, turns = segments[index]
        x = 2 * (mjds[nearest == index] - start) / (end - start) - 1
        periods[nearest == index] = (end - start) * SECONDS_A_DAY / 2 / chebval(x, chebder(turns))
    return periods


def ephemeris_value(table: Table, key: str) -> float | None:
    """A number of the `.par` file that a PSRPARAM table holds."""
    values = {words[0]: words[1] for words in map(str.split, table.lines()) if len(words) > 1}
    return fortran_number(values.get(key, ""))


def _nearest(epochs: FloatArray, mjds: FloatArray) -> np.ndarray:
    order = np.argsort(epochs)
    boundaries = (epochs[order[1:]] + epochs[order[:-1]]) / 2
    return order[np.searchsorted(boundaries, mjds)]


def _segment(model: str) -> tuple[float, float, FloatArray]:
    """A model's first and last MJD, and its series in time."""
    fields: dict[str, list[str]] = defaultdict(list)
    for key, numbers in _ENTRY.findall(model):
        fields[key] += numbers.split()
    try:
        start, end = map(float, fields["TIME_RANGE"] or fields["MJD_RANGE"])
        ntime, nfreq = map(int, fields["NCOEFF_TIME"] + fields["NCOEFF_FREQ"])
        coefficients = np.array(fields["COEFFS"], np.float64).reshape(ntime, nfreq)
    except ValueError:
        raise Refusal("damaged: a model in its T2PREDICT table is incomplete") from None
    if not 0 < min(ntime, nfreq) <= max(ntime, nfreq) <= _MAX_COEFFICIENTS:
        raise Refusal(f"its T2PREDICT model must have 1 to {_MAX_COEFFICIENTS} terms on each axis")
    # Chebyshev polynomials at zero run 1, 0, -1, 0, and the constant term counts half.
    at_mid_band = coefficients[:, ::4].sum(axis=1) - coefficients[:, 2::4].sum(axis=1)
    return start, end, at_mid_band - coefficients[:, 0] / 2
