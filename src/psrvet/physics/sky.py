"""Sky positions: as file headers spell them, and as vectors."""

import math
from functools import lru_cache

import numpy as np


@lru_cache(maxsize=64)  # All the folds of a beam share one position.
def degrees_of(text: str, *, hours: bool = False) -> float | None:
    """Degrees from `[-]dd[:mm[:ss.s]]`, or None if the text is no angle, such as `Unknown`."""
    try:
        fields = [abs(float(field)) for field in text.split(":")]
    except ValueError:
        return None
    angle = sum(field / scale for field, scale in zip(fields, (1, 60, 3600), strict=False))
    if len(fields) > 3 or not math.isfinite(angle):
        return None
    # The sign comes from the text, because -00:30 is negative.
    return angle * (15 if hours else 1) * (-1 if text.lstrip().startswith("-") else 1)


def sexagesimal(degrees: float, *, hours: bool = False, decimals: int = 4) -> str:
    """`[-]dd:mm:ss.ssss`, in hours for a right ascension."""
    angle, scale = degrees % 360 / 15 if hours else degrees, 10**decimals
    # Rounded first, or 59.999 s would print as 60.00.
    minutes, ticks = divmod(round(abs(angle) % 360 * (3600 * scale)), 60 * scale)
    whole, minutes = divmod(minutes, 60)
    seconds = f"{ticks / scale:0{decimals + 3}.{decimals}f}"
    return f"{'-' if angle < 0 else ''}{whole % 24 if hours else whole:02d}:{minutes:02d}:{seconds}"


def unit_vectors(ra: np.ndarray, dec: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    ra, dec = np.radians(ra, dtype=dtype), np.radians(dec, dtype=dtype)
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def separation(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Degrees between unit vectors. Unlike the cosine, the chord is exact for small angles."""
    chord = here - there
    half = np.sqrt(np.einsum("...i,...i", chord, chord)) / 2
    return np.degrees(2 * np.arcsin(np.minimum(half, 1)))


def degrees_apart(here: tuple[float, float] | None, there: tuple[float, float] | None) -> float:
    """Between two positions; NaN if either is not known."""
    if not (here and there):
        return math.nan
    ra, dec = np.transpose([here, there])
    return float(separation(*unit_vectors(ra, dec, float)))


def has_position(ra: np.ndarray | float, dec: np.ndarray | float) -> np.ndarray:
    """Search programs write 0, 0 when they were given no position."""
    return np.isfinite(ra) & (np.abs(dec) <= 90) & ((ra != 0) | (dec != 0))


def may_have_lost_its_sign(dec: np.ndarray | float) -> np.ndarray:
    """Older PRESTO writes a declination between -1 and 0 degrees as positive."""
    return np.greater(dec, 0) & np.less(dec, 1)


def j_name(ra: float, dec: float) -> str:
    """`J1848-0123`. As in every pulsar's name, the minutes are cut short and not rounded."""
    hours, minutes = divmod(int(round(ra % 360 * 4, 6)) % (24 * 60), 60)
    degrees, arcminutes = divmod(int(round(abs(dec) * 60, 6)), 60)
    return f"J{hours:02}{minutes:02}{'-' if dec < 0 else '+'}{degrees:02}{arcminutes:02}"
