"""What a page asks to have stored, and carrying it out."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from psrvet.candidate import PASS_SCORE
from psrvet.errors import UsageError
from psrvet.labels.events import MAX_NOTE_CHARACTERS, Label
from psrvet.labels.labelling import Asker, Done, Labelling
from psrvet.review.adapt.rankings import Rankings
from psrvet.review.queues import Ranking

MOST_AT_ONCE = 100_000

_Name = Annotated[str, Field(min_length=1, max_length=100)]


class LabelPress(BaseModel):
    kind: Literal["label"]
    key: _Name
    rows: Annotated[list[int], Field(min_length=1, max_length=MOST_AT_ONCE)]
    label: Label | None = None
    note: Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)] | None = None
    shown: dict[int, str] | None = None
    """The fingerprint of each row whose card was on the screen."""
    group: bool = False
    """Whether it is for the signals that the rows show."""
    ranking: int = 0


class Reversal(BaseModel):
    kind: Literal["undo", "redo"]
    key: _Name
    deadline: float | None = None


class Presses(BaseModel):
    tab: _Name
    since: int = 0
    """The version of the labels that the page has."""
    presses: list[Annotated[LabelPress | Reversal, Field(discriminator="kind")]]


def carry_out(
    press: LabelPress | Reversal, tab: str, labelling: Labelling, rankings: Rankings
) -> Done:
    if isinstance(press, Reversal):
        reverse = labelling.undo if press.kind == "undo" else labelling.redo
        return reverse(Asker(tab, press.key, press.deadline))
    ranking, asker = _ranking(press, rankings), Asker(tab, press.key)
    members = ranking.members if press.group else None
    return labelling.label(
        press.rows, press.label, asker, note=press.note, members=members, shown=press.shown
    )


def census(press: LabelPress, rankings: Rankings) -> dict[str, int]:
    """What a press would reach, the folds behind each signal included."""
    ranking, rows = _ranking(press, rankings), np.array(press.rows)
    if press.group:
        rows = np.concatenate(list(map(ranking.members, press.rows)))
    table = ranking.table
    pulsars = {table.known[row] for row in rows[ranking.is_known[rows] & ~table.rfi[rows]]}
    passing = int((table.score[rows] >= PASS_SCORE).sum())
    return {"folds": len(rows), "known": len(pulsars), "passing": passing}


def _ranking(press: LabelPress, rankings: Rankings) -> Ranking:
    if min(press.rows) < 0 or max(press.rows) >= len(rankings[0]):
        raise UsageError("The table has no such row.")
    return rankings[press.ranking]
