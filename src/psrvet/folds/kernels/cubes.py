"""Passes over a cube of time x frequency x phase."""

from psrvet.folds.kernels.arrays import *

Real = cython.fused_type(cython.float, cython.double)
Cube = cython.typedef(cython.float[:, :, ::1])
Source = cython.typedef(cython.const[cython.float][:, :, ::1])


def add_rolled(
    block: cython.const[Real][:, :, ::1],
    shifts: Index[:, ::1],
    first_time: Index,
    first_channel: Index,
    subints: Real[:, ::1],
    subbands: Real[:, ::1],
    cube: Cube,
) -> None:
    """Roll each profile left by its shift, and add it to both panels and to its cell of the cube.

    The cube gets it less its first value, since a baseline would swamp single precision.
    """
    nbin = block.shape[2]
    times_a_cell = (len(subints) - 1) // cube.shape[0] + 1
    channels_a_cell = (len(subbands) - 1) // cube.shape[1] + 1
    for time in range(block.shape[0]):
        subint = subints[first_time + time]
        for channel in range(block.shape[1]):
            shift = shifts[time, channel]
            if not 0 <= shift < nbin:
                raise ValueError("a shift must be less than a turn")
            band = first_channel + channel
            row, column = (first_time + time) // times_a_cell, band // channels_a_cell
            baseline: Real = block[time, channel, 0]
            for lap in range(2):
                start, stop = (nbin - shift) * lap, nbin - shift * (1 - lap)
                for phase in range(start, stop):
                    value: Real = block[time, channel, phase + shift - nbin * lap]
                    subint[phase] += value
                    subbands[band, phase] += value
                    cube[row, column, phase] += cython.cast(cython.float, value - baseline)


def remove_baselines(rows: Real[:, ::1]) -> None:
    """Subtract each row's mean. A row that varies only by rounding becomes zeros."""
    nbin = rows.shape[1]
    for row in range(len(rows)):
        level: Real = 0
        ripple: Real = 0
        for phase in range(nbin):
            level += rows[row, phase]
        mean: Real = level / nbin
        for phase in range(nbin):
            rows[row, phase] -= mean
            ripple += abs(rows[row, phase])
        if ripple <= abs(level) * 1e-13:
            rows[row, :] = 0


def scrunched(cube: Source, weights: Matrix, nsubint: Index, nchan: Index) -> np.ndarray:
    """The weighted profiles, summed into this many sub-integrations and channels."""
    sums: Cube = np.zeros((nsubint, nchan, cube.shape[2]), np.float32)
    for time in range(cube.shape[0]):
        for channel in range(cube.shape[1]):
            row, column = time * nsubint // cube.shape[0], channel * nchan // cube.shape[1]
            weight = weights[time, channel]
            for phase in range(cube.shape[2]):
                sums[row, column, phase] += weight * cube[time, channel, phase]
    return np.asarray(sums)


def profile_powers(cube: Source) -> np.ndarray:
    """Time x frequency: each profile's power about its mean; exactly 0 if it is zapped."""
    powers: Matrix = np.empty((cube.shape[0], cube.shape[1]), np.float32)
    for time in range(cube.shape[0]):
        for channel in range(cube.shape[1]):
            level: cython.float = 0
            squares: cython.float = 0
            for phase in range(cube.shape[2]):
                value: cython.float = cube[time, channel, phase] - cube[time, channel, 0]
                level += value
                squares += value * value
            powers[time, channel] = max(squares - level * level / cube.shape[2], 0)
    return np.asarray(powers)
