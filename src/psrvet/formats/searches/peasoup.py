"""peasoup's `overview.xml`, old and new.

Its flat elements are matched as text, so no entity is ever expanded, and the stray bytes that
peasoup copies from a filterbank's header do no harm.
"""

import math
import re
from pathlib import PurePosixPath

import numpy as np

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC
from psrvet.formats.checks import Refusal
from psrvet.formats.riptide import SIGPROC_TELESCOPES
from psrvet.formats.searches.search import Search, duty_of
from psrvet.physics.beam import Beam
from psrvet.physics.spin import SPEED_OF_LIGHT

ROOT = b"<peasoup_search"
_ELEMENT = re.compile(rb"<(\w+)>([^<]*)</")


def parse_overview(path: str, data: bytes) -> Search:
    if b"</peasoup_search>" not in data[-1000:]:
        raise Refusal("truncated; search again")
    top, _, listed = data.partition(b"<candidates")
    texts = {name.decode(): text.decode("latin-1").strip() for name, text in _ELEMENT.findall(top)}
    if texts.get("template_bank_file", "").lower() not in ("", "none"):
        raise Refusal("its periods hold only with the orbits of its template bank; fold with those")
    count = listed.count(b"</candidate>")
    period, dm, acceleration, snr, folds = (
        _column(listed, name, count) for name in ("period", "dm", "acc", "snr", "nh")
    )
    spin = {"f0": 1 / period, "f1": -acceleration / period / SPEED_OF_LIGHT}
    return Search.of(path, _beam(texts), **spin, dm=dm, snr=snr, duty=duty_of(2**folds))


def _column(listed: bytes, name: str, count: int) -> np.ndarray:
    texts = re.findall(rf"<{name}>([^<]*)".encode(), listed)
    if len(texts) != count:
        raise Refusal(f"damaged: {count:,} candidates have {len(texts):,} elements <{name}>")
    return np.fromiter(map(float, texts), float, count)


def _beam(texts: dict[str, str]) -> Beam:
    def number(name: str, default: float = math.nan) -> float:
        return float(texts.get(name) or default)

    sample, whole, skipped = number("tsamp"), number("nsamples"), number("segment_start_sample", 0)
    samples = min(whole - skipped, number("segment_nsamples", 0) or whole)
    if not (sample > 0 and samples > 1):
        raise Refusal("damaged: its header has no tsamp or nsamples")
    # Builds before December 2024 kept a segment's epoch in single precision, and chose its size.
    epoch = number("segment_pepoch")
    chose_size = epoch == float(np.float32(epoch))
    is_old = chose_size or texts.get("utc_datetime", "") < "2024-12"
    size = 0 if chose_size else number("size", 0)
    size = size or 2 ** math.floor(math.log2(samples - is_old))
    edges = number("fch1") + number("foff") * np.array([-0.5, number("nchans") - 0.5])
    return Beam(
        beam=PurePosixPath(texts.get("infilename", "")).stem,
        ra=15 * _unpacked(number("src_raj")),
        dec=_unpacked(number("src_dej")),
        mjd=number("tstart") + skipped * sample / SECONDS_A_DAY,
        tobs=samples * sample,
        span=size * sample,
        low_mhz=float(edges.min()),
        high_mhz=float(edges.max()),
        telescope=SIGPROC_TELESCOPES.get(texts.get("telescope_id", ""), ""),
        frame=BARYCENTRIC if number("barycentric", 0) else TOPOCENTRIC,
        part=(skipped / whole, (skipped + samples) / whole),
    )


def _unpacked(packed: float) -> float:
    """Hours or degrees, from SIGPROC's hhmmss.s."""
    whole, rest = divmod(abs(packed), 10_000)
    minutes, seconds = divmod(rest, 100)
    return math.copysign(whole + minutes / 60 + seconds / 3600, packed)
