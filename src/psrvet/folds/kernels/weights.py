"""A cube's profiles, judged by their power and Tukey's rule as in clfd (Morello et al. 2019)."""

from psrvet.folds.kernels.arrays import *
from psrvet.folds.kernels.cubes import Source

_TUKEY = 4
# A channel is turned down by as much as its power passes this many times the usual.
_LOUD_CHANNEL = cython.declare(cython.double, 2.5)
_LOUD_ROW_SIGMAS = 8
_NEIGHBOURS = (-4, -2, -1, 1, 2, 4)


def profile_powers(cube: Source) -> np.ndarray:
    """Time x frequency: each profile's power about its mean; 0 if it is zapped."""
    result = np.empty((cube.shape[0], cube.shape[1]), np.float32)
    powers: Matrix = result
    for time in range(cube.shape[0]):
        for channel in range(cube.shape[1]):
            level: cython.float = 0
            squares: cython.float = 0
            for phase in range(cube.shape[2]):
                value: cython.float = cube[time, channel, phase] - cube[time, channel, 0]
                level += value
                squares += value * value
            powers[time, channel] = max(squares - level * level / cube.shape[2], 0)
    # A zapped profile may keep a rounding ripple.
    result[result < 1e-9 * _live_quantiles(result, 0.9)[0]] = 0
    return result


def profile_weights(powers: Matrix) -> np.ndarray:
    """1 for a good profile, less in a loud channel, and 0 for an outlier."""
    nsubint, nchan = powers.shape[0], powers.shape[1]
    result = np.ones((nsubint, nchan), np.float32)
    if nchan < 4:
        return result
    levels, column = new_vector(nchan), new_vector(nsubint)
    for channel in range(nchan):
        for time in range(nsubint):
            column[time] = powers[time, channel]
        levels[channel] = live_quantile(column, 0.5)
    ratios = new_matrix(nsubint, nchan)
    for time in range(nsubint):
        for channel in range(nchan):
            ratios[time, channel] = powers[time, channel] / max(levels[channel], 1e-37)
        # A row that is bright across the band may be a giant pulse.
        brightness: float = max(live_quantile(ratios[time], 0.5), 1)
        for channel in range(nchan):
            ratios[time, channel] /= brightness
    low, high = _live_quantiles(np.asarray(ratios), 0.25, 0.75)
    most: float = max(high + _TUKEY * (high - low), 1.5) if nsubint >= 4 else math.inf
    loudest: float = _LOUD_CHANNEL * live_quantile(levels, 0.6)
    weights: Matrix = result
    for time in range(nsubint):
        for channel in range(nchan):
            if powers[time, channel]:
                is_good = ratios[time, channel] <= most
                weights[time, channel] = min(loudest / levels[channel], 1) if is_good else 0
    return result


def loud_rows(powers: np.ndarray, nbin: Index) -> list:
    """Those with more power across the band than one nearby, beyond chance."""
    nsubint, nchan = powers.shape
    levels = powers.dot(nsubint / (powers.sum(axis=0) + 1e-30)).tolist()
    most = 1 + _LOUD_ROW_SIGMAS * sqrt(2 / (nbin * nchan))
    return [
        row
        for row in range(nsubint if nchan >= 4 and nbin >= 16 else 0)
        if levels[row] > most * min([levels[(row + k) % nsubint] or math.inf for k in _NEIGHBOURS])
    ]


def _live_quantiles(values: np.ndarray, *quantiles: float) -> list:
    """`live_quantile`, for many values."""
    ordered = np.sort(values, axis=None)
    dead = ordered.size - np.count_nonzero(ordered)
    return [
        ordered.item(min(dead + int((ordered.size - dead) * q), ordered.size - 1))
        for q in quantiles
    ]
