"""What the report, the shortlist and the app share: the templates, and words on the catalogue."""

from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from psrvet import __version__
from psrvet.drawing.facts import counted, printable

PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGES.filters |= {"counted": counted, "printable": printable}
PAGES.globals["version"] = __version__


def joined(texts: Iterable[str]) -> str:
    """Each different one once, as in "a and b"."""
    return printable(" and ".join(filter(None, dict.fromkeys(texts))))


def catalogue_used(cells: Iterable[str], *, has_names: bool) -> str:
    """What named the known sources, by the rows' `catalogue` cells. Empty if nothing did."""
    distinct = dict.fromkeys(cells)
    if names := joined(distinct):
        return names + " (for only some of the folds)" * ("" in distinct)
    return "a catalogue that the tables do not record" if has_names else ""
