"""The one description of a fold that every reader produces and every model consumes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psrvet.errors import CandidateError

FloatArray = NDArray[np.floating[Any]]

MIN_BINS = 2
SECONDS_A_DAY = 86400
TOPOCENTRIC, BARYCENTRIC = "topocentric", "barycentric"
MILLISECOND_PERIOD = 0.03
"""Seconds. Faster pulsars count as millisecond pulsars."""

PASS_SCORE = 0.5
"""A candidate that scores this or more is worth a look."""

_NO_PROFILE: FloatArray = np.empty(0)
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_OPTIONAL_NUMBERS = (
    "dm", "tobs", "ra", "dec", "mjd", "snr", "period_bary", "mjd_bary", "pdot", "pddot", "top_mhz",
)  # fmt: skip


class Cube(NamedTuple):
    """A fold before it was summed into panels, aligned as they are, in arbitrary units."""

    stored: FloatArray
    """Time x frequency x phase, single-precision and in C order. No baseline dwarfs the noise."""
    freqs: FloatArray
    """MHz, ascending."""
    times: FloatArray | None = None
    """Seconds from the start to the middle of each row, if known."""
    time_slips: FloatArray | None = None
    """Turns by which each row is late, where shifts were rounded to whole bins."""
    band_slips: FloatArray | None = None
    nbin: int = 0
    """If set, the last axis holds real and imaginary parts of the harmonics of so many bins."""

    @property
    def values(self) -> FloatArray:
        """Time x frequency x phase, however it is stored."""
        if not self.nbin:
            return self.stored
        harmonics = np.pad(self.stored.view(np.complex64), [(0, 0), (0, 0), (1, 0)])
        return np.fft.irfft(harmonics * (self.nbin / 2), self.nbin)


class Refinement(NamedTuple):
    """What `psrvet.refine` took out of a fold, and how well its ephemeris is known."""

    slope: float = 0.0
    """Turns by which the pulse came later at the end than at the start."""
    curve: float = 0.0
    """Turns from the middle to the ends."""
    jerk: float = 0.0
    """Turns of the cubic term, at the ends."""
    sweep: float = 0.0
    """Turns by which the pulse came later at the bottom of the band than at the top."""
    period_err: float | None = None
    """One standard error, as are the next two."""
    pdot_err: float | None = None
    dm_err: float | None = None
    file_period: float | None = None
    file_dm: float | None = None
    on_cube: bool = False
    """Otherwise each panel was straightened alone, and keeps the other's smearing."""
    cut: float = 0.0
    """The share of the data that was cut out as interference."""

    @property
    def moved(self) -> bool:
        return any(self[:4])

    def track(self, times: FloatArray) -> FloatArray:
        """Turns by which the pulse was late, at times from -1 (the start) to 1 (the end)."""
        return times * (self.slope / 2 + times * (self.curve + times * self.jerk))


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    """A fold, dedispersed and straightened, so that a pulsar is a vertical line in both panels.

    A constant row is a zapped one. Values that are not finite are replaced by their row's mean.
    `dataclasses.replace` keeps the old profile; `with_panels` sums a new one.
    """

    subints: FloatArray
    """Time x phase."""
    period: float
    """Seconds, in `frame`, at `pepoch`."""
    pdot: float | None = None
    """s/s; None if unknown. It is orbit or noise, and holds only within the observation."""
    pddot: float | None = None
    """s/s^2."""
    epoch_fraction: float = 0.5
    """How far into the observation the period holds: PRESTO's at 0, most others' at 0.5."""
    frame: str = ""
    """TOPOCENTRIC or BARYCENTRIC; empty where the file does not say."""
    dm: float | None = None
    """pc/cm^3; None where the file does not know it."""
    subbands: FloatArray | None = None
    """Frequency x phase, stored low frequency first."""
    freqs: FloatArray | None = None
    """MHz, one for each sub-band."""
    top_mhz: float | None = None
    """The highest channel that the file names. A topocentric fold has that one's arrival times."""
    profile: FloatArray = field(default_factory=lambda: _NO_PROFILE)
    """The sum of the sub-integrations unless given."""
    tobs: float | None = None
    """Seconds."""
    ra: float | None = None
    """Degrees, J2000."""
    dec: float | None = None
    """Degrees, J2000."""
    mjd: float | None = None
    """Start of the observation."""
    snr: float | None = None
    """As the folding program reports it. No model uses it."""
    period_bary: float | None = None
    """Seconds, where the file gives a barycentric period."""
    mjd_bary: float | None = None
    """Start of the observation at the barycentre, where the file gives it."""
    source: str = ""
    """The name in the file's header."""
    telescope: str = ""
    beam: str = ""
    fingerprint: str = ""
    """Names the content of the file that it was read from, wherever that is and however packed."""
    from_plot: bool = False
    """Whether it was read out of a diagnostic plot."""
    refinement: Refinement | None = None
    """None for a fold as its writer left it."""
    cube: Cube | None = field(default=None, init=False, repr=False)
    """Kept by readers that have one. `dataclasses.replace` drops it, since panels may change."""
    has_own_cells: bool = field(default=False, init=False, repr=False)
    """Whether a folding program wrote these very panels, so that none is enlarged or repeated."""
    recipe_vectors: Mapping[str, tuple[FloatArray, FloatArray]] = field(default_factory=dict)
    """Raw profile and DM curve of a published feature recipe, if the reader was asked for it."""

    def __post_init__(self) -> None:
        fields = self.__dict__
        fields["subints"] = _panel("subints", self.subints)
        fields["period"] = _number("period", 0 if self.period is None else self.period)
        if self.period is None or self.period <= 0:
            raise CandidateError("the period must be a positive number of seconds")
        for name in _OPTIONAL_NUMBERS:
            if fields[name] is not None:
                fields[name] = _number(name, fields[name])
        if self.profile is None or self.profile is _NO_PROFILE:
            with np.errstate(over="ignore", invalid="ignore"):
                fields["profile"] = self.subints.sum(axis=0, dtype=np.float64)
        elif np.ndim(self.profile) != 1:
            raise CandidateError(f"profile must have one axis, not shape {np.shape(self.profile)}")
        else:
            fields["profile"] = _panel("profile", self.profile)[0]
        fields["subbands"], fields["freqs"] = _ascending_band(self.subbands, self.freqs)

    @property
    def pepoch(self) -> float | None:
        """The MJD, in `frame`, at which `period` holds."""
        start = self.mjd_bary if self.frame == BARYCENTRIC and self.mjd_bary else self.mjd
        if start is None:
            return None
        return start + self.epoch_fraction * (self.tobs or 0) / SECONDS_A_DAY

    def changed(self, **fields: Any) -> "Candidate":
        """Like `dataclasses.replace`, but quicker for not checking the panels again."""
        other = object.__new__(Candidate)
        object.__setattr__(other, "__dict__", self.__dict__ | fields)
        return other

    def with_panels(self, subints: FloatArray, subbands: FloatArray | None) -> "Candidate":
        """The same observation with other data in it."""
        changes: dict[str, Any] = {"subints": subints, "subbands": subbands, "profile": _NO_PROFILE}
        changes |= {"refinement": None, "recipe_vectors": {}}
        return replace(self, **changes)


def same_period(one: float, other: float) -> bool:
    """Whether two folds under one name can be the same candidate. NaN matches anything."""
    # Loose enough for a fold that was optimised again, or a table that a spreadsheet has rounded.
    return not abs(one - other) > 1e-3 * abs(one)


def _number(name: str, value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        raise CandidateError(f"{name} must be a number, not {value!r:.40}") from None
    return number if math.isfinite(number) else None


def _panel(name: str, values: Any) -> FloatArray:
    try:
        panel = np.asarray(values)
    except ValueError:
        raise CandidateError(f"{name} must have rows of equal length") from None
    if panel.dtype.kind not in "fiu":
        raise CandidateError(f"{name} must hold real numbers, not {panel.dtype}")
    if getattr(values, "mask", None) is not None:
        panel = np.where(values.mask, np.nan, panel)
    if panel.ndim == 1:
        panel = panel[None]
    if panel.ndim != 2 or panel.shape[0] == 0 or panel.shape[1] < MIN_BINS:
        raise CandidateError(
            f"{name} must be rows of at least {MIN_BINS} phase bins, not shape {panel.shape}"
        )
    if panel.dtype not in _FLOATS:
        panel = panel.astype(np.float32 if panel.itemsize <= 2 else np.float64)
    if math.isfinite(np.vdot(panel, panel)) or (finite := np.isfinite(panel)).all():
        return panel
    if not finite.any():
        raise CandidateError(f"{name} holds no finite value")
    counts = np.maximum(finite.sum(axis=1, keepdims=True), 1)
    means = (np.where(finite, panel, 0) / counts).sum(axis=1, keepdims=True)
    return np.where(finite, panel, means)


def _ascending_band(subbands: Any, freqs: Any) -> tuple[FloatArray | None, FloatArray | None]:
    if subbands is None:
        return None, None
    panel = _panel("subbands", subbands)
    if freqs is None:
        raise CandidateError("subbands need freqs, the frequency of each row in MHz")
    mhz = np.atleast_1d(freqs)
    if mhz.dtype.kind not in "fiu" or mhz.shape != panel.shape[:1]:
        raise CandidateError(f"freqs must be {len(panel)} numbers, one for each sub-band")
    mhz = mhz.astype(np.float64, copy=False)
    if np.count_nonzero(mhz[1:] >= mhz[:-1]) < len(mhz) - 1:
        order = np.argsort(mhz, kind="stable")
        panel, mhz = panel[order], mhz[order]
    if not (mhz[0] >= 9 and mhz[-1] <= 1e6):
        raise CandidateError(f"freqs must be in MHz (9 to 1e6), not {mhz[0]:g} to {mhz[-1]:g}")
    return panel, mhz
