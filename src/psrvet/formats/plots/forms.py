"""The ways in which plots write their numbers."""

import re
from decimal import Decimal

from psrvet.formats.plots.printed import Form
from psrvet.physics.sky import degrees_of


def fixed(decimals: int, before: str = r"^\W*?", after: str = r"(?![\d.:])") -> Form:
    """A number with so many decimals, which places a point that was too faint to see."""
    pattern = rf"{before}(-?\d{{1,6}}) ?[.:]? ?(\d{{{decimals}}}){after}"
    return Form(pattern, lambda found: Decimal(f"{found[1]}.{found[2]}"))


def _with_error(found: re.Match[str]) -> Decimal | None:
    # Only fractions start with a zero, so this one has lost its point.
    if re.match(r"-?0\d", found[1]):
        return None
    return Decimal(f"{found[1]}.{found[2] or ''}e{found[3] or 0}")


def _angle(found: re.Match[str], hours: bool) -> float | None:
    whole, minutes, seconds = found.groups()
    if abs(int(whole)) > (23 if hours else 90):
        return None
    return degrees_of(f"{whole}:{minutes}:{seconds}", hours=hours)


_SEXAGESIMAL = r" ?[:.] ?([0-5]\d) ?[:.] ?([0-6]\d(?:\.\d+)?)"

WITH_ERROR = Form(
    r"^[ =]*(-?\d{1,14})(?:(?: ?\. ?| )(\d{1,20}))? ?\([\w. ]*"
    r"(?:$|\)(?: ?(?:e|x ?10) ?([-+]\d{1,2}|\d)(?!\d)|(?! ?[ex])))",
    _with_error,
)
"""`6.4491696(18)`, `2.72(18)e-9` or `-6.85(33)x10-10`, without the error."""

PLAIN = Form(r"^[ =]*(\d{1,12}(?:\.\d+)?(?:e[-+]\d\d)?) *$", lambda found: Decimal(found[1]))
MJD = Form(r"^\W*([3-7]\d{4}) ?\.? ?(\d{5,7})", lambda found: Decimal(f"{found[1]}.{found[2]}"))
RIGHT_ASCENSION = Form(r"(?<![\d:])(\d\d?)" + _SEXAGESIMAL, lambda found: _angle(found, True))
DECLINATION = Form(r"(?<![\d:])([-+]?\d\d?)" + _SEXAGESIMAL, lambda found: _angle(found, False))
NAME = Form(r"\w.*\w", lambda found: found[0], numeric=False, certain=0.5)
