"""The shortlist of `psrvet followup` as a page to send to colleagues, drawn from its table."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import NamedTuple

from psrvet import __version__
from psrvet.drawing.facts import Facts, counted, period_text, position_text, printable
from psrvet.physics.budget import WIDE_ORBIT
from psrvet.progress import progress_bar
from psrvet.review.cards import Card, plot_card
from psrvet.review.pages import PAGES, catalogue_used, joined
from psrvet.tables.followups import Check, Shortlist


class Listed(NamedTuple):
    """One signal of the page."""

    name: str
    why: str
    card: Card
    facts: Facts
    ranges: Facts
    checks: Sequence[Check]
    files: list[str]
    notes: list[str]


def shortlist_page(table: Shortlist, checks: Mapping[str, Sequence[Check]]) -> str:
    """`checks` are each signal's confirmations and non-detections, by its name."""
    signals = []
    with progress_bar("Plotting", len(table)) as advance:
        for row, name in enumerate(table.name):
            listed = Listed(
                name=printable(name),
                why=printable(table.why[row]),
                card=plot_card(table, row, halves=True),
                facts=list(_facts(table, row)),
                ranges=list(_ranges(table, row)),
                checks=checks.get(name, ()),
                files=table.files[row].split(),
                notes=[printable(note) for note in table.notes[row].split("; ") if note],
            )
            signals.append(listed)
            advance(1)
    return PAGES.get_template("templates/shortlist.html").render(
        title=joined(table.origin), signals=signals, method=_method(table)
    )


def _method(table: Shortlist) -> str:
    """A paragraph for a proposal or a paper."""
    scorer = f"psrvet {joined(table.version)}".strip()
    if model := joined(table.model):
        scorer = f"{scorer} with the model {model}" if "@" in model else model
    catalogue = catalogue_used(table.catalogue, has_names=any(table.known))
    signals = counted(len(table), "signal")
    sentences = [
        f"The folded candidates in {joined(table.origin) or 'the tables'} were scored by {scorer}.",
        "Duplicates, harmonics, neighbouring beams and other epochs were joined into signals, "
        "and RFI was told by its DM and its spread over the sky.",
        f"Known sources were named from {catalogue}."
        if catalogue
        else "No catalogue was used, so any of these signals may be a known pulsar.",
        f"This list holds {signals} chosen by inspection."
        if "by inspection" in table.chosen
        else f"This list holds the {signals} ranked highest, leaving out RFI.",
        f"Periods were brought to the Solar System barycentre (TDB) by psrvet {__version__}, with "
        "the Earth's ephemeris in ERFA, wherever the position and the date are known.",
        "A period derivative measured in one observation is orbital or noise, so it is used only "
        "to refold that observation.",
        "The ranges to search allow for the fold's uncertainty and for spin-down, or for an "
        f"orbital Doppler shift of at least {WIDE_ORBIT:g} if the signal accelerated, moved "
        "between epochs or has a period under 0.1 s.",
    ]
    return " ".join(sentences)


def _facts(table: Shortlist, row: int) -> Iterator[tuple[str, str]]:
    period = period_text(table.period[row], error=table.period_err[row])
    yield "Period", f"{period}, {printable(table.frame[row]) or 'frame not known'}"
    if isfinite(table.pepoch[row]):
        yield "At", f"MJD {table.pepoch[row]:.5f}"
    if isfinite(table.ra[row] + table.dec[row]):
        yield "Position", " ".join(position_text(table.ra[row], table.dec[row]))
    if isfinite(table.known_ra[row] + table.known_dec[row]):
        position = " ".join(position_text(table.known_ra[row], table.known_dec[row]))
        if isfinite(degrees := table.known_separation[row]):
            away = f"{degrees:.2f}°" if degrees >= 1 else f"{60 * degrees:.3g}\N{PRIME}"
            position += f", {away} away"
        yield "In the catalogue", position
    sizes = {"beam": table.beams[row], "epoch": table.epochs[row]}
    if counts := [counted(int(size), noun) for noun, size in sizes.items() if isfinite(size)]:
        yield "Seen in", ", ".join(counts)


def _ranges(table: Shortlist, row: int) -> Iterator[tuple[str, str]]:
    periods = {
        "Period": (table.period_min[row], table.period_max[row]),
        "At the telescope": (table.period_topo_min[row], table.period_topo_max[row]),
    }
    for name, (shortest, longest) in periods.items():
        if isfinite(shortest + longest):
            yield name, f"{period_text(shortest)} to {period_text(longest)}"
    if isfinite(table.dm_min[row] + table.dm_max[row]):
        yield "DM", f"{table.dm_min[row]:.2f} to {table.dm_max[row]:.2f} pc/cm³"
    if isfinite(most := table.acceleration_max[row]):
        yield "Acceleration", f"±{most:.3g} m/s²" + f": {printable(table.orbit[row])}".rstrip(": ")
