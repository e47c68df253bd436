"""The shortlist of `psrvet followup` as a page to send to colleagues, drawn from its table."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite

from psrvet import __version__
from psrvet.drawing.facts import counted, period_text, position_text
from psrvet.physics.budget import WIDE_ORBIT
from psrvet.progress import progress_bar
from psrvet.review.cards import Row, card_of
from psrvet.review.pages import PAGES, catalogue_used, joined
from psrvet.tables.followups import Shortlist, rows_of


def shortlist_page(table: Shortlist, checks: Mapping[str, Sequence[str]]) -> str:
    """`checks` are each signal's confirmations and non-detections, by its name."""
    signals = []
    with progress_bar("Plotting", len(table)) as advance:
        for row in rows_of(table):
            signals.append((card_of(row, "halves"), _facts(row), _ranges(row)))
            advance(1)
    return PAGES.get_template("templates/shortlist.html").render(
        title=joined(table.origin), signals=signals, checks=checks, method=_method(table)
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


def _facts(row: Row) -> Iterator[tuple[str, str]]:
    period = period_text(row["period"], error=row["period_err"])
    yield "Period", f"{period}, {row['frame'] or 'frame not known'}"
    if isfinite(row["pepoch"]):
        yield "At", f"MJD {row['pepoch']:.5f}"
    if isfinite(row["ra"] + row["dec"]):
        yield "Position", " ".join(position_text(row["ra"], row["dec"]))
    if isfinite(row["known_ra"] + row["known_dec"]):
        position = " ".join(position_text(row["known_ra"], row["known_dec"]))
        if isfinite(degrees := row["known_separation"]):
            away = f"{degrees:.2f}°" if degrees >= 1 else f"{60 * degrees:.3g}\N{PRIME}"
            position += f", {away} away"
        yield "In the catalogue", position


def _ranges(row: Row) -> Iterator[tuple[str, str]]:
    for name, column in (("Period", "period"), ("At the telescope", "period_topo")):
        shortest, longest = row[f"{column}_min"], row[f"{column}_max"]
        if isfinite(shortest + longest):
            yield name, f"{period_text(shortest)} to {period_text(longest)}"
    if isfinite(row["dm_min"] + row["dm_max"]):
        yield "DM", f"{row['dm_min']:.2f} to {row['dm_max']:.2f} pc/cm³"
    if isfinite(most := row["acceleration_max"]):
        yield "Acceleration", f"±{most:.3g} m/s²: {row['orbit']}".rstrip(": ")
