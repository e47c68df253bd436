"""Which of the pictures that a scan came across are to be read as candidates."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from psrvet.errors import UsageError
from psrvet.files.locations import MEMBER_SEPARATOR, Ending, Unreadable
from psrvet.files.namesakes import having_a_fold
from psrvet.formats.plots.extra import NEEDS_EXTRA, can_read_plots

_HAS_A_FOLD = "a picture of a fold that is in this run; the fold is scored instead"
_NOT_ASKED_FOR = "a picture, in a run that has folds; add --plots to score it"


class Pictures:
    """They count when `wanted`, or else only if the whole run finds no fold."""

    def __init__(self, *, wanted: bool = False) -> None:
        if wanted and not can_read_plots():
            raise UsageError(NEEDS_EXTRA)
        self.wanted = wanted
        self.named: dict[str, None] = {}
        """Those that the user gave by name."""
        self.found: dict[str, None] = {}
        self.passed_over = 0
        """How many of those that were found have no fold in the run, and were left unread."""

    def __bool__(self) -> bool:
        return bool(self.named or self.found)

    def __iter__(self) -> Iterator[str]:
        return chain(self.named, self.found)

    def add_members(self, endings: Mapping[str, Ending]) -> None:
        for archive, ending in endings.items():
            self.found |= {archive + MEMBER_SEPARATOR + name: None for name in ending.pictures}

    def to_read(self, folds: Sequence[str]) -> list[str]:
        """Their locations, given the folds of the whole run. A named one may be `Unreadable`."""
        paths = self.named | self.found
        drawn = having_a_fold(paths, folds)
        if folds and not self.wanted:
            self.passed_over = len(self.found.keys() - drawn)
            return [
                Unreadable(path, cause=_HAS_A_FOLD if path in drawn else _NOT_ASKED_FOR)
                for path in self.named
            ]
        if self.found and not can_read_plots():
            first = next(iter(self.found))
            raise UsageError(f"{first}: no candidates found but pictures, and {NEEDS_EXTRA}")
        return [path for path in paths if path not in drawn]
