"""Which fold a table means by a plot's path or a bare name. Beams reuse names."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product, takewhile

from psrvet.files.locations import MEMBER_SEPARATOR, base_name
from psrvet.files.names import PLOT_FOLDERS, as_folder

PICTURE_SUFFIX = re.compile(r"(\.(png|e?ps|pdf|jpe?g|gif|webp))+(\.gz)?$", re.IGNORECASE)

# Folders further up are about where a survey is kept, not about which beam it is.
_TELLING_FOLDERS = 4


def namesakes(written: Iterable[str], locations: Sequence[str]) -> dict[str, list[int]]:
    """For each path that a table writes, the positions of the folds that fit it best.

    The names must agree, and the folders must not contradict each other. A fold goes to one
    folder of the table at most.
    """
    folders_of = {path: _folders(path.replace("\\", "/")) for path in written}
    fits: dict[str, dict[int, tuple[int, int]]] = {path: {} for path in folders_of}
    claims: defaultdict[int, dict[tuple[str, ...], tuple[int, int]]] = defaultdict(dict)
    for path, position, ours in _possible_pairs(folders_of, locations):
        fits[path][position] = claims[position][folders_of[path]] = _shared(folders_of[path], ours)

    def owner(position: int) -> tuple[str, ...] | None:
        first, *others = sorted(claims[position].items(), key=lambda claim: claim[1], reverse=True)
        return None if others and others[0][1] == first[1] else first[0]

    found = {}
    for path, fit_of in fits.items():
        most = max(fit_of.values(), default=None)
        best = [position for position, fit in fit_of.items() if fit == most]
        found[path] = [] if len(best) == 1 and owner(best[0]) != folders_of[path] else best
    return found


def having_a_fold(pictures: Collection[str], folds: Sequence[str]) -> set[str]:
    """The pictures that are named after one of these folds, in a folder that does not deny it."""
    here = os.getcwd()
    folders_of = {path: _folders(os.path.join(here, path)) for path in pictures}
    return {path for path, _, _ in _possible_pairs(folders_of, folds if pictures else ())}


def _possible_pairs(
    folders_of: Mapping[str, tuple[str, ...]], locations: Sequence[str]
) -> Iterator[tuple[str, int, tuple[str, ...]]]:
    """A path, and the position and the folders of a location that it may mean."""
    here, named = os.getcwd(), set[str]().union(*folders_of.values())
    by_stem = defaultdict(list)
    for path in folders_of:
        by_stem[_stem(path.replace("\\", "/"))].append(path)
    for position, location in enumerate(locations):
        name = _stem(location)
        is_plot = name != base_name(location).removesuffix(".gz")
        # PRESTO's plot is `x.pfd.png`, and PulsarX's is `x.png`.
        for stem in {name} if is_plot else {name, name.rpartition(".")[0] or name}:
            for path in by_stem.get(stem, ()):
                ours = _folders(os.path.join(here, location))
                if not _contradict(folders_of[path], ours, named):
                    yield path, position, ours


def _stem(path: str) -> str:
    return PICTURE_SUFFIX.sub("", base_name(path)).removesuffix(".gz")


def _folders(path: str) -> tuple[str, ...]:
    """The nearest first. A tar archive counts as a folder."""
    return _parts(path.replace(MEMBER_SEPARATOR, "/").rpartition("/")[0])


@lru_cache(maxsize=4096)
def _parts(folder: str) -> tuple[str, ...]:
    plain = re.sub(r"(?<!\d)0+(?=\d)", "", os.path.normpath(folder).casefold())
    return tuple(as_folder(name) for name in reversed(plain.split("/")) if name.strip("."))


def _shared(theirs: Sequence[str], ours: Sequence[str]) -> tuple[int, int]:
    """How many folders two paths share at their ends, and anywhere."""
    at_end = takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))
    return len(list(at_end)), len({*ours} & {*theirs})


def _contradict(theirs: Sequence[str], ours: Sequence[str], named: set[str]) -> bool:
    """`plots/` and `archives/` may hold one candidate. `beam1/` and `beam2/` do not, nor do two
    folders that the table itself tells apart."""
    only_theirs = {*theirs[:_TELLING_FOLDERS]}.difference(ours, PLOT_FOLDERS)
    only_ours = {*ours[:_TELLING_FOLDERS]}.difference(theirs)
    return any(
        two in named or _of_a_series(one, two) for one, two in product(only_theirs, only_ours)
    )


@lru_cache(maxsize=4096)
def _of_a_series(one: str, other: str) -> bool:
    """Whether two names differ only in their numbers, or in their last letter."""
    numberless = {re.sub(r"\d+", "0", name) for name in (one, other)}
    return len(numberless) == 1 or one[:-1] == other[:-1]
