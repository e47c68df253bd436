"""A signal to follow up: its observations, and where to look for it on another day."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import nan
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, PASS_SCORE, same_period
from psrvet.errors import PsrvetError
from psrvet.files.locations import load
from psrvet.observing.observations import Observation
from psrvet.physics import budget
from psrvet.physics.beam import Beam
from psrvet.physics.sites import site_of
from psrvet.physics.spin import SPEED_OF_LIGHT, acceleration_of
from psrvet.sifting.naming import signal_name
from psrvet.sifting.ratios import fractions


class Target(NamedTuple):
    cells: dict[str, Any]
    """Of its row in the shortlist."""
    observations: Sequence[Observation]
    """The best fold of each epoch, the lead first."""
    showing: Sequence[Observation]
    """The best fold of each beam that shows the signal."""
    covering: Sequence[Observation] = ()
    """Any fold of each beam, in any epoch, that covers the signal and did not show it."""
    rival: Fraction | None = None
    """A multiple of the period that may be the true one."""


def target_of(row: dict[str, Any], folds: Sequence[Observation], telescope: str = "") -> Target:
    """`row` is the signal's, and `folds` show it, the lead first. They may lack the `telescope`."""
    ratios = np.divide(*fractions(np.array([fold.period for fold in folds]) / row["period"]))
    lead, *others = (replace(fold, ratio=k) for fold, k in zip(folds, ratios.tolist(), strict=True))
    epochs: dict[int, list[Observation]] = {}
    for fold in [lead, *sorted(others, key=_merit, reverse=True)]:
        epochs.setdefault(fold.pointing, []).append(fold)
    observations, showing = [], dict[tuple, Observation]()
    for own in epochs.values():
        own[0] = _completed(own[0])
        placed = next(filter(site_of, [*(fold.telescope for fold in own), telescope]), "")
        observations.append(replace(own[0], dm=lead.dm, telescope=placed or own[0].telescope))
        for fold in own:
            showing.setdefault(fold.raw_data, fold)
    return Target(_cells(row, observations), observations, list(showing.values()))


def _merit(fold: Observation) -> tuple[bool, bool, float]:
    return fold.score >= PASS_SCORE, fold.ratio == 1, fold.snr if fold.snr > 0 else 0


def _completed(seen: Observation) -> Observation:
    """Older tables lack the frame, epoch, derivative or top of the band, but the file has them."""
    if not (seen.frame and seen.high_mhz > 0 and (seen.position or seen.frame != BARYCENTRIC)):
        with suppress(PsrvetError):
            in_file = Observation.of_fold(load(seen.location), seen.path)
            if same_period(in_file.period, seen.file_period):
                return Observation.of(vars(seen), vars(in_file))
    return seen


def _cells(row: dict[str, Any], observations: list[Observation]) -> dict[str, Any]:
    lead = observations[0]
    position = Beam.of(row).position or lead.position
    spins = [each.at_barycentre_from(position) for each in observations]
    period, (ra, dec) = 1 / spins[0].f0, position or (nan, nan)
    is_barycentric = lead.frame == BARYCENTRIC or bool(position and lead.has_date)
    moved = max(abs(spin.f0 * period - 1) for spin in spins)
    room, orbit = _period_room(observations, period, moved)
    earth = budget.EARTH_DOPPLER * is_barycentric
    smear = budget.dm_smear(lead.period, lead.duty, lead.low_mhz, lead.high_mhz)
    dm_room = float(budget.dm_tolerance(lead.dm, lead.dm_err, smear))
    return {"beams": 1, "epochs": 1, **row, **orbit, "ra": ra, "dec": dec} | {
        "name": row.get("name") or signal_name(row["known"], ra, dec, period),
        "period": period,
        "frame": BARYCENTRIC if is_barycentric else lead.frame,
        "pepoch": spins[0].epoch,
        "mjd": lead.start,
        "duty": lead.duty * lead.ratio,
        "period_min": period * (1 - room),
        "period_max": period * (1 + room),
        "period_topo_min": period * (1 - room) * (1 - earth),
        "period_topo_max": period * (1 + room) * (1 + earth),
        "dm": lead.folding_dm,
        "dm_min": max(lead.folding_dm - dm_room, 0),
        "dm_max": lead.folding_dm + dm_room,
    }


def _period_room(
    observations: list[Observation], period: float, moved: float
) -> tuple[float, dict[str, Any]]:
    """The fraction within which sifting would link to any epoch, and the cells on the orbit."""
    acceleration = max(map(_acceleration, observations), key=abs)
    most = max(budget.USUAL_ACCELERATION, 2 * abs(acceleration))
    drift = abs(acceleration) * observations[0].duration / SPEED_OF_LIGHT
    orbit = max(budget.WIDE_ORBIT, 2 * drift)
    # The next epoch has as much error as this, and either may lack or misstate its frame.
    doubt = 2 * (max(map(_period_error, observations)) + budget.EARTH_DOPPLER)
    if acceleration:
        why = f"it accelerated by {acceleration:.3g} m/s^2, as in an orbit"
    elif moved > doubt + budget.NARROW_ORBIT:
        why = f"its period moved by {moved:.1e} between epochs, as in an orbit"
    elif period < budget.RECYCLED_PERIOD:
        why = "no orbit shows, but most pulsars as fast have one"
    else:
        why, orbit, most = "no orbit shows", budget.NARROW_ORBIT, 0
    cells = {"acceleration": acceleration, "acceleration_max": most, "orbit": why}
    return moved + doubt + orbit, cells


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
