"""What a page asks to have stored, and carrying it out."""

from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from psrvet.errors import UsageError
from psrvet.labels.events import MAX_NOTE_CHARACTERS, Label
from psrvet.labels.labelling import Asker, Done, Labelling
from psrvet.review.adapt.rankings import Rankings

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
    if min(press.rows) < 0 or max(press.rows) >= len(labelling.table):
        raise UsageError("The table has no such row.")
    label = partial(labelling.label, press.rows, press.label, Asker(tab, press.key))
    members = rankings[press.ranking].members if press.group else None
    return label(note=press.note, members=members, shown=press.shown)
