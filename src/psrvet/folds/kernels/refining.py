"""Refinement's steps, in their order.

Few folds need them all. Noise is searched but not fitted, a clear and straight pulse is fitted but
not searched for, and a cube is cleaned only if a panel shows something in it.
"""

import cython
import numpy as np
from cython.cimports.libc.math import fabs, isfinite

from psrvet.folds.intermittent import retime
from psrvet.folds.tracks import band_axis, delay_per_dm, key_of, time_axis

from .arrays import CURVE, JERK, SLIP, SLOPE, SWEEP, Doubles, Matrix, Vector
from .cubes import Profiles, cut_bursts
from .fit import WORTH_FITTING, Fit, delays, row_snrs
from .matrices import in_groups, scaled
from .memory import reshaped, table, vector
from .spectra import Spectra, merged, spectra_of
from .sums import dot, plus, total
from .tracking import is_clear_and_straight, search_cube, search_panels

# A sub-integration's level over a quiet one's, and a sub-band's over a middling one's, since a
# bandpass is never flat; and a row's power in the first harmonics over the usual.
_LOUD_SUBINT, _LOUD_SUBBAND, _LOUD_BROADLY = 1.25, 1.45, 2.8
# Rows are timed one by one if they pass the last of those, this variance of S/N or this level.
_FLICKER, _LOUD_ROW = 1.4, 1.5
# The error given to a fold with no pulse to fit.
_UNSEEN_TURNS = 0.25
# Chi-squared that chance passes about once in 300, for three terms.
_SIGNIFICANT_CHANGE = 14.0
_VAGUE_SWEEP = 0.2
# A pulse that moves within a row is smeared unevenly, which no fit of the rows can undo.
_SMEARING_ERROR = 0.15


class Refiner:
    """A fold's panels as they stand, their spectra, and the share that was `cut` out of them.

    Its `track` has been taken out of the `cube` or, without one, put in the slips of the axes.
    """

    panels = cython.declare(tuple, visibility="readonly")
    in_time = cython.declare(Spectra, visibility="readonly")
    in_band = cython.declare(Spectra, visibility="readonly")
    cut = cython.declare(cython.double, visibility="readonly")
    fold: object
    cube: Profiles
    time: Matrix
    band: Matrix
    track: Vector

    def __init__(self, fold: object) -> None:
        self.fold, self.track, self.cut = fold, vector(4), 0
        self.cube = None if fold.cube is None else Profiles(fold.cube)
        stored, _, seconds, time_slips, band_slips, _ = fold.cube or (fold.subints, *[None] * 5)
        self.time = _axis((time_axis, len(stored), key_of(seconds)), time_slips)
        self.band = _axis((band_axis, key_of(fold.freqs)), band_slips)
        nchan = 1 if fold.subbands is None else len(fold.subbands)
        if len(fold.subints) == len(stored) and nchan == self.band.shape[1]:
            self._take(fold.subints, fold.subbands)
        else:
            self._sum_cube()  # It was kept at a coarser size.

    @cython.ccall
    def search(self, may_move: bool) -> None:
        """Find the track and, with a cube, clean that and sum it along the track."""
        time, band, cube = self.time, self.band, self.cube
        is_open: bool = may_move and not is_clear_and_straight(self.in_time)
        is_open |= may_move and self.in_band is not None and not is_clear_and_straight(self.in_band)
        if cube is None:
            if is_open:
                self.track = search_panels(self.in_time, self.in_band, time, band)
                time[SLIP, :], band[SLIP, :] = delays(time, self.track), delays(band, self.track)
            return
        if is_dirty := self._looks_dirty():
            cube.weigh()
        if is_open:
            self.track = search_cube(cube, time, band)
        if _any(self.track):
            cube.advance(delays(time, self.track), delays(band, self.track))
            time[SLIP, :], band[SLIP, :] = 0, 0
        if is_dirty:
            cube.spare_the_pulse()
            # Without a DM, no burst can be told to be undispersed.
            sweep: float = (self.fold.dm or 0) * delay_per_dm(self.fold) / self.fold.period
            self.cut = cut_bursts(cube, plus(band[SWEEP], sweep / 2, sweep + self.track[SWEEP]))
            self.cut += 1 - total(in_groups(cube.weights, 1)[0]) / len(cube.values)
        if self.cut or _any(self.track):
            self._sum_cube()

    @cython.ccall
    def weighted_cube(self) -> object:
        values = self.cube.in_bins()
        weighted = np.asarray(scaled(values, reshaped(self.cube.weights, 1, len(values))[0]))
        return weighted.reshape(len(self.cube.weights), -1, self.cube.nbin)

    @cython.ccall
    def fit(self, template_noise: tuple) -> tuple:
        """Take the last small step. Returns the whole track, and its covariance: NaN if unknown."""
        covariance, step = np.zeros((4, 4)), vector(4)
        track, nrow = self.track, len(self.in_time.rows)
        errors: Doubles = covariance
        nterm: int = (nrow >= 3) + (nrow >= 6) + (nrow >= 12)
        has_band: bool = self.in_band is not None and len(self.in_band.rows) >= 3
        for term in range(4):
            is_known: bool = has_band if term == SWEEP else term < min(nterm, JERK)
            errors[term, term] = _UNSEEN_TURNS**2 if is_known else np.nan
        snr = max(self.in_time.rough_snr, 0 if self.in_band is None else self.in_band.rough_snr)
        if _any(track) or snr > WORTH_FITTING - 1:
            time, fit = merged(self.time), Fit(self.in_time, template_noise)
            # For each panel that shows the pulse, the chi-squared of its step.
            in_time = fit.solve(time, SLOPE, nterm, step, errors) if nterm else 0
            in_band: float = 0
            if has_band:
                band_fit = Fit(self.in_band, template_noise)
                in_band = band_fit.solve(merged(self.band), SWEEP, SWEEP + 1, step, errors)
                # A signal in a sliver of the band fits any DM.
                in_band = in_band if errors[SWEEP, SWEEP] < _VAGUE_SWEEP**2 else 0
            is_change: bool = _any(track) or in_time + in_band > _SIGNIFICANT_CHANGE
            is_change = is_change and isfinite(total(step))
            self._judge(step, errors, SLOPE, SWEEP, in_time * is_change)
            self._judge(step, errors, SWEEP, SWEEP + 1, in_band * is_change)
            if nterm > JERK and (fit.flicker > _FLICKER or self._has_loud_row(0.5, _LOUD_ROW)):
                snrs = row_snrs(self.in_time, time[SLIP])
                retime(snrs, self.in_time.nbin, time, track, step, covariance, _SIGNIFICANT_CHANGE)
        steepest: float = fabs(track[SLOPE]) + 4 * fabs(track[CURVE]) + 5 * fabs(track[JERK])
        for term in range(JERK):
            errors[term, term] += (_SMEARING_ERROR * (steepest / self.time.shape[1]) ** 2) ** 2
        if _any(track) or _any(step):
            subbands = self.panels[1]
            if self.in_band is not None:
                subbands = self.in_band.advance(delays(self.band, step))
            self.panels = self.in_time.advance(delays(self.time, step)), subbands
        return [track[term] + step[term] for term in range(4)], covariance.tolist()

    def _judge(self, step: Vector, errors: Doubles, first: int, last: int, chi2: float) -> None:
        """Drop the step in these terms, unless their panel asks for it."""
        # Without a cube a panel keeps the smearing of the other's error, so must speak for itself.
        is_smeared: bool = self.cube is None and _any(self.track)
        if chi2 > _SIGNIFICANT_CHANGE * (is_smeared and not _any(self.track[first:last])):
            return
        # A change that is not made is still an error in the numbers that are kept.
        for term in range(first, last):
            for other in range(first, last):
                errors[term, other] += step[term] * step[other]
        step[first:last] = 0

    def _looks_dirty(self) -> bool:
        """Whether a row of either panel stands out. What shows in neither does no harm."""
        if self.in_band is not None and self.in_band.loudness(0.5) > _LOUD_SUBBAND:
            return True
        return self._has_loud_row(0.75, _LOUD_SUBINT)

    def _has_loud_row(self, quantile: float, most: float) -> bool:
        return self.in_time.loudness(quantile) > most or self.in_time.broadly() > _LOUD_BROADLY

    def _sum_cube(self) -> None:
        subints = np.array(self.cube.panel(self.time.shape[1], 1), np.float64)
        subbands = np.array(self.cube.panel(1, self.band.shape[1]), np.float64)
        self._take(subints, None if self.fold.subbands is None else subbands)

    def _take(self, subints: object, subbands: object) -> None:
        self.panels = subints, subbands
        self.in_time, self.in_band = spectra_of(subints, subbands, True)


def _axis(call: tuple, slips: object) -> Matrix:
    axis = scaled(table(call), vector(SLIP + 1, 1))
    if slips is not None:
        turns: Vector = slips.astype(np.float32)
        axis[SLIP, :] = turns
    return axis


def _any(terms: Vector) -> bool:
    return dot(terms, terms) != 0
