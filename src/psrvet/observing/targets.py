"""A signal to follow up: its observations, and where to look for it on another day."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, MILLISECOND_PERIOD, PASS_SCORE
from psrvet.observing.observations import NAN, Fold, Observation
from psrvet.physics.sites import site_of
from psrvet.physics.sky import sexagesimal
from psrvet.physics.spin import Spin
from psrvet.sifting.detections import EARTH_DOPPLER, Detections

ORBIT_DOPPLER = 1e-3
"""The fraction by which a binary's period is allowed to have moved."""

_SPEED_OF_LIGHT = 299_792_458
_EARTH_SPIN = 1.6e-6
_SPIN_DOWN = 5e-5
"""A year of Vela's. It covers a position that is degrees out, too."""
_EARTH_ACCELERATION = 0.05
_USUAL_ACCELERATION = 50.0
_SIGMAS = 3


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
    observations: Sequence[Observation]
    """That of the lead fold first."""
    ra: float = NAN
    """Degrees: the best that the beams give."""
    dec: float = NAN
    known: str = ""
    harmonic: str = ""
    """Its period over that of the known source."""
    why: str = ""

    @property
    def lead(self) -> Fold:
        return self.observations[0].fold

    @property
    def position(self) -> tuple[float, float] | None:
        if math.isfinite(self.ra + self.dec) and (self.ra, self.dec) != (0, 0):
            return self.ra, self.dec
        return (self.lead.ra, self.lead.dec) if self.lead.has_position else None

    @cached_property
    def name(self) -> str:
        """The catalogue's, if it is fit for a file's name, or else one from the position."""
        is_plain = re.fullmatch(r"[JB]\d{4}[+-]\d{2,4}[A-Za-z_]{0,2}", self.known, re.ASCII)
        return self.known if is_plain else self.j_name

    @property
    def j_name(self) -> str:
        if not self.position:
            return "candidate"
        ra, dec = sexagesimal(self.position[0], hours=True), sexagesimal(abs(self.position[1]))
        return f"J{ra[:2]}{ra[3:5]}{'+-'[self.position[1] < 0]}{dec[:2]}{dec[3:5]}"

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
        first = self.observations[0]
        doubt = _period_doubt(first, self.is_barycentric)
        moved = 0.0
        for other in self.observations[1:]:
            spin = self._steady(other)
            change = abs((spin or other.folded).f0 / self.spin.f0 - 1)
            if change > doubt + _period_doubt(other, spin is not None) + _SPIN_DOWN:
                moved = max(moved, change)
        drift = abs(self.acceleration) * first.duration / _SPEED_OF_LIGHT
        if self.acceleration:
            why = f"it accelerated by {self.acceleration:.3g} m/s^2, as in an orbit"
        elif moved:
            why = f"its period moved by {moved:.1e} between epochs, as in an orbit"
        elif 1 / self.spin.f0 < MILLISECOND_PERIOD:
            why = "no orbit shows, but most millisecond pulsars have one"
        else:
            return Ranges(doubt + _SPIN_DOWN, 0.0, self._dm_doubt, "no orbit shows")
        return Ranges(
            doubt + max(ORBIT_DOPPLER, 2 * moved, 2 * drift),
            max(_USUAL_ACCELERATION, 2 * abs(self.acceleration)),
            self._dm_doubt,
            why,
        )

    @property
    def period_range(self) -> tuple[float, float]:
        period = 1 / self.spin.f0
        return period * (1 - self.ranges.period), period * (1 + self.ranges.period)

    @property
    def dm_range(self) -> tuple[float, float]:
        return max(self.lead.dm - self.ranges.dm, 0), self.lead.dm + self.ranges.dm

    @property
    def _dm_doubt(self) -> float:
        return float(np.fmax(_SIGMAS * self.lead.dm_err, _detection(self.lead).dm_error[0]))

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
        for fold in seen:
            beams.setdefault(beam_key(fold), fold)
        names = [*(fold.telescope for fold in [best, *seen]), telescope]
        placed = next(filter(site_of, names), "") or best.telescope
        observations.append(Observation(best, tuple(beams.values()), lead.dm, placed))
    return observations


def beam_key(fold: Fold) -> tuple[str, ...]:
    """The same for the folds of one beam of one observation, and so of one file of raw data."""
    if fold.has_position and fold.has_date:
        return str(fold.pointing), fold.beam, f"{fold.ra:.4f}", f"{fold.dec:.4f}"
    return str(fold.pointing), fold.beam, fold.path.rpartition("/")[0]


def _merit(fold: Fold) -> tuple[bool, bool, float]:
    return fold.score >= PASS_SCORE, fold.ratio == 1, fold.snr if fold.snr > 0 else 0


def _detection(fold: Fold) -> Detections:
    names = ("period", "score", "dm", "tobs", "low_mhz", "high_mhz", "duty")
    return Detections(**{name: np.array([getattr(fold, name)]) for name in names})


def _period_doubt(observation: Observation, is_barycentric: bool) -> float:
    fold = observation.fold
    measured = np.fmax(_SIGMAS * fold.period_err / fold.period, _detection(fold).period_error[0])
    if not (is_barycentric and observation.frame):
        return float(measured) + EARTH_DOPPLER
    return float(measured) + (0 if observation.site else _EARTH_SPIN)


def _acceleration(observation: Observation) -> float:
    fold, spin = observation.fold, observation.barycentric or observation.folded
    # A track that bends by less than half the pulse's width could be noise's doing.
    bends = (
        observation.curve(spin._replace(f2=0)) > float(np.fmax(fold.duty, 0.04)) * fold.ratio / 2
    )
    if fold.pdot_err > 0:
        bends = abs(spin.periods()[1]) * fold.ratio > _SIGMAS * fold.pdot_err
    acceleration = -_SPEED_OF_LIGHT * spin.f1 / spin.f0
    return acceleration if bends and abs(acceleration) > _EARTH_ACCELERATION else 0.0
