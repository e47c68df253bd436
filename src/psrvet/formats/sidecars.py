"""The numbers that folding programs write beside a fold: PRESTO's `.bestprof`, PulsarX's `.cands`.

A sidecar is only ever a help, so one that is missing or damaged gives nothing, and no error.
"""

import math
import os
import re
import stat
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate, same_period
from psrvet.formats.checks import telescope_name
from psrvet.physics.sky import degrees_of
from psrvet.physics.spin import Spin

SUFFIXES = (".bestprof", ".cands")
MAX_BYTES = 16 << 20

_PRESTO_NAME = re.compile(r"(.*\.pfd)(?:\.(?:gz|ps|eps|png|jpe?g))*", re.DOTALL)
_PULSARX_NAME = re.compile(r"(.*)_([0-9]{1,9})\.(?:ar|png|jpe?g)(?:\.gz)?", re.DOTALL)
_SIGMA = re.compile(r"\(~\s*(\S+) sigma\)")


class Sidecar(NamedTuple):
    """What it says of one fold, in `Candidate`'s units. None, or no text, where it is silent."""

    snr: float | None = None
    """PRESTO's sigma, or PulsarX's S/N of the optimised fold."""
    period: float | None = None
    pdot: float | None = None
    pddot: float | None = None
    period_err: float | None = None
    pdot_err: float | None = None
    frame: str = ""
    pepoch: float | None = None
    """The MJD, in `frame`, at which the period holds: PRESTO's start, PulsarX's middle."""
    period_bary: float | None = None
    dm: float | None = None
    dm_err: float | None = None
    mjd: float | None = None
    mjd_bary: float | None = None
    tobs: float | None = None
    bins: int | None = None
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


def beside(path: str) -> Sidecar | None:
    """The sidecar of a fold or plot on disk."""
    place = place_of(path)
    data = small_file(place[0]) if place else None
    return _parsed(place[0], data).get(place[1]) if place and data else None


def small_file(path: str) -> bytes | None:
    """The bytes of a plain file that is no larger than a sidecar may be."""
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES:
            return _read(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except (OSError, ValueError):
        pass
    return None


def with_snr(fold: Candidate, sidecar: Sidecar | None) -> Candidate:
    """The fold with the folding program's S/N and telescope, where its own file has none."""
    if sidecar is None or not is_about(sidecar.period, fold.period):
        return fold
    snr = sidecar.snr if fold.snr is None else fold.snr
    return fold.changed(snr=snr, telescope=fold.telescope or sidecar.telescope)


def is_about(sidecar_period: float | None, fold_period: float) -> bool:
    """A sidecar may be left from an earlier fold of the same name."""
    return sidecar_period is None or same_period(sidecar_period, fold_period)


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
    pairs = (line[1:].partition("=") for line in text.splitlines())
    values = {key.strip().partition(" (")[0]: value.split() for key, _, value in pairs}

    def number(key: str, word: int = 0, unit: float = 1) -> float | None:
        words = values.get(key, ())
        value = finite(words[word]) if word < len(words) else None
        return None if value is None else value * unit

    frame, side = (TOPOCENTRIC, "topo") if number("P_topo") else (BARYCENTRIC, "bary")
    sigma, bins = _SIGMA.search(text), number("Profile Bins")
    return Sidecar(
        snr=finite(sigma[1]) if sigma else None,
        period=number(f"P_{side}", unit=1e-3),
        pdot=number(f"P'_{side}"),
        pddot=number(f"P''_{side}"),
        period_err=number(f"P_{side}", 2, unit=1e-3),
        pdot_err=number(f"P'_{side}", 2),
        frame=frame,
        pepoch=number(f"Epoch_{side}"),
        period_bary=number("P_bary", unit=1e-3),
        dm=number("Best DM"),
        mjd=number("Epoch_topo") or number("Epoch_bary"),
        mjd_bary=number("Epoch_bary"),
        tobs=number("Data Folded", unit=number("T_sample") or 0) or None,
        bins=int(bins) if bins else None,
        source=" ".join(values.get("Candidate", ())),
        telescope=telescope_name(" ".join(values.get("Telescope", ()))),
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
            row = dict(zip(names, map(finite, words), strict=True))
            rows.append((int(words[0][:18]), _cands_row(header, row)))
    counts = Counter(number for number, _ in rows)
    return {number: sidecar for number, sidecar in rows if counts[number] == 1 and sidecar}


def of_frequency(f0: float | None, f1: float | None, f2: float | None) -> Sidecar | None:
    """The period and its derivatives, from PulsarX's Hz, Hz/s and Hz/s^2."""
    if f0 is None or not 1e-9 < f0 < 1e9:
        return None
    period, pdot, pddot = Spin(math.nan, f0, f1 or 0.0, f2 or 0.0).periods()
    spin = Sidecar(period=period, frame=TOPOCENTRIC)
    return spin if f1 is None else spin._replace(pdot=pdot, pddot=pddot)


def _cands_row(header: Mapping[str, str], row: Mapping[str, float | None]) -> Sidecar | None:
    spin = of_frequency(row.get("f0_new"), row.get("f1_new"), row.get("f2_new"))
    if spin is None or spin.period is None:
        return None
    f0_err, f1_err = row.get("f0_err"), row.get("f1_err")
    return spin._replace(
        snr=row["S/N_new"],
        period_err=None if f0_err is None else f0_err * spin.period**2,
        pdot_err=None if f1_err is None else f1_err * spin.period**2,
        pepoch=finite(header.get("Pepoch", "")),
        dm=row.get("dm_new"),
        dm_err=row.get("dm_err"),
        mjd=finite(header.get("Date", "")),
        ra=degrees_of(header.get("RA", ""), hours=True),
        dec=degrees_of(header.get("DEC", "")),
        source=header.get("Source_name", ""),
        telescope=telescope_name(header.get("Telescope", "")),
        beam=header.get("Beam", ""),
    )


_parsed = lru_cache(maxsize=16)(parse_sidecar)


@lru_cache(maxsize=16)  # One `.cands` serves a whole beam.
def _read(path: str, version: tuple[int, ...]) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def finite(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
