"""A fold in a few cells of time and frequency, and the power of their sum along trial tracks."""

from typing import Self

from psrvet.folds.kernels.arrays import *
from psrvet.folds.kernels.pulse import best_snr, matched_weights

Block = cython.typedef(cython.floatcomplex[:, :, ::1])

# Less this much of a straight line, the cubic is independent of the slope. Searches use it so.
LINE_IN_CUBIC = 0.6

_LOUDEST_ROW = cython.declare(cython.double, 2.5)
_PRIOR = cython.declare(cython.double, 0.7)


@cython.ccall
def time_basis(times: Vector) -> np.ndarray:
    """Row x 3: turns of delay for each turn of slope, curve and jerk, at times from -1 to 1."""
    result = np.empty((len(times), 3), np.float32)
    basis: Matrix = result
    for row in range(len(times)):
        time = times[row]
        basis[row, 0], basis[row, 1] = time / 2, time**2 - 1.0 / 3
        basis[row, 2] = time * (time**2 - cython.cast(float, LINE_IN_CUBIC))
    return result


@cython.cclass
class Cells:
    """`values` is time x band x harmonic. `times` and `lags` are as `Axis.places`."""

    values: Block
    times: Vector
    lags: Vector

    def __init__(self, values: Block, times: Vector, lags: Vector) -> None:
        self.values, self.times, self.lags = values, times, lags

    def whiten(self) -> None:
        """Give the sum's harmonics unit noise, with no row loud enough to make a track alone."""
        cells = self._by_row()
        powers = new_matrix(cells.shape[2], len(cells))
        for row in range(len(cells)):
            for band in range(cells.shape[1]):
                for harmonic in range(len(powers)):
                    powers[harmonic, row] += power(cells[row, band, harmonic])
        nlive = max(count_above(powers[0], 0), 1)
        scales = new_matrix(len(cells), len(powers))
        for harmonic in range(len(powers)):
            clipped: float = total(powers[harmonic]) + 1e-60
            for _ in range(2):
                most: float = _LOUDEST_ROW * clipped / nlive
                clipped = 1e-60
                for row in range(len(cells)):
                    clipped += min(powers[harmonic, row], most)
            for row in range(len(cells)):
                scales[row, harmonic] = sqrt(most / max(powers[harmonic, row], most) / clipped)
        for row in range(len(cells)):
            for band in range(cells.shape[1]):
                for harmonic in range(len(powers)):
                    cells[row, band, harmonic] *= scales[row, harmonic]

    def straightened(self, track: list) -> Self:
        values, terms = self.values, new_vector(4)
        terms[0], terms[1], terms[2], terms[3] = track
        basis: Matrix = time_basis(self.times)
        moved: Block = np.empty((len(values), values.shape[1], values.shape[2]), np.complex64)
        in_time, in_band = new_profile(values.shape[2]), new_rows(values.shape[1], values.shape[2])
        for band in range(values.shape[1]):
            advancing(in_band[band], self.lags[band] * terms[3])
        for time in range(len(values)):
            advancing(in_time, dot(basis[time], terms))
            for band in range(values.shape[1]):
                for harmonic in range(len(in_time)):
                    factor = in_time[harmonic] * in_band[band, harmonic]
                    moved[time, band, harmonic] = values[time, band, harmonic] * factor
        cells: Cells = Cells.__new__(Cells)
        cells.values, cells.times, cells.lags = moved, self.times, self.lags
        return cells

    def best_trial(
        self, tracks: Matrix, waves: object, bends: Block, sweeps: Index, step: float, peaks: Index
    ) -> tuple:
        """The likeliest of these tracks or their opposites, with any curve and steps of sweep.

        `waves` (harmonic x each track's cosine, then sine x row) sum rows along the tracks, the
        first of which is straight. Returns the track, its power, and that of the straight one.
        """
        bent = self._bent(bends, sweeps, step * peaks, peaks)
        sums: Block = (waves @ bent.view(np.float32)).view(np.complex64)
        ncurve, powers = bends.shape[2], new_matrix(sums.shape[1], sums.shape[2])
        for harmonic in range(len(sums)):
            for row in range(0, len(powers), 2):
                for trial in range(powers.shape[1]):
                    even, odd = sums[harmonic, row, trial], sums[harmonic, row + 1, trial]
                    cross: cython.float = 2 * (even.imag * odd.real - even.real * odd.imag)
                    powers[row, trial] += power(even) + power(odd) + cross
                    powers[row + 1, trial] += power(even) + power(odd) - cross
        best: float = -1e30
        track, found = [0.0] * 4, 0.0
        for row in range(len(powers)):
            for trial in range(powers.shape[1]):
                if powers[row, trial] > best:
                    slope, jerk = tracks[row // 2, 0], tracks[row // 2, 2]
                    curve, sweep = trial % ncurve - ncurve // 2, trial // ncurve - sweeps
                    # Small errors are likelier, so far noise does not beat a faint pulse nearby.
                    steps: float = (slope**2 + jerk**2) / step**2 + curve**2 + sweep**2
                    if (odds := powers[row, trial] - _PRIOR * log1p(steps)) > best:
                        best, found, sign = odds, powers[row, trial], -1.0 if row % 2 else 1.0
                        track = [sign * slope, curve * step, sign * jerk, sweep * step]
        return track, found, powers[0, powers.shape[1] // 2]

    @cython.cfunc
    def _bent(self, bends: Block, sweeps: Index, step: float, peaks: Index):
        """Harmonic x equal row x (sweep, curve), by the factors `bends`: harmonic x row x curve."""
        values, nband, nrow, ncurve = self.values, len(self.lags), bends.shape[1], bends.shape[2]
        even = new_rows(len(bends) * nband, nrow)
        for time in range(len(values)):
            place = clip((_to_hundredth(self.times[time]) + 1) * nrow / 2 - 0.5, 0, nrow - 1)
            below: Index = cython.cast(Index, place)
            for row in range(below, min(below + 2, nrow)):
                share: cython.float = clip(1.5 - 2 * abs(place - row), 0, 1)
                for harmonic in range(len(bends) if share else 0):
                    for band in range(nband):
                        value = values[time, band, (harmonic + 1) * peaks - 1]
                        even[harmonic * nband + band, row] += value * share
        result = np.empty((len(bends), nrow, (2 * sweeps + 1) * ncurve), np.complex64)
        bent: Block = result
        first, turn, factors = new_profile(nband), new_profile(nband), new_profile(nband)
        for band in range(nband):
            turn[band] = phasor(step * self.lags[band])
            first[band] = phasor(-sweeps * step * self.lags[band])
        for sweep in range(2 * sweeps + 1):
            factors[:] = 1
            sums = new_rows(len(bends), nrow)
            for harmonic in range(len(bends)):
                multiply(factors, factors, first)
                for band in range(nband):
                    for row in range(nrow):
                        sums[harmonic, row] += even[harmonic * nband + band, row] * factors[band]
                for row in range(nrow):
                    value, start = sums[harmonic, row], sweep * ncurve
                    for curve in range(ncurve):
                        bent[harmonic, row, start + curve] = value * bends[harmonic, row, curve]
            multiply(first, first, turn)
        return result

    def snr(self, shapes: Matrix) -> float:
        """Of whitened cells' sum: that of the best of these pulses or, less a penalty, of any."""
        rows = _summed_bands(self._by_row())
        profile = summed(rows, 1)
        excess = most = 0.0
        for harmonic in range(len(profile)):
            apart: float = 0
            for row in range(len(rows)):
                apart += power(rows[row, harmonic])
            # Whitening counted a bright pulse as noise. This gives back its likelihood ratio.
            share: float = min(power(profile[harmonic]) / (len(rows) * max(apart, 1)), 0.999)
            strength: float = -max(len(rows) - 1, 1) * log1p(-share)
            profile[harmonic] *= sqrt(strength / (power(profile[harmonic]) + 1e-20))
            excess += strength - 2
            most = max(most, excess)
        noise = new_vector(len(profile))
        noise[:] = 1
        return max(best_snr(profile, matched_weights(shapes, noise), 64), sqrt(2 * most))

    def drift_strengths(self, least: float) -> list:
        """How clearly each harmonic turns from row to row; 0 below `least` of its steady power."""
        cells, rows = self.values, _summed_bands(self.values)
        mean, nstep = summed(rows, 1.0 / len(rows)), len(rows) - 1
        steps = new_rows(nstep, len(mean))
        for time in range(nstep):
            # A high harmonic at the wrong DM cancels out in the sum over the band.
            for band in range(cells.shape[1]):
                for harmonic in range(len(mean)):
                    before = cells[time, band, harmonic].conjugate()
                    steps[time, harmonic] += before * cells[time + 1, band, harmonic]
            for harmonic in range(len(mean) if cells.shape[1] == 1 else min(2, len(mean))):
                before = (rows[time, harmonic] - mean[harmonic]).conjugate()
                steps[time, harmonic] = before * (rows[time + 1, harmonic] - mean[harmonic])
        strengths = []
        for harmonic in range(len(mean)):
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
            is_drifting = size > least * len(rows) * power(mean[harmonic])
            strengths.append(squares / (chance + 1e-20) if is_drifting else 0.0)
        return strengths

    @cython.cfunc
    def _by_row(self) -> Block:
        """The values, with the bands in the place of time if they are all there is."""
        if len(self.values) > 1:
            return self.values
        return np.asarray(self.values).reshape(len(self.lags), 1, -1)


@cython.cfunc
def _to_hundredth(time: cython.float) -> cython.float:
    """Trials place the rows by these times. A half goes to the even side."""
    hundredths: cython.float = time * 100
    nearest = floor(hundredths + 0.5)
    return (2 * floor(nearest / 2) if nearest - hundredths == 0.5 else nearest) / 100


@cython.cfunc
def _summed_bands(cells: Block) -> Rows:
    rows = new_rows(len(cells), cells.shape[2])
    for time in range(len(cells)):
        for band in range(cells.shape[1]):
            for harmonic in range(cells.shape[2]):
                rows[time, harmonic] += cells[time, band, harmonic]
    return rows
