"""The odds that a detection repeats a stronger one, its head, and is not unrelated.

They are the density of the head's repeats at the detection's period, DM and beam, over the density
of unrelated detections there (Budavári and Szalay 2008, ApJ 679, 301). Densities are for each
e-fold. Catalogue entries and birdies use the same terms, with their own errors.
"""

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics import budget
from psrvet.physics.sky import separation
from psrvet.physics.spin import pdot_of
from psrvet.sifting import parameters as model
from psrvet.sifting.detections import Detections, Grade, Measured, measure
from psrvet.sifting.ratios import nearest_ratio, ratios

TINY = 1e-30
"""Stands for a density of zero, so that its log is finite."""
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
    room = period_room(head, other, across_epochs)
    dm = dm_density(other.dm, head.dm, np.hypot(dm_width(head), dm_width(other)))
    if across_epochs:
        period = in_either_frame(miss, other.doppler - head.doppler, tolerance, room)
    else:
        # Two duplicates without dates may be of different days.
        frames = (head.doppler_tolerance + other.doppler_tolerance) * np.isnan(head.middle)
        room += (ratio == 0) * (tolerance + model.WANDER + frames)
        period = period_density(miss, tolerance, room)
        # What scores far above its head at another DM is no smeared copy of it.
        is_alike = np.minimum((head.score + TINY) / (other.score + TINY), 1) ** 2
        dm = dm + model.ANY_DM * is_alike / ratios().rarity[ratio] / model.E_FOLDS[1]
    beam = beam_factor(head, other, across_epochs)
    repeats = ratio_prior(head, other, ratio, across_epochs) * period * dm * beam
    repeats *= np.where(head.grade == Grade.SIGNIFICANT, 1, model.FAINT_IS_REAL)
    are_two_pulsars = (head.pulsar != other.pulsar) & (head.pulsar >= 0) & (other.pulsar >= 0)
    repeats[are_two_pulsars | head.is_rounded | other.is_rounded] = 0
    # Significant neighbours may all be at the very same DM, as in a cluster.
    crowd *= np.maximum(dm * model.CROWD_CELL[1] * (other.grade == Grade.SIGNIFICANT), 1)
    return np.log(repeats / (crowd + model.LEAST_DENSITY * np.maximum(beam, 1)) + TINY)


def compare(one: Detections, other: Detections) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row by row: the log-odds that `other` repeats `one`, the ratio of its period to that of
    `one`, and whether their data overlap."""
    head, row = measure(one), measure(other)
    ratio = nearest_ratio(row.log_period - head.log_period)
    apart = np.abs(head.middle - row.middle) * SECONDS_A_DAY
    frames_differ = (one.barycentric > 0) != (other.barycentric > 0)
    span = (head.duration + row.duration) / 2 + frames_differ * budget.LIGHT_TIME
    odds = log_odds(head, row, ratio, across_epochs=True)
    return odds, np.exp(ratios().log[ratio]), apart < np.maximum(span, model.SAME_START)


def period_room(head: Measured, other: Measured, across_epochs: bool) -> np.ndarray:
    """How far orbits, and frames that are not known, may have moved two periods apart."""
    seconds = np.abs(head.middle - other.middle) * SECONDS_A_DAY
    rate = head.rate + other.rate
    moved = (rate + pdot_of(1.0, budget.USUAL_ACCELERATION)) * seconds
    moved = np.nan_to_num(moved)
    moved += rate * np.maximum(head.duration, other.duration) / 2
    room = np.minimum(moved, np.maximum(head.orbit, other.orbit))
    return room + across_epochs * (head.doppler_tolerance + other.doppler_tolerance)


def period_density(miss: np.ndarray, tolerance: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Half is the error of measurement. Half fills the `room`, and favours the smaller shifts."""
    miss, error, edge = np.abs(miss), tolerance / budget.SIGMAS, tolerance + room
    measured = np.exp(-((miss / error) ** 2) / 2) / (np.sqrt(2 * np.pi) * error)
    shifted = 1 / (4 * np.sqrt(np.maximum(miss, error) * edge))
    return (miss <= edge) * (measured + shifted) / 2


def in_either_frame(
    miss: np.ndarray, doppler: np.ndarray, tolerance: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """A table may misstate its frame, and RFI keeps its period at the telescope."""
    at_barycentre = period_density(miss + doppler, tolerance, room)
    return (at_barycentre + period_density(miss, tolerance, room)) / 2


def dm_width(rows: Measured) -> np.ndarray:
    """The standard error of a DM. A slow pulsar's wanders as far as it smears the pulse."""
    return np.maximum(rows.dm_tolerance, np.fmin(rows.dm_smear, rows.dm + model.DM_OFFSET)) / (
        budget.SIGMAS
    )


def dm_density(dm: np.ndarray, expected: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Student's t with four degrees of freedom; flat where either DM is not known."""
    density = 3 / 8 / error * (1 + ((dm - expected) / error) ** 2 / 4) ** (-5 / 2)
    return np.nan_to_num(density * (np.abs(dm) + model.DM_OFFSET), nan=1 / model.E_FOLDS[1])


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
        prior = 1 / (a * b * np.minimum(a, b)) ** 2
    else:
        dimmed = head.snr * (a * b) ** -model.DIMMING
        prior = np.minimum(dimmed / other.snr, 1) ** 4 / rarity
        # A comb has as many teeth missing as it has shown, and goes on beyond the last.
        filled = (head.harmonics - 1) / head.highest / a**2
        prior = np.maximum(prior, filled * (b <= 2 * a * head.highest) * (head.harmonics > 2))
    # What has harmonics of its own is seldom itself one.
    return np.where(ratio == 0, 1, prior / other.harmonics)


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
