"""The shortlist of `psrvet followup`: a page to send to colleagues, and the same as a table."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from psrvet import __version__
from psrvet.candidate import BARYCENTRIC
from psrvet.drawing.facts import counted, period_text, position_text, printable, score_text
from psrvet.drawing.layout import draw
from psrvet.drawing.scored import as_scored, has_changed
from psrvet.drawing.svg import to_svg
from psrvet.errors import PsrvetError
from psrvet.files.locations import load
from psrvet.observing.files import Entry
from psrvet.observing.observations import Fold
from psrvet.observing.targets import Target
from psrvet.output import Kind, head
from psrvet.physics.budget import WIDE_ORBIT
from psrvet.progress import progress_bar
from psrvet.tables.delimited import as_text, csv_writer

PAGE, TABLE = "shortlist.html", "shortlist.csv"
_COLUMNS = (
    "name", "path", "period", "frame", "pepoch", "period_min", "period_max", "acceleration",
    "acceleration_max", "dm", "dm_min", "dm_max", "ra", "dec", "snr", "score", "beams", "epochs",
    "known", "why", "notes",
)  # fmt: skip
KINDS = {
    PAGE: Kind("a shortlist", lambda path: b"<title>psrvet shortlist</title>" in head(path)),
    TABLE: Kind("a shortlist", lambda path: head(path).startswith(",".join(_COLUMNS).encode())),
}


def pages(entries: Sequence[Entry], method: str) -> dict[str, str]:
    plots = []
    with progress_bar("Plotting", len(entries)) as advance:
        for entry in entries:
            plots.append(_plot(entry.target.lead))
            advance(1)
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters["printable"] = printable
    template = jinja.from_string(Path(__file__).with_name(PAGE).read_text(encoding="utf-8"))
    facts = [_facts(entry.target) for entry in entries]
    page = template.render(signals=list(zip(entries, plots, facts, strict=True)), method=method)
    return {PAGE: page, TABLE: _table(entries)}


def method(entries: Sequence[Entry], tables: Sequence[str], *, is_chosen: bool) -> str:
    """A paragraph for a proposal or a paper."""
    leads = [entry.target.lead for entry in entries]
    version, model, catalogue = (
        _listed(getattr(lead, name) for lead in leads) for name in ("version", "model", "catalogue")
    )
    source = Path(tables[0]).name + (f" and {len(tables) - 1:,} more" if tables[1:] else "")
    signals = counted(len(entries), "signal")
    sentences = [
        f"The folded candidates in {source} were scored by psrvet {version}".strip()
        + (f" with the model {model}." if model else "."),
        "Duplicates, harmonics, neighbouring beams and other epochs were joined into signals, "
        "and RFI was told by its DM and its spread over the sky.",
        f"Known sources were named from {catalogue}." if catalogue else "",
        f"This list holds {signals} chosen by inspection."
        if is_chosen
        else f"This list holds the {signals} ranked highest, leaving out RFI.",
        f"Periods were brought to the Solar System barycentre (TDB) by psrvet {__version__}, with "
        "the Earth's ephemeris in ERFA, wherever the position and the date are known.",
        "A period derivative measured in one observation is orbital or noise, so it is used only "
        "to refold that observation.",
        "The ranges to search allow for the fold's uncertainty and for spin-down, or for an "
        f"orbital Doppler shift of at least {WIDE_ORBIT:g} if the signal accelerated, moved "
        "between epochs or has a millisecond period.",
    ]
    return printable(" ".join(filter(None, sentences)))


def _listed(texts: Iterable[str]) -> str:
    return " and ".join(filter(None, dict.fromkeys(texts)))


def _plot(fold: Fold) -> Markup | str:
    """Or why there is none."""
    try:
        candidate = load(fold.location)
        if has_changed(candidate, fold.fingerprint, fold.file_period, fold.file_dm):
            return "No plot: the file has changed since it was scored."
        return to_svg(draw(as_scored(candidate, fold.model)))
    except PsrvetError as error:
        return printable(f"No plot: {error}")


def _facts(target: Target) -> list[tuple[str, str]]:
    lead, ranges, position = target.lead, target.ranges, target.position
    beams, epochs = _beams(target), len(target.observations)
    harmonic = f", at {target.harmonic} of its period" if target.harmonic not in ("", "1") else ""
    facts = {
        "Period": f"{period_text(1 / target.spin.f0, 10)}, {_frame(target) or 'frame not known'}",
        "Epoch": f"MJD {target.spin.epoch:.5f}" if lead.has_date else "",
        "DM": f"{lead.dm:.2f} pc/cm³",
        "RA, Dec": ", ".join(position_text(*position)) if position else "",
        "S/N, score": f"{lead.snr:.1f}, {score_text(lead.score)}",
        "Seen in": f"{counted(beams, 'beam')}, {counted(epochs, 'epoch')}",
        "Known as": printable(target.known + harmonic),
        "Search period": "{} to {}".format(*map(period_text, target.period_range)),
        "Search DM": "{:.2f} to {:.2f}".format(*target.dm_range),
        "Search acceleration": f"±{ranges.acceleration:.3g} m/s²: {ranges.why}",
    }
    return [(name, text) for name, text in facts.items() if text and not re.match("nan", text)]


def _table(entries: Sequence[Entry]) -> str:
    text = io.StringIO()
    writer = csv_writer(text)
    writer.writerow(_COLUMNS)
    for entry in entries:
        target, lead = entry.target, entry.target.lead
        cells = (
            entry.name, lead.path, 1 / target.spin.f0, _frame(target),
            target.spin.epoch if lead.has_date else "", *target.period_range,
            float(f"{target.acceleration:.4g}"), float(f"{target.ranges.acceleration:.4g}"),
            lead.dm, *(round(dm, 3) for dm in target.dm_range), *(target.position or ("", "")),
            lead.snr, lead.score, _beams(target), len(target.observations), target.known,
            target.why, "; ".join(entry.notes),
        )  # fmt: skip
        writer.writerow(map(_cell, cells))
    return text.getvalue()


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return as_text(printable(value))
    return "" if math.isnan(value) else f"{value:.13g}"


def _frame(target: Target) -> str:
    return BARYCENTRIC if target.is_barycentric else target.observations[0].frame


def _beams(target: Target) -> int:
    return sum(len(observation.beams) for observation in target.observations)
