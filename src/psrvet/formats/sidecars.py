"""The numbers that folding programs write beside a fold: PRESTO's `.bestprof`, PulsarX's `.cands`.

A sidecar is only ever a help, so one that is missing or damaged gives nothing, and no error.
"""

import math
import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate, same_period
from psrvet.formats.checks import finite, telescope_name
from psrvet.physics.sky import degrees_of
from psrvet.physics.spin import Spin

SUFFIXES = (".bestprof", ".cands")
MAX_BYTES = 16 << 20
ReadSmall = Callable[[str], bytes | None]
"""Gives the bytes of a file that is no larger than a sidecar may be, on disk or in an archive."""

_PRESTO_NAME = re.compile(r"(.*\.pfd)(?:\.(?:gz|ps|eps|png|jpe?g))*", re.DOTALL)
_PULSARX_NAME = re.compile(r"(.*)_([0-9]{1,9})\.(?:ar|png|jpe?g)(?:\.gz)?", re.DOTALL)
_PRESTO_ENTRY = re.compile(r"^# ([\w']++(?: \w++)?)[^=\n]*+= *(.*)", re.MULTILINE)
_INF_BAND = re.compile(rb"low channel.*=(.*)\n.*\n Number of channels *=(.*)\n.*=(.*)")
_SIGMA = re.compile(r"\(~\s*(\S+) sigma\)")


class Sidecar(NamedTuple):
    """What it says of one fold, in `Candidate`'s units. None, or no text, where it is silent."""

    snr: float | None = None
    """PRESTO's sigma, or PulsarX's S/N of the optimised fold."""
    period: float | None = None
    pdot: float | None = None
    pddot: float | None = None
    frame: str = ""
    pepoch: float | None = None
    """The MJD, in `frame`, at which the period holds: PRESTO's start, PulsarX's middle."""
    period_bary: float | None = None
    dm: float | None = None
    mjd: float | None = None
    mjd_bary: float | None = None
    tobs: float | None = None
    ra: float | None = None
    dec: float | None = None
    source: str = ""
    telescope: str = ""
    beam: str = ""


def place_of(name: str) -> tuple[str, int] | None:
    """The name of the sidecar that a fold or its plot would have, and its row there."""
    if ".pfd" in name and (found := _PRESTO_NAME.fullmatch(name)):
        return f"{found[1]}.bestprof", 0
    if found := _PULSARX_NAME.fullmatch(name):
        return f"{found[1]}.cands", int(found[2])
    return None


def small_file(path: str) -> bytes | None:
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES:
            return _read(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except (OSError, ValueError):
        pass
    return None


def beside(name: str, read: ReadSmall = small_file) -> Sidecar | None:
    """The sidecar of a fold or plot."""
    place = place_of(name)
    data = read(place[0]) if place else None
    return parse_sidecar(place[0], data).get(place[1]) if place and data else None


def with_whole_band(fold: Candidate, name: str, read: ReadSmall) -> Candidate:
    """A time series' `.pfd` names only its lowest channel. The series' `.inf` has the others."""
    if fold.freqs is not None or not name.endswith(suffix := f"_{fold.source}.pfd"):
        return fold
    found = _INF_BAND.search(read(f"{name.removesuffix(suffix)}.inf") or b"")
    lowest, channels, width = map(finite, found.groups() if found else [b""] * 3)
    if lowest and channels and width and math.isclose(lowest, fold.top_mhz or 0):
        return fold.changed(top_mhz=lowest + (channels - 1) * width)
    return fold


def is_about(sidecar_period: float | None, fold_period: float) -> bool:
    """A sidecar may be left from an earlier fold of the same name."""
    return sidecar_period is None or same_period(sidecar_period, fold_period)


@lru_cache(maxsize=16)  # One `.cands` serves a whole beam.
def parse_sidecar(name: str, data: bytes) -> Mapping[int, Sidecar]:
    """Either kind, by the rows that `place_of` gives."""
    if name.endswith(".cands"):
        return parse_cands(data)
    return {0: sidecar} if (sidecar := parse_bestprof(data)) else {}


def parse_bestprof(data: bytes) -> Sidecar | None:
    """Topocentric numbers where there are any, else barycentric ones."""
    header, ended, _ = data.partition(b"\n####")
    if not ended or not header.startswith(b"# Input file"):
        return None
    text = header.decode(errors="replace")
    values = dict(_PRESTO_ENTRY.findall(text))

    def number(key: str, unit: float = 1) -> float | None:
        value = finite(values.get(key, "").partition(" ")[0])
        return None if value is None else value * unit

    frame, side = (TOPOCENTRIC, "topo") if number("P_topo") else (BARYCENTRIC, "bary")
    sigma = _SIGMA.search(text)
    return Sidecar(
        snr=finite(sigma[1]) if sigma else None,
        period=number(f"P_{side}", unit=1e-3),
        pdot=number(f"P'_{side}"),
        pddot=number(f"P''_{side}"),
        frame=frame,
        pepoch=number(f"Epoch_{side}"),
        period_bary=number("P_bary", unit=1e-3),
        dm=number("Best DM"),
        mjd=number("Epoch_topo") or number("Epoch_bary"),
        mjd_bary=number("Epoch_bary"),
        tobs=number("Data Folded", unit=number("T_sample") or 0) or None,
        source=values.get("Candidate", "").strip(),
        telescope=telescope_name(values.get("Telescope", "")),
    )


def parse_cands(data: bytes) -> dict[int, Sidecar]:
    """The rows by `id`. PulsarX's input list, which has the same suffix, gives none."""
    header: dict[str, str] = {}
    names: list[str] = []
    rows = []
    # A last line without its end may be cut in the middle of a number.
    for line in data.decode(errors="replace").rpartition("\n")[0].splitlines():
        words = line.split()
        if words[:1] == ["#id"]:
            names = words
        elif line.startswith("#"):
            header[words[0][1:]] = " ".join(words[1:])
        elif "S/N_new" in names and len(words) == len(names) and words[0].isdecimal():
            cells = header | dict(zip(names, words, strict=True))
            rows.append((int(words[0][:18]), _cands_row(defaultdict(str, cells))))
    counts = Counter(number for number, _ in rows)
    return {number: sidecar for number, sidecar in rows if counts[number] == 1 and sidecar}


def of_frequency(f0: float | None, f1: float | None, f2: float | None) -> Sidecar | None:
    """The period and its derivatives, from PulsarX's Hz, Hz/s and Hz/s^2."""
    if f0 is None or not 1e-9 < f0 < 1e9:
        return None
    period, pdot, pddot = Spin(math.nan, f0, f1 or 0.0, f2 or 0.0).periods()
    if f1 is None:
        return Sidecar(period=period, frame=TOPOCENTRIC)
    return Sidecar(period=period, pdot=pdot, pddot=pddot, frame=TOPOCENTRIC)


def _cands_row(cells: Mapping[str, str]) -> Sidecar | None:
    spin = of_frequency(finite(cells["f0_new"]), finite(cells["f1_new"]), finite(cells["f2_new"]))
    return spin and spin._replace(
        snr=finite(cells["S/N_new"]),
        pepoch=finite(cells["Pepoch"]),
        dm=finite(cells["dm_new"]),
        mjd=finite(cells["Date"]),
        ra=degrees_of(cells["RA"], hours=True),
        dec=degrees_of(cells["DEC"]),
        source=cells["Source_name"],
        telescope=telescope_name(cells["Telescope"]),
        beam=cells["Beam"],
    )


@lru_cache(maxsize=16)
def _read(path: str, version: tuple[int, ...]) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
