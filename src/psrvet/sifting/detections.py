"""The folds of a table as arrays, and how closely two detections of one signal agree."""

import math
from binascii import crc32
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.physics.dispersion import DISPERSION_CONSTANT
from psrvet.physics.sky import unit_vectors

EARTH_DOPPLER = 1.05e-4
"""The Earth's orbit and spin move a period by at most this fraction."""

SIMPLE_RATIOS = 12
"""The rank, in `ratios()`, up to which a fold at that ratio is no surprise."""

_POSITIVE = {"period", "tobs", "low_mhz", "high_mhz", "duty"}
_TYPICAL_TOBS = 300.0
_TYPICAL_DUTY = 0.1
_LARGEST_TERM = 16
_HIGHEST_HARMONIC = 32


def _unknown() -> np.ndarray:
    return np.full(1, np.nan)


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections:
    """One value in each array for each fold. NaN, or a column left out, means not known."""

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
    """The pulse's width in turns."""
    period_bary: np.ndarray = field(default_factory=_unknown)
    pdot: np.ndarray = field(default_factory=_unknown)
    pepoch: np.ndarray = field(default_factory=_unknown)
    period_err: np.ndarray = field(default_factory=_unknown)
    dm_err: np.ndarray = field(default_factory=_unknown)
    unusual: np.ndarray = field(default_factory=_unknown)
    barycentric: np.ndarray = field(default_factory=_unknown)
    """1 where that is the period's frame."""
    beam: np.ndarray = field(default_factory=_unknown)
    """A number that stands for the beam's label."""

    @classmethod
    def of(cls, columns: Mapping[str, Any] | np.ndarray) -> "Detections":
        """From the table's `COLUMNS_USED`, in which `frame` and `beam` are text."""
        values = {name: columns[name] for name in COLUMNS_USED}
        values["barycentric"] = _coded(values.pop("frame"), BARYCENTRIC.__eq__)
        values["beam"] = _coded(values["beam"], _beam_number)
        return cls(**values)

    def __post_init__(self) -> None:
        for column in fields(self):
            values = np.asarray(getattr(self, column.name), dtype=np.float64)
            # A damaged header must not overflow the arithmetic of every other row.
            absurd = (values > 1e9) | (values < (1e-9 if column.name in _POSITIVE else -1e9))
            if absurd.any():
                values = np.where(absurd, np.nan, values)
            self.__dict__[column.name] = np.broadcast_to(values, np.shape(self.period))

    def __len__(self) -> int:
        return len(self.period)

    def subset(self, rows: np.ndarray) -> "Detections":
        """These rows, without what was derived from them. Leading rows in order are not copied."""
        picked = slice(len(rows)) if np.array_equal(rows, np.arange(len(rows))) else rows
        part = object.__new__(Detections)
        for column in fields(self):
            values = getattr(self, column.name)
            # A column that was left out is one value, seen many times.
            is_constant = values.strides == (0,) and len(values) > 0
            kept = np.broadcast_to(values[0], len(rows)) if is_constant else values[picked]
            part.__dict__[column.name] = kept
        return part

    @cached_property
    def log_period(self) -> np.ndarray:
        return np.log(self.period)

    @cached_property
    def has_position(self) -> np.ndarray:
        # Search programs write 0, 0 when they were given no position.
        return np.isfinite(self.ra) & (np.abs(self.dec) <= 90) & ((self.ra != 0) | (self.dec != 0))

    @cached_property
    def direction(self) -> np.ndarray:
        """Unit vectors, (folds, 3); zero for a fold without a position."""
        vectors = unit_vectors(self.ra, self.dec)
        vectors[~self.has_position] = 0
        return vectors

    @cached_property
    def beam_radius(self) -> np.ndarray:
        """Degrees from its beam's centre at which a pulsar is still seen."""
        mhz = (self.low_mhz + self.high_mhz) / 2
        return np.clip(0.5 * 1400 / np.where(mhz > 0, mhz, 1400), 0.5, 4)

    @cached_property
    def is_significant(self) -> np.ndarray:
        return (self.snr >= SIGNIFICANT_SNR) | (self.score >= PASS_SCORE) | (self.unusual > 0)

    @cached_property
    def duration(self) -> np.ndarray:
        return np.where(self.tobs > 0, self.tobs, _TYPICAL_TOBS)

    @cached_property
    def rounding(self) -> np.ndarray:
        """The fraction by which a period copied from a plot or a paper may have been cut short."""
        mantissa = self.period / 10 ** np.floor(np.log10(self.period))
        error = np.zeros(len(self))
        for decimals in (4, 3, 2):
            is_round = np.abs(mantissa - mantissa.round(decimals)) < 1e-9
            error[is_round] = 10.0**-decimals / mantissa[is_round]
        return np.where(self.tobs > 0, 0, error)

    @cached_property
    def period_error(self) -> np.ndarray:
        """The fraction by which the period may be wrong before the pulse drifts out of itself."""
        return np.clip(self._duty, 0.05, 0.3) * self.period / self.duration + self.rounding

    @cached_property
    def dm_smear(self) -> np.ndarray:
        """The DM error that smears the pulse by its own width; NaN without a band."""
        sweep_per_dm = DISPERSION_CONSTANT * (self.low_mhz**-2 - self.high_mhz**-2)
        return self._duty * self.period / np.where(sweep_per_dm > 0, sweep_per_dm, np.nan)

    @cached_property
    def dm_error(self) -> np.ndarray:
        """`dm_smear`, within sober bounds."""
        size = np.abs(self.dm)
        smear = np.where(np.isnan(self.dm_smear), 2 + 0.1 * size, self.dm_smear)
        return np.clip(smear, 1 + 0.03 * size, 10 + 0.25 * size)

    @property
    def _duty(self) -> np.ndarray:
        return np.where(self.duty > 0, self.duty, _TYPICAL_DUTY)


COLUMNS_USED = tuple(
    "frame" if column.name == "barycentric" else column.name for column in fields(Detections)
)


def _coded(texts: Any, number: Callable[[str], float]) -> np.ndarray:
    cells = texts.tolist() if isinstance(texts, np.ndarray) else texts
    numbers = {
        cell: float(number(cell if isinstance(cell, str) else cell.decode(errors="ignore")))
        for cell in set(cells)
    }
    if len(numbers) == 1:
        return np.array([*numbers.values()])
    return np.fromiter(map(numbers.__getitem__, cells), float, len(cells))


def _beam_number(label: str) -> float:
    """`04` and `4` are one beam, as a spreadsheet would have it."""
    label = label.strip()
    return crc32(label.lstrip("0").encode(errors="replace")) % 10**9 if label else np.nan


class Ratios(NamedTuple):
    """Fractions a / b by which the period of a harmonic fold differs from the true one."""

    log: np.ndarray
    """Ascending."""
    a: np.ndarray
    b: np.ndarray
    rank: np.ndarray
    """How many ratios are at least this likely: each is one more way to match by chance."""

    def nearest(self, log_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Index of the nearest ratio, and the fraction by which it is missed."""
        index = np.searchsorted((self.log[1:] + self.log[:-1]) / 2, log_ratio)
        return index, np.abs(log_ratio - self.log[index])

    def could_dim(self, index: np.ndarray, snr: np.ndarray, to: np.ndarray) -> np.ndarray:
        """Whether a signal of this S/N could still reach `to` when folded at the ratio."""
        # Folding at a / b of the period divides a narrow pulse's S/N by about sqrt(a b).
        return 1.6 * snr / np.sqrt(self.a[index] * self.b[index]) >= to

    def text(self, index: int) -> str:
        a, b = self.a[index], self.b[index]
        return f"{a}" if b == 1 else f"{a}/{b}"


@cache
def ratios() -> Ratios:
    terms = range(1, _HIGHEST_HARMONIC + 1)
    pairs = [
        (a, b)
        for a in terms
        for b in terms
        if math.gcd(a, b) == 1 and (a == 1 or max(a, b) <= _LARGEST_TERM)
    ]
    a, b = np.array(sorted(pairs, key=lambda pair: pair[0] / pair[1])).T
    # A Fourier search finds the harmonics of a frequency (a = 1) far more often than the rest.
    rarity = np.where(a == 1, b, 2 * a * b)
    return Ratios(np.log(a / b), a, b, (rarity <= rarity[:, None]).sum(axis=1))
