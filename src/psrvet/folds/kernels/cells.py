"""A fold in a few cells of time and frequency, and the power of their sum along trial tracks."""

import cython
from cython.cimports.libc.math import log1p, sqrt

from psrvet.folds.tracks import bends_of, tracks_of, waves_of

from .arrays import CURVE, JERK, SLOPE, SWEEP, Matrix, Rows, Single, Vector
from .fourier import about_mean, in_turn, moved, phasor, power, powers_of, summed
from .matrices import in_groups, product, transposed, weighted_sum
from .memory import as_parts, as_rows, reshaped, table, vector, zeros
from .pulse import best_snr, matched_weights
from .sums import add_to, clip, count_above, total

_LOUDEST_ROW = 2.5
_PRIOR = 0.7


class Cells:
    """`values` has a row for each, by time and then band. The others are their axes."""

    values: Rows
    time: Matrix
    band: Matrix
    ntime: int
    nband: int

    def whiten(self) -> None:
        """Give the sum's harmonics unit noise, with no row loud enough to make a track alone."""
        cells, nrow = self.values, self.ntime if self.ntime > 1 else self.nband
        powers = transposed(in_groups(powers_of(cells), nrow))
        nlive = max(count_above(powers[0], 0), 1)
        for harmonic in range(len(powers)):
            clipped: float = total(powers[harmonic]) + 1e-60
            for _ in range(2):
                most: float = _LOUDEST_ROW * clipped / nlive
                clipped = 1e-60
                for row in range(nrow):
                    clipped += min(powers[harmonic, row], most)
            for row in range(nrow):
                powers[harmonic, row] = sqrt(most / max(powers[harmonic, row], most) / clipped)
        scales, white = transposed(powers), as_rows(zeros(len(cells), 2 * len(powers)))
        for cell in range(len(cells)):
            row = cell * nrow // len(cells)
            for harmonic in range(len(powers)):
                white[cell, harmonic] = cells[cell, harmonic] * scales[row, harmonic]
        self.values = white

    def add_best_trial(self, track: Vector, grid: object) -> tuple[float, float]:
        """Add the likeliest trial to the track. Returns its power, and that of the straight one."""
        tracks, step = table((tracks_of, grid, self.ntime)), cython.cast(float, grid.step)
        sweeps: int = grid.sweeps if self.nband >= 3 else 0
        powers, best, found = self._trial_powers(grid, sweeps), -1e30, 0.0
        terms, ncurve = vector(4), powers.shape[1] // (2 * sweeps + 1)
        for row in range(len(powers)):
            for trial in range(powers.shape[1]):
                if powers[row, trial] > best:
                    slope, jerk = tracks[row // 2, SLOPE], tracks[row // 2, JERK]
                    curve, sweep = trial % ncurve - ncurve // 2, trial // ncurve - sweeps
                    # Small errors are likelier, so far noise does not beat a faint pulse nearby.
                    steps: float = (slope**2 + jerk**2) / step**2 + curve**2 + sweep**2
                    if (odds := powers[row, trial] - _PRIOR * log1p(steps)) > best:
                        best, found, sign = odds, powers[row, trial], -1.0 if row % 2 else 1.0
                        terms[SLOPE], terms[CURVE] = sign * slope, curve * step
                        terms[JERK], terms[SWEEP] = sign * jerk, sweep * step
        add_to(track, terms)
        return found, powers[0, powers.shape[1] // 2]

    def _trial_powers(self, grid: object, sweeps: int) -> Matrix:
        """(Each track, then its opposite) x (sweep, curve)."""
        waves = table((waves_of, grid, self.ntime))
        bends = as_rows(table((bends_of, grid, self.ntime)))
        swept, nrow, ncurve = self._swept(grid, sweeps), 2 * waves.shape[1], bends.shape[1]
        ntrack: int = len(waves) * nrow // (2 * len(bends))
        powers = zeros(2 * ntrack, (2 * sweeps + 1) * ncurve)
        parts = zeros(nrow, 2 * powers.shape[1])
        bent = as_rows(parts)
        for harmonic in range(len(swept) // (2 * sweeps + 1)):
            for sweep in range(2 * sweeps + 1):
                for row in range(nrow):
                    value, start = swept[harmonic * (2 * sweeps + 1) + sweep, row], sweep * ncurve
                    for curve in range(ncurve):
                        bent[row, start + curve] = value * bends[harmonic * nrow + row, curve]
            weights: Matrix = waves[2 * harmonic * ntrack : 2 * (harmonic + 1) * ntrack]
            even = as_rows(product(weights[:ntrack], parts[: nrow // 2]))
            odd = as_rows(product(weights[ntrack:], parts[nrow // 2 :]))
            for row in range(ntrack):
                for trial in range(powers.shape[1]):
                    a, b = even[row, trial], odd[row, trial]
                    cross: Single = a.imag * b.real - a.real * b.imag
                    powers[2 * row, trial] += power(a) + power(b) + (cross + cross)
                    powers[2 * row + 1, trial] += power(a) + power(b) - (cross + cross)
        return powers

    def _swept(self, grid: object, sweeps: int) -> Rows:
        """(Harmonic, sweep) x the `_paired` rows, each summed over the band along that sweep."""
        paired, size = self._paired(min(grid.rows, self.ntime)), self.values.shape[1]
        peaks: int = grid.peaks
        step: float = grid.step * peaks
        count: int = min(grid.harmonics, size // peaks)
        swept = as_rows(zeros(count * (2 * sweeps + 1), 2 * len(paired)))
        cell = as_rows(zeros(1, 2 * len(paired)))[0]
        for harmonic in range(count):
            for band in range(self.nband):
                for row in range(len(cell)):
                    cell[row] = paired[row, band * size + (harmonic + 1) * peaks - 1]
                turns: float = (harmonic + 1) * step * self.band[SWEEP, band]
                factor, to_next = phasor(in_turn(-sweeps * turns)), phasor(in_turn(turns))
                for sweep in range(harmonic * (2 * sweeps + 1), (harmonic + 1) * (2 * sweeps + 1)):
                    for row in range(len(cell)):
                        swept[sweep, row] += cell[row] * factor
                    factor *= to_next
        return swept

    def _paired(self, nrow: int) -> Rows:
        """So many equal rows x (band, harmonic), as the sums of those that mirror each other in
        time and then their differences. A curve moves both of a pair one way, and a slope apart."""
        values = reshaped(as_parts(self.values), self.ntime, 2 * self.nband * self.values.shape[1])
        npair = (nrow + 1) // 2
        paired = zeros(2 * npair, values.shape[1])
        for time in range(self.ntime):
            place = clip((self.time[SLOPE, time] + 0.5) * nrow - 0.5, 0, nrow - 1)
            for row in range(int(place), min(int(place) + 2, nrow)):
                share, pair = clip(1.5 - 2 * abs(place - row), 0, 1), min(row, nrow - 1 - row)
                add_to(paired[pair], values[time], share)
                add_to(paired[npair + pair], values[time], share if pair == row else -share)
        return as_rows(paired)

    def snr(self, shapes: Matrix) -> float:
        """Of whitened cells' sum: that of the best of these pulses or, less a penalty, of any."""
        nrow = self.ntime if self.ntime > 1 else self.nband
        rows = as_rows(in_groups(as_parts(self.values), nrow))
        profile, apart = summed(rows, 1), in_groups(powers_of(rows), 1)[0]
        excess = most = 0.0
        for harmonic in range(len(apart)):
            # Whitening counted a bright pulse as noise. This gives back its likelihood ratio.
            share: float = power(profile[0, harmonic]) / (nrow * max(apart[harmonic], 1))
            strength: float = -max(nrow - 1, 1) * log1p(-min(share, 0.999))
            profile[0, harmonic] *= sqrt(strength / (power(profile[0, harmonic]) + 1e-20))
            excess += strength - 2
            most = max(most, excess)
        filters = matched_weights(shapes, vector(len(apart), 1))
        return max(best_snr(profile, filters, 128), sqrt(2 * most))

    def drift_strengths(self, least: float) -> Vector:
        """How clearly each harmonic turns from row to row; 0 below `least` of its steady power."""
        cells, nband, nstep = self.values, self.nband, self.ntime - 1
        rows = as_rows(in_groups(as_parts(cells), self.ntime))
        rest, steady = about_mean(rows), powers_of(summed(rows, sqrt(len(rows))))[0]
        steps, strengths = as_rows(zeros(nstep, 2 * len(steady))), vector(len(steady))
        for time in range(nstep):
            # A high harmonic at the wrong DM cancels out in the sum over the band.
            for cell in range(time * nband, (time + 1) * nband):
                for harmonic in range(len(steady)):
                    before = cells[cell, harmonic].conjugate()
                    steps[time, harmonic] += before * cells[cell + nband, harmonic]
            for harmonic in range(len(steady) if nband == 1 else min(2, len(steady))):
                steps[time, harmonic] = rest[time, harmonic].conjugate() * rest[time + 1, harmonic]
        for harmonic in range(len(steady)):
            size = squares = chance = 0.0
            # The track may run one way and then the other, so each quarter has its own direction.
            for quarter in range(4):
                drift: cython.floatcomplex = 0
                for time in range((quarter * nstep + 3) // 4, ((quarter + 1) * nstep + 3) // 4):
                    drift += steps[time, harmonic]
                    chance += power(steps[time, harmonic]) / 4
                size += sqrt(power(drift))
                squares += power(drift)
            # A pulse that stands still and varies in brightness is alike from row to row too.
            strengths[harmonic] = squares / (chance + 1e-20) * (size > least * steady[harmonic])
        return strengths


def cells_of(values: Rows, time: Matrix, band: Matrix) -> Cells:
    cells: Cells = Cells()
    cells.values, cells.time, cells.band = values, time, band
    cells.ntime, cells.nband = time.shape[1], band.shape[1]
    return cells


def straightened(cells: Cells, track: Vector) -> Cells:
    values = moved(cells.values, weighted_sum(track, cells.time), weighted_sum(track, cells.band))
    return cells_of(values, cells.time, cells.band)
