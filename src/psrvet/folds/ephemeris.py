"""From the track that was taken out of a fold to its period, derivatives and DM."""

import math
from operator import sub
from typing import Any

from psrvet.candidate import Candidate, Refinement
from psrvet.folds.tracks import LINE_IN_CUBIC, delay_per_dm
from psrvet.physics.spin import Spin

Track = list[float]
SLOPE, CURVE, JERK, SWEEP = range(4)
_PLAIN_CURVE = 4
"""In errors."""


def corrected(fold: Candidate, track: Track, variances: list[list[float]], cut: float) -> Candidate:
    """The fold with its numbers at mid-observation. Without a duration, its period must stay.

    `variances` is the track's covariance, with NaN for a term that the fold cannot measure.
    """
    # Uncompiled kernels give single precision, which would spread to the period.
    slope, curve, jerk, sweep = map(float, track)
    slope -= 2 * LINE_IN_CUBIC * jerk
    changes, errors = (
        _spin(fold, fold.tobs, [slope, curve, jerk], variances) if fold.tobs else ({}, {})
    )
    if fold.dm is not None and (delay := delay_per_dm(fold)) > 1e-12:
        dm_per_turn = fold.period / delay
        if math.isfinite(dm := fold.dm + sweep * dm_per_turn):
            changes["dm"], errors["dm_err"] = dm, _error(variances[SWEEP][SWEEP], dm_per_turn)
    refinement = Refinement(
        slope, curve, jerk, sweep, file_period=fold.period, file_dm=fold.dm,
        on_cube=fold.cube is not None, cut=cut, **errors,
    )  # fmt: skip
    return fold.changed(**changes, refinement=refinement, cube=None)


def _middle_and_half(fold: Candidate, tobs: float) -> tuple[float, float]:
    """Seconds from the start to the middle, and from there to the end, gaps included."""
    times = None if fold.cube is None else fold.cube.times
    if times is None:
        return tobs / 2, tobs / 2
    first, last, rows = float(times[0]), float(times[-1]), len(times)
    return (first + last) / 2, tobs / 2 if rows == 1 else (last - first) / 2 * rows / (rows - 1)


def _spin(
    fold: Candidate, tobs: float, track: Track, variances: list[list[float]]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The new period and derivatives, and their errors."""
    slope, curve, jerk = track
    of_slope, of_curve, of_jerk = (variances[term][term] for term in (SLOPE, CURVE, JERK))
    if of_jerk > 0:
        of_slope += 4 * LINE_IN_CUBIC * (LINE_IN_CUBIC * of_jerk - variances[SLOPE][JERK])
    # A track gives only the change in F1, so an unread one stays unknown. But a user's own arrays
    # whose track is plainly curved were folded at a steady period.
    is_own = not (fold.from_plot or fold.has_own_cells)
    has_f1 = fold.pdot is not None or (is_own and curve * curve > _PLAIN_CURVE**2 * of_curve)
    middle, half = _middle_and_half(fold, tobs)
    # Without F1, the period cannot be brought to another epoch.
    epoch = middle if has_f1 else fold.epoch_fraction * tobs
    try:
        folded = Spin.of_period(math.nan, fold.period, fold.pdot or 0.0, fold.pddot or 0.0)
        folded = folded.after(epoch - fold.epoch_fraction * tobs)
        # A pulse that comes ever later spins more slowly than it was folded.
        lost = Spin(0, slope / 2 / half, 2 * curve / half**2, 6 * jerk / half**3)
        found = Spin(*map(sub, folded, lost.after(epoch - middle)))
        period, pdot, pddot = found.periods()
        of_slope += (4 * (epoch - middle) / half) ** 2 * of_curve if of_curve > 0 else 0
    except ArithmeticError:
        return {}, {}
    if not (period > 0 and math.isfinite(period + pdot + pddot)):
        return {}, {}
    period = fold.period if found.f0 == 1 / fold.period else period
    changes: dict[str, Any] = {"period": period, "epoch_fraction": epoch / tobs}
    changes["period_bary"] = fold.period_bary and fold.period_bary * (period / fold.period)
    errors = {"period_err": _error(of_slope, period * period / half / 2)}
    if has_f1:
        changes |= {"pdot": pdot, "pddot": pddot}
        errors["pdot_err"] = _error(of_curve, 2 * period * period / half / half)
    return changes, errors


def _error(variance: float, scale: float) -> float | None:
    error = math.sqrt(variance) * scale if variance > 0 else math.nan
    return error if math.isfinite(error) else None
