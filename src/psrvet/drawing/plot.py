"""Diagnostic plots and contact sheets: their pages, and those as figures and files."""

import math
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from psrvet.candidate import Candidate
from psrvet.drawing.facts import facts_of, file_name, log_odds_text, printable, score_text
from psrvet.drawing.image_files import image_type
from psrvet.drawing.layout import PLOT_SIZE, TILE_SIZE, Drawing, draw
from psrvet.drawing.panels import INK, MUTED
from psrvet.drawing.raster import raster_bytes
from psrvet.drawing.scored import judged
from psrvet.files.locations import load
from psrvet.folds.evidence import describe
from psrvet.output import PathLike, write_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GAP, _TITLE, _SIDE, _NAMES, _LINE = 14, 34, 320, 100, 22


def plot(item: Candidate | PathLike, title: str | None = None, *, refine: bool = True) -> "Figure":
    """The diagnostic plot of a candidate, file or tar member. Its `savefig` writes it.

    Without `refine`, the fold is drawn and scored as it came.
    """
    from psrvet.drawing.figures import figure_of

    fold, name = (item, "") if isinstance(item, Candidate) else (load(item), file_name(str(item)))
    fold, score = judged(fold, refine)
    return figure_of(diagnostic_page(fold, name if title is None else title, score))


def diagnostic_page(candidate: Candidate, title: str, score: float = math.nan) -> Drawing:
    """The four panels, with the score, the evidence and the numbers beside them."""
    width, height = PLOT_SIZE
    page = Drawing(width + _SIDE, height + _TITLE + _GAP)
    page.add(draw(candidate), 0, 0)
    write = partial(page.write, anchor="start", color=INK, size=13)
    write(68, height + 18, _ending(title, 85), size=16, bold=True)
    left, y = width + 2 * _GAP, height - 16
    if not math.isnan(score):
        write(left, height + 18, score_text(score), size=16, bold=True)
        write(left + _NAMES, height + 18, f"log-odds {log_odds_text(score)}", color=MUTED)
    evidence = [line for words in describe(candidate) for line in textwrap.wrap(words, 42)]
    facts = facts_of(candidate)
    step = min(_LINE, (y - _GAP) // (len(evidence) + len(facts) + 2))
    write(left, y, "Evidence", bold=True)
    for line in evidence:
        write(left, y := y - step, line)
    write(left, y := y - 2 * step, "Fold", bold=True)
    for name, value in facts:
        write(left, y := y - step, name, color=MUTED)
        write(left + _NAMES, y, _ending(value, 22))
    return page


def sheet_page(tiles: Sequence[tuple[Drawing, str]]) -> Drawing:
    """Thumbnails on one sheet, each under its title, which may have two lines."""
    columns = max(1, min(6, math.ceil(math.sqrt(len(tiles)))))
    rows = max(1, math.ceil(len(tiles) / columns))
    width, height = TILE_SIZE[0] + _GAP, TILE_SIZE[1] + _TITLE + _GAP
    page = Drawing(columns * width + _GAP, rows * height + _GAP)
    for index, (tile, title) in enumerate(tiles):
        row, column = divmod(index, columns)
        left, bottom = _GAP + column * width, _GAP + (rows - 1 - row) * height
        page.add(tile, left, bottom)
        for above, line in enumerate(reversed(title.split("\n")[:2])):
            y = bottom + tile.height + 9 + 15 * above
            page.write(left, y, _ending(line, 43), "start", color=INK, size=11)
    return page


def save_page(page: Drawing, path: PathLike, command: str = "plot") -> None:
    write_bytes(path, page_bytes(page, image_type(path), command))


def page_bytes(page: Drawing, kind: str, command: str = "plot") -> bytes:
    if kind in ("png", "jpg"):
        return raster_bytes(page, kind, command)
    from psrvet.drawing.figures import figure_bytes, figure_of

    return figure_bytes(figure_of(page), kind, command)


def _ending(text: str, length: int) -> str:
    """The end of a long name is what tells it from its neighbours."""
    return printable(text if len(text) <= length else "…" + text[1 - length :])
