"""A signal to follow up: its observations, and where to look for it on another day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import nan
from typing import Any

from psrvet.candidate import BARYCENTRIC
from psrvet.observing.observations import Observation
from psrvet.physics import budget
from psrvet.physics.beam import Beam
from psrvet.physics.sky import degrees_apart
from psrvet.physics.spin import SPEED_OF_LIGHT, Spin, acceleration_of
from psrvet.sifting.naming import signal_name


@dataclass(frozen=True)
class Target:
    row: Mapping[str, Any]
    """Of the signal table, or that of a fold that is in no signal."""
    observations: Sequence[Observation]
    """The best fold of each epoch, the lead first."""
    showing: Sequence[Observation]
    """The best fold of each beam that shows the signal."""
    covering: Sequence[Observation] = ()
    """Any fold of each beam, in any epoch, that covers the signal and did not show it."""
    rival: Fraction | None = None
    """A multiple of the period that may be the true one."""
    known_position: tuple[float, float] | None = None

    @property
    def lead(self) -> Observation:
        return self.observations[0]

    @property
    def name(self) -> str:
        place = self.cells["ra"], self.cells["dec"]
        return self.row.get("name") or signal_name(self.row["known"], *place, 1 / self.spin.f0)

    @cached_property
    def position(self) -> tuple[float, float] | None:
        """The best that the beams give."""
        return Beam.of(self.row).position or self.lead.position

    @cached_property
    def spin(self) -> Spin:
        """Without derivatives; barycentric if it `has_ephemeris` or was folded so."""
        return self._steady(self.lead)

    @property
    def has_ephemeris(self) -> bool:
        return bool(self.position) and self.lead.has_date

    @cached_property
    def cells(self) -> dict[str, Any]:
        """What the shortlist says of it."""
        lead, period = self.lead, 1 / self.spin.f0
        is_barycentric = self.has_ephemeris or lead.frame == BARYCENTRIC
        acceleration = max(map(_acceleration, self.observations), key=abs)
        room, most_acceleration, why = self._orbit(acceleration)
        earth = budget.EARTH_DOPPLER * is_barycentric
        smear = budget.dm_smear(lead.period, lead.duty, lead.low_mhz, lead.high_mhz)
        dm_room = float(budget.dm_tolerance(lead.dm, lead.dm_err, smear))
        ra, dec = self.position or (nan, nan)
        known_ra, known_dec = self.known_position or (nan, nan)
        return {"beams": 1, "epochs": 1, **self.row} | {
            "period": period,
            "frame": BARYCENTRIC if is_barycentric else lead.frame,
            "pepoch": self.spin.epoch,
            "mjd": lead.start,
            "duty": lead.duty * lead.ratio,
            "period_min": period * (1 - room),
            "period_max": period * (1 + room),
            "period_topo_min": period * (1 - room) * (1 - earth),
            "period_topo_max": period * (1 + room) * (1 + earth),
            "acceleration": acceleration,
            "acceleration_max": most_acceleration,
            "orbit": why,
            "dm": lead.folding_dm,
            "dm_min": max(lead.folding_dm - dm_room, 0),
            "dm_max": lead.folding_dm + dm_room,
            "ra": ra,
            "dec": dec,
            "known_ra": known_ra,
            "known_dec": known_dec,
            "known_separation": degrees_apart(self.position, self.known_position),
        }

    def expected_in(self, beam: Observation) -> Observation:
        """As it would be in the data of another signal's fold, if it had no orbit."""
        direction = self.position if self.cells["frame"] == BARYCENTRIC else None
        spin = beam.expected(self.spin.f0, direction)
        period, pdot, _ = spin.periods()
        pulse = {"period": period, "pdot": pdot, "dm": self.lead.dm, "duty": self.cells["duty"]}
        data = {"path": beam.path, "pepoch": spin.epoch} | vars(Beam.of(vars(beam)))
        return Observation.of(pulse, data)

    def _orbit(self, acceleration: float) -> tuple[float, float, str]:
        """How far to search either way in period, as a fraction, and in m/s^2; and why.

        That is as far as sifting would link to any of its epochs.
        """
        moved = max(abs(self._steady(each).f0 / self.spin.f0 - 1) for each in self.observations)
        # The next epoch has as much error as this, and either may lack or misstate its frame.
        doubt = 2 * (max(map(_period_error, self.observations)) + budget.EARTH_DOPPLER)
        if acceleration:
            why = f"it accelerated by {acceleration:.3g} m/s^2, as in an orbit"
        elif moved > doubt + budget.NARROW_ORBIT:
            why = f"its period moved by {moved:.1e} between epochs, as in an orbit"
        elif 1 / self.spin.f0 < budget.RECYCLED_PERIOD:
            why = "no orbit shows, but most pulsars as fast have one"
        else:
            return moved + doubt + budget.NARROW_ORBIT, 0.0, "no orbit shows"
        drift = abs(acceleration) * self.lead.duration / SPEED_OF_LIGHT
        room = moved + doubt + max(budget.WIDE_ORBIT, 2 * drift)
        return room, max(budget.USUAL_ACCELERATION, 2 * abs(acceleration)), why

    def _steady(self, seen: Observation) -> Spin:
        """At the barycentre if possible, and from the centre of the Earth without a site."""
        spin = seen.folded
        if seen.frame != BARYCENTRIC and self.position and seen.has_date:
            sight = seen.sight._replace(ra=self.position[0], dec=self.position[1])
            spin = sight.to_barycentre(spin, seen.duration)
        return Spin(spin.epoch, spin.f0)


def _period_error(seen: Observation) -> float:
    error = budget.period_tolerance(seen.period, seen.period_err, seen.duration, seen.duty)
    # Without a duration, the period may have been copied from a plot or a paper.
    rounding = 0 if seen.duration else budget.rounding(seen.period)
    return float(error + 2 * budget.EARTH_SPIN + rounding)


def _acceleration(seen: Observation) -> float:
    """m/s^2, if it stands out from the noise; or 0."""
    period, pdot, _ = (seen.barycentric or seen.folded).periods()
    error = seen.pdot_err / seen.ratio
    if not error > 0 and seen.duration:
        # A track that bends by less than half the pulse's width could be noise's doing.
        width = (seen.duty if seen.duty > 0.04 else 0.04) * seen.ratio
        error = 4 * width * (period / seen.duration) ** 2 / budget.SIGMAS
    return acceleration_of(period, pdot) if budget.is_accelerated(period, pdot, error) else 0.0
