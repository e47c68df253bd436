"""What the report, the shortlist and the app show of a fold and of a signal."""

import io
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
from markupsafe import Markup

from psrvet.drawing.beam_map import beam_map
from psrvet.drawing.facts import facts_in, facts_of, file_name, position_text
from psrvet.drawing.layout import draw, draw_halves
from psrvet.drawing.scored import as_scored, has_changed
from psrvet.drawing.svg import data_address, to_svg
from psrvet.errors import PsrvetError
from psrvet.files.locations import load
from psrvet.files.originals import original_picture
from psrvet.folds.evidence import describe
from psrvet.formats.plots.pictures import decode
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.sifted import Epoch, Sifted, epoch_spins
from psrvet.tables.followups import rows_of
from psrvet.tables.ranked import Ranked

Row = dict[str, Any]
"""A table's cells, by column."""
Shape = Literal["whole", "halves", "tile"]
"""A tile is a thumbnail, and halves are two elements that a narrow screen can stack."""

# The brightest are listed. RFI may be in every pointing of a survey.
MOST_EPOCHS, MOST_MEMBERS = 50, 30
# A report with fifty pictures should still go by email.
_PICTURE_SIDE, _PICTURE_BYTES = 1400, 200_000


class Card(NamedTuple):
    """A row, with the plot of its fold as that was scored."""

    row: Row
    facts: Sequence[tuple[str, str]]
    svg: Markup | None = None
    evidence: Sequence[str] = ()
    fingerprint: str = ""
    """Of the file that was drawn."""
    is_stale: bool = False
    error: str = ""
    """Why there is no plot."""


def card_of(row: Row, shape: Shape) -> Card:
    try:
        fold = load(row["location"])
        is_stale = has_changed(fold, row["fingerprint"], row["file_period"], row["file_dm"])
        fold = as_scored(fold, row["model"])
        drawings = draw_halves(fold) if shape == "halves" else [draw(fold, tile=shape == "tile")]
        svg = Markup().join(map(to_svg, drawings))
        evidence = () if shape == "tile" else describe(fold)
        return Card(row, facts_of(fold), svg, evidence, fold.fingerprint, is_stale)
    except PsrvetError as error:
        return Card(row, facts_in(row), error=str(error))


def original_of(location: str, *, small: bool = False) -> dict[str, str]:
    """The `name` and the `address` of the folding program's own picture, if there is one."""
    found = original_picture(location, longest_side=None if small else _PICTURE_SIDE)
    if found is None:
        return {}
    address = data_address(found.media_type, found.data)
    if small and len(found.data) > _PICTURE_BYTES:
        image = decode(found.data).image
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        image.save(file := io.BytesIO(), "jpeg", quality=65, optimize=True)
        address = data_address("image/jpeg", file.getvalue())
    return {"name": file_name(found.location), "address": address}


class SignalCard(NamedTuple):
    """A signal table gives only the row."""

    row: Row
    beam_map: Markup | None = None
    """Of the lead's observation; None if that has one beam, or no positions."""
    epochs: Sequence[tuple] = ()
    """For each: the `Epoch`, its brightest fold's row and ratio, and its `epoch_spins`."""
    others: Sequence[tuple[str, Row, str]] = ()
    """For each fold: its path without the folders that all share, its row, and its ratio."""

    def facts(self) -> Iterator[tuple[str, str]]:
        row = self.row
        if row["beams"] > 1 and not row["rfi"] and np.isfinite(row["ra"] + row["dec"]):
            yield "Best position", " ".join(position_text(row["ra"], row["dec"]))
        if row["nearest"]:
            differences = (
                ("{:.3g}\N{PRIME} away", 60 * row["nearest_separation"]),
                ("period {:+.3g} ms", 1e3 * row["nearest_period"]),
                ("DM {:+.1f}", row["nearest_dm"]),
            )
            known = [form.format(value) for form, value in differences if np.isfinite(value)]
            yield "Nearest known", ", ".join([row["nearest"], *known])
        if np.isfinite(row["dm_galaxy"]):
            yield "Galaxy's DM", f"{row['dm_galaxy']:.0f} pc/cm³"


def signal_cards(sifted: Sifted, signals: Sequence[int]) -> Iterator[SignalCard]:
    """Their rows are fetched together, since each fetch from a table on disk is slow."""
    members = [sifted.members(signal)[: MOST_MEMBERS + 1].tolist() for signal in signals]
    epochs = [sifted.epochs(signal) for signal in signals]
    best = [[epoch.row for epoch in each] for each in epochs]
    rows = np.unique(np.fromiter(chain(*members, *best), int))
    page = sifted.table.take(rows)
    for at, signal in enumerate(signals):
        own, brightest = (page.take(rows.searchsorted(each[at])) for each in (members, best))
        yield _signal_card(sifted, signal, own, epochs[at], brightest)


def _signal_card(
    sifted: Sifted, signal: int, members: Ranked, epochs: list[Epoch], folds: Ranked
) -> SignalCard:
    """`folds` has the brightest of each epoch."""
    (row,) = rows_of(sifted.signal_rows(members.take(slice(1)), signal))
    shared = os.path.commonprefix(members.location[:]).rfind("/") + 1  # noqa: RUF071
    paths = (location[shared:] for location in members.location)
    others = zip(paths, rows_of(members), ratio_texts(members.period / row["period"]), strict=True)

    listed = np.sort(np.argsort(-folds.snr, kind="stable")[:MOST_EPOCHS])
    epochs, folds = [epochs[index] for index in listed], folds.take(listed)
    spins = zip(*epoch_spins(folds, row["period"]), strict=True)
    ratios = ratio_texts(folds.period / row["period"])

    beams, best = sifted.beams(signal), None if row["rfi"] else (row["ra"], row["dec"])
    return SignalCard(
        row,
        beam_map(beams.ra, beams.dec, beams.snr, best),
        list(zip(epochs, rows_of(folds), ratios, spins, strict=True)),
        list(others)[1:],
    )
