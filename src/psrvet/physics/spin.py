"""A pulsar's spin and its derivatives during one observation."""

from typing import NamedTuple, TypeVar

import numpy as np

from psrvet.candidate import SECONDS_A_DAY

SPEED_OF_LIGHT = 299_792_458.0

_Number = TypeVar("_Number", float, np.ndarray)


def acceleration_of(period: _Number, pdot: _Number) -> _Number:
    """m/s^2 away from us, as peasoup and PulsarX count it. PRESTO prints the opposite sign."""
    return SPEED_OF_LIGHT * pdot / period


def pdot_of(period: _Number, acceleration: _Number) -> _Number:
    return period * acceleration / SPEED_OF_LIGHT


class Spin(NamedTuple):
    epoch: float
    """MJD: UTC at the telescope, TDB at the barycentre. NaN if the observation has no date."""
    f0: float
    """Hz."""
    f1: float = 0.0
    f2: float = 0.0

    @classmethod
    def of_period(cls, epoch: float, period: float, pdot: float = 0, pddot: float = 0) -> "Spin":
        # To PRESTO, a pddot of zero means an f2 of zero.
        f2 = 2 * pdot**2 / period**3 - pddot / period**2 if pddot else 0.0
        return cls(epoch, 1 / period, -pdot / period**2, f2)

    def periods(self) -> tuple[float, float, float]:
        """P, pdot and pddot."""
        pddot = (2 * self.f1**2 / self.f0**3 - self.f2 / self.f0**2) * (self.f2 != 0)
        return 1 / self.f0, 0.0 - self.f1 / self.f0**2, 0.0 + pddot  # Never -0.

    def after(self, seconds: float) -> "Spin":
        """The same spin at another epoch, which must lie within the observation."""
        f0 = self.f0 + seconds * (self.f1 + seconds * self.f2 / 2)
        return Spin(self.epoch + seconds / SECONDS_A_DAY, f0, self.f1 + seconds * self.f2, self.f2)

    def bend(self, duration: float) -> float:
        """Turns by which the derivatives bend the pulse's track in so many seconds, at most."""
        return abs(self.f1) * duration**2 / 8 + abs(self.f2) * duration**3 / 48

    def turns(self, seconds: np.ndarray) -> np.ndarray:
        return seconds * (self.f0 + seconds * (self.f1 / 2 + seconds * self.f2 / 6))
