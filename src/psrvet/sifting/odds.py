"""The odds that a detection repeats a stronger one, its head, and is not unrelated.

They are the density of the head's repeats at the detection's period, DM and beam, over the density
of unrelated detections there (Budavári and Szalay 2008, ApJ 679, 301). Densities are for each
e-fold. Catalogue entries and birdies use the same terms, with their own errors.
"""

import math

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics import budget
from psrvet.physics.sky import separation
from psrvet.physics.spin import pdot_of
from psrvet.sifting import parameters as model
from psrvet.sifting.detections import Detections, Grade, Measured, measure
from psrvet.sifting.ratios import LONGEST_MULTIPLE, nearest_ratio, ratios

TINY = 1e-30
"""Stands for a density of zero, so that its log is finite."""
FEW_HARMONICS = 4
"""A slow pulsar's brightest is among so many, and a comb reaches at least as far."""
DM_FREEDOM = 8
"""Degrees of freedom of the t distribution of DMs."""
WIDEST_MISS = 4 * budget.WIDE_ORBIT
"""No pair is looked for beyond this fraction, however vague its periods are."""


def log_odds(
    head: Measured,
    other: Measured,
    ratio: np.ndarray,
    *,
    across_epochs: bool,
    crowd: np.ndarray | float = 0.0,
) -> np.ndarray:
    """For each pair, at an index into `ratios()`.

    `crowd` is the density of detections that are stronger than `other`, over all beams.
    """
    miss = other.log_period - head.log_period - ratios().log[ratio]
    tolerance = head.tolerance + other.tolerance
    room = period_room(head, other, np.abs(head.middle - other.middle))
    frames = head.doppler_tolerance + other.doppler_tolerance
    dm = dm_density(other.dm, head.dm, np.hypot(dm_width(head), dm_width(other)))
    if across_epochs:
        period = in_either_frame(miss, other.doppler - head.doppler, tolerance, room + frames)
    else:
        # Two duplicates without dates may be of different days.
        room += (ratio == 0) * (tolerance + model.WANDER + frames * np.isnan(head.middle))
        period = period_density(miss, tolerance, room)
        # What scores far above its head at another DM is no smeared copy of it.
        is_alike = np.minimum((head.score + TINY) / (other.score + TINY), 1) ** 2
        is_alike *= (ratio == 0) | (head.highest >= LONGEST_MULTIPLE)
        dm = dm + model.ANY_DM * is_alike / model.E_FOLDS[1]
    beam = beam_factor(head, other, across_epochs)
    repeats = ratio_prior(head, other, ratio, across_epochs) * period * dm * beam
    repeats *= np.where(head.grade == Grade.SIGNIFICANT, 1, model.FAINT_IS_REAL)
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
    return log_odds(head, row, ratio, across_epochs=True), np.exp(ratios().log[ratio])


def period_room(head: Measured, other: Measured, days: np.ndarray) -> np.ndarray:
    """How far an orbit may have moved two periods apart in that time."""
    rate = head.rate + other.rate
    moved = (rate + pdot_of(1.0, budget.USUAL_ACCELERATION)) * np.fmax(days, 0) * SECONDS_A_DAY
    moved += rate * np.maximum(head.duration, other.duration) / 2
    return np.minimum(moved, np.maximum(head.orbit, other.orbit))


def period_density(miss: np.ndarray, tolerance: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Most lie well within the tolerance. The rest fill the `room`, the smaller shifts most."""
    miss, error, edge = np.abs(miss), tolerance / (2 * budget.SIGMAS), tolerance + room
    measured = np.exp(-((miss / error) ** 2) / 2) / (np.sqrt(2 * np.pi) * error)
    shifted = 1 / (4 * np.sqrt(np.maximum(miss, error) * edge))
    return (miss <= edge) * ((1 - model.SHIFTED) * measured + model.SHIFTED * shifted)


def in_either_frame(
    miss: np.ndarray, doppler: np.ndarray, tolerance: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """A table may misstate its frame, and RFI keeps its period at the telescope."""
    at_barycentre = period_density(miss + doppler, tolerance, room)
    return (at_barycentre + period_density(miss, tolerance, room)) / 2


def dm_width(rows: Measured) -> np.ndarray:
    """The standard error of a DM. A slow pulsar's wanders as far as it smears the pulse."""
    wander = np.fmin(rows.dm_smear, model.DM_OFFSET + rows.dm / 4)
    return np.maximum(rows.dm_tolerance, wander) / budget.SIGMAS


def dm_density(
    dm: np.ndarray, expected: np.ndarray, error: np.ndarray, freedom: np.ndarray | int = DM_FREEDOM
) -> np.ndarray:
    """Student's t, about; flat where either DM is not known."""
    shape = (1 + ((dm - expected) / error) ** 2 / freedom) ** (-(freedom + 1) / 2)
    density = shape / (math.sqrt(2 * math.pi) * error) * (np.abs(dm) + model.DM_OFFSET)
    return np.nan_to_num(density, nan=1 / model.E_FOLDS[1])


def dm_e_folds(dm: np.ndarray) -> np.ndarray:
    return np.log(np.fmax(dm, 0) + model.DM_OFFSET)


def ratio_prior(
    head: Measured, other: Measured, ratio: np.ndarray, across_epochs: bool
) -> np.ndarray:
    """How often the head's source would be found at this ratio, and as bright."""
    table = ratios()
    a, b, rarity = table.a[ratio], table.b[ratio], table.rarity[ratio]
    if across_epochs:
        # S/N says little between epochs, and the brighter may have found only a harmonic.
        prior = 1 / (a * b) ** 3
    else:
        prior = _as_bright(head.snr / (a * b) ** model.DIMMING, other.snr) / rarity
        prior /= np.sqrt(np.minimum(a, b))
        # Both may be harmonics of a period too slow for the search.
        is_slow = a * np.exp(head.log_period) > np.maximum(head.slowest, model.SLOW_PERIOD)
        is_slow &= (a > 1) & (a <= FEW_HARMONICS)
        as_harmonic = _as_bright(head.snr * (a / b) ** model.DIMMING, other.snr)
        prior += is_slow * as_harmonic * (2 / a) ** FEW_HARMONICS / b
        prior *= _as_wide(head, other)
        prior = np.minimum(prior * np.sqrt(head.harmonics), 1) / (1 + (b / LONGEST_MULTIPLE) ** 4)
    # A comb has as many teeth missing as it has shown, and goes on beyond the last.
    is_tooth = (a <= 2) & (b <= 2 * a * head.highest) & (head.highest >= FEW_HARMONICS)
    prior = np.maximum(prior, is_tooth * (head.harmonics - 1) / head.highest / a**2)
    # What has harmonics of its own is seldom itself one.
    return np.where(ratio == 0, 1, prior / other.harmonics)


def _as_wide(head: Measured, other: Measured) -> np.ndarray:
    """A pulse keeps its width in seconds, to a factor of e, as far as a fold's bins allow."""
    finest, widest = np.outer(model.DUTIES, other.lead_period)
    expected = other.width.clip(np.minimum(head.width, widest), np.maximum(head.width, finest))
    return np.fmin(np.exp(1 - np.log(other.width / expected) ** 2), 1).clip(min=model.ANY_DM)


def _as_bright(expected: np.ndarray, snr: np.ndarray) -> np.ndarray:
    return np.minimum(expected / snr, 1) ** 4


def beam_factor(head: Measured, other: Measured, across_epochs: bool) -> np.ndarray:
    """How much likelier a repeat is to be in this beam than in one taken at random."""
    apart = separation(head.direction, other.direction)
    as_near = 1 + np.pi * (apart / np.maximum(head.spacing, other.spacing)) ** 2
    # RFI enters every beam at once, but at another time only a side lobe shows a far source.
    is_simultaneous = np.isfinite(head.middle) & (not across_epochs)
    in_view = np.where(is_simultaneous, 1, 1 / (1 + (apart / head.widest_beam) ** 4))
    return in_view * (model.ANY_BEAM + (1 - model.ANY_BEAM) * head.beams / as_near**2)


def logit(score: np.ndarray) -> np.ndarray:
    score = np.clip(score, 0, 1)
    return np.log((score + TINY) / (1 - score + TINY))
