"""From the telescope's frame to the Solar System barycentre's, and back."""

from functools import lru_cache
from typing import NamedTuple

import erfa
import numpy as np
from numpy.polynomial.polynomial import polyfit

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics.sites import Site
from psrvet.physics.spin import Spin

FIRST_MJD, LAST_MJD = 37_300, 88_000
"""From the start of UTC to the end of the Earth's ephemeris: 1961 to 2099."""

_SHORTEST_SPAN = 100.0
_TIMES_FITTED = 9


def earth_doppler(mjd: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The log of a barycentric period over the topocentric one; 0 where it is not known.

    `direction` is rows of unit vectors. A Keplerian orbit without the Earth's spin is good to
    2e-6, and quick enough for millions of rows. `LineOfSight` is exact, for one.
    """
    anomaly = np.radians(357.528 + 0.9856003 * (mjd - 51544.5))
    perihelion, eccentricity, tilt = np.radians(102.937), 0.01671, np.radians(23.439)
    longitude = perihelion + anomaly + 2 * eccentricity * np.sin(anomaly)
    x = -np.sin(longitude) - eccentricity * np.sin(perihelion)
    y = np.cos(longitude) + eccentricity * np.cos(perihelion)
    across = np.cos(tilt) * direction[:, 1] + np.sin(tilt) * direction[:, 2]
    return np.nan_to_num(9.9365e-5 * (x * direction[:, 0] + y * across))


class LineOfSight(NamedTuple):
    site: Site | None
    """None stands for the centre of the Earth."""
    ra: float
    """Degrees, J2000."""
    dec: float
    dispersion_delay: float = 0.0
    """Seconds by which the pulse reaches the telescope later than one of infinite frequency."""

    def to_barycentre(self, spin: Spin, duration: float) -> Spin:
        """The spin that gives the same phases for `duration` seconds, centred on the epoch."""
        seconds, delay, change = _delays(self[:3], spin.epoch, duration)
        epoch = spin.epoch + (delay - self.dispersion_delay) / SECONDS_A_DAY
        return _fitted(epoch, seconds + change, spin.turns(seconds))

    def to_telescope(self, spin: Spin, duration: float) -> Spin:
        """The inverse of `to_barycentre`, but for an epoch that does not depend on the DM."""
        epoch = self._replace(dispersion_delay=0).arrival(spin.epoch)
        seconds, _, change = _delays(self[:3], epoch, duration)
        return _fitted(epoch, seconds, spin.turns(seconds + change - self.dispersion_delay))

    def arrival(self, barycentric: float) -> float:
        """The MJD (UTC) at which the pulse reaches the telescope."""
        mjd = barycentric
        for _ in range(2):
            mjd = barycentric - _delays(self[:3], mjd, 0.0)[1] / SECONDS_A_DAY
        return mjd + self.dispersion_delay / SECONDS_A_DAY


@lru_cache(maxsize=1024)  # The folds of a beam share them.
def _delays(
    sight: tuple[Site | None, float, float], mjd: float, duration: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Seconds about `mjd`; the barycentre's TDB less the telescope's UTC then; and its change."""
    site, ra, dec = sight
    seconds = np.linspace(-0.5, 0.5, _TIMES_FITTED) * max(duration, _SHORTEST_SPAN)
    day, start = divmod(mjd, 1)
    day, utc = erfa.DJM0 + day, start + seconds / SECONDS_A_DAY
    # The ufunc does not warn of a year that is past the library's list of leap seconds.
    leap_seconds = erfa.ufunc.dat(*erfa.jd2cal(day, start))[0]
    tt = utc + (leap_seconds + erfa.TTMTAI) / SECONDS_A_DAY
    clock = leap_seconds + erfa.TTMTAI + erfa.dtdb(day, tt, 0.0, 0.0, 0.0, 0.0)
    place = erfa.epv00(day, utc + clock / SECONDS_A_DAY)[1]["p"] * erfa.DAU
    if site:
        on_earth = erfa.gd2gc(erfa.WGS84, *np.radians([site.longitude, site.latitude]), site.height)
        # UTC for UT1 and a fixed pole move a period by 1e-10, and need no table.
        place += on_earth @ erfa.c2t00b(day, tt, day, utc, 0.0, 0.0)
    delay = clock + place @ erfa.s2c(*np.radians([ra, dec])) / erfa.CMPS
    in_middle = float(delay[_TIMES_FITTED // 2])
    return seconds, in_middle, delay - in_middle


def _fitted(epoch: float, seconds: np.ndarray, turns: np.ndarray) -> Spin:
    _, f0, half_f1, sixth_f2 = polyfit(seconds, turns, 3).tolist()
    return Spin(epoch, f0, 2 * half_f1, 6 * sixth_f2)
