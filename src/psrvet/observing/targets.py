"""A signal to follow up: its observations, and where to look for it on another day."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from psrvet.candidate import BARYCENTRIC, PASS_SCORE
from psrvet.observing.observations import NAN, Fold, Observation
from psrvet.observing.scripts import beam_key
from psrvet.physics import budget
from psrvet.physics.sites import site_of
from psrvet.physics.sky import has_position
from psrvet.physics.spin import SPEED_OF_LIGHT, Spin, acceleration_of


class Ranges(NamedTuple):
    """Half the width of each range to search."""

    period: float
    """As a fraction of the period."""
    acceleration: float
    """m/s^2, about zero."""
    dm: float
    why: str


@dataclass(frozen=True)
class Target:
    name: str
    observations: Sequence[Observation]
    """That of the lead fold first."""
    ra: float = NAN
    """Degrees: the best that the beams give."""
    dec: float = NAN
    known: str = ""
    known_position: tuple[float, float] | None = None
    row: Mapping[str, Any] = field(default_factory=dict)
    """Of the signal table, or that of a fold that is in no signal."""
    covering: Sequence[Fold] = ()
    """Any fold of each beam, in any epoch, that covers the signal and did not show it."""
    rival: Fraction | None = None
    """A multiple of the period that may be the true one."""

    @property
    def lead(self) -> Fold:
        return self.observations[0].fold

    @cached_property
    def position(self) -> tuple[float, float] | None:
        return (self.ra, self.dec) if has_position(self.ra, self.dec) else self.lead.position

    @cached_property
    def spin(self) -> Spin:
        """Without derivatives, at the barycentre if `is_barycentric`."""
        return self._steady(self.observations[0]) or Spin(*self.observations[0].folded[:2])

    @property
    def is_barycentric(self) -> bool:
        return self._steady(self.observations[0]) is not None

    @cached_property
    def acceleration(self) -> float:
        """The largest that stands out from the noise in any observation, in m/s^2; or 0."""
        return max(map(_acceleration, self.observations), key=abs)

    @cached_property
    def ranges(self) -> Ranges:
        """They hold all that sifting would link to any of its epochs."""
        period, lead = 1 / self.spin.f0, self.lead
        spins = (self._steady(each) or each.folded for each in self.observations)
        moved = max(abs(spin.f0 * period - 1) for spin in spins)
        # The next epoch has as much error as this, and either may lack or misstate its frame.
        doubt = 2 * (max(map(_period_error, self.observations)) + budget.EARTH_DOPPLER)
        has_moved = moved > doubt + budget.NARROW_ORBIT
        orbit = float(budget.orbit_allowance(period, bool(self.acceleration) or has_moved))
        if self.acceleration:
            why = f"it accelerated by {self.acceleration:.3g} m/s^2, as in an orbit"
        elif has_moved:
            why = f"its period moved by {moved:.1e} between epochs, as in an orbit"
        elif orbit == budget.WIDE_ORBIT:
            why = "no orbit shows, but most pulsars as fast have one"
        else:
            why = "no orbit shows"
        acceleration = max(budget.USUAL_ACCELERATION, 2 * abs(self.acceleration))
        drift = abs(self.acceleration) * self.observations[0].duration / SPEED_OF_LIGHT
        smear = budget.dm_smear(lead.period, lead.duty, lead.low_mhz, lead.high_mhz)
        return Ranges(
            moved + doubt + max(orbit, 2 * drift),
            acceleration if orbit == budget.WIDE_ORBIT else 0.0,
            float(budget.dm_tolerance(lead.dm, lead.dm_err, smear)),
            why,
        )

    @property
    def period_range(self) -> tuple[float, float]:
        period = 1 / self.spin.f0
        return period * (1 - self.ranges.period), period * (1 + self.ranges.period)

    @property
    def period_range_at_telescope(self) -> tuple[float, float]:
        low, high = self.period_range
        earth = budget.EARTH_DOPPLER if self.is_barycentric else 0
        return low * (1 - earth), high * (1 + earth)

    @property
    def dm_range(self) -> tuple[float, float]:
        dm = self.observations[0].dm
        return max(dm - self.ranges.dm, 0), dm + self.ranges.dm

    def expected_in(self, beam: Fold) -> Observation:
        """As it would be in the epoch of another signal's fold, if it had no orbit."""
        fold = replace(beam, dm=self.lead.dm, duty=self.lead.duty * self.lead.ratio, snr=NAN)
        fold = replace(fold, pddot=NAN, period_err=NAN, pdot_err=NAN)
        spin = Observation(fold).expected(
            self.spin.f0, self.position if self.is_barycentric else None
        )
        period, pdot, _ = spin.periods()
        return Observation(replace(fold, period=period, pdot=pdot, pepoch=spin.epoch))

    def _steady(self, observation: Observation) -> Spin | None:
        """The barycentric frequency, from the centre of the Earth if the site is not known."""
        if observation.frame == BARYCENTRIC:
            return Spin(*observation.folded[:2])
        if not (self.position and observation.fold.has_date):
            return None
        sight = observation.line_of_sight(*self.position)
        return Spin(*sight.to_barycentre(observation.folded, observation.duration)[:2])


def observations_of(
    folds: Sequence[Fold], telescope: str = "", complete: Callable[[Fold], Fold] = lambda fold: fold
) -> list[Observation]:
    """Sort a signal's folds, the lead first, into observations and beams.

    `telescope` is for those whose own is not known. `complete` may fill in the gaps of each
    observation's best fold.
    """
    lead = folds[0]
    by_pointing: dict[int, list[Fold]] = {}
    for fold in [lead, *sorted(folds[1:], key=_merit, reverse=True)]:
        by_pointing.setdefault(fold.pointing, []).append(fold)
    observations = []
    for seen in by_pointing.values():
        best = complete(seen[0])
        beams: dict[tuple[str, ...], Fold] = {}
        for fold in [best, *seen[1:]]:
            beams.setdefault(beam_key(fold), fold)
        names = [*(fold.telescope for fold in [best, *seen]), telescope]
        placed = next(filter(site_of, names), "") or best.telescope
        best = replace(best, dm=lead.dm, telescope=placed)
        observations.append(Observation(best, tuple(beams.values())))
    return observations


def _merit(fold: Fold) -> tuple[bool, bool, float]:
    return fold.score >= PASS_SCORE, fold.ratio == 1, fold.snr if fold.snr > 0 else 0


def _period_error(observation: Observation) -> float:
    fold, duration = observation.fold, observation.duration
    error = budget.period_tolerance(fold.period, fold.period_err, duration, fold.duty)
    # Without a duration, the period may have been copied from a plot or a paper.
    return float(error + 2 * budget.EARTH_SPIN + (0 if duration else budget.rounding(fold.period)))


def _acceleration(observation: Observation) -> float:
    fold, spin = observation.fold, observation.barycentric or observation.folded
    period, pdot, _ = spin.periods()
    error = fold.pdot_err / fold.ratio
    if not error > 0 and observation.duration:
        # A track that bends by less than half the pulse's width could be noise's doing.
        width = (fold.duty if fold.duty > 0.04 else 0.04) * fold.ratio
        error = 4 * width * (period / observation.duration) ** 2 / budget.SIGMAS
    return acceleration_of(period, pdot) if budget.is_accelerated(period, pdot, error) else 0.0
