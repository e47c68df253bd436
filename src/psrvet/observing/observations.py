"""One signal in one observation: its spin in each frame, as far as the table allows."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC
from psrvet.physics.dispersion import DISPERSION_CONSTANT
from psrvet.physics.frames import FIRST_MJD, LAST_MJD, LineOfSight
from psrvet.physics.sites import Site, site_of
from psrvet.physics.spin import Spin

NAN = math.nan
HARMLESS_DRIFT = 0.02
"""Turns by which a pulse may wander during an observation without loss."""

_LIGHT_TIME = 600
"""Seconds: more than a barycentric epoch differs from the topocentric one."""
_ALWAYS_TOPOCENTRIC = re.compile(r"\.(ar2?|fits|rf|phcx)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Fold:
    """A row of the fold table. NaN, or empty text, is not known."""

    path: str
    location: str = ""
    period: float
    ratio: float = 1.0
    """Of its period to the signal's."""
    pointing: int = 0
    """Shared by the beams of one observation."""
    pdot: float = NAN
    pddot: float = NAN
    pepoch: float = NAN
    frame: str = ""
    file_period: float = NAN
    file_dm: float = NAN
    fingerprint: str = ""
    period_err: float = NAN
    pdot_err: float = NAN
    dm: float = NAN
    dm_err: float = NAN
    score: float = NAN
    snr: float = NAN
    duty: float = NAN
    ra: float = NAN
    dec: float = NAN
    mjd: float = NAN
    tobs: float = NAN
    low_mhz: float = NAN
    high_mhz: float = NAN
    telescope: str = ""
    beam: str = ""
    version: str = ""
    model: str = ""
    catalogue: str = ""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, float) and abs(value) > 1e9:  # A damaged header's.
                vars(self)[name] = NAN

    @property
    def has_position(self) -> bool:
        return math.isfinite(self.ra) and abs(self.dec) <= 90 and (self.ra, self.dec) != (0, 0)

    @property
    def is_prestos(self) -> bool:
        return ".pfd" in self.path.rpartition("/")[2].lower()

    @property
    def followed_an_ephemeris(self) -> bool:
        """PRESTO names such a fold PSR_..., and records only what its search added to the model."""
        return self.is_prestos and "_PSR_" in self.path.rpartition("/")[2]

    @property
    def has_date(self) -> bool:
        return FIRST_MJD < self.mjd < LAST_MJD


@dataclass(frozen=True)
class Observation:
    """Each spin is the fundamental's, at the middle of the observation if its length is known."""

    fold: Fold
    """The one that measures the spin best."""
    beams: tuple[Fold, ...]
    """The best fold of each beam that shows the signal."""
    dm: float
    telescope: str

    @cached_property
    def site(self) -> Site | None:
        return site_of(self.telescope)

    @cached_property
    def frame(self) -> str:
        """Empty if it is not known. The first release's tables do not say, but a suffix may."""
        if self.fold.frame in (TOPOCENTRIC, BARYCENTRIC):
            return self.fold.frame
        return TOPOCENTRIC if _ALWAYS_TOPOCENTRIC.search(self.fold.path) else ""

    @cached_property
    def duration(self) -> float:
        """Seconds; 0 if not known."""
        if 0 < self.fold.tobs < 10 * SECONDS_A_DAY:
            return self.fold.tobs
        to_epoch = (self.fold.pepoch - self.fold.mjd) * SECONDS_A_DAY
        return 2 * to_epoch if 1 < to_epoch < SECONDS_A_DAY and self.frame == TOPOCENTRIC else 0.0

    @cached_property
    def is_exact(self) -> bool:
        """Whether the derivative, the frame and the epoch are all known."""
        has_derivative = self._has_derivative and not self.fold.followed_an_ephemeris
        return bool(self.frame) and has_derivative and math.isfinite(self.fold.pepoch)

    @cached_property
    def folded(self) -> Spin:
        """In the frame of the fold."""
        fold, middle = self.fold, self.duration / 2
        # PRESTO's period holds at the start, and most others' at the middle.
        holds_at = 0.0 if fold.is_prestos else middle
        epoch = fold.mjd + holds_at / SECONDS_A_DAY
        if math.isfinite(self._to_epoch):
            epoch = fold.pepoch
            if not self._starts_in_other_frame:
                holds_at = self._to_epoch
            elif self.site and fold.has_position:
                there = self.line_of_sight(fold.ra, fold.dec).to_telescope(Spin(epoch, 1), 0)
                holds_at = (there.epoch - fold.mjd) * SECONDS_A_DAY
        derivatives = [fold.pdot, fold.pddot] if self._has_derivative else [0, 0]
        pdot, pddot = (value / fold.ratio if math.isfinite(value) else 0 for value in derivatives)
        return Spin.of_period(epoch, fold.period / fold.ratio, pdot, pddot).after(middle - holds_at)

    @cached_property
    def topocentric(self) -> Spin | None:
        """A fold that does not say its frame is taken to be topocentric, as most are."""
        if self.frame != BARYCENTRIC:
            return self.folded
        if self.missing:
            return None
        sight = self.line_of_sight(self.fold.ra, self.fold.dec)
        return sight.to_telescope(self.folded, self.duration)

    @cached_property
    def barycentric(self) -> Spin | None:
        """For a pulsar at the centre of the fold's beam."""
        if self.frame == BARYCENTRIC:
            return self.folded if self.fold.has_position and self.fold.has_date else None
        if self.missing:
            return None
        sight = self.line_of_sight(self.fold.ra, self.fold.dec)
        return sight.to_barycentre(self.folded, self.duration)

    @cached_property
    def missing(self) -> list[str]:
        """What is needed to go from one frame to the other, and is not known."""
        telescope = f"telescope ({self.telescope!r})" if self.telescope else "telescope"
        known = {
            "position": self.fold.has_position,
            "date": self.fold.has_date,
            telescope: self.site,
            "frame": self.frame,
        }
        return [what for what, is_known in known.items() if not is_known]

    def line_of_sight(self, ra: float, dec: float) -> LineOfSight:
        top = self.fold.high_mhz
        delay = DISPERSION_CONSTANT * self.dm / top**2 if top >= 9 and 0 < self.dm < 1e5 else 0.0
        return LineOfSight(self.site, ra, dec, delay)

    def curve(self, spin: Spin) -> float:
        """Turns by which the derivatives bend the pulse's track, at most."""
        return abs(spin.f1) * self.duration**2 / 8 + abs(spin.f2) * self.duration**3 / 48

    @property
    def _to_epoch(self) -> float:
        """Seconds from the start to `pepoch`; NaN unless that is within the observation."""
        seconds = (self.fold.pepoch - self.fold.mjd) * SECONDS_A_DAY
        margin = _LIGHT_TIME if self.frame == BARYCENTRIC else 1
        return seconds if -margin < seconds < self.duration + margin else NAN

    @property
    def _starts_in_other_frame(self) -> bool:
        """A barycentred series mostly has a barycentric start, but may keep the telescope's."""
        is_usual = min(abs(self._to_epoch), abs(self._to_epoch - self.duration / 2)) < 0.01
        return self.frame == BARYCENTRIC and not is_usual and self.fold.has_date

    @property
    def _has_derivative(self) -> bool:
        """One whose epoch is outside the observation would have to be extrapolated.

        One that would halve the period is damage.
        """
        outside = math.isfinite(self.fold.pepoch - self.fold.mjd) and math.isnan(self._to_epoch)
        span, pddot = max(self.duration, _LIGHT_TIME), self.fold.pddot
        change = abs(self.fold.pdot) * span + (
            abs(pddot) * span**2 / 8 if math.isfinite(pddot) else 0
        )
        return change < self.fold.period / 2 and not outside
