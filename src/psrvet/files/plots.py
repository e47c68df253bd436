"""Which of the pictures that a scan came across are to be read as candidates."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from psrvet.errors import UsageError
from psrvet.files.locations import MEMBER_SEPARATOR, Archive, unreadable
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
        self.passed_over = 0
        """How many of those that were found have no fold in the run, and were left unread."""
        self._found: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self.named or self._found)

    def __iter__(self) -> Iterator[str]:
        return chain(self.named, self._found)

    def add(self, source: str, *, named: bool = False) -> None:
        """A picture, or an archive that may hold some."""
        (self.named if named else self._found)[source] = None

    def to_read(self, folds: Sequence[str]) -> list[str]:
        """Their locations, given the folds of the whole run. A named one may be `Unreadable`."""
        if folds and not self.wanted:
            self.passed_over = self._count_without_a_fold(folds)
            drawn = having_a_fold(self.named, folds)
            return [
                unreadable(path, _HAS_A_FOLD if path in drawn else _NOT_ASKED_FOR)
                for path in self.named
            ]
        found = [path for source in self._found for path in _pictures_in(source)]
        if found and not can_read_plots():
            raise UsageError(f"{found[0]}: no candidates found but pictures, and {NEEDS_EXTRA}")
        paths = dict.fromkeys([*self.named, *found])
        drawn = having_a_fold(paths, folds)
        return [path for path in paths if path not in drawn]

    def _count_without_a_fold(self, folds: Sequence[str]) -> int:
        # To unpack an archive of folds a second time would cost as much as to score it.
        holders = {fold.partition(MEMBER_SEPARATOR)[0] for fold in folds}
        sources = [path for path in self._found if path not in holders or path.endswith(".tar")]
        found = [path for source in sources for path in _pictures_in(source)]
        return len(found) - len(having_a_fold(found, folds))


def _pictures_in(source: str) -> Iterable[str]:
    if not isinstance(source, Archive):
        return [source]
    from psrvet.files.tars import pictures

    return pictures(source)
