"""Known pulsars and RFI periods, from the ATNF catalogue's psrcat.db or a user's own table."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psrvet.errors import TableError
from psrvet.formats.tables import Row, Table, cell, column_name, read_table

FETCHED = "atnf"
"""Stands for the copy that `psrvet catalogue fetch` keeps."""

MAX_BYTES = 200_000_000

_OBLIQUITY = math.radians(23.4392911)
_SPECTRAL_INDEX = -1.6
_FLUX_MHZ = {"S1400": 1400, "S400": 400, "S600": 600, "S800": 800, "S2000": 2000, "S150": 150}
_KEYS = "PSRJ|RAJ|DECJ|ELONG|ELAT|P0|F0|P1|F1|PEPOCH|DM|BINARY|PB|FB0|A1|ECC|TYPE|"
_KEYS += "|".join(_FLUX_MHZ)
# One pass picks the few lines that matter out of 10 MB. "@" ends a record.
_ENTRY = re.compile(rf"\n(?:@|({_KEYS})[ \t]+(\S+))".encode())

# The speed, over that of light, allowed to a binary whose orbit is not known.
_UNKNOWN_ORBIT = 3e-4

_COLUMNS_OF_KEY = {
    "PSRJ": ("psrj", "jname", "name", "source", "source_name", "pulsar", "psr"),
    "P0": ("period", "period_s", "p0", "p0_s", "p", "p_s"),
    "P0_MS": ("period_ms", "p0_ms", "p_ms"),
    "F0": ("frequency", "frequency_hz", "f0", "f0_hz", "freq", "freq_hz"),
    "DM": ("dm", "dm_pc_cm_3", "dm_pc_cm3", "dm_pc_cc"),
    "RAJ": ("ra", "raj", "ra_deg", "rajd"),
    "DECJ": ("dec", "decj", "dec_deg", "decjd"),
    "P1": ("p1", "pdot"),
    "F1": ("f1",),
    "PEPOCH": ("pepoch",),
    "PB": ("pb",),
    "A1": ("a1",),
    "S1400": ("s1400",),
    "TOLERANCE": ("tolerance",),
    "TYPE": ("type", "kind"),
}
_NOT_GIVEN = {"", "*", "-", "--", "nan", "none", "na", "n/a", "unknown"}


class Source(NamedTuple):
    """NaN stands for what is not known."""

    name: str
    period: float
    """Seconds, barycentric, at `epoch`."""
    period_spread: float = 0.0
    """How far, as a fraction, an observed period may lie from it: by orbit and by rounding."""
    period_derivative: float = 0.0
    epoch: float = math.nan
    dm: float = math.nan
    ra: float = math.nan
    dec: float = math.nan
    position_error: float = 0.0
    """Degrees."""
    flux: float = math.nan
    """mJy at 1400 MHz."""
    is_rfi: bool = False


@dataclass(frozen=True, eq=False)
class Catalogue:
    sources: Sequence[Source]
    warnings: Sequence[str] = ()
    """One for each record that was skipped."""

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each field of `Source` as an array."""
        values = list(zip(*self.sources, strict=True)) or [()] * len(Source._fields)
        return dict(zip(Source._fields, map(np.array, values), strict=True))


def load_catalogue(paths: Sequence[str | os.PathLike[str]] | None = None) -> Catalogue | None:
    """All the sources of these files, or else of $PSRCAT_FILE. None if there is neither."""
    paths = paths or [path for path in [os.environ.get("PSRCAT_FILE")] if path]
    if not paths:
        return None
    parts = [read_catalogue(_located(path)) for path in paths]
    # A user's newer ephemeris takes the place of the one in an earlier file.
    sources: list[Source] = []
    for part in parts:
        replaced = {source.name for source in part.sources}
        sources = [source for source in sources if source.name not in replaced] + [*part.sources]
    return Catalogue(sources, [warning for part in parts for warning in part.warnings])


def read_catalogue(path: str | os.PathLike[str]) -> Catalogue:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TableError(f"{path}: the catalogue cannot be read ({error.strerror})") from None
    if len(data) > MAX_BYTES:
        raise TableError(f"{path}: too large for a catalogue (over {MAX_BYTES:,} bytes)")
    is_psrcat = re.search(rb"(?m)^(\xef\xbb\xbf)?PSRJ[ \t]+[JB]?\d", data)
    sources, warnings = [], []
    for place, record in _psrcat_records(data) if is_psrcat else _table_records(path):
        try:
            if source := _source(record):
                sources.append(source)
        except (ValueError, ArithmeticError) as error:
            warnings.append(f"{path}, {place}: skipped ({error})")
    if not sources:
        raise TableError(warnings[0] if warnings else f"{path}: holds no source with a period")
    return Catalogue(sources, warnings)


def fetched_path() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "psrvet", "psrcat.db")


def _located(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    if os.fspath(path) != FETCHED or Path(path).is_file():
        return path
    if not fetched_path().exists():
        raise TableError("the ATNF catalogue is not here yet; run: psrvet catalogue fetch")
    return fetched_path()


def _psrcat_records(data: bytes) -> Iterator[tuple[str, dict[str, str]]]:
    record: dict[str, str] = {}
    text = b"\n" + data.removeprefix(b"\xef\xbb\xbf") + b"\n@"
    for key, value in _ENTRY.findall(text):
        if record and (not key or (key == b"PSRJ" and "PSRJ" in record)):
            yield record.get("PSRJ", "a record without PSRJ")[:40], record
            record = {}
        if key:
            record.setdefault(key.decode(), value.decode(errors="replace"))


def _table_records(path: str | os.PathLike[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """A user's table, with each row spelled as a record of psrcat.db."""
    spins = {name for key in ("P0", "P0_MS", "F0") for name in _COLUMNS_OF_KEY[key]}
    table = read_table(path, lambda names: not spins.isdisjoint(names))
    if not table.header:
        raise TableError(
            f"{path}: neither psrcat.db nor a table with a period (s) or frequency (Hz) column"
        )
    columns = {key: table.column(*names) for key, names in _COLUMNS_OF_KEY.items()}
    for row in table.rows:
        yield f"line {row.line}", _table_record(table, row, columns)


def _table_record(table: Table, row: Row, columns: Mapping[str, int | None]) -> dict[str, str]:
    if any(row.cells[len(table.header) :]):
        return {"ERROR": f"{len(row.cells)} cells under {len(table.header)} columns"}
    record = {}
    for key, column in columns.items():
        text = cell(row, column)
        if column is None or text.casefold() in _NOT_GIVEN:
            continue
        if key in ("RAJ", "DECJ"):
            text = re.sub(r"[hdms°'\"\s:]+", ":", text.replace("\N{MINUS SIGN}", "-")).strip(":")
            key += "" if ":" in text else "D"
        elif key not in ("PSRJ", "TYPE"):
            try:
                value = table.number(row, column)
            except TableError as error:
                return {"ERROR": str(error).rpartition(f"line {row.line}: ")[2]}
            text = text if re.fullmatch(r"[\d.,]+", text) else repr(value)
        record[key] = text if key in ("PSRJ", "TYPE") else text.replace(",", ".")
    if not {"P0", "P0_MS", "F0"} & record.keys():
        return {"ERROR": "no period"}
    located = {"RAJ", "RAJD"} & record.keys()
    dispersed = float(record.get("DM", 0)) != 0
    if column_name(record.get("TYPE", "" if located or dispersed else "rfi")) in ("rfi", "birdie"):
        record["TYPE"] = "RFI"
    unnamed = "RFI" if record.get("TYPE") == "RFI" else f"{Path(table.path).name}:{row.line}"
    return {"PSRJ": unnamed, **record}


def _source(record: Mapping[str, str]) -> Source | None:
    """None for a pulsar whose period has not been measured."""
    if "ERROR" in record or "PSRJ" not in record:
        raise ValueError(record.get("ERROR", "no name"))
    spin_key = next((key for key in ("F0", "P0", "P0_MS") if key in record), None)
    if spin_key is None:
        return None
    spin = _number(record, spin_key)
    if not 1e-9 < spin < 1e9:
        raise ValueError(f"{spin_key} must be a positive number, not {spin:g}")
    period = {"F0": 1 / spin, "P0": spin, "P0_MS": spin / 1000}[spin_key]
    if record.get("TYPE") == "RFI":
        spread = abs(_number(record, "TOLERANCE", 1e-3))
        return Source(record["PSRJ"], period, spread, is_rfi=True)
    # "0.7" is far more often a round number than a period known to one figure.
    rounding = min(_last_digit(record[spin_key]) / spin, 5e-3)
    spread = abs(_number(record, "TOLERANCE", rounding + _orbital_speed(record)))
    derivative = _number(record, "P1", -_number(record, "F1", 0) * period**2)
    fluxes = (
        _number(record, key) * (1400 / mhz) ** _SPECTRAL_INDEX
        for key, mhz in _FLUX_MHZ.items()
        if key in record
    )
    return Source(
        record["PSRJ"],
        period,
        spread,
        derivative,
        _number(record, "PEPOCH"),
        _number(record, "DM"),
        *_position(record),
        next(fluxes, 0.0 if "NRAD" in record.get("TYPE", "") else math.nan),
    )


def _number(record: Mapping[str, str], key: str, default: float = math.nan) -> float:
    if key not in record:
        return default
    try:
        value = float(record[key].replace("D", "E"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e12:
        raise ValueError(f"{key} is {record[key][:40]!r}, which is not a usable number")
    return value


def _last_digit(text: str) -> float:
    mantissa, _, exponent = text.upper().replace("D", "E").partition("E")
    return 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))


def _orbital_speed(record: Mapping[str, str]) -> float:
    """The largest speed along the line of sight, over that of light."""
    days = _number(record, "PB", 0)
    orbits_per_second = 1 / (days * 86400) if days else _number(record, "FB0", 0)
    if not (orbits_per_second and "A1" in record):
        return _UNKNOWN_ORBIT if orbits_per_second or "BINARY" in record else 0.0
    eccentricity = min(abs(_number(record, "ECC", 0)), 0.99)
    speed = 2 * math.pi * _number(record, "A1") * orbits_per_second
    return abs(speed) * math.sqrt((1 + eccentricity) / (1 - eccentricity))


def _position(record: Mapping[str, str]) -> tuple[float, float, float]:
    """Right ascension, declination and their uncertainty, in degrees."""
    if "ELONG" in record and "ELAT" in record:
        # Timing fits the ecliptic pair; where both are given, the other may be stale.
        return (*_equatorial(_number(record, "ELONG"), _number(record, "ELAT")), 0.0)
    if not {"RAJ", "RAJD", "DECJ", "DECJD"} & record.keys():
        return math.nan, math.nan, 0.0
    ra, ra_step = _angle(record, "RAJ", 15)
    dec, dec_step = _angle(record, "DECJ", 1)
    if not (0 <= ra <= 360 and -90 <= dec <= 90):
        raise ValueError("its position is incomplete or not on the sky")
    return ra, dec, math.hypot(ra_step * math.cos(math.radians(dec)), dec_step)


def _angle(record: Mapping[str, str], key: str, degrees_per_unit: int) -> tuple[float, float]:
    """An angle and the size of its last field, in degrees."""
    if key not in record:
        return _number(record, f"{key}D"), 0.0
    text = record[key]
    try:
        fields = [abs(float(field)) for field in text.split(":", 2)]
    except ValueError:
        raise ValueError(f"{key} is {text[:40]!r}, which is not an angle") from None
    size = degrees_per_unit * sum(field / 60**place for place, field in enumerate(fields))
    return -size if text[0] == "-" else size, degrees_per_unit / 60 ** (len(fields) - 1)


def _equatorial(longitude: float, latitude: float) -> tuple[float, float]:
    lon, lat = math.radians(longitude), math.radians(latitude)
    x, y, z = math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)
    cos, sin = math.cos(_OBLIQUITY), math.sin(_OBLIQUITY)
    y, z = y * cos - z * sin, y * sin + z * cos
    return math.degrees(math.atan2(y, x)) % 360, math.degrees(math.atan2(z, math.hypot(x, y)))
