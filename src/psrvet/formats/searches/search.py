"""The one description of a search's candidates that every reader produces."""

from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from psrvet.candidate import SECONDS_A_DAY

CANDIDATE_FIELDS = ("f0", "f1", "f2", "dm", "snr", "duty")
"""The spin (Hz) at mid-observation, the S/N of one trial, and the pulse's width in turns."""


class Beam(NamedTuple):
    """The data that were searched. NaN, or no text, stands for what is not known."""

    name: str = ""
    ra: float = nan
    """Degrees, J2000."""
    dec: float = nan
    mjd: float = nan
    """The start, in `frame`."""
    tobs: float = nan
    """Seconds, without padding."""
    low_mhz: float = nan
    high_mhz: float = nan
    telescope: str = ""
    frame: str = ""
    part: tuple[float, float] = (0, 1)
    """Where the data start and end, as fractions of the raw file."""

    @property
    def pepoch(self) -> float:
        return self.mjd + self.tobs / 2 / SECONDS_A_DAY

    def plausible(self) -> "Beam":
        """Without what cannot be. Programs write 0 for what they were not given."""
        sizes = ("mjd", "tobs", "low_mhz", "high_mhz")
        wrong = [name for name in sizes if not 1e-3 < getattr(self, name) < 1e6]
        if not (abs(self.ra) <= 360 and abs(self.dec) <= 90 and (self.ra or self.dec)):
            wrong += ["ra", "dec"]
        return Beam._make(nan if name in wrong else getattr(self, name) for name in self._fields)

    def completed(self, other: "Beam") -> "Beam":
        """With the other's value wherever its own is not known."""
        pairs = zip(self, other, strict=True)
        return Beam._make(own if own == own and own != "" else given for own, given in pairs)


class Search(NamedTuple):
    """One file's candidates in one beam."""

    path: str
    beam: Beam
    candidates: np.ndarray


def candidates_of(
    *, f0: np.ndarray, f1: ArrayLike, dm: ArrayLike, snr: ArrayLike, duty: ArrayLike,
    f2: ArrayLike = 0.0, seconds_to_middle: float = 0.0,
) -> np.ndarray:  # fmt: skip
    """Candidates whose spin holds `seconds_to_middle` before the middle of the observation."""
    rows = np.empty(len(f0), [(name, float) for name in CANDIDATE_FIELDS])
    rows["f1"], rows["f2"], rows["dm"], rows["snr"], rows["duty"] = f1, f2, dm, snr, duty
    rows["f0"] = f0 + seconds_to_middle * (rows["f1"] + seconds_to_middle * rows["f2"] / 2)
    rows["f1"] += seconds_to_middle * rows["f2"]
    return rows


def duty_of(harmonics: ArrayLike) -> np.ndarray:
    """The width of the pulse for which summing that many harmonics is best."""
    return 0.5 / np.asarray(harmonics)
