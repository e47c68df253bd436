"""The odds that a detection repeats a stronger one, its head, and is not unrelated.

They are the density of the head's repeats at the detection's period, DM and beam, over the density
of unrelated detections there (Budavári and Szalay 2008, ApJ 679, 301). Densities are for each
e-fold. Catalogue entries and birdies use the same terms, with their own errors.
"""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics import budget
from psrvet.physics.sky import separation
from psrvet.physics.spin import pdot_of
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import best_of, take
from psrvet.sifting.detections import Detections, Grade, Measured, measure
from psrvet.sifting.ratios import RATIOS, nearest_ratio

TINY = 1e-30
"""Stands for a density of zero, so that its log is finite."""
WIDEST_MISS = 4 * budget.WIDE_ORBIT
"""No pair is looked for beyond this fraction, however vague its periods are."""


class Links(NamedTuple):
    """Pairs of a row and its head, which is a stronger row, a known source or a birdie."""

    row: np.ndarray
    head: np.ndarray
    ratio: np.ndarray
    """Index into `RATIOS`."""
    log_odds: np.ndarray

    def best(self) -> "Links":
        """For each row."""
        return take(self, best_of(self.row, -self.log_odds, self.head))


def log_odds(
    head: Measured, other: Measured, ratio: np.ndarray, across_epochs: bool, crowd: np.ndarray
) -> np.ndarray:
    """For each pair, at an index into `RATIOS`. `crowd` is the density of stronger detections."""
    miss = other.log_period - head.log_period - RATIOS.log[ratio]
    error = np.hypot(head.error, other.error)
    room = period_room(head, other, np.abs(head.middle - other.middle))
    frames = head.doppler_tolerance + other.doppler_tolerance
    dm = dm_density(other.dm, head.dm, np.hypot(head.dm_error, other.dm_error))
    if across_epochs:
        period = in_either_frame(miss, other.doppler - head.doppler, error, room + frames)
        # S/N says little between epochs, and the brighter may have found only a harmonic.
        prior = 1 / (RATIOS.a * RATIOS.b)[ratio] ** 3
    else:
        # Two duplicates without dates may be of different days.
        period = period_density(miss, error, room + frames * np.isnan(head.middle))
        prior = np.where(ratio == 0, 1, _harmonic_prior(head, other, ratio))
        # What scores far above its head at another DM is no smeared copy of it.
        is_alike = np.clip((head.score + TINY) / (other.score + TINY), 0, 1) ** 2
        dm += model.ANY_DM * (ratio == 0) * is_alike / model.E_FOLDS[1]
    beam = _beam_factor(head, other, across_epochs)
    is_real = np.where(head.grade == Grade.SIGNIFICANT, 1, model.FAINT_IS_REAL)
    repeats = is_real * prior * period * dm * beam
    are_two_sources = (head.source != other.source) & (head.source >= 0) & (other.source >= 0)
    repeats[are_two_sources | head.is_rounded | other.is_rounded] = 0
    # Significant neighbours may all be at the very same DM, as in a cluster.
    clustered = np.maximum(dm * model.CROWD_CELL[1] * (other.grade >= Grade.PROMISING), 1)
    unrelated = (crowd + model.LEAST_DENSITY * np.maximum(beam, 1)) * clustered
    return np.log(repeats / unrelated + TINY)


def compare(one: Detections, other: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Row by row: the log-odds that `other` is `one` in another epoch, and its period's ratio."""
    head, row = measure(one), measure(other)
    ratio = nearest_ratio(row.log_period - head.log_period)
    odds = log_odds(head, row, ratio, across_epochs=True, crowd=np.zeros(1))
    return odds, np.exp(RATIOS.log[ratio])


def period_room(head: Measured, other: Measured, days: np.ndarray) -> np.ndarray:
    """How far an orbit may have moved two periods apart in that time."""
    rate = head.rate + other.rate
    moved = (rate + pdot_of(1.0, budget.USUAL_ACCELERATION)) * np.fmax(days, 0) * SECONDS_A_DAY
    moved += rate * np.maximum(head.duration, other.duration) / 2
    return np.minimum(moved, np.maximum(head.orbit, other.orbit))


def period_density(miss: np.ndarray, error: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Most lie within a few errors. The rest fill the `room`, the smaller shifts most."""
    edge, measured = budget.SIGMAS * error + room, _student(miss, error, model.FREEDOM[0])
    shifted = (np.abs(miss) <= edge) / (4 * np.sqrt(np.maximum(np.abs(miss), error) * edge))
    return measured + model.SHIFTED * room / edge * (shifted - measured)


def in_either_frame(
    miss: np.ndarray, doppler: np.ndarray, error: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """A table may misstate its frame, and RFI keeps its period at the telescope."""
    return (period_density(miss + doppler, error, room) + period_density(miss, error, room)) / 2


def dm_density(dm: np.ndarray, expected: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Flat where either DM is not known."""
    density = _student(dm - expected, error, model.FREEDOM[1]) * (np.abs(dm) + model.DM_OFFSET)
    return np.where(np.isnan(density), 1 / model.E_FOLDS[1], density)


def dm_e_folds(dm: np.ndarray) -> np.ndarray:
    return np.log(np.fmax(dm, 0) + model.DM_OFFSET)


def logit(score: np.ndarray) -> np.ndarray:
    score = np.clip(score, 0, 1)
    return np.log((score + TINY) / (1 - score + TINY))


def _student(miss: np.ndarray, error: np.ndarray, freedom: int) -> np.ndarray:
    """The density of a t distribution, to a tenth."""
    return (1 + (miss / error) ** 2 / freedom) ** (-(freedom + 1) / 2) / (2.6 * error)


def _harmonic_prior(head: Measured, other: Measured, ratio: np.ndarray) -> np.ndarray:
    """How often one epoch would show the head's source at this ratio, as bright and as wide."""

    def as_bright(dimmed_by: np.ndarray) -> np.ndarray:
        return np.minimum(head.snr / dimmed_by**model.DIMMING / other.snr, 1) ** 4

    a, b = RATIOS.a[ratio], RATIOS.b[ratio]
    prior = as_bright(a * b) / RATIOS.rarity[ratio] ** 1.5
    # Both may be harmonics of a period too slow for the search.
    is_slow = a * np.exp(head.log_period) > np.maximum(head.slowest, model.SLOW_PERIOD)
    prior += is_slow * ((a > 1) & (a <= 4)) * as_bright(b / a) * (2 / a) ** 4 / b
    # A pulse keeps its width in seconds, to a factor of e, as far as a fold's bins allow.
    finest, widest = np.outer(model.DUTIES, other.lead_period)
    expected = other.width.clip(np.minimum(head.width, widest), np.maximum(head.width, finest))
    prior *= np.fmin(np.exp(-(np.log(other.width / expected) ** 2)), 1) + model.FAINT_IS_REAL
    return np.minimum(prior * head.harmonics, 1)


def _beam_factor(head: Measured, other: Measured, across_epochs: bool) -> np.ndarray:
    """How much likelier a repeat is to be in this beam than in one taken at random."""
    apart = separation(head.direction, other.direction)
    as_near = 1 + np.pi * (apart / np.maximum(head.spacing, other.spacing)) ** 2
    # RFI enters every beam at once, but at another time only a side lobe shows a far source.
    is_simultaneous = np.isfinite(head.middle) & (not across_epochs)
    in_view = np.where(is_simultaneous, 1, 1 / (1 + (apart / head.widest_beam) ** 4))
    return in_view * (model.ANY_BEAM + (1 - model.ANY_BEAM) * head.beams / as_near**2)
