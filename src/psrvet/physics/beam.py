"""The data of one beam in one observation, as far as a file describes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any, Self

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics.frames import FIRST_MJD, LAST_MJD
from psrvet.physics.sky import has_position

_PLAUSIBLE = {
    "ra": (-360, 361),
    "mjd": (FIRST_MJD, LAST_MJD),
    "tobs": (1e-3, 10 * SECONDS_A_DAY),
    "low_mhz": (5, 1e6),
    "high_mhz": (5, 1e6),
}
_ANY_NUMBER = (-1e9, 1e9)


@dataclass(frozen=True, kw_only=True)
class Beam:
    """The fields are named as the fold table's columns. NaN, or no text, is not known."""

    beam: str = ""
    ra: float = nan
    dec: float = nan
    mjd: float = nan
    """The start."""
    tobs: float = nan
    """Seconds, without padding."""
    span: float = nan
    """Seconds in a search's FFT, which may pad the data or cut them short."""
    low_mhz: float = nan
    high_mhz: float = nan
    telescope: str = ""
    frame: str = ""
    part: tuple[float, float] = (0, 1)
    """Where the data start and end, as fractions of the raw file."""

    @classmethod
    def of(cls, *sources: Mapping[str, Any]) -> Self:
        """Each field is taken from the first of these that knows it."""
        known: dict[str, Any] = {}
        for source in sources:
            for name in source.keys() & cls.__dataclass_fields__:
                if source[name] not in (None, "") and source[name] == source[name]:
                    known.setdefault(name, source[name])
        return cls(**known)

    def __post_init__(self) -> None:
        # Programs write 0 for what they were not given, and a damaged header may hold anything.
        for name, value in vars(self).items():
            lowest, highest = _PLAUSIBLE.get(name, _ANY_NUMBER)
            if isinstance(value, float | int) and not lowest < value < highest:
                vars(self)[name] = nan
        if not has_position(self.ra, self.dec):
            vars(self).update(ra=nan, dec=nan)

    @property
    def position(self) -> tuple[float, float] | None:
        return (self.ra, self.dec) if isfinite(self.ra) else None

    @property
    def has_date(self) -> bool:
        return isfinite(self.mjd)
