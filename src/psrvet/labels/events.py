"""What the label database holds: events, which are only ever added."""

import getpass
import os
from enum import StrEnum
from typing import Literal, NamedTuple

from psrvet.errors import UsageError

MAX_USER_CHARACTERS = 200
MAX_NOTE_CHARACTERS = 2000


class Label(StrEnum):
    """Spelled as in CandyJar."""

    NONE = "UNCAT"
    KNOWN = "KNOWN_PSR"
    STRONG = "T1_CAND"
    WEAK = "T2_CAND"
    RFI = "RFI"
    NOISE = "NOISE"


LABELS = list(Label)
"""An array of labels holds positions in this list."""

NAMES = dict(zip(LABELS, ["none", "known", "strong", "weak", "RFI", "noise"], strict=True))


class Role(StrEnum):
    """How a labelling bears on a fold."""

    OWN = "own"
    """The label is the fold's own, and so an exception to its signal's."""
    LEAD = "lead"
    """The label is for a signal, which was shown by this fold. Its members follow."""
    MEMBER = "member"
    CLEARED = "cleared"
    """The fold's own label gives way to the signal's."""
    JOINED = "joined"
    """The fold joined the signal later. No event lists it."""


FoldKey = str | tuple[str, float | None]


class Fold(NamedTuple):
    """What was labelled. The fingerprint decides; the rest finds a fold where one is lacking."""

    fingerprint: str
    location: str
    period: float | None
    """The file's own, as is `dm`. None for a file that could not be read."""
    dm: float | None = None
    role: Role = Role.OWN

    @property
    def key(self) -> FoldKey:
        return self.fingerprint or (self.location, self.period)

    @property
    def is_first(self) -> bool:
        """Whether it is what a key was pressed for, and not one that follows that."""
        return self.role in (Role.OWN, Role.LEAD)


class Event(NamedTuple):
    key: str
    """Chosen by whoever asks for it, so that asking twice does it once."""
    kind: Literal["label", "undo", "redo", "withdraw"]
    user: str
    tab: str = ""
    time: float = 0.0
    """Unix time. It orders one person's events."""
    label: Label | None = None
    """None leaves the label as it was, and likewise for `note`."""
    note: str | None = None
    folds: tuple[Fold, ...] = ()
    folder: str = ""
    """Where the database lay, so that a fold can be found in a survey that moved with it."""
    target: str = ""
    """The key of the labelling that is undone or redone, or the batch that is withdrawn."""
    places: tuple[int, ...] = ()
    """For which of the target's folds."""
    batch: str = ""
    """The import that brought it. Later ones sort later; blank if it was done here."""

    def part(self, start: int) -> range:
        """The places of the signal, or of the fold labelled by itself, that begins at this one."""
        later = range(start + 1, len(self.folds))
        return range(start, next((at for at in later if self.folds[at].is_first), later.stop))


def user_name(given: str | None = None) -> str:
    """By default the login."""
    if given is None:
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # A container may run under a number that has no name.
            return f"user {os.getuid()}"
    name = given.strip()
    if not 0 < len(name) <= MAX_USER_CHARACTERS or not name.isprintable():
        raise UsageError(f"{given[:40]!r}: a name has 1 to {MAX_USER_CHARACTERS} plain characters")
    return name
