"""One known source, made from the parameters that psrcat names."""

import math
from typing import NamedTuple

import erfa

from psrvet.physics.budget import WIDE_ORBIT
from psrvet.physics.sky import degrees_of

_SPECTRAL_INDEX = -1.6
_FLUX_MHZ = {"S1400": 1400, "S400": 400, "S600": 600, "S800": 800, "S2000": 2000, "S150": 150}
KEYS = (
    "PSRJ", "PSRB", "RAJ", "DECJ", "ELONG", "ELAT", "COORD", "P0", "F0", "P1", "F1", "PEPOCH", "DM",
    "BINARY", "PB", "FB0", "A1", "ECC", "TYPE", *_FLUX_MHZ,
)  # fmt: skip
SPIN_KEYS = ("F0", "P0", "P0_MS")

Record = dict[str, str]
"""Each parameter as it was written, and under `KEY_ERR` its uncertainty."""

_COARSEST_PERIOD = 0.02
# A pulsar that is placed only by its discovery beam has not been timed, nor its period checked.
_UNTIMED_DEGREES, _UNTIMED_PERIOD = 0.2, 7e-3
# No pulsar slows faster. TEMPO's P1 is in units of 1e-15.
_LARGEST_PERIOD_DERIVATIVE = 1e-7


class Source(NamedTuple):
    """NaN stands for what is not known."""

    name: str
    period: float
    """Seconds, barycentric, at `epoch`."""
    period_spread: float = 0.0
    """How far, as a fraction, an observed period may lie from it: by orbit and by rounding."""
    period_derivative: float = 0.0
    epoch: float = math.nan
    dm: float = math.nan
    ra: float = math.nan
    dec: float = math.nan
    position_error: float = 0.0
    """Degrees."""
    flux: float = math.nan
    """mJy at 1400 MHz."""
    is_rfi: bool = False
    period_error: float = 0.0
    """The stated uncertainty, as a fraction of the period."""
    dm_error: float = 0.0
    b_name: str = ""


def source_of(record: Record) -> Source | None:
    """None for a pulsar whose period has not been measured."""
    if "ERROR" in record or "PSRJ" not in record:
        raise ValueError(record.get("ERROR", "no name"))
    spins = sorted(_spin(record, key) for key in SPIN_KEYS if key in record)
    if not spins:
        return None
    rounding, period_error, period = spins[0]
    if any(abs(other / period - 1) > 0.05 for *_, other in spins):
        raise ValueError("its period and its frequency disagree")
    if record.get("TYPE") == "RFI":
        spread = abs(_number(record, "TOLERANCE", 1e-3))
        return Source(record["PSRJ"], period, spread, is_rfi=True)
    # "0.7" is far more often a round number than a period known to one figure.
    rounding = min(rounding, _COARSEST_PERIOD)
    ra, dec, position_error = _position(record)
    if position_error > _UNTIMED_DEGREES:
        rounding = max(rounding, _UNTIMED_PERIOD)
    spread = abs(_number(record, "TOLERANCE", rounding + _orbital_speed(record)))
    derivative = _number(record, "P1", -_number(record, "F1", 0) * period**2)
    if "P1" in record and abs(derivative) > _LARGEST_PERIOD_DERIVATIVE:
        derivative *= 1e-15
    fluxes = (
        _number(record, key) * (1400 / mhz) ** _SPECTRAL_INDEX
        for key, mhz in _FLUX_MHZ.items()
        if key in record
    )
    return Source(
        record["PSRJ"],
        period,
        spread,
        derivative,
        _number(record, "PEPOCH"),
        _number(record, "DM"),
        ra,
        dec,
        position_error,
        next(fluxes, 0.0 if "NRAD" in record.get("TYPE", "") else math.nan),
        period_error=period_error,
        dm_error=_uncertainty(record, "DM"),
        b_name=record.get("PSRB", ""),
    )


def _spin(record: Record, key: str) -> tuple[float, float, float]:
    """Its last digit and its uncertainty, as fractions, and the period in seconds."""
    value = _number(record, key)
    if not 1e-9 < value < 1e9:
        raise ValueError(f"{key} must be a positive number, not {value:g}")
    period = {"F0": 1 / value, "P0": value, "P0_MS": value / 1000}[key]
    return _last_digit(record[key]) / value, _uncertainty(record, key) / value, period


def _number(record: Record, key: str, default: float = math.nan) -> float:
    if key not in record:
        return default
    try:
        value = float(record[key].upper().replace("D", "E"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e12:
        raise ValueError(f"{key} is {record[key][:40]!r}, which is not a usable number")
    return value


def _uncertainty(record: Record, key: str) -> float:
    """A whole number counts units of the last digit. An angle's is in units of its last field."""
    error = record.get(key + "_ERR", "")
    if error.isdecimal():
        return min(float(error), 1e12) * _last_digit(record[key])
    return _number(record, key + "_ERR") if error else 0.0


def _last_digit(text: str) -> float:
    mantissa, _, exponent = text.upper().replace("D", "E").partition("E")
    return 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))


def _orbital_speed(record: Record) -> float:
    """The largest speed along the line of sight, over that of light."""
    days = _number(record, "PB", 0)
    orbits_per_second = 1 / (days * 86400) if days else _number(record, "FB0", 0)
    if not (orbits_per_second and "A1" in record):
        return WIDE_ORBIT / 2 if orbits_per_second or "BINARY" in record else 0.0
    eccentricity = min(abs(_number(record, "ECC", 0)), 0.99)
    speed = 2 * math.pi * _number(record, "A1") * orbits_per_second
    return abs(speed) * math.sqrt((1 + eccentricity) / (1 - eccentricity))


def _position(record: Record) -> tuple[float, float, float]:
    """Right ascension, declination and their uncertainty, in degrees."""
    if "ELONG" in record and "ELAT" in record:
        # Timing fits the ecliptic pair; where both are given, the other may be stale.
        error = math.hypot(_uncertainty(record, "ELONG"), _uncertainty(record, "ELAT"))
        ecliptic = (math.radians(_number(record, key)) for key in ("ELONG", "ELAT"))
        ra, dec = map(math.degrees, erfa.eceq06(erfa.DJ00, 0, *ecliptic))
        return ra, dec, error
    if "1950" in record.get("COORD", ""):
        raise ValueError("its position is for B1950, not J2000")
    if not {"RAJ", "RAJD", "DECJ", "DECJD"} & record.keys():
        return math.nan, math.nan, 0.0
    ra, ra_step = _angle(record, "RAJ", hours=True)
    dec, dec_step = _angle(record, "DECJ")
    if ra == dec == 0:  # What programs write when they were given no position.
        return math.nan, math.nan, 0.0
    if not (0 <= ra <= 360 and -90 <= dec <= 90):
        raise ValueError("its position is incomplete or not on the sky")
    return ra, dec, math.hypot(ra_step * math.cos(math.radians(dec)), dec_step)


def _angle(record: Record, key: str, *, hours: bool = False) -> tuple[float, float]:
    """An angle and its uncertainty, which is at least its last field, in degrees."""
    if key not in record:
        return _number(record, f"{key}D"), 0.0
    text = record[key]
    degrees = degrees_of(text, hours=hours)
    if degrees is None:
        raise ValueError(f"{key} is {text[:40]!r}, which is not an angle")
    last_field = (15 if hours else 1) / 60 ** text.count(":")
    return degrees, last_field * max(1, _uncertainty(record, key))
