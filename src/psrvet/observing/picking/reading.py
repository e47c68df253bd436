"""Find and read the files of a search, and complete what they leave out about their beams."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from psrvet import formats
from psrvet.errors import PsrvetError, TableError
from psrvet.files.contents import contents
from psrvet.files.locations import MEMBER_SEPARATOR, bytes_at
from psrvet.formats.checks import Refusal
from psrvet.formats.delimited import read_table
from psrvet.formats.searches import peasoup, presto
from psrvet.formats.searches.search import Search
from psrvet.formats.signatures import HEAD_BYTES
from psrvet.observing.picking.search_tables import is_header, parse_table
from psrvet.physics.beam import Beam
from psrvet.tables.store import Note

FACTS = (
    ("--position", "ra", "position"),
    ("--mjd", "mjd", "date"),
    ("--tobs", "tobs", "duration"),
    ("--band", "low_mhz", "band"),
)
"""Each option that stands in for a file, a field of `Beam` that it sets, and its word."""

_NAMED_BY_FOLDER = ("peaks.csv", "clusters.csv", "candidates.csv", "overview.xml")
_RIPTIDE_FOLD = "candidate_0000.json"


class Reading:
    """The searches in some files, folders and archives. `given` stands in for what they lack."""

    def __init__(self, paths: Iterable[str], given: Beam, failed: Note) -> None:
        self.searches: list[Search] = []
        self.assumed: list[tuple[str, str]] = []
        """A file, and what was assumed of it."""
        self._given, self._failed = given, failed
        self._beams_in: dict[Path, dict[str, Beam]] = defaultdict(dict)
        self._tables: deque[tuple[str, bytes]] = deque()
        for file in contents(paths, _is_wanted):
            self._keep(str(file), self._read(file))
        # Tables come last, because the file that describes one may come after it in an archive.
        while self._tables:
            path, data = self._tables.popleft()
            parse = presto.parse_list if presto.LIST_HEADING.search(data) else parse_table
            self._keep(path, parse(path, data, partial(self._around, path)))

    @np.errstate(all="ignore")
    def _keep(self, path: str, searches: Iterator[Search]) -> None:
        """The file is read only as its `searches` are asked for."""
        try:
            for _, beam, rows in list(searches):
                # One damaged row must not cost the pulsars in the others.
                sizes = np.abs([1 / rows["f0"], rows["f0"], rows["dm"], rows["snr"]]).max(axis=0)
                is_sound = (sizes < 1e6) & (np.abs(rows["f1"]) + np.abs(rows["f2"]) < rows["f0"])
                if lost := np.count_nonzero(~is_sound):
                    cause = "of its candidates for a missing or impossible value"
                    self._failed(f"{path}: left out {lost:,} {cause}")
                self.searches.append(Search(path, self._completed(path, beam), rows[is_sound]))
        except PsrvetError as error:
            self._failed(str(error))
        except Refusal as refusal:
            self._failed(f"{path}: {refusal}")
        except (ValueError, OverflowError) as error:
            self._failed(f"{path}: damaged ({error!s:.80})")

    def _read(self, file: str) -> Iterator[Search]:
        path, place, data = str(file), _place(file), bytes(bytes_at(file))
        described = self._beams_in[place.parent]
        if parse := _parser(path, data[:HEAD_BYTES]):
            search = parse(path, data)
            described.setdefault(search.beam.beam, search.beam)
            yield search
        elif place.suffix == ".inf":
            described[presto.beam_name(place.stem)], _ = presto.parse_inf(data)
        elif place.name == _RIPTIDE_FOLD:
            described[""] = Beam.of(vars(formats.parse(data, path)))
        else:
            self._tables.append((path, data))

    def _around(self, path: str, name: str) -> Beam:
        return Beam.of(vars(self._beside(path, name)), vars(self._given))

    def _beside(self, path: str, name: str) -> Beam:
        """The one beam in a file's folder that is named like this beam, or like the file."""
        place = _place(path)
        described = self._beams_in[place.parent]
        if exact := described.get(name or presto.beam_name(place.stem)):
            return exact
        alike = [beam for other, beam in described.items() if name in other]
        return alike[0] if len(alike) == 1 else described.get("", Beam())

    def _completed(self, path: str, beam: Beam) -> Beam:
        place, beside = _place(path), self._beside(path, beam.beam)
        for option, field, fact in FACTS:
            if math.isfinite(getattr(beam, field)):
                continue
            source = f"not known; give {option}"
            if math.isfinite(getattr(beside, field)):
                source = "taken from a file in the same folder"
            elif math.isfinite(getattr(self._given, field)):
                source = f"taken from {option}"
            self.assumed.append((path, f"the {fact} is {source}"))
        name = "" if place.name in _NAMED_BY_FOLDER else presto.beam_name(place.stem)
        named = {"beam": name or place.parent.name}
        return Beam.of(vars(beam), named, vars(beside), vars(self._given))


def _place(location: str) -> Path:
    """An archive counts as a folder."""
    return Path(location.replace(MEMBER_SEPARATOR, "/")).absolute()


def _parser(path: str, head: bytes) -> Callable[[str, bytes], Search] | None:
    """For the files that describe their own beam."""
    if presto.ACCEL_NAME.search(path) or presto.ACCEL_HEADING.match(head):
        return presto.parse_accel
    return peasoup.parse_overview if path.endswith("overview.xml") or peasoup.ROOT in head else None


def _is_wanted(path: str, head: bytes) -> bool:
    """A table of folds or signals, such as psrvet's own, is read only if it is named."""
    is_listing = presto.LIST_HEADING.search(head)
    if _parser(path, head) or is_listing or path.endswith((".inf", _RIPTIDE_FOLD)):
        return True
    if not path.lower().endswith((".csv", ".tsv", ".txt")):
        return False
    try:
        names = read_table(path, is_header, head.decode(errors="replace").encode()).names
    except TableError:
        return False
    return bool(names) and not {"score", "why"} & set(names)
