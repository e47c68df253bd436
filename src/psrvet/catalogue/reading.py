"""Known pulsars and RFI periods, from the ATNF catalogue, `.par` files or a user's own table."""

import hashlib
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from warnings import warn

import numpy as np

from psrvet.catalogue import ephemerides
from psrvet.catalogue.birdies import PRESTO_SUFFIXES, read_birdies
from psrvet.catalogue.records import Record, Source, source_of
from psrvet.catalogue.table import table_records
from psrvet.errors import TableError
from psrvet.files.discovery import as_strings
from psrvet.physics.budget import EARTH_DOPPLER
from psrvet.physics.sky import unit_vectors

FETCHED = "atnf"
"""Stands for the copy that `psrvet catalogue fetch` keeps."""

_BIRDIE_LIST = re.compile(r"\s*[\d.][\d.eE+-]*[ \t]+[\d.][\d.eE+-]*[ \t]*(?:[\r\n]|$)")
"""peasoup's has no header, and no suffix of its own."""
_SAME_PULSAR = 3e-3
_PULSAR_NAME = re.compile(r"(?:psr[ _]?)?([jb]?)(\d{4}[+-](\d+).*)")


@dataclass(frozen=True, eq=False)
class Catalogue:
    sources: Sequence[Source]
    warnings: Sequence[str] = ()
    """What was skipped or ignored."""
    files: Sequence[str] = ()
    """What it was read from, without folders."""

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each field of `Source` as an array."""
        values = list(zip(*self.sources, strict=True)) or [()] * len(Source._fields)
        return dict(zip(Source._fields, map(np.array, values), strict=True))

    @cached_property
    def directions(self) -> np.ndarray:
        """Unit vectors, (sources, 3); NaN for a source without a position."""
        return unit_vectors(self.columns["ra"], self.columns["dec"])

    @cached_property
    def identity(self) -> str:
        """The files' names and a digest of their sources: `psrcat.db+mine.csv@5d41402a`."""
        digest = hashlib.sha256("\0".join(self.columns["name"].tolist()).encode(errors="replace"))
        digest.update(self.columns["period"].astype("<f8").tobytes())
        for values in self.columns.values():
            if values.dtype.kind != "U":
                # Machines differ in the last bit of a sine, and in the sign of a NaN.
                digest.update(np.nan_to_num(values, nan=-1e9).astype("<f4").tobytes())
        names = [*self.files[:3], *([f"{len(self.files) - 3} more"] if self.files[3:] else [])]
        return f"{'+'.join(names) or 'catalogue'}@{digest.hexdigest()[:8]}"


CatalogueOrFiles = Catalogue | str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def as_catalogue(given: CatalogueOrFiles) -> tuple[Catalogue | None, list[str]]:
    """What a Python caller gave, and the files that it named."""
    if given is None or isinstance(given, Catalogue):
        return given, []
    files = list(as_strings(given))
    catalogue = load_catalogue(files)
    for warning in catalogue.warnings if catalogue else ():
        warn(warning, stacklevel=3)
    return catalogue, files


def load_catalogue(paths: Sequence[str | os.PathLike[str]] | None = None) -> Catalogue | None:
    """All the sources of these files, or else of $PSRCAT_FILE. None if there is neither."""
    paths = paths or [path for path in [os.environ.get("PSRCAT_FILE")] if path]
    if not paths:
        return None
    parts = [read_catalogue(_located(path)) for path in paths]
    return Catalogue(
        _latest([part.sources for part in parts], by_name_alone=True),
        [warning for part in parts for warning in part.warnings],
        [name for part in parts for name in part.files],
    )


def read_catalogue(path: str | os.PathLike[str]) -> Catalogue:
    """Read psrcat.db or a `.par` file, a folder or tar archive of those, a table or birdies."""
    path = Path(path)
    warnings: list[str] = []
    sources = _latest(
        [_sources(file, warnings) for file in _files(path, warnings)], by_name_alone=False
    )
    if not sources:
        skipped = [warning for warning in warnings if ": skipped" in warning]
        causes = skipped[:1] or [f"{path}: holds no source with a period"]
        raise TableError("; ".join(causes + [text for text in warnings if text not in skipped]))
    return Catalogue(sources, warnings, [path.name or path.resolve().name])


def fetched_path() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "psrvet", ephemerides.DATABASE)


def _located(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    if os.fspath(path) != FETCHED or Path(path).is_file():
        return path
    if fetched_path().exists():
        return fetched_path()
    if not Path(path).is_dir():
        raise TableError("the ATNF catalogue is not here yet; run: psrvet catalogue fetch")
    return path


def _files(path: Path, warnings: list[str]) -> Iterator[Iterable[tuple[str, Record]]]:
    """The records of each file that `path` holds, each with its place for a message."""
    if path.is_dir():
        members = _readable(ephemerides.folder_files(path), warnings)
    elif ephemerides.is_archive(path):
        members = ((f"{path}::{name}", data) for name, data in ephemerides.archive_members(path))
    else:
        text = ephemerides.decoded(ephemerides.file_bytes(path))
        if path.suffix.lower() in PRESTO_SUFFIXES or _BIRDIE_LIST.match(text):
            yield _birdies(path)
        elif ephemerides.is_ephemeris(text) or path.suffix.lower() == ".par":
            yield _ephemerides(str(path), text, warnings)
        else:
            yield _table(path, warnings)
        return
    name = None
    for name, data in members:
        yield _ephemerides(name, ephemerides.decoded(data), warnings)
    if name is None:
        raise TableError(f"{path}: holds neither psrcat.db nor .par files")


def _readable(paths: list[Path], warnings: list[str]) -> Iterator[tuple[str, bytes]]:
    for path in paths:
        try:
            yield str(path), ephemerides.file_bytes(path)
        except TableError as error:
            warnings.append(str(error))


def _ephemerides(name: str, text: str, warnings: list[str]) -> list[tuple[str, Record]]:
    if ephemerides.is_release(text) and "\n@" in text and not ephemerides.ends_a_record(text):
        warnings.append(f"{name}: stops inside a record, so pulsars may be missing; fetch it again")
        text = text.rpartition("\n")[0]
    records = list(ephemerides.ephemeris_records(text))
    if len(records) <= 1:
        record = records[0] if records else {}
        if not record.keys() & {"F0", "P0"}:
            record["ERROR"] = "no F0 or P0"
        return [(name, {"PSRJ": record.get("PSRB", Path(name).stem)} | record)]
    return [(f"{name}, {each.get('PSRJ', 'a record')[:40]}", each) for each in records]


def _birdies(path: Path) -> Iterator[tuple[str, Record]]:
    for frequency, half_width, is_barycentric in read_birdies(path):
        tolerance = half_width / frequency + EARTH_DOPPLER * is_barycentric
        record = {"F0": repr(frequency), "TOLERANCE": repr(tolerance), "TYPE": "RFI"}
        yield str(path), {"PSRJ": f"birdie at {frequency:.7g} Hz"} | record


def _table(path: Path, warnings: list[str]) -> Iterator[tuple[str, Record]]:
    records, ignored = table_records(path)
    if ignored:
        titles = ", ".join(map(repr, ignored))
        warnings.append(f"{path}: ignored the column{'s' * (len(ignored) > 1)} {titles}")
    for line, record in records.items():
        unnamed = "RFI" if record.get("TYPE") == "RFI" else f"{path.name}:{line}"
        yield f"{path}, line {line}", {"PSRJ": unnamed} | record


def _sources(records: Iterable[tuple[str, Record]], warnings: list[str]) -> list[Source]:
    sources = []
    for place, record in records:
        try:
            if source := source_of(record):
                sources.append(source)
        except (ValueError, ArithmeticError) as error:
            warnings.append(f"{place}: skipped ({error})")
    return sources


def _latest(files: Sequence[Sequence[Source]], *, by_name_alone: bool) -> list[Source]:
    """A user's newer ephemeris takes the place of the one in an earlier file.

    In a folder the periods must agree too, since a cluster's new pulsars may share a name.
    """
    if len(files) == 1:
        return list(files[0])
    kept: list[Source | None] = []
    places: dict[str, list[int]] = {}
    for sources in files:
        first = len(kept)
        for source in sources:
            for place in [place for key in _keys(source) for place in places.get(key, [])]:
                if (
                    place < first
                    and (earlier := kept[place])
                    and _is_same(source, earlier, by_name_alone)
                ):
                    source, kept[place] = _updated(earlier, source), None
            for key in _keys(source):
                places.setdefault(key, []).append(len(kept))
            kept.append(source)
    return [source for source in kept if source]


def _keys(source: Source) -> list[str]:
    """One spelling of each of its names: `PSR B1855+09` and `1855+09` are both `b1855+09`."""
    keys = []
    for name in filter(None, (source.name, source.b_name)):
        name = name.casefold().replace("\N{MINUS SIGN}", "-")
        if found := _PULSAR_NAME.fullmatch(name):
            name = (found[1] or ("j" if len(found[3]) == 4 else "b")) + found[2]
        keys.append(name)
    return keys


def _is_same(source: Source, earlier: Source, by_name_alone: bool) -> bool:
    """Two lists may each have their own `birdie`, or their own line 2, at different periods."""
    if source.is_rfi or earlier.is_rfi or re.search(r":\d+$", source.name):
        spread = max(source.period_spread, earlier.period_spread)
        return abs(source.period / earlier.period - 1) <= spread
    return by_name_alone or abs(source.period / earlier.period - 1) < _SAME_PULSAR


def _updated(earlier: Source, source: Source) -> Source:
    """A `.par` file has no flux, and may know a pulsar only by its B name."""
    return source._replace(
        name=earlier.name if earlier.b_name else source.name,
        b_name=earlier.b_name or source.b_name,
        flux=earlier.flux if math.isnan(source.flux) else source.flux,
    )
