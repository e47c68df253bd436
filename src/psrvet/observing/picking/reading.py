"""Find and read the files of a search, and complete what they leave out about their beams."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from psrvet import formats
from psrvet.errors import PsrvetError, ReadError, TableError
from psrvet.files.contents import contents
from psrvet.files.locations import MEMBER_SEPARATOR, Member, Unreadable
from psrvet.formats.checks import Refusal
from psrvet.formats.searches import peasoup, presto
from psrvet.formats.searches.presto import Series
from psrvet.formats.searches.search import Beam, Search
from psrvet.formats.signatures import HEAD_BYTES
from psrvet.observing.picking.search_tables import is_header, parse_table
from psrvet.output import PathLike
from psrvet.tables.delimited import read_table

_NAMED_BY_FOLDER = ("peaks.csv", "clusters.csv", "candidates.csv", "overview.xml")
_RIPTIDE_FOLD = "candidate_0000.json"
_FACTS = {
    "ra": ("position", "--position"),
    "mjd": ("date", "--mjd"),
    "tobs": ("duration", "--tobs"),
    "high_mhz": ("band", "--band"),
}


class Reading:
    """The searches in some files, folders and archives. `given` stands in for what they lack."""

    def __init__(self, paths: PathLike | Iterable[PathLike], given: Beam) -> None:
        self.searches: list[Search] = []
        self.failures: list[PsrvetError] = []
        self.assumed: dict[str, dict[str, None]] = defaultdict(dict)
        """For each assumption, the files that it was made for."""
        self._given = given
        self._series: dict[Path, dict[str, Series]] = defaultdict(dict)
        self._tables: deque[Member] = deque()
        for file in contents(paths, _is_wanted):
            self._try(self._read, file)
        # Tables come last, because the file that describes one may come after it in an archive.
        while self._tables:
            self._try(self._read_table, self._tables.popleft())

    def _try(self, read: Callable[[Member], Iterator[Search]], file: Member | Unreadable) -> None:
        try:
            if isinstance(file, Unreadable):
                raise Refusal(file.cause)
            with np.errstate(all="ignore"):
                self.searches += list(map(self._sound, read(file)))
        except PsrvetError as error:
            self.failures.append(error)
        except Refusal as refusal:
            self.failures.append(ReadError(str(file), str(refusal)))
        except (ValueError, OverflowError) as error:
            self.failures.append(ReadError(str(file), f"damaged ({str(error)[:80]})"))

    def _sound(self, search: Search) -> Search:
        """One damaged row must not cost the pulsars in the others."""
        rows = search.candidates
        is_sound = np.abs([1 / rows["f0"], rows["f0"], rows["dm"], rows["snr"]]).max(axis=0) < 1e6
        is_sound &= np.abs(rows["f1"]) + np.abs(rows["f2"]) < rows["f0"]
        if lost := np.count_nonzero(~is_sound):
            cause = f"left out {lost:,} of its candidates for a missing or impossible value"
            self.failures.append(ReadError(search.path, cause))
        return search._replace(candidates=rows[is_sound])

    def _read(self, file: Member) -> Iterator[Search]:
        path, place, head = str(file), _place(file), file.data[:HEAD_BYTES]
        described = self._series[place.parent]
        if _is_accel(path, head):
            search = presto.parse_accel(path, file.data)
            described.setdefault(search.beam.name, Series(search.beam))
            yield self._completed(search)
        elif _is_overview(path, head):
            yield self._completed(peasoup.parse_overview(path, file.data))
        elif place.suffix == ".inf":
            described[presto.beam_name(place.stem)] = presto.parse_inf(file.data)
        elif place.name == _RIPTIDE_FOLD:
            fold = formats.parse(file.data, path)
            facts = {name: getattr(fold, name) for name in ("ra", "dec", "mjd", "tobs", "frame")}
            known = {name: value for name, value in facts.items() if value is not None}
            if not described:
                described[""] = Series(Beam(telescope=fold.telescope, **known))
        else:
            self._tables.append(file)

    def _read_table(self, file: Member) -> Iterator[Search]:
        path = str(file)
        if presto.LIST_HEADING.search(file.data):
            searches = presto.parse_list(path, file.data, partial(self._beside, path))
            return map(self._completed, searches)
        return parse_table(path, file.data, partial(self._completed_beam, path))

    def _beside(self, path: str, name: str) -> Series:
        """The one time series in a file's folder that is named like this beam, or like the file."""
        place = _place(path)
        described = self._series[place.parent]
        if exact := described.get(name or presto.beam_name(place.stem)):
            return exact
        alike = [series for other, series in described.items() if name in other]
        return alike[0] if len(alike) == 1 else Series(Beam())

    def _completed(self, search: Search) -> Search:
        return search._replace(beam=self._completed_beam(search.path, search.beam))

    def _completed_beam(self, path: str, beam: Beam) -> Beam:
        place, beam = _place(path), beam.plausible()
        beside = self._beside(path, beam.name).beam.plausible()
        for field, (fact, option) in _FACTS.items():
            if math.isfinite(getattr(beam, field)):
                continue
            if math.isfinite(getattr(beside, field)):
                assumption = f"the {fact} is taken from a file in the same folder"
            elif math.isfinite(getattr(self._given, field)):
                assumption = f"the {fact} is taken from {option}"
            else:
                assumption = f"the {fact} is not known; give {option}"
            self.assumed[assumption][path] = None
        name = "" if place.name in _NAMED_BY_FOLDER else presto.beam_name(place.stem)
        return (
            beam.completed(Beam(name or place.parent.name)).completed(beside).completed(self._given)
        )


def _place(location: str) -> Path:
    """An archive counts as a folder."""
    return Path(location.replace(MEMBER_SEPARATOR, "/")).absolute()


def _is_accel(path: str, head: bytes) -> bool:
    return bool(presto.ACCEL_NAME.search(path) or presto.ACCEL_HEADING.match(head))


def _is_overview(path: str, head: bytes) -> bool:
    return path.endswith("overview.xml") or peasoup.ROOT in head


def _is_wanted(path: str, head: bytes) -> bool:
    return (
        _is_accel(path, head)
        or _is_overview(path, head)
        or path.endswith((".inf", _RIPTIDE_FOLD))
        or bool(presto.LIST_HEADING.search(head))
        or _is_search_table(path, head)
    )


def _is_search_table(path: str, head: bytes) -> bool:
    """A table of folds or signals, such as psrvet's own, is read only if it is named."""
    if not path.lower().endswith((".csv", ".tsv", ".txt")):
        return False
    try:
        names = read_table(path, is_header, head.decode(errors="replace").encode()).names
    except TableError:
        return False
    return bool(names) and not {"score", "why"} & set(names)
