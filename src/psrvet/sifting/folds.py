"""The folds of some pointings, brightest first, and how closely two of one signal agree."""

from dataclasses import fields

import numpy as np

from psrvet.candidate import PASS_SCORE, SECONDS_A_DAY
from psrvet.sifting.arrays import greatest, hashed
from psrvet.sifting.detections import Detections

BETWEEN_BEAMS = 3e-5
"""Periods this close in two beams are one, however well each seems to be measured."""

_WITHOUT_DURATION = 2.5e-5
"""A table without durations does not say when a binary's period holds, either."""
_EARTH_SPIN = 2e-6
_LEAST_SLACK = 4e-6
"""Trials of acceleration give one pulsar periods further apart than their errors say."""
_TYPICAL_SWEEP = 9e-4
"""Seconds across the band for each unit of DM, at 1.4 GHz."""


def brightest_first(folds: Detections) -> np.ndarray:
    """An order that depends on the values alone, with the significant folds before the rest."""
    tie = hashed(*(getattr(folds, column.name) for column in fields(folds)))
    return np.lexsort((tie, -folds.score, -np.nan_to_num(folds.snr), ~folds.is_significant))


def earth_doppler(mjd: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The log of a barycentric period over the topocentric one, to 2e-6; 0 where unknown."""
    anomaly = np.radians(357.528 + 0.9856003 * (mjd - 51544.5))
    perihelion, eccentricity, tilt = np.radians(102.937), 0.01671, np.radians(23.439)
    longitude = perihelion + anomaly + 2 * eccentricity * np.sin(anomaly)
    x = -np.sin(longitude) - eccentricity * np.sin(perihelion)
    y = np.cos(longitude) + eccentricity * np.cos(perihelion)
    across = np.cos(tilt) * direction[:, 1] + np.sin(tilt) * direction[:, 2]
    return np.nan_to_num(9.9365e-5 * (x * direction[:, 0] + y * across))


def dm_cells(dm: np.ndarray, shift: float, width: float = 0.5) -> np.ndarray:
    return np.floor(np.log(np.fmax(dm, 0) + 40) / width + shift)


class Folds:
    """A lower row is a brighter fold. Slacks in period are fractions."""

    def __init__(self, columns: Detections, pointing: np.ndarray) -> None:
        self.columns, self.pointing = columns, pointing
        self.rows = np.arange(len(columns))
        self.snr, self.dm = np.fmax(columns.snr, 1), columns.dm
        self.is_significant, self.passes = columns.is_significant, columns.score >= PASS_SCORE
        # What has a date was not copied from a paper, however round it is.
        self.rounding = np.where(np.isnan(columns.mjd), columns.rounding, 0)
        self._of_pointing = np.unique(pointing, return_inverse=True)[1]
        self._measure_periods()
        self._measure_dms()

    def __len__(self) -> int:
        return len(self.rows)

    def dms_agree(self, row: np.ndarray, head: np.ndarray) -> np.ndarray:
        """True too where either DM is unknown."""
        return ~((self.dm[row] - self.dm[head]) ** 2 > self._dm_room[row] + self._dm_room[head])

    def dm_gap(self, row: np.ndarray, head: np.ndarray, room: np.ndarray) -> np.ndarray:
        """The difference in DM, in units of the larger `room`; 0 where either is unknown."""
        gap = np.abs(self.dm[row] - self.dm[head]) / np.maximum(room[row], room[head])
        return np.fmax(gap, 0)

    def miss(self, row: np.ndarray, head: np.ndarray) -> np.ndarray:
        return np.abs(self.log_period[row] - self.log_period[head])

    def period_cells(self, rows: np.ndarray, shift: float) -> np.ndarray:
        """Cells of one pointing, some 2.5 Fourier bins plus 4e-4 wide."""
        fourier_bin = self._over_pointing(1 / np.fmax(self.columns.duration, 30))[rows]
        hertz = np.exp(-self.log_period[rows])
        cell = np.floor(np.log(hertz + 6250 * fourier_bin) / 4e-4 + shift).astype(np.int64)
        return (self._of_pointing[rows] << 20) + cell

    def _over_pointing(self, values: np.ndarray) -> np.ndarray:
        return greatest(self._of_pointing, values, len(self))[self._of_pointing]

    def _measure_periods(self) -> None:
        """Bring each period to the middle of its observation, and to the telescope's frame."""
        columns = self.columns
        barycentric = columns.barycentric > 0
        since_start = (columns.pepoch - columns.mjd) * SECONDS_A_DAY
        middle = self._over_pointing(np.where(columns.tobs > 0, columns.tobs / 2, since_start))
        middle = np.where(columns.tobs > 0, columns.tobs / 2, np.minimum(middle, 4e4))
        # A derivative holds only within its observation, and a barycentric epoch is minutes off.
        placed = (since_start > -1) & (since_start < np.where(barycentric, 1, 2 * middle + 1))
        rate = np.clip(np.nan_to_num(columns.pdot / columns.period), -1e-4, 1e-4)
        moved = np.where(placed, rate * (middle - since_start), 0)
        self.doppler = earth_doppler(columns.mjd, columns.direction)
        self.log_period = columns.log_period + moved - self.doppler * barycentric
        self.drift = np.minimum(np.abs(rate) * columns.duration, 1e-3)
        """How far the period moves during the observation."""

        smeared = columns.period_error - columns.rounding
        measured = np.minimum(3 * np.nan_to_num(columns.period_err / columns.period), 4 * smeared)
        orbit = np.minimum(self.drift * np.where(barycentric, 0.5, 0.125), 4e-5 + 2 * smeared)
        self.slack = np.maximum(smeared, np.maximum(measured, _LEAST_SLACK)) + orbit + self.rounding
        self.slack += np.where(columns.tobs > 0, 0, _WITHOUT_DURATION) + _EARTH_SPIN * barycentric

    def _measure_dms(self) -> None:
        columns = self.columns
        size, measured = np.abs(np.nan_to_num(self.dm)), columns.dm_err > 0
        duty = np.where(columns.duty > 0, columns.duty, 0.05)
        guess = duty * columns.period / _TYPICAL_SWEEP
        smear = np.where(np.isnan(columns.dm_smear), guess, columns.dm_smear)
        widest = 12 + 0.25 * size
        self.dm_slack = np.maximum(
            columns.dm_error, np.minimum(np.fmax(3 * columns.dm_err, smear), widest)
        )
        self._dm_room = self.dm_slack**2
        self.dm_reach = np.maximum(1.4 * self.dm_slack, np.where(measured, 0, 8 + 0.2 * size))
        """Within this, one period in two beams is one signal."""
        self.dm_limit = np.fmax(self.dm_reach, np.where(measured, 6 * columns.dm_err, 0.7 * smear))
        """No pulsar is as bright this far from its DM."""
