"""One signal in one observation: its spin in each frame, as far as the table allows."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC, Candidate
from psrvet.physics.budget import LIGHT_TIME, rounding
from psrvet.physics.dispersion import sweep_per_dm
from psrvet.physics.frames import FIRST_MJD, LAST_MJD, LineOfSight
from psrvet.physics.sites import Site, site_of
from psrvet.physics.sky import has_position
from psrvet.physics.spin import Spin

NAN = math.nan
HARMLESS_DRIFT = 0.02
"""Turns by which a pulse may wander during an observation without loss."""

_ALWAYS_TOPOCENTRIC = re.compile(r"\.(ar2?|fits|rf|phcx)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Fold:
    """A row of the fold table. NaN, or empty text, is not known."""

    path: str
    location: str = ""
    period: float = NAN
    ratio: float = 1.0
    """Of its period to the signal's."""
    pointing: int = 0
    """Shared by the beams of one observation."""
    pdot: float = NAN
    pddot: float = NAN
    pepoch: float = NAN
    frame: str = ""
    file_period: float = NAN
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
    plot: bool = False

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Fold":
        return cls(**{name: row[name] for name in cls.__annotations__ if row.get(name) is not None})

    @classmethod
    def of_candidate(cls, candidate: Candidate, path: str) -> "Fold":
        freqs = candidate.freqs
        low, high = (None, candidate.top_mhz) if freqs is None else (freqs[0], freqs[-1])
        more = {"path": path, "pepoch": candidate.pepoch, "low_mhz": low, "high_mhz": high}
        return cls.of(vars(candidate) | more)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, float) and abs(value) > 1e9:  # A damaged header's.
                vars(self)[name] = NAN

    @cached_property
    def position(self) -> tuple[float, float] | None:
        return (self.ra, self.dec) if has_position(self.ra, self.dec) else None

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
    beams: tuple[Fold, ...] = ()
    """The best fold of each beam that shows the signal."""

    @property
    def dm(self) -> float:
        """A fit may give one below zero, which prepfold refuses."""
        return 0.0 if self.fold.dm < 0 else self.fold.dm

    @cached_property
    def site(self) -> Site | None:
        return site_of(self.fold.telescope)

    @cached_property
    def frame(self) -> str:
        """Empty if it is not known. The first release's tables do not say, but a suffix may."""
        if self.fold.frame in (TOPOCENTRIC, BARYCENTRIC):
            return self.fold.frame
        return TOPOCENTRIC if _ALWAYS_TOPOCENTRIC.search(self.fold.path) else ""

    @cached_property
    def duration(self) -> float:
        """Seconds; 0 if not known."""
        if 1e-3 < self.fold.tobs < 10 * SECONDS_A_DAY:
            return self.fold.tobs
        to_epoch = (self.fold.pepoch - self.fold.mjd) * SECONDS_A_DAY
        return 2 * to_epoch if 1 < to_epoch < SECONDS_A_DAY and self.frame == TOPOCENTRIC else 0.0

    @cached_property
    def start(self) -> float:
        """The MJD at which the data start at the telescope, if that can be told."""
        fold = self.fold
        is_barycentric = self.frame == BARYCENTRIC and not self._starts_in_other_frame
        if not (is_barycentric and fold.has_date and fold.position):
            return fold.mjd
        return self._arrival(fold.mjd)

    @cached_property
    def is_exact(self) -> bool:
        """Whether the data can be folded at this spin without a search."""
        fold = self.fold
        is_known = all([self.frame, self.duration, self.has_derivative, math.isfinite(fold.pepoch)])
        return is_known and not fold.followed_an_ephemeris and not self.doubt

    @cached_property
    def doubt(self) -> float:
        """Turns by which the table's errors may let the pulse drift; 0 if that is harmless."""
        fold = self.fold
        turns = self.duration / fold.period
        errors = (fold.period_err, fold.pdot_err * self.duration / 8)
        drift = sum(error for error in errors if error > 0) / fold.period * turns * fold.ratio
        if drift < HARMLESS_DRIFT:
            return 0.0
        # Unlike a rounded spin, a fit is the best there is for its own data, whatever its errors.
        is_fit = drift < fold.duty and rounding(fold.period) * turns < HARMLESS_DRIFT
        return 0.0 if is_fit else drift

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
            elif self.site and fold.position:
                holds_at = (self._arrival(epoch) - fold.mjd) * SECONDS_A_DAY
        derivatives = [fold.pdot, fold.pddot] if self.has_derivative else [0, 0]
        pdot, pddot = (value / fold.ratio if math.isfinite(value) else 0 for value in derivatives)
        return Spin.of_period(epoch, fold.period / fold.ratio, pdot, pddot).after(middle - holds_at)

    @cached_property
    def topocentric(self) -> Spin | None:
        """A fold that does not say its frame is taken to be topocentric, as most are."""
        if self.frame != BARYCENTRIC:
            return self.folded
        return None if self.missing else self._sight.to_telescope(self.folded, self.duration)

    @cached_property
    def barycentric(self) -> Spin | None:
        """For a pulsar at the centre of the fold's beam."""
        if self.frame == BARYCENTRIC:
            return self.folded if self.fold.position and self.fold.has_date else None
        return None if self.missing else self._sight.to_barycentre(self.folded, self.duration)

    @property
    def steady_period(self) -> float | None:
        """At the telescope, unless one period would lose the pulse because its track bends."""
        spin = self.topocentric
        return 1 / spin.f0 if spin and self.curve(spin) < HARMLESS_DRIFT else None

    @cached_property
    def missing(self) -> list[str]:
        """What is needed to go from one frame to the other, and is not known."""
        telescope = f"telescope ({self.fold.telescope!r})" if self.fold.telescope else "telescope"
        known = {
            "position": self.fold.position,
            "date": self.fold.has_date,
            telescope: self.site,
            "frame": self.frame,
        }
        return [what for what, is_known in known.items() if not is_known]

    def line_of_sight(self, ra: float, dec: float) -> LineOfSight:
        """A topocentric fold keeps the arrival times of its highest channel."""
        top = self.fold.high_mhz
        delay = self.dm * sweep_per_dm(top) if top >= 9 and self.dm < 1e5 else 0.0
        return LineOfSight(self.site, ra, dec, delay)

    def expected(self, frequency: float, position: tuple[float, float] | None) -> Spin:
        """The spin, in this fold's frame and at its middle, of a steady barycentric frequency."""
        spin = Spin(self.folded.epoch, frequency)
        if self.frame == BARYCENTRIC or not (position and self.fold.has_date):
            return spin
        sight = LineOfSight(self.site, *position)
        epoch = sight.to_barycentre(spin, self.duration).epoch
        return sight.to_telescope(Spin(epoch, frequency), self.duration)

    def overlaps(self, other: "Observation") -> bool:
        """In time. Without a position, a start may still be the barycentre's."""
        later = (other.start - self.start) * SECONDS_A_DAY
        margin = -1 if self.fold.position and other.fold.position else LIGHT_TIME
        # One of unknown length is taken to be as long as the other.
        lengths = [each.duration or max(self.duration, other.duration) for each in (other, self)]
        return -lengths[0] - margin < later < lengths[1] + margin

    def curve(self, spin: Spin) -> float:
        """Turns by which the derivatives bend the pulse's track, at most."""
        return abs(spin.f1) * self.duration**2 / 8 + abs(spin.f2) * self.duration**3 / 48

    @property
    def notes(self) -> list[str]:
        """What cannot be written to fold it, or had to be assumed, and why."""
        return [*self._losses(), *self._assumptions()]

    def _losses(self) -> Iterator[str]:
        if self.missing:
            needs = {
                "ephemeris to refold": self.barycentric,
                "PulsarX candidate": self.topocentric,
                "dspsr command": self.barycentric or self.steady_period,
            }
            lost = [name for name, is_written in needs.items() if not is_written]
            remedy = "" if self.site or self.missing[1:] else ": name it with --telescope"
            yield f"no {' and no '.join(lost)}, because {not_known(self.missing)}{remedy}"
        if math.isnan(self.dm):
            yield "no DM in any file, and no PulsarX candidate, because the DM is not known"

    def _assumptions(self) -> Iterator[str]:
        fold = self.fold
        if fold.dm < 0:
            yield "its DM was measured below 0, and is folded at 0"
        if not self.frame:
            yield "its period is taken to be topocentric, and prepfold is run in both frames"
        elif fold.followed_an_ephemeris:
            yield "the orbit of the timing ephemeris that folded it is lost: use that for a binary"
        elif self.doubt:
            yield "its spin is rounded or uncertain, so let the folding program search"
        elif not self.is_exact:
            yield "its period derivative or epoch is not known, so let the folding program search"
        if self.frame == TOPOCENTRIC and not (self.missing or fold.low_mhz > 0):
            slip = abs(self.folded.f1) * self.duration * self._sight.dispersion_delay
            if slip > HARMLESS_DRIFT:
                yield f"PEPOCH takes the top of the band to be {fold.high_mhz:g} MHz: check that"

    @cached_property
    def _sight(self) -> LineOfSight:
        return self.line_of_sight(self.fold.ra, self.fold.dec)

    def _arrival(self, barycentric: float) -> float:
        """The MJD at the telescope, at the top of the band."""
        sight = self._sight
        return sight.date_at_telescope(barycentric) + sight.dispersion_delay / SECONDS_A_DAY

    @property
    def _to_epoch(self) -> float:
        """Seconds from the start to `pepoch`; NaN unless that is within the observation."""
        seconds = (self.fold.pepoch - self.fold.mjd) * SECONDS_A_DAY
        margin = LIGHT_TIME if self.frame == BARYCENTRIC else 1
        return seconds if -margin < seconds < self.duration + margin else NAN

    @property
    def _starts_in_other_frame(self) -> bool:
        """A barycentred series mostly has a barycentric start, but may keep the telescope's."""
        is_usual = min(abs(self._to_epoch), abs(self._to_epoch - self.duration / 2)) < 1
        return self.frame == BARYCENTRIC and not is_usual and self.fold.has_date

    @property
    def has_derivative(self) -> bool:
        """Not one from outside the observation, nor one that would halve the period."""
        if self.fold.plot and self.fold.pdot == 0:  # How 0.2.0 wrote one that it could not read.
            return False
        outside = math.isfinite(self.fold.pepoch - self.fold.mjd) and math.isnan(self._to_epoch)
        span, most = max(self.duration, LIGHT_TIME), self.fold.period / 2
        is_absurd = abs(self.fold.pddot) * span**2 / 8 > most
        return abs(self.fold.pdot) * span < most and not (outside or is_absurd)


def not_known(things: list[str]) -> str:
    listed = " and ".join(filter(None, [", ".join(things[:-1]), *things[-1:]]))
    return f"the {listed} {'are' if things[1:] else 'is'} not known"
