"""From the track that was taken out of a fold to its period, derivatives and DM."""

import math
from typing import Any

from psrvet.candidate import Candidate, Refinement
from psrvet.folds.kernels.cells import LINE_IN_CUBIC
from psrvet.folds.tracks import CURVE, JERK, SLOPE, SWEEP, Track, delay_per_dm
from psrvet.physics.spin import Spin


def corrected(fold: Candidate, track: Track, variances: list[list[float]], cut: float) -> Candidate:
    """The fold with its numbers at mid-observation. Without a duration, its period must stay.

    `variances` is the track's covariance, with NaN for a term that the fold cannot measure.
    """
    slope, curve, jerk, sweep = track
    slope -= 2 * LINE_IN_CUBIC * jerk
    changes: dict[str, Any] = {}
    errors: dict[str, Any] = {}
    if fold.tobs:
        of_jerk = variances[JERK][JERK] if variances[JERK][JERK] > 0 else 0
        of_slope = variances[SLOPE][SLOPE] + 4 * LINE_IN_CUBIC * (
            LINE_IN_CUBIC * of_jerk - variances[SLOPE][JERK]
        )
        middle, half = _middle_and_half(fold, fold.tobs)
        changes = _spin(fold, middle - fold.epoch_fraction * fold.tobs, half, slope, curve, jerk)
        if changes:
            changes["epoch_fraction"] = middle / fold.tobs
            scale = changes["period"] * changes["period"] / half
            errors["period_err"] = _error(of_slope, scale / 2)
            errors["pdot_err"] = _error(variances[CURVE][CURVE], 2 * scale / half)
            if not _tells_pdot(fold, curve, variances[CURVE][CURVE]):
                changes["pdot"] = changes["pddot"] = errors["pdot_err"] = None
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
    fold: Candidate, later: float, half: float, slope: float, curve: float, jerk: float
) -> dict[str, Any]:
    """A pulse that comes ever later spins more slowly than it was folded."""
    try:
        folded = Spin.of_period(math.nan, fold.period, fold.pdot or 0.0, fold.pddot or 0.0)
        epoch, f0, f1, f2 = folded.after(later)
        found = Spin(
            epoch, f0 - slope / 2 / half, f1 - 2 * curve / half**2, f2 - 6 * jerk / half**3
        )
        period, pdot, pddot = found.periods()
    except ArithmeticError:
        return {}
    if not (period > 0 and math.isfinite(period + pdot + pddot)):
        return {}
    period = fold.period if found.f0 == folded.f0 else period
    period_bary = fold.period_bary and fold.period_bary * (period / fold.period)
    return {"period": period, "pdot": pdot, "pddot": pddot, "period_bary": period_bary}


def _tells_pdot(fold: Candidate, curve: float, variance: float) -> bool:
    """A track gives only the change in the derivative, so an unread one stays unknown.

    A user's own arrays whose track is plainly curved were folded at a steady period.
    """
    is_own = not (fold.from_plot or fold.has_own_cells)
    return fold.pdot is not None or (is_own and curve * curve > 16 * variance)


def _error(variance: float, scale: float) -> float | None:
    error = math.sqrt(variance) * scale if variance > 0 else math.nan
    return error if math.isfinite(error) else None
