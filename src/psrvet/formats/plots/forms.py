"""The ways in which plots write their numbers, and how rounded numbers compare."""

import re
from decimal import Decimal

from psrvet.formats.plots.printed import Form
from psrvet.physics.sky import degrees_of

DOPPLER = 1.1e-4
"""The Earth's speed over that of light, with some to spare."""

# A number starts its line, or follows an equals sign or a space. After a digit, that was a point.
_START = r"(?<![^ =])(?<!\d )(?<!\d\. )"
# Only fractions start with a zero, so any other number that does has lost its point.
_WHOLE = r"-?(?:0|[1-9]\d{0,11})"
_WITH_ERROR = rf"{_START}({_WHOLE}(?:\.\d{{1,20}})?)\([\d.]*"
_SEXAGESIMAL = _START + r"([-+]?\d\d?\.[0-5]\d\.[0-6]\d(?:\.\d+)?)(?: |$)"


def _decimal(found: re.Match[str]) -> Decimal:
    """A second group is the power of ten."""
    return Decimal("e".join(filter(None, found.groups())))


def _angle(found: re.Match[str], hours: bool) -> float | None:
    whole = int(found[1].partition(".")[0])
    possible = 0 <= whole < 24 if hours else abs(whole) <= 90
    return degrees_of(found[1].replace(".", ":", 2), hours=hours) if possible else None


def fixed(decimals: int, before: str = _START) -> Form:
    """A number with just so many decimals."""
    return Form(rf"{before}({_WHOLE}\.\d{{{decimals}}})(?![\d.])", _decimal)


WITH_ERROR = Form(_WITH_ERROR + r"(?:$|\)(?:(?:e|x10)([-+]\d\d?|\d)(?!\d)|(?![ex])))", _decimal)
"""`6.4491696(18)`, `2.72(18)e-9` or `-6.85(33)x10-10`, without the error."""
MANTISSA = Form(_WITH_ERROR, _decimal)

PLAIN = Form(rf"{_START}({_WHOLE}(?:\.\d+)?(?:e[-+]\d\d)?)(?: |$)", _decimal)
COUNT = Form(_START + r"([1-9]\d{0,4})(?: |$)", lambda found: int(found[1]))
MJD = Form(_START + r"([3-7]\d{4}\.\d{6,7})", _decimal)
RIGHT_ASCENSION = Form(_SEXAGESIMAL, lambda found: _angle(found, True))
DECLINATION = Form(_SEXAGESIMAL, lambda found: _angle(found, False))
NAME = Form(_START + r"(\w.*\w)", lambda found: found[1])
NOT_GIVEN = Form(r"(N/A)", lambda found: True)


def last_digit(number: Decimal) -> float:
    """What one step of a printed number's last digit is worth."""
    return 10.0 ** int(number.as_tuple().exponent)


def doppler_apart(topo: Decimal, bary: Decimal) -> bool:
    """Whether two periods differ by no more than the Earth's motion and their rounding allow."""
    return abs(topo - bary) <= DOPPLER * float(topo) + last_digit(topo)


def reciprocal(period: Decimal, frequency: Decimal, product: float = 1) -> bool:
    """Whether the two multiply to `product`, within their rounding."""
    rounding = last_digit(period) * float(frequency) + last_digit(frequency) * float(period)
    return abs(float(period * frequency) - product) <= 0.6 * rounding


def as_float(number: Decimal | float | None, unit: int = 1) -> float | None:
    """In `unit`s: 1000 turns milliseconds into seconds."""
    return None if number is None else float(number / unit)
