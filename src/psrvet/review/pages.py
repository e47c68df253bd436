"""What the report, the shortlist and the app share: the templates, and how they write numbers."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from psrvet import __version__
from psrvet.candidate import PASS_SCORE, SECONDS_A_DAY
from psrvet.drawing import facts
from psrvet.labels.events import NAMES

_MJD_ZERO = datetime(1858, 11, 17)


def joined(texts: Iterable[str]) -> str:
    """Each different one once, as in "a and b"."""
    return " and ".join(filter(None, dict.fromkeys(texts)))


def catalogue_used(cells: Iterable[str], *, has_names: bool) -> str:
    """What named the known sources, by the rows' `catalogue` cells. Empty if nothing did."""
    distinct = dict.fromkeys(cells)
    if names := joined(distinct):
        return names + " (for only some of the folds)" * ("" in distinct)
    return "a catalogue that the tables do not record" if has_names else ""


def _date(mjd: float) -> str:
    with suppress(ValueError, OverflowError):
        return f"{_MJD_ZERO + timedelta(seconds=round(mjd * SECONDS_A_DAY)):%Y-%m-%d %H:%M}"
    return "no date"


def _printable(value: object) -> object:
    return value if isinstance(value, Markup) else facts.printable(str(value))


PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    finalize=_printable,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGES.globals |= {"version": __version__, "pass_score": PASS_SCORE, "label_names": NAMES}
PAGES.filters |= {
    "counted": facts.counted,
    "date": _date,
    "file_name": facts.file_name,
    "log_odds": facts.log_odds_text,
    "moment": lambda time: f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}",
    "number": lambda value, spec: "?" if math.isnan(value) else format(value, spec),
    "period": lambda seconds, *rest: facts.period_text(seconds, *rest) if seconds > 0 else "?",
    "score": facts.score_text,
}
