"""One signal in one beam's data: its spin in each frame, as far as the table allows."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import isfinite, isnan, nan
from typing import Self

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC, Candidate
from psrvet.physics.beam import Beam
from psrvet.physics.budget import LIGHT_TIME, rounding
from psrvet.physics.dispersion import sweep_per_dm
from psrvet.physics.frames import LineOfSight
from psrvet.physics.sites import site_of
from psrvet.physics.spin import Spin

HARMLESS_DRIFT = 0.02
"""Turns by which a pulse may wander during an observation without loss."""

_ALWAYS_TOPOCENTRIC = re.compile(r"\.(ar2?|fits|rf|phcx)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Observation(Beam):
    """A row of the fold table. Each `Spin` is the fundamental's, in the middle of the data."""

    path: str = ""
    location: str = ""
    pointing: int = 0
    """Shared by the beams of one epoch."""
    period: float = nan
    ratio: float = 1.0
    """Of its period to the signal's."""
    pdot: float = nan
    pddot: float = nan
    pepoch: float = nan
    file_period: float = nan
    period_err: float = nan
    pdot_err: float = nan
    dm: float = nan
    dm_err: float = nan
    score: float = nan
    snr: float = nan
    duty: float = nan
    plot: bool = False

    @classmethod
    def of_fold(cls, fold: Candidate, path: str) -> Self:
        low, high = (None, fold.top_mhz) if fold.freqs is None else fold.freqs[[0, -1]]
        more = {"path": path, "pepoch": fold.pepoch, "low_mhz": low, "high_mhz": high}
        return cls.of(more, vars(fold))

    def __post_init__(self) -> None:
        super().__post_init__()
        # The first release's tables do not say the frame, but a suffix may.
        if self.frame not in (TOPOCENTRIC, BARYCENTRIC):
            vars(self)["frame"] = TOPOCENTRIC if _ALWAYS_TOPOCENTRIC.search(self.path) else ""

    @property
    def raw_data(self) -> tuple[int, str, str]:
        """The same for the folds of one beam in one epoch."""
        if self.position and self.has_date:
            return self.pointing, self.beam, f"{self.ra:.4f} {self.dec:.4f}"
        return self.pointing, self.beam, self.path.rpartition("/")[0]

    @property
    def is_prestos(self) -> bool:
        return ".pfd" in self.path.rpartition("/")[2].lower()

    @property
    def followed_an_ephemeris(self) -> bool:
        """PRESTO names such a fold PSR_..., and records only what its search added to the model."""
        return self.is_prestos and "_PSR_" in self.path.rpartition("/")[2]

    @property
    def folding_dm(self) -> float:
        """A fit may give one below zero, which prepfold refuses."""
        return 0.0 if self.dm < 0 else self.dm

    @cached_property
    def duration(self) -> float:
        """Seconds; 0 if not known."""
        if self.tobs > 0:
            return self.tobs
        to_epoch = (self.pepoch - self.mjd) * SECONDS_A_DAY
        return 2 * to_epoch if 1 < to_epoch < SECONDS_A_DAY and self.frame == TOPOCENTRIC else 0.0

    @cached_property
    def start(self) -> float:
        """The MJD at which the data start at the telescope, if that can be told."""
        is_barycentric = self.frame == BARYCENTRIC and not self._starts_in_other_frame
        is_placed = self.has_date and self.position
        return self.sight.arrival(self.mjd) if is_barycentric and is_placed else self.mjd

    @cached_property
    def sight(self) -> LineOfSight:
        """A topocentric fold keeps the arrival times of its highest channel."""
        delay = self.folding_dm * sweep_per_dm(self.high_mhz)
        return LineOfSight(site_of(self.telescope), self.ra, self.dec, delay if delay < 1e5 else 0)

    @cached_property
    def missing(self) -> list[str]:
        """What is needed to go from one frame to the other, and is not known."""
        telescope = f"telescope ({self.telescope!r})" if self.telescope else "telescope"
        known = {"position": self.position, "date": self.has_date, telescope: self.sight.site}
        return [what for what, is_known in (known | {"frame": self.frame}).items() if not is_known]

    @cached_property
    def has_derivative(self) -> bool:
        """Not one from outside the observation, nor one that would halve the period."""
        if self.plot and self.pdot == 0:  # How 0.2.0 wrote one that it could not read.
            return False
        outside = isfinite(self.pepoch - self.mjd) and isnan(self._to_epoch)
        span, most = max(self.duration, LIGHT_TIME), self.period / 2
        is_absurd = abs(self.pddot) * span**2 / 8 > most
        return abs(self.pdot) * span < most and not (outside or is_absurd)

    @cached_property
    def doubt(self) -> float:
        """Turns by which the table's errors may let the pulse drift; 0 if that is harmless."""
        turns = self.duration / self.period
        errors = (self.period_err, self.pdot_err * self.duration / 8)
        drift = sum(error for error in errors if error > 0) / self.period * turns * self.ratio
        if drift < HARMLESS_DRIFT:
            return 0.0
        # Unlike a rounded spin, a fit is the best there is for its own data, whatever its errors.
        is_fit = drift < self.duty and rounding(self.period) * turns < HARMLESS_DRIFT
        return 0.0 if is_fit else drift

    @cached_property
    def is_exact(self) -> bool:
        """Whether the data can be folded at this spin without a search."""
        is_known = all([self.frame, self.duration, self.has_derivative, isfinite(self.pepoch)])
        return is_known and not self.followed_an_ephemeris and not self.doubt

    @cached_property
    def folded(self) -> Spin:
        """In the frame of the fold."""
        # PRESTO's period holds at the start, and most others' at the middle.
        holds_at = 0.0 if self.is_prestos else self.duration / 2
        epoch = self.mjd + holds_at / SECONDS_A_DAY
        if isfinite(self._to_epoch):
            epoch = self.pepoch
            if not self._starts_in_other_frame:
                holds_at = self._to_epoch
            elif not self.missing:
                holds_at = (self.sight.arrival(epoch) - self.mjd) * SECONDS_A_DAY
        derivatives = [self.pdot, self.pddot] if self.has_derivative else [0, 0]
        pdot, pddot = (value / self.ratio if isfinite(value) else 0 for value in derivatives)
        spin = Spin.of_period(epoch, self.period / self.ratio, pdot, pddot)
        return spin.after(self.duration / 2 - holds_at)

    @cached_property
    def topocentric(self) -> Spin | None:
        """A fold that does not say its frame is taken to be topocentric, as most are."""
        if self.frame != BARYCENTRIC:
            return self.folded
        return None if self.missing else self.sight.to_telescope(self.folded, self.duration)

    @cached_property
    def barycentric(self) -> Spin | None:
        """For a pulsar at the centre of the fold's beam."""
        is_given = self.frame == BARYCENTRIC and self.position and self.has_date
        return self.at_barycentre_from(self.position) if is_given or not self.missing else None

    @cached_property
    def steady_period(self) -> float | None:
        """At the telescope, unless one period would lose the pulse because its track bends."""
        spin = self.topocentric
        return 1 / spin.f0 if spin and spin.bend(self.duration) < HARMLESS_DRIFT else None

    def at_barycentre_from(self, position: tuple[float, float] | None) -> Spin:
        """As nearly as it can be told: from the centre of the Earth, or else as it was folded."""
        if self.frame == BARYCENTRIC or not (position and self.has_date):
            return self.folded
        sight = self.sight._replace(ra=position[0], dec=position[1])
        return sight.to_barycentre(self.folded, self.duration)

    def expected(self, frequency: float, position: tuple[float, float] | None) -> Spin:
        """The spin, in this fold's frame and at its middle, of a steady barycentric frequency."""
        if self.frame == BARYCENTRIC or not (position and self.has_date):
            return Spin(self.folded.epoch, frequency)
        sight = LineOfSight(self.sight.site, *position)
        epoch = sight.to_barycentre(self.folded, self.duration).epoch
        return sight.to_telescope(Spin(epoch, frequency), self.duration)

    def overlaps(self, other: Self) -> bool:
        """In time. Without a position, a start may still be the barycentre's."""
        later = (other.start - self.start) * SECONDS_A_DAY
        margin = -1 if self.position and other.position else LIGHT_TIME
        # One of unknown length is taken to be as long as the other.
        own, others = self.duration or other.duration, other.duration or self.duration
        return -others - margin < later < own + margin

    @property
    def _to_epoch(self) -> float:
        """Seconds from the start to `pepoch`; NaN unless that is within the observation."""
        seconds = (self.pepoch - self.mjd) * SECONDS_A_DAY
        margin = LIGHT_TIME if self.frame == BARYCENTRIC else 1
        return seconds if -margin < seconds < self.duration + margin else nan

    @property
    def _starts_in_other_frame(self) -> bool:
        """A barycentred series mostly has a barycentric start, but may keep the telescope's."""
        is_usual = min(abs(self._to_epoch), abs(self._to_epoch - self.duration / 2)) < 1
        return self.frame == BARYCENTRIC and not is_usual
