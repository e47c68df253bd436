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
from psrvet.sifting.parameters import DETECTED_SNR, PROMISING_SCORE, TYPICAL_BAND, WIDEST_BEAM

_POSITIVE = {"period", "tobs", "low_mhz", "high_mhz", "duty"}
_ABSURD = 1e9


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

    def strongest_first(self) -> np.ndarray:
        """The rows that have a period and a score, in an order that depends on values alone."""
        tie = hashed(*vars(self).values())
        order = np.lexsort((tie, -self.score, -np.nan_to_num(self.snr), -self.grade()))
        return order[np.isfinite(self.period + self.score)[order]]

    def grade(self) -> np.ndarray:
        # A search's noise may reach any S/N, and its scores allow for that.
        is_bright = (self.snr >= SIGNIFICANT_SNR) & ~(self.searched > 0)
        is_significant = is_bright | (self.score >= PASS_SCORE)
        reached = {
            Grade.SIGNIFICANT: is_significant | (self.unusual > 0),
            Grade.PROMISING: self.score >= PROMISING_SCORE,
            Grade.DETECTED: (self.snr >= DETECTED_SNR) | (self.searched > 0),
        }
        return np.select([*reached.values()], [*reached]).astype(np.int8)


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


class Measured(NamedTuple):
    """What the model compares. Millions are held at once, so the types are narrow.

    Tolerances are three standard errors; those of a period are fractions of it.
    """

    log_period: np.ndarray
    """At the telescope, in the middle of the observation."""
    middle: np.ndarray
    """MJD."""
    direction: np.ndarray
    """Unit vectors; zero without a position."""
    grade: np.ndarray
    is_rounded: np.ndarray
    """Whether its period is quoted to so few figures that many pulsars would share it."""
    epoch: np.ndarray
    pulsar: np.ndarray
    """The catalogue's entry whose own period it shows, or -1."""
    harmonics: np.ndarray
    """At how many ratios it has been seen."""
    highest: np.ndarray
    """The highest harmonic among them."""
    beams: np.ndarray
    """How many its epoch has."""
    spacing: np.ndarray
    """Degrees between the beams around its own."""
    widest_beam: np.ndarray
    tolerance: np.ndarray
    doppler: np.ndarray
    """What `log_period` gains at the barycentre."""
    doppler_tolerance: np.ndarray
    orbit: np.ndarray
    """How far its period may move between any two epochs."""
    rate: np.ndarray
    """The fraction by which its period changes in a second."""
    duration: np.ndarray
    dm: np.ndarray
    dm_tolerance: np.ndarray
    dm_smear: np.ndarray
    snr: np.ndarray
    score: np.ndarray


def measure(rows: Detections) -> Measured:
    """As if each were alone in its epoch, and had no name."""
    is_placed = has_position(rows.ra, rows.dec)
    direction = np.where(is_placed[:, None], unit_vectors(rows.ra, rows.dec), np.float32(0))
    doppler, doppler_tolerance = _doppler(rows, direction, is_placed)
    duration = np.nan_to_num(rows.tobs).clip(max=SECONDS_A_DAY)
    rate = np.nan_to_num(rows.pdot / rows.period)
    rate = rate.clip(-budget.EARTH_DOPPLER, budget.EARTH_DOPPLER)
    # A derivative holds only within its observation.
    to_middle = duration / 2 - (rows.pepoch - rows.mjd) * SECONDS_A_DAY
    moved = np.where(np.abs(to_middle) <= duration / 2 + 1, rate * to_middle, 0).clip(-1 / 2, 1 / 2)

    # What has a date or a duration was not copied from a paper, however round it is.
    rounding = budget.rounding(np.where(np.isnan(rows.mjd) & (duration == 0), rows.period, np.nan))
    tolerance = budget.period_tolerance(rows.period, rows.period_err, rows.tobs, rows.duty)
    has_band = rows.low_mhz < rows.high_mhz
    low, high = np.where(has_band, [rows.low_mhz, rows.high_mhz], np.array(TYPICAL_BAND)[:, None])
    smear = budget.dm_smear(rows.period, rows.duty, low, high)
    middle_mhz = np.fmax((rows.low_mhz + rows.high_mhz) / 2, rows.high_mhz / 2)
    widest_beam = np.clip(WIDEST_BEAM[0] * np.fmax(1400 / middle_mhz, 1), *WIDEST_BEAM)
    is_accelerated = budget.is_accelerated(rows.period, rows.pdot, rows.pdot_err)
    # A fold may be at a DM and period that it was given. A search's errors hold its own grid.
    is_fold = ~(rows.searched > 0)
    dm_tolerance = budget.dm_tolerance(rows.dm, rows.dm_err, smear)
    single = {
        "spacing": widest_beam,
        "widest_beam": widest_beam,
        "tolerance": np.fmin(tolerance, 1) + rounding + 2 * budget.EARTH_SPIN * is_fold,
        "doppler": doppler,
        "doppler_tolerance": doppler_tolerance,
        "orbit": budget.orbit_allowance(rows.period, is_accelerated),
        "rate": np.abs(rate),
        "duration": duration,
        "dm": rows.dm,
        "dm_tolerance": np.where(is_fold, dm_tolerance, np.fmax(budget.SIGMAS * rows.dm_err, 1)),
        "dm_smear": smear.clip(1, _ABSURD),
        "snr": np.fmax(np.nan_to_num(rows.snr, nan=SIGNIFICANT_SNR), 1),
    }
    return Measured(
        log_period=np.log(rows.period) + moved - doppler * (rows.barycentric > 0),
        middle=rows.mjd + duration / 2 / SECONDS_A_DAY,
        direction=direction,
        grade=rows.grade(),
        is_rounded=rounding > budget.EARTH_DOPPLER,
        epoch=np.zeros(len(rows), np.int32),
        pulsar=np.full(len(rows), -1, np.int32),
        harmonics=np.ones(len(rows), np.int16),
        highest=np.ones(len(rows), np.int16),
        beams=np.ones(len(rows), np.int32),
        score=rows.score,
        **{name: values.astype(np.float32) for name, values in single.items()},
    )


def _doppler(
    rows: Detections, direction: np.ndarray, is_placed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The file's own barycentric period goes before one that is worked out."""
    stated = np.log(np.abs(rows.period_bary) / rows.period + 1 / _ABSURD)
    is_stated = (np.abs(stated) < budget.EARTH_DOPPLER) & ~(rows.barycentric > 0)
    is_known = is_stated | (rows.barycentric > 0)
    is_known |= (rows.barycentric == 0) & is_placed & np.isfinite(rows.mjd)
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
