"""PRESTO: the tables of `accelsearch`, the list of `ACCEL_sift.py`, and `.inf` files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from math import nan

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.formats.checks import Refusal
from psrvet.formats.searches.search import Search, duty_of
from psrvet.physics.beam import Beam
from psrvet.physics.sky import degrees_of

ACCEL_NAME = re.compile(r"_ACCEL_\d+(_JERK_\d+)?$")
ACCEL_HEADING = re.compile(rb"\s*Summed +Coherent +Num ")
LIST_HEADING = re.compile(rb"^#\s*file:candnum\s+DM\s+SNR\s+sigma", re.MULTILINE)

_INF_START = b" Data file name without suffix"
_BLANK_LINE = re.compile(rb"\n[ \r]*\n")
_BRACKETED_ERROR = re.compile(rb"\([^)\s]*\)?")
_RAW_POWER = re.compile(rb"\n.{7}\d+ +\S+ +\S+ +([\d.e+-]+) ")
_HIT = re.compile(r"\s*DM=\s*(\S+)\s+SNR=\s*\S+\s+Sigma=\s*([\d.]+)")
_NOISE_SIGMA = 2
"""As `accelsearch` prints it. The harmonics of fainter candidates are not worth reading."""
_MOST_HARMONICS = 32


def beam_name(file_name: str) -> str:
    """What the files of one beam's DM trials have in common."""
    return re.sub(r"_?DM\d+(\.\d+)?", "", ACCEL_NAME.sub("", file_name.rpartition("/")[2]))


def parse_inf(data: bytes) -> tuple[Beam, float]:
    """The data of a time series, and its DM."""
    lines = data.decode(errors="replace")

    def text(label: str) -> str:
        found = re.search(rf"\n *{label}[^=\n]*=(.*)", "\n" + lines)
        return found[1].strip() if found else ""

    def number(label: str) -> float:
        return float(text(label) or nan)

    sample = number("Width of each")
    span = number("Number of bins") * sample
    if not span > 0:
        raise Refusal("its .inf has no length of the time series")
    # Padding is marked as a break, and then one last bin.
    stretches = re.findall(r"On/Off bin pair.*= *(\d+) *, *(\d+)", lines)
    ends = [(int(last) + 1) * sample for first, last in stretches if last != first]
    low = number("Central freq of low") - number("Channel bandwidth") / 2
    facts = {
        "beam": beam_name(text("Data file name")),
        "ra": degrees_of(text("J2000 Right"), hours=True),
        "dec": degrees_of(text("J2000 Dec")),
        "mjd": number("Epoch"),
        "tobs": max(ends, default=span),
        "span": span,
        "low_mhz": low,
        "high_mhz": low + number("Total bandwidth"),
        "telescope": text("Telescope"),
        "frame": BARYCENTRIC if text("Barycentered") == "1" else TOPOCENTRIC,
    }
    return Beam.of(facts), number("Dispersion measure")


def parse_accel(path: str, data: bytes) -> Search:
    """An `ACCEL` or `JERK` file: candidates, their harmonics, and a copy of its `.inf`."""
    end, inf_start = _BLANK_LINE.search(data), data.rfind(_INF_START)
    if not ACCEL_HEADING.match(data):
        raise Refusal("not a table of accelsearch")
    if end is None or inf_start < 0 or b"Dispersion measure" not in data[inf_start:]:
        raise Refusal("truncated, or has no copy of its .inf at the end; search again")
    beam, dm = parse_inf(data[inf_start:])
    heading, _, _, rows = data[: end.start()].split(b"\n", 3)
    columns = (1, 2, 4, 7, 9, 10) if b"'w'" in heading else (1, 2, 4, 7, 9)
    plain = _BRACKETED_ERROR.sub(b"", rows).replace(b"x10^", b"e").replace(b"x10", b"e1")
    table = np.loadtxt(plain.split(b"\n"), usecols=columns, ndmin=2)
    sigma, power, harmonics, r, z = table.T[:5]
    w = table[:, 5:].sum(axis=1)
    multiple, bright = np.ones(len(table)), np.count_nonzero(sigma > _NOISE_SIGMA)
    multiple[:bright] = _best_multiples(data[end.start() : inf_start], harmonics[:bright])
    # Fourier frequencies are turns in the span, and r is their mean over it.
    f0, f1, f2 = multiple * [(r - w / 24) / beam.span, z / beam.span**2, w / beam.span**3]
    snr = np.fmax(sigma, single_trial_sigma(power, harmonics))  # A large power has lost digits.
    duty = duty_of(harmonics // multiple)
    return Search.of(path, beam, f0=f0, f1=f1, f2=f2, dm=dm, snr=snr, duty=duty)


def _best_multiples(table: bytes, harmonics: np.ndarray) -> np.ndarray | int:
    """The k for which every k-th harmonic alone is most significant, for the first candidates.

    Many a candidate is only a fraction of a bright line's frequency, and sums noise beside it.
    """
    number = np.arange(1, _MOST_HARMONICS + 1)
    is_summed = number <= harmonics[:, None]
    listed = [found[1] for found in islice(_RAW_POWER.finditer(table), is_summed.sum())]
    if len(listed) < is_summed.sum():
        return 1
    powers = np.zeros(is_summed.shape)
    powers[is_summed] = list(map(float, listed))
    is_kth = number[:, None] % number == 0
    sigmas = single_trial_sigma(powers @ is_kth, is_summed.astype(float) @ is_kth)
    return 1 + np.nan_to_num(sigmas).argmax(axis=1)


def single_trial_sigma(power: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
    """The Gaussian significance of summed powers, by Barndorff-Nielsen's r* for their gamma law."""
    root = np.sqrt(2 * (power - harmonics - harmonics * np.log(power / harmonics)))
    return root + np.log((power - harmonics) / np.sqrt(harmonics) / root) / root


def parse_list(path: str, data: bytes, beam_of: Callable[[str], Beam]) -> Iterator[Search]:
    """`ACCEL_sift.py`'s list, with each hit as a candidate. `beam_of` is given a beam's name."""
    rows: dict[str, list[list[float]]] = defaultdict(list)
    name = ""
    for line in LIST_HEADING.split(data, 1)[1].decode(errors="replace").splitlines()[1:]:
        words = line.split()
        if (hit := _HIT.match(line)) and rows:
            rows[name].append([float(hit[1]), float(hit[2]), *rows[name][-1][2:]])
        elif words and ":" in words[0]:
            name = beam_name(words[0].rpartition(":")[0])
            dm, _, sigma, harmonics, _, _, period_ms, r, z = map(float, words[1:10])
            rows[name].append([dm, sigma, harmonics, period_ms, r, z])
    for name, listed in rows.items():
        dms, sigmas, summed, periods_ms, rs, zs = np.array(listed).T
        span = float(np.median(rs * periods_ms / 1000))
        known = Beam.of(vars(beam_of(name)), {"tobs": span, "span": span})
        beam = Beam(beam=name, tobs=known.tobs, span=known.span)
        # A fast pulsar's r is printed to more digits than its period.
        f0, f1 = rs / beam.span, zs / beam.span**2
        yield Search.of(path, beam, f0=f0, f1=f1, dm=dms, snr=sigmas, duty=duty_of(summed))
