"""PRESTO: the tables of `accelsearch`, the list of `ACCEL_sift.py`, and `.inf` files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from math import nan
from typing import NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.formats.checks import Refusal
from psrvet.formats.searches.search import Beam, Search, candidates_of, duty_of
from psrvet.physics.sky import degrees_of

ACCEL_NAME = re.compile(r"_ACCEL_\d+(_JERK_\d+)?$")
ACCEL_HEADING = re.compile(rb"\s*Summed +Coherent +Num ")
LIST_HEADING = re.compile(rb"^#\s*file:candnum\s+DM\s+SNR\s+sigma", re.MULTILINE)
INF_START = b" Data file name without suffix"

_BLANK_LINE = re.compile(rb"\n[ \r]*\n")
_BRACKETED_ERROR = re.compile(rb"\([^)\s]*\)?")
_HIT = re.compile(r"\s*DM=\s*(\S+)\s+SNR=\s*\S+\s+Sigma=\s*([\d.]+)")


class Series(NamedTuple):
    """A dedispersed time series."""

    beam: Beam
    dm: float = nan
    span: float = nan
    """Seconds, with padding. Fourier frequencies are turns in this time, and hold at its middle."""


def beam_name(file_name: str) -> str:
    """What the files of one beam's DM trials have in common."""
    return re.sub(r"_?DM\d+(\.\d+)?", "", ACCEL_NAME.sub("", file_name.rpartition("/")[2]))


def parse_inf(data: bytes) -> Series:
    pairs = [
        line.split("=", 1) for line in data.decode(errors="replace").split("\n") if "=" in line
    ]

    def text(label: str) -> str:
        return next((value.strip() for name, value in pairs if name.lstrip().startswith(label)), "")

    def number(label: str) -> float:
        return float(text(label) or nan)

    sample = number("Width of each")
    span = number("Number of bins") * sample
    if not span > 0:
        raise Refusal("its .inf has no length of the time series")
    # Padding is marked as a break, and then one last bin.
    stretches = [value.split(",") for name, value in pairs if "On/Off bin pair" in name]
    ends = [float(last) + 1 for first, last in stretches if float(last) > float(first)]
    low = number("Central freq of low") - number("Channel bandwidth") / 2
    ra, dec = degrees_of(text("J2000 Right"), hours=True), degrees_of(text("J2000 Dec"))
    beam = Beam(
        beam_name(text("Data file name")),
        ra=nan if ra is None else ra,
        dec=nan if dec is None else dec,
        mjd=number("Epoch"),
        tobs=max(ends) * sample if ends else span,
        low_mhz=low,
        high_mhz=low + number("Total bandwidth"),
        telescope=text("Telescope"),
        frame=BARYCENTRIC if text("Barycentered") == "1" else TOPOCENTRIC,
    )
    return Series(beam, number("Dispersion measure"), span)


def parse_accel(path: str, data: bytes) -> Search:
    """An `ACCEL` or `JERK` file, which ends in a copy of its `.inf`."""
    end, inf_start = _BLANK_LINE.search(data), data.rfind(INF_START)
    if not ACCEL_HEADING.match(data):
        raise Refusal("not a table of accelsearch")
    if end is None or inf_start < 0 or b"Dispersion measure" not in data[inf_start:]:
        raise Refusal("truncated, or has no copy of its .inf at the end; search again")
    beam, dm, span = parse_inf(data[inf_start:])
    heading, _, _, rows = data[: end.start()].split(b"\n", 3)
    has_jerk = b"'w'" in heading
    columns = (1, 2, 4, 7, 9, 10) if has_jerk else (1, 2, 4, 7, 9)
    plain = _BRACKETED_ERROR.sub(b"", rows).replace(b"x10^", b"e")
    table = np.loadtxt(plain.replace(b"x10", b"e1").split(b"\n"), usecols=columns, ndmin=2)
    sigma, power, harmonics, r, z = table.T[:5]
    w = table[:, 5] if has_jerk else 0.0
    candidates = candidates_of(
        f0=(r - w / 24) / span,
        f1=z / span**2,
        f2=w / span**3,
        dm=dm,
        # A very large power has lost its last digits.
        snr=np.fmax(sigma, single_trial_sigma(power, harmonics)),
        duty=duty_of(harmonics),
        seconds_to_middle=(beam.tobs - span) / 2,
    )
    return Search(path, beam, candidates)


def single_trial_sigma(power: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
    """The Gaussian significance of summed powers, by Barndorff-Nielsen's r* for their gamma law."""
    root = np.sqrt(2 * (power - harmonics - harmonics * np.log(power / harmonics)))
    return root + np.log((power - harmonics) / np.sqrt(harmonics) / root) / root


def parse_list(path: str, data: bytes, series_of: Callable[[str], Series]) -> Iterator[Search]:
    """`ACCEL_sift.py`'s list, with each hit as a candidate. `series_of` is given a beam's name."""
    rows: dict[str, list[list[float]]] = defaultdict(list)
    name = ""
    body = LIST_HEADING.split(data, 1)[1].decode(errors="replace")
    for line in body.splitlines()[1:]:
        words = line.split()
        if (hit := _HIT.match(line)) and rows:
            rows[name].append([float(hit[1]), float(hit[2]), *rows[name][-1][2:]])
        elif words and ":" in words[0]:
            name = beam_name(words[0].rpartition(":")[0])
            dm, _, sigma, harmonics, _, _, period_ms, r, z = map(float, words[1:10])
            rows[name].append([dm, sigma, harmonics, period_ms, r, z])
    for name, listed in rows.items():
        dms, sigmas, summed, periods_ms, rs, zs = np.array(listed).T
        beam, _, span = series_of(name)
        # A fast pulsar's r is printed to more digits than its period.
        f0 = rs / span if span > 0 else 1000 / periods_ms
        span = float(np.median(rs / f0))
        beam = beam._replace(name=name).completed(Beam(tobs=span))
        candidates = candidates_of(
            f0=f0,
            f1=zs / span**2,
            dm=dms,
            snr=sigmas,
            duty=duty_of(summed),
            seconds_to_middle=(beam.tobs - span) / 2,
        )
        yield Search(path, beam, candidates)
