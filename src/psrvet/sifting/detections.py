"""Folds and search candidates as arrays: as a table gives them, and with their errors."""

from binascii import crc32
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, PASS_SCORE, SECONDS_A_DAY
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.physics import budget
from psrvet.physics.frames import earth_doppler
from psrvet.physics.sky import has_position, unit_vectors
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import hashed

_POSITIVE = ("period", "tobs", "low_mhz", "high_mhz", "duty")
_SPIN = ("period_bary", "pdot", "pepoch", "period_err", "pdot_err")
_NUMBERS = (*_POSITIVE, *_SPIN, "score", "snr", "dm", "dm_err", "ra", "dec", "mjd", "peaks")
COLUMNS_USED = (*_NUMBERS, "unusual", "beam", "frame")
_ABSURD, _FASTEST_RATE = 1e9, 1e-5


class Detections(SimpleNamespace):
    """Columns of the fold table, as numbers. NaN, or a column that is left out, means not known.

    `barycentric` is 1 where that is the period's frame, and 0 where it is the telescope's.
    `searched` is 1 for a search's candidate, which unlike a fold was not told where to look.
    """

    def __init__(self, **columns: Any) -> None:
        for name in (*_NUMBERS, "unusual", "beam", "barycentric", "searched"):
            values = np.asarray(columns.get(name, np.nan), float)
            # A damaged header must not overflow the arithmetic of every other row.
            least = 1 / _ABSURD if name in _POSITIVE else -_ABSURD
            if (absurd := (values < least) | (values > _ABSURD)).any():
                values = np.where(absurd, np.nan, values)
            setattr(self, name, np.broadcast_to(values, len(columns["period"])))

    @classmethod
    def of(cls, columns: Mapping[str, Any], searched: bool = False) -> "Detections":
        """From a table's `COLUMNS_USED`, in which `frame` and `beam` are text."""
        values = {name: columns[name] for name in COLUMNS_USED}
        values["barycentric"] = _coded(values["frame"], BARYCENTRIC.__eq__)
        values["beam"] = _coded(values["beam"], _beam_number)
        return cls(**values, searched=searched)

    @classmethod
    def joined(cls, *parts: "Detections") -> "Detections":
        names = vars(parts[0])
        return cls(**{name: np.concatenate([vars(each)[name] for each in parts]) for name in names})

    def subset(self, rows: np.ndarray) -> "Detections":
        part = Detections(period=self.period[rows])
        for name, values in vars(self).items():
            # A column that was left out is one value, seen many times.
            setattr(part, name, values[: len(rows)] if values.strides == (0,) else values[rows])
        return part


class Grade(IntEnum):
    """What a detection is worth alone."""

    NOISE = 0
    DETECTED = 1
    PROMISING = 2
    SIGNIFICANT = 3


class Failing(IntEnum):
    """What counts against a detection as a signal's lead, the worst last."""

    SCORE = 1
    FAINT = 2
    NO_FOLD = 4


class Measured(NamedTuple):
    """A detection with its errors, which takes on what it learns from those that join it.

    Errors and tolerances of a period are fractions of it. Millions are held at once, so the types
    are narrow.
    """

    log_period: np.ndarray
    """Of the fundamental, at the telescope, in the `middle` (MJD) of the observation."""
    error: np.ndarray
    tolerance: np.ndarray
    middle: np.ndarray
    duration: np.ndarray
    doppler: np.ndarray
    """What `log_period` gains at the barycentre."""
    doppler_tolerance: np.ndarray
    orbit: np.ndarray
    """How far its period may move between any two epochs, and at what `rate` in a second."""
    rate: np.ndarray
    is_rounded: np.ndarray
    """Whether its period is quoted to so few figures that many pulsars would share it."""
    width: np.ndarray
    """Of its pulse, in seconds."""
    dm: np.ndarray
    dm_error: np.ndarray
    dm_smear: np.ndarray
    direction: np.ndarray
    """Unit vectors; zero without a position."""
    widest_beam: np.ndarray
    spacing: np.ndarray
    """Degrees between the `beams` that its `epoch` has, whose `slowest` period is this."""
    beams: np.ndarray
    epoch: np.ndarray
    slowest: np.ndarray
    snr: np.ndarray
    grade: np.ndarray

    score: np.ndarray
    """The best of its folds'."""
    is_unusual: np.ndarray
    power: np.ndarray
    """The S/N of its brightest period, over all its duplicates."""
    peaks: np.ndarray
    harmonics: np.ndarray
    """At how many ratios it was detected."""
    firmness: np.ndarray
    """The log-odds of its period over the next best, which is `rival` times as long."""
    rival: np.ndarray
    source: np.ndarray
    """Its number in the catalogue, or -1."""
    lead: np.ndarray
    """The row of the survey that stands for it, with that row's period and its `Failing`s."""
    lead_period: np.ndarray
    failings: np.ndarray
    lit: np.ndarray
    """In how many beams of one epoch it was detected."""
    beam_odds: np.ndarray
    """For RFI, by its S/N over the beams; and the next, by its DMs."""
    dm_odds: np.ndarray
    maybe: np.ndarray
    """A row of the survey that it probably repeats, or -1."""
    maybe_odds: np.ndarray
    epoch_odds: np.ndarray
    """Of its best link between epochs."""


def strongest_first(seen: Measured) -> np.ndarray:
    """The rows by grade, S/N and score. Values alone settle the ties."""
    strength = (seen.snr + np.abs(seen.score) / 1000).astype(np.float32).view(np.int32)
    tie = hashed(seen.log_period, seen.dm, seen.middle, *seen.direction.T[:2]) >> 33
    return np.argsort(-(seen.grade.astype(np.int64) << 61 | strength.astype(np.int64) << 30 | tie))


def measure(rows: Detections) -> Measured:
    """As if each were alone in its epoch."""
    is_placed, is_fold, grade = has_position(rows.ra, rows.dec), rows.searched != 1, _grade(rows)
    direction = np.where(is_placed[:, None], unit_vectors(rows.ra, rows.dec), np.float32(0))
    doppler, doppler_tolerance = _doppler(rows, direction, is_placed)
    duration = np.nan_to_num(rows.tobs).clip(max=SECONDS_A_DAY)
    rate = np.nan_to_num(rows.pdot / rows.period).clip(-_FASTEST_RATE, _FASTEST_RATE)
    is_accelerated = budget.is_accelerated(rows.period, rows.pdot, rows.pdot_err)
    # A derivative holds only within its observation.
    to_middle = duration / 2 - (rows.pepoch - rows.mjd) * SECONDS_A_DAY
    moved = np.where(np.abs(to_middle) <= duration / 2 + 1, rate * to_middle, 0)
    # What has a date or a duration was not copied from a paper, however round it is.
    rounding = budget.rounding(np.where(np.isnan(rows.mjd) & (duration == 0), rows.period, np.nan))
    tolerance = budget.period_tolerance(rows.period, rows.period_err, rows.tobs, rows.duty)
    tolerance = np.fmin(tolerance, 1) + rounding + model.WANDER / 3 * is_fold
    error = tolerance / np.where(is_fold, model.PRECISION, budget.SIGMAS)

    typical = np.array(model.TYPICAL_BAND)[:, None]
    low, high = np.where(rows.low_mhz < rows.high_mhz, [rows.low_mhz, rows.high_mhz], typical)
    widest_beam = model.WIDEST_BEAM * np.clip(typical.sum() / (low + high), 1, model.FIELD)
    smear = budget.dm_smear(rows.period, rows.duty, low, high).clip(1, _ABSURD)
    # A fold may be at a DM that it was given. A search's errors hold its own grid.
    of_search = np.fmax(budget.SIGMAS * rows.dm_err, 1)
    dm_tolerance = np.where(is_fold, budget.dm_tolerance(rows.dm, rows.dm_err, smear), of_search)
    # A slow pulsar's DM wanders as far as it smears the pulse.
    dm_tolerance = np.maximum(dm_tolerance, np.fmin(smear, model.DM_OFFSET + rows.dm / 4))
    snr = np.fmax(np.nan_to_num(rows.snr, nan=SIGNIFICANT_SNR), 1)
    failings = Failing.SCORE * (rows.score < PASS_SCORE) + Failing.NO_FOLD * ~is_fold
    failings += Failing.FAINT * (grade < Grade.SIGNIFICANT)
    by_type: dict[type, dict[str, Any]] = {
        np.float64: {
            "log_period": np.log(rows.period) + moved - doppler * (rows.barycentric > 0),
            "middle": rows.mjd + duration / 2 / SECONDS_A_DAY,
            "score": rows.score,
            "lead_period": rows.period,
        },
        np.float32: {
            "tolerance": tolerance,
            "error": np.fmax(rows.period_err / rows.period, error).clip(max=1),
            "duration": duration,
            "doppler": doppler,
            "doppler_tolerance": doppler_tolerance,
            "orbit": budget.orbit_allowance(rows.period, is_accelerated),
            "rate": np.abs(rate),
            "width": np.where(is_fold, rows.duty * rows.period, np.nan),
            "dm": rows.dm,
            "dm_error": dm_tolerance / budget.SIGMAS,
            "dm_smear": smear,
            **dict.fromkeys(("snr", "power"), snr),
            "peaks": rows.peaks,
            "rival": 2,
            **dict.fromkeys(("widest_beam", "spacing"), widest_beam),
            **dict.fromkeys(("slowest", "firmness", "beam_odds", "dm_odds"), 0),
            **dict.fromkeys(("maybe_odds", "epoch_odds"), -np.inf),
        },
        np.int32: {"beams": 1, "lit": 1, "epoch": 0, "lead": 0, "source": -1, "maybe": -1},
        np.int16: {"harmonics": 1},
        np.int8: {"grade": grade, "failings": failings},
        np.bool_: {"is_rounded": rounding > budget.EARTH_DOPPLER, "is_unusual": rows.unusual > 0},
    }
    columns = {"direction": direction}
    for kind, some in by_type.items():
        columns |= {name: np.full(len(grade), values, kind) for name, values in some.items()}
    return Measured(**columns)


def _grade(rows: Detections) -> np.ndarray:
    # A search's noise may reach any S/N, and its scores allow for that.
    is_bright = (rows.snr >= SIGNIFICANT_SNR) & (rows.searched != 1)
    reached = {
        Grade.SIGNIFICANT: is_bright | (rows.score >= PASS_SCORE) | (rows.unusual > 0),
        Grade.PROMISING: rows.score >= model.PROMISING_SCORE,
        Grade.DETECTED: (rows.snr >= model.DETECTED_SNR) | (rows.searched == 1),
    }
    return np.select([*reached.values()], [*reached])


def _doppler(
    rows: Detections, direction: np.ndarray, is_placed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The file's own barycentric period goes before one that is worked out."""
    stated = np.log(np.abs(rows.period_bary) / rows.period + 1 / _ABSURD)
    is_stated = (np.abs(stated) < budget.EARTH_DOPPLER) & ~(rows.barycentric > 0)
    is_dated = (rows.barycentric == 0) & is_placed & np.isfinite(rows.mjd)
    is_known = is_stated | is_dated | (rows.barycentric > 0)
    doppler = np.where(is_stated, stated, earth_doppler(rows.mjd, direction))
    return doppler, np.where(is_known, budget.EARTH_SPIN, budget.EARTH_DOPPLER)


def _coded(texts: Sequence[str], number: Callable[[str], float]) -> np.ndarray:
    numbers = {text: number(text) if text else np.nan for text in set(texts)}
    if len(numbers) == 1:
        return np.array([*numbers.values()])
    return np.fromiter(map(numbers.__getitem__, texts), float, len(texts))


def _beam_number(label: str) -> float:
    """`04` and `4` are one beam, as a spreadsheet would have it."""
    return crc32(label.strip().lstrip("0").encode(errors="replace")) % _ABSURD
