"""Known pulsars and RFI periods, from the ATNF catalogue, `.par` files or a user's own table."""

import hashlib
import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence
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
from psrvet.files.contents import contents
from psrvet.files.discovery import as_strings
from psrvet.files.locations import Member
from psrvet.output import PathLike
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


CatalogueOrFiles = Catalogue | PathLike | Sequence[PathLike] | None


def as_catalogue(given: CatalogueOrFiles) -> tuple[Catalogue | None, list[str]]:
    """What a Python caller gave, and the files that it named."""
    if given is None or isinstance(given, Catalogue):
        return given, []
    files = list(as_strings(given))
    catalogue = load_catalogue(files)
    for warning in catalogue.warnings if catalogue else ():
        warn(warning, stacklevel=3)
    return catalogue, files


def load_catalogue(paths: Sequence[PathLike] | None = None) -> Catalogue | None:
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


def read_catalogue(path: PathLike) -> Catalogue:
    """Read psrcat.db or a `.par` file, a folder or tar archive of those, a table or birdies."""
    path, files = Path(path), []
    warnings: list[str] = []
    for file in contents(path, ephemerides.is_named_so):
        if isinstance(file, Member):
            files.append(_sources(file, warnings))
        elif file == str(path):
            raise TableError(f"{path}: {file.cause}")
        else:
            warnings.append(f"{file}: {file.cause}")
    if not (sources := _latest(files, by_name_alone=False)):
        lack = "no source with a period" if files else "neither psrcat.db nor .par files"
        skipped = [warning for warning in warnings if ": skipped" in warning]
        causes = skipped[:1] or [f"{path}: holds {lack}"]
        raise TableError("; ".join(causes + [text for text in warnings if text not in skipped]))
    return Catalogue(sources, warnings, [path.name or path.resolve().name])


def fetched_path() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "psrvet", ephemerides.DATABASE)


def _located(path: PathLike) -> PathLike:
    if os.fspath(path) != FETCHED or Path(path).is_file():
        return path
    if fetched_path().exists():
        return fetched_path()
    if not Path(path).is_dir():
        raise TableError("the ATNF catalogue is not here yet; run: psrvet catalogue fetch")
    return path


def _sources(file: Member, warnings: list[str]) -> list[Source]:
    text = ephemerides.decoded(file.data)
    if file.lower().endswith(PRESTO_SUFFIXES) or _BIRDIE_LIST.match(text):
        records = [(str(file), _birdie(*line)) for line in read_birdies(file)]
    elif ephemerides.is_ephemeris(text) or ephemerides.is_named_so(file):
        records = ephemerides.ephemeris_records(file, text, warnings)
    else:
        records = table_records(file, file.data, warnings)
    sources = []
    for place, record in records:
        try:
            if source := source_of(record):
                sources.append(source)
        except (ValueError, ArithmeticError) as error:
            warnings.append(f"{place}: skipped ({error})")
    return sources


def _birdie(frequency: float, half_width: float, is_barycentric: bool) -> Record:
    spread = half_width / frequency + EARTH_DOPPLER * is_barycentric
    name = f"birdie at {frequency:.7g} Hz"
    return {"PSRJ": name, "F0": repr(frequency), "TOLERANCE": repr(spread), "TYPE": "RFI"}


def _latest(files: Sequence[Sequence[Source]], *, by_name_alone: bool) -> list[Source]:
    """A user's newer ephemeris takes the place of the one in an earlier file.

    In a folder the periods must agree too, since a cluster's new pulsars may share a name.
    """
    if len(files) == 1:
        return list(files[0])
    kept: dict[tuple[int, int], Source] = {}
    places: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for file, sources in enumerate(files):
        for line, source in enumerate(sources):
            namesakes = {place for key in _keys(source) for place in places[key] if place[0] < file}
            for place in sorted(namesakes):
                if place in kept and _is_same(source, kept[place], by_name_alone):
                    source = _updated(kept.pop(place), source)
            kept[file, line] = source
            for key in _keys(source):
                places[key].append((file, line))
    return list(kept.values())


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
