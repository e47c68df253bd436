"""Folds and search candidates as arrays: as a table gives them, and with their errors."""

from binascii import crc32
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, PASS_SCORE, SECONDS_A_DAY
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.physics import budget
from psrvet.physics.frames import earth_doppler
from psrvet.physics.sky import has_position, unit_vectors
from psrvet.sifting.arrays import hashed
from psrvet.sifting.parameters import (
    DETECTED_SNR,
    PROMISING_SCORE,
    TYPICAL_BAND,
    WANDER,
    WIDEST_BEAM,
)

_POSITIVE = {"period", "tobs", "low_mhz", "high_mhz", "duty"}
_ABSURD, _FASTEST_RATE = 1e9, 1e-5


def _unknown() -> np.ndarray:
    return np.full(1, np.nan)


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections:
    """Columns of the fold table. NaN, or a column that is left out, means not known."""

    period: np.ndarray
    score: np.ndarray
    snr: np.ndarray = field(default_factory=_unknown)
    dm: np.ndarray = field(default_factory=_unknown)
    ra: np.ndarray = field(default_factory=_unknown)
    dec: np.ndarray = field(default_factory=_unknown)
    mjd: np.ndarray = field(default_factory=_unknown)
    tobs: np.ndarray = field(default_factory=_unknown)
    low_mhz: np.ndarray = field(default_factory=_unknown)
    high_mhz: np.ndarray = field(default_factory=_unknown)
    duty: np.ndarray = field(default_factory=_unknown)
    peaks: np.ndarray = field(default_factory=_unknown)
    period_bary: np.ndarray = field(default_factory=_unknown)
    pdot: np.ndarray = field(default_factory=_unknown)
    pepoch: np.ndarray = field(default_factory=_unknown)
    period_err: np.ndarray = field(default_factory=_unknown)
    pdot_err: np.ndarray = field(default_factory=_unknown)
    dm_err: np.ndarray = field(default_factory=_unknown)
    unusual: np.ndarray = field(default_factory=_unknown)
    barycentric: np.ndarray = field(default_factory=_unknown)
    """1 where that is the period's frame, and 0 where it is the telescope's."""
    beam: np.ndarray = field(default_factory=_unknown)
    """A number that stands for the beam's label."""
    searched: np.ndarray = field(default_factory=_unknown)
    """1 for a search's candidate. Unlike a fold, it was not told where to look."""

    @classmethod
    def of(cls, columns: Mapping[str, Any] | np.ndarray, searched: bool = False) -> "Detections":
        """From a table's `COLUMNS_USED`, in which `frame` and `beam` are text."""
        values = {name: columns[name] for name in COLUMNS_USED}
        values["barycentric"] = _coded(values.pop("frame"), _frame_number)
        values["beam"] = _coded(values["beam"], _beam_number)
        return cls(**values, searched=np.array([searched]))

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        names = (column.name for column in fields(cls))
        return cls(
            **{name: np.concatenate([[], *(vars(x)[name] for x in parts)]) for name in names}
        )

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            values = np.asarray(given, dtype=np.float64)
            # A damaged header must not overflow the arithmetic of every other row.
            absurd = (values > _ABSURD) | (
                values < (1 / _ABSURD if name in _POSITIVE else -_ABSURD)
            )
            if absurd.any():
                values = np.where(absurd, np.nan, values)
            vars(self)[name] = np.broadcast_to(values, np.shape(self.period))

    def __len__(self) -> int:
        return len(self.period)

    def subset(self, rows: np.ndarray) -> "Detections":
        part = object.__new__(Detections)
        for name, values in vars(self).items():
            # A column that was left out is one value, seen many times.
            is_constant = values.strides == (0,) and len(values) > 0
            vars(part)[name] = (
                np.broadcast_to(values[0], len(rows)) if is_constant else values[rows]
            )
        return part

    def grade(self) -> np.ndarray:
        # A search's noise may reach any S/N, and its scores allow for that.
        is_bright = (self.snr >= SIGNIFICANT_SNR) & ~(self.searched > 0)
        reached = {
            Grade.SIGNIFICANT: is_bright | (self.score >= PASS_SCORE) | (self.unusual > 0),
            Grade.PROMISING: self.score >= PROMISING_SCORE,
            Grade.DETECTED: (self.snr >= DETECTED_SNR) | (self.searched > 0),
        }
        return np.select([*reached.values()], [*reached]).astype(np.int8)

    def weakness(self) -> np.ndarray:
        """Integers that sort by grade and then by S/N. Values alone settle the ties."""
        snr = np.where(self.snr > 0, self.snr, np.abs(self.score)).astype(np.float32)
        tie = hashed(self.period, self.score, self.dm, self.ra, self.dec, self.mjd) >> 33
        return -(
            self.grade().astype(np.int64) << 61 | snr.view(np.int32).astype(np.int64) << 30 | tie
        )


COLUMNS_USED = (
    *(
        column.name
        for column in fields(Detections)
        if column.name not in ("barycentric", "searched")
    ),
    "frame",
)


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

    Tolerances are three standard errors; those of a period are fractions of it. Millions are held
    at once, so the types are narrow.
    """

    log_period: np.ndarray
    """Of the fundamental, at the telescope, in the `middle` (MJD) of the observation."""
    tolerance: np.ndarray
    middle: np.ndarray
    duration: np.ndarray
    doppler: np.ndarray
    """What `log_period` gains at the barycentre."""
    doppler_tolerance: np.ndarray
    orbit: np.ndarray
    """How far its period may move between any two epochs."""
    rate: np.ndarray
    """The fraction by which its period changes in a second."""
    is_rounded: np.ndarray
    """Whether its period is quoted to so few figures that many pulsars would share it."""
    width: np.ndarray
    """Of its pulse, in seconds."""
    dm: np.ndarray
    dm_tolerance: np.ndarray
    dm_smear: np.ndarray
    direction: np.ndarray
    """Unit vectors; zero without a position."""
    widest_beam: np.ndarray
    spacing: np.ndarray
    """Degrees between the `beams` that its `epoch` has."""
    beams: np.ndarray
    epoch: np.ndarray
    slowest: np.ndarray
    """The longest period that its epoch lists."""
    snr: np.ndarray
    grade: np.ndarray
    weakness: np.ndarray

    score: np.ndarray
    """The best of its folds'."""
    is_unusual: np.ndarray
    power: np.ndarray
    """The S/N of its brightest period, over all the beams of one epoch."""
    peaks: np.ndarray
    harmonics: np.ndarray
    """At how many ratios it was detected, and the `highest` harmonic among them."""
    highest: np.ndarray
    firmness: np.ndarray
    """The log-odds of its period over the next best, which is `rival` times as long."""
    rival: np.ndarray
    source: np.ndarray
    """Its number in the catalogue, or -1."""
    lead: np.ndarray
    """The row of the survey that stands for it."""
    lead_period: np.ndarray
    lead_doppler: np.ndarray
    """What the log of that gains at the barycentre."""
    lead_snr: np.ndarray
    standing: np.ndarray
    """Of its lead: the sum of its `Failing`s."""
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


def has_direction(direction: np.ndarray) -> np.ndarray:
    return (direction[:, 0] != 0) | (direction[:, 1] != 0) | (direction[:, 2] != 0)


def measure(rows: Detections) -> Measured:
    """As if each were alone in its epoch."""
    is_placed, is_fold, grade = has_position(rows.ra, rows.dec), ~(rows.searched > 0), rows.grade()
    direction = np.where(is_placed[:, None], unit_vectors(rows.ra, rows.dec), np.float32(0))
    doppler, doppler_tolerance = _doppler(rows, direction, is_placed)
    duration = np.nan_to_num(rows.tobs).clip(max=SECONDS_A_DAY)
    rate = np.nan_to_num(rows.pdot / rows.period).clip(-_FASTEST_RATE, _FASTEST_RATE)
    # A derivative holds only within its observation.
    to_middle = duration / 2 - (rows.pepoch - rows.mjd) * SECONDS_A_DAY
    moved = np.where(np.abs(to_middle) <= duration / 2 + 1, rate * to_middle, 0)

    # What has a date or a duration was not copied from a paper, however round it is.
    rounding = budget.rounding(np.where(np.isnan(rows.mjd) & (duration == 0), rows.period, np.nan))
    tolerance = budget.period_tolerance(rows.period, rows.period_err, rows.tobs, rows.duty)
    has_band = rows.low_mhz < rows.high_mhz
    low, high = np.where(has_band, [rows.low_mhz, rows.high_mhz], np.array(TYPICAL_BAND)[:, None])
    smear = budget.dm_smear(rows.period, rows.duty, low, high)
    # A fold may be at a DM and period that it was given. A search's errors hold its own grid.
    of_fold = budget.dm_tolerance(rows.dm, rows.dm_err, smear)
    widest_beam = np.clip(WIDEST_BEAM[0] * np.mean(TYPICAL_BAND) * 2 / (low + high), *WIDEST_BEAM)
    snr = np.fmax(np.nan_to_num(rows.snr, nan=SIGNIFICANT_SNR), 1)
    standing = Failing.SCORE * (rows.score < PASS_SCORE) + Failing.NO_FOLD * ~is_fold
    by_type: dict[type, dict[str, Any]] = {
        np.float64: {
            "log_period": np.log(rows.period) + moved - doppler * (rows.barycentric > 0),
            "middle": rows.mjd + duration / 2 / SECONDS_A_DAY,
            "score": rows.score,
            "lead_period": rows.period,
        },
        np.float32: {
            "tolerance": np.fmin(tolerance, 1) + rounding + WANDER / 3 * is_fold,
            "duration": duration,
            "doppler": doppler,
            "lead_doppler": moved + doppler * ~(rows.barycentric > 0),
            "doppler_tolerance": doppler_tolerance,
            "orbit": budget.orbit_allowance(
                rows.period, budget.is_accelerated(rows.period, rows.pdot, rows.pdot_err)
            ),
            "rate": np.abs(rate),
            "width": np.where(is_fold, rows.duty * rows.period, np.nan),
            "dm": rows.dm,
            "dm_tolerance": np.where(is_fold, of_fold, np.fmax(budget.SIGMAS * rows.dm_err, 1)),
            "dm_smear": smear.clip(1, _ABSURD),
            "peaks": rows.peaks,
            "rival": 2,
            "slowest": rows.period,
            **dict.fromkeys(("widest_beam", "spacing"), widest_beam),
            **dict.fromkeys(("snr", "power", "lead_snr"), snr),
            **dict.fromkeys(("firmness", "beam_odds", "dm_odds"), 0),
            **dict.fromkeys(("maybe_odds", "epoch_odds"), -np.inf),
        },
        np.int64: {"weakness": rows.weakness()},
        np.int32: {"beams": 1, "lit": 1, "epoch": 0, "lead": 0, "source": -1, "maybe": -1},
        np.int16: {"harmonics": 1, "highest": 1},
        np.int8: {
            "grade": grade,
            "standing": standing + Failing.FAINT * (grade < Grade.SIGNIFICANT),
        },
        np.bool_: {"is_rounded": rounding > budget.EARTH_DOPPLER, "is_unusual": rows.unusual > 0},
    }
    columns: dict[str, np.ndarray] = {
        name: np.full(len(rows), values, kind)
        for kind, some in by_type.items()
        for name, values in some.items()
    }
    return Measured(direction=direction, **columns)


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


def _coded(texts: Any, number: Callable[[str], float]) -> np.ndarray:
    cells = texts.tolist() if isinstance(texts, np.ndarray) else texts
    numbers = {
        cell: float(number(cell if isinstance(cell, str) else cell.decode(errors="ignore")))
        for cell in set(cells)
    }
    if len(numbers) == 1:
        return np.array([*numbers.values()])
    return np.fromiter(map(numbers.__getitem__, cells), float, len(cells))


def _frame_number(frame: str) -> float:
    return frame == BARYCENTRIC if frame else np.nan


def _beam_number(label: str) -> float:
    """`04` and `4` are one beam, as a spreadsheet would have it."""
    label = label.strip()
    return crc32(label.lstrip("0").encode(errors="replace")) % _ABSURD if label else np.nan
