"""Names for signals, which last as a survey's beams and epochs arrive."""

import math
import re
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.errors import TableError
from psrvet.output import PathLike
from psrvet.physics.budget import LIGHT_TIME
from psrvet.physics.sky import j_name
from psrvet.sifting.arrays import best_of, hashed, stacked
from psrvet.sifting.detections import Detections, Grade, Measured, measure
from psrvet.sifting.links import Linking
from psrvet.sifting.signals import Sifting
from psrvet.tables.signals import Signals
from psrvet.tables.store import read_tables

Previous = PathLike | Signals | None
NEW, GAINED_AN_EPOCH, SEEN_BEFORE = "new", "gained an epoch", "seen before"
_PULSAR_NAME = re.compile(r"[JB]\d{4}[+-]\d{2,4}[A-Za-z_]{0,2}", re.ASCII)
_OF_A_FOLD = ("file_period", "file_dm", "mjd")


def signal_name(known: str, ra: float, dec: float, period: float) -> str:
    """`J1848-0123_659.433ms`: a pulsar's name if it has one, or else one from the position."""
    if not _PULSAR_NAME.fullmatch(known):
        known = j_name(ra, dec) if math.isfinite(ra + dec) else "candidate"
    return f"{known}_{1e3 * period:.6g}ms"


def unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """They differ even on a file system that ignores case: a second gets `~2`."""
    used, found = set(map(str.casefold, taken)), []
    numbers: dict[str, count[int]] = {}
    for stem in names:
        name = stem
        while name.casefold() in used:
            name = f"{stem}~{next(numbers.setdefault(stem, count(2)))}"
        used.add(name.casefold())
        found.append(name)
    return found


def read_previous(previous: Previous) -> Signals | None:
    if isinstance(previous, Signals | None):
        return previous
    if not isinstance(table := read_tables(previous, signals=True), Signals):
        raise TableError(f"{previous}: holds folds; give --previous a table from psrvet sift")
    return table


def history(sifted: Sifting, previous: Signals | None) -> dict[str, Any]:
    """The columns `name`, `status` and `named_in`."""
    summary, seen = sifted.summary, sifted.measured
    period = np.where(summary.rfi, summary.period, np.exp(seen.log_period + seen.doppler))
    numbers = np.array([summary.ra, summary.dec, period]).tolist()
    names = np.array([*map(signal_name, sifted.names.names[seen.source], *numbers)], object)
    if not previous:
        size = len(names)
        return {"name": unique(names), "status": [NEW] * size, "named_in": np.ones(size)}
    signal, named_in = _by_lead_fold(sifted, previous), np.nan_to_num(previous.named_in, nan=1)
    rows = np.flatnonzero((signal < 0) & np.isfinite(previous.period + previous.score))
    has_new_lead = np.zeros(len(previous), bool)
    signal[rows], has_new_lead[rows] = _by_model(seen, previous.take(rows))
    rows = np.flatnonzero(signal >= 0)
    # Where two have merged, the older name stays.
    rows = rows[best_of(signal[rows], named_in[rows], previous.mjd[rows])]
    earlier = np.full(len(names), -1)
    earlier[signal[rows]] = rows
    kept = np.array([*previous.name, ""], object)[earlier]
    kept[kept == ""] = unique(names[kept == ""], previous.name)
    has_gained = has_new_lead[earlier] | (summary.epochs > previous.epochs[earlier])
    status = np.select([earlier < 0, has_gained], [NEW, GAINED_AN_EPOCH], SEEN_BEFORE)
    named_in = np.append(named_in, named_in.max() + 1)[earlier]
    return {"name": unique(kept), "status": status.tolist(), "named_in": named_in}


def _by_lead_fold(sifted: Sifting, previous: Signals) -> np.ndarray:
    """The signal that now holds each previous lead, or -1."""
    rows = np.flatnonzero(sifted.signal_of >= 0)
    now = hashed(*(sifted.column(name)[rows].astype(np.float32) for name in _OF_A_FOLD))
    then = hashed(*(getattr(previous, name).astype(np.float32) for name in _OF_A_FOLD))
    _, held, found = np.intersect1d(now, then, return_indices=True)
    signal = np.full(len(previous), -1)
    signal[found] = sifted.signal_of[rows[held]]
    return signal


def _by_model(signals: Measured, previous: Signals) -> tuple[np.ndarray, np.ndarray]:
    """The signal that each previous one repeats, or -1, and whether that is of another epoch."""
    size, both = len(signals.snr), stacked([signals, measure(Detections.of(vars(previous)))])
    both.epoch[:], both.grade[:] = np.arange(len(both.epoch)), Grade.SIGNIFICANT
    linking = Linking(both, both.epoch, across_epochs=True)
    linking.join(both.epoch < size, harmonics=True)
    head = linking.parent[size:]
    seconds = np.abs(both.middle[head] - both.middle[size:]) * SECONDS_A_DAY
    return np.where(head < size, head, -1), seconds > both.duration[head] + LIGHT_TIME
