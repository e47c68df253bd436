"""Names for signals, which last as a survey's beams and epochs arrive."""

import math
import re
from collections.abc import Callable, Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.errors import TableError
from psrvet.output import PathLike
from psrvet.physics.budget import LIGHT_TIME
from psrvet.physics.sky import j_name
from psrvet.sifting.arrays import best_of, hashed, stacked
from psrvet.sifting.detections import Detections, Grade, measure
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
    table = (
        previous if isinstance(previous, Signals | None) else read_tables(previous, signals=True)
    )
    if not isinstance(table, Signals | None):
        raise TableError(f"{previous}: holds folds; give --previous a table from psrvet sift")
    return table


class History(NamedTuple):
    """For each signal."""

    earlier: np.ndarray
    """The row of the previous table whose name it keeps, or -1."""
    status: list[str]
    named_in: np.ndarray


def history(
    sifting: Sifting, column: Callable[[str], np.ndarray], previous: Signals | None
) -> History:
    size = len(sifting.summary.lead)
    if previous is None or not len(previous):
        return History(np.full(size, -1), [NEW] * size, np.ones(size))
    by_fold = _by_lead_fold(sifting, column, previous)
    by_model, is_later = _by_model(sifting, previous, np.flatnonzero(by_fold < 0))
    signal, named_in = np.maximum(by_fold, by_model), np.nan_to_num(previous.named_in, nan=1)
    rows = np.flatnonzero(signal >= 0)
    # Where two have merged, the older name stays.
    rows = rows[best_of(signal[rows], named_in[rows], previous.mjd[rows])]
    earlier = np.full(size, -1)
    earlier[signal[rows]] = rows
    has_gained = is_later[earlier] | (sifting.summary.epochs > previous.epochs[earlier])
    status = np.select([earlier < 0, has_gained], [NEW, GAINED_AN_EPOCH], SEEN_BEFORE)
    return History(earlier, status.tolist(), np.append(named_in, named_in.max() + 1)[earlier])


def _by_lead_fold(
    sifting: Sifting, column: Callable[[str], np.ndarray], previous: Signals
) -> np.ndarray:
    """The signal that now holds each previous lead, or -1."""
    rows = np.flatnonzero(sifting.signal_of >= 0)
    now = hashed(*(column(name)[rows].astype(np.float32) for name in _OF_A_FOLD))
    then = hashed(*(getattr(previous, name).astype(np.float32) for name in _OF_A_FOLD))
    order = np.argsort(now, kind="stable")
    at = now.searchsorted(then, sorter=order)
    is_there = np.append(now[order], -1)[at] == then
    return np.where(is_there, np.append(sifting.signal_of[rows[order]], -1)[at], -1)


def _by_model(
    sifting: Sifting, previous: Signals, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For previous signals whose leads are not in the tables: the signal that each repeats, or
    -1, and whether that is of another epoch."""
    signal, size = np.full(len(previous), -1), len(sifting.summary.lead)
    rows = rows[np.isfinite(previous.period + previous.score)[rows]]
    both = stacked([sifting.measured, measure(Detections.of(vars(previous)).subset(rows))])
    both.epoch[:], both.grade[:] = np.arange(len(both.epoch)), Grade.SIGNIFICANT
    linking = Linking(both, both.epoch, across_epochs=True)
    linking.join(both.epoch < size, harmonics=True)
    head = linking.parent[size:]
    signal[rows] = np.where(head < size, head, -1)
    is_later = np.zeros(len(previous), bool)
    is_later[rows] = (
        np.abs(both.middle[head] - both.middle[size:]) * SECONDS_A_DAY
        > both.duration[head] + LIGHT_TIME
    )
    return signal, is_later
