"""Passes over a cube of time x frequency x phase."""

from psrvet.folds.kernels.arrays import *

Real = cython.fused_type(cython.float, cython.double)
Cube = cython.typedef(cython.float[:, :, ::1])
Source = cython.typedef(cython.const[cython.float][:, :, ::1])


def add_rolled(
    block: cython.const[Real][:, :, ::1],
    shifts: Doubles,
    first_time: Index,
    first_channel: Index,
    subints: Real[:, ::1],
    subbands: Real[:, ::1],
    cube: Cube,
) -> None:
    """Roll each profile left by its shift, and add it to both panels and to its cell of the cube.

    The cube gets it less its first value, since a baseline would swamp single precision. Blocks
    must come in order, as the first profile of a sub-band or a cell overwrites it.
    """
    nbin = block.shape[2]
    times_a_cell = (len(subints) - 1) // cube.shape[0] + 1
    channels_a_cell = (len(subbands) - 1) // cube.shape[1] + 1
    two_turns: Real[::1] = np.empty(2 * nbin, np.float32 if Real is cython.float else np.float64)
    for time in range(block.shape[0]):
        row = first_time + time
        cells: Matrix = cube[row // times_a_cell]
        for channel in range(block.shape[1]):
            band, shift = first_channel + channel, _wrapped(shifts[time, channel], nbin)
            cell = band // channels_a_cell
            is_first: cython.bint = band == cell * channels_a_cell and row % times_a_cell == 0
            for phase in range(nbin):
                two_turns[phase] = two_turns[nbin + phase] = block[time, channel, phase]
            baseline: Real = two_turns[0]
            for phase in range(nbin):
                value: Real = two_turns[shift + phase]
                subints[row, phase] += value
                subbands[band, phase] = value + (subbands[band, phase] if row else 0)
                level: cython.float = value - baseline
                cells[cell, phase] = level + (0 if is_first else cells[cell, phase])


def intensity(
    counts: cython.float[:, :, :, ::1], gains: cython.float[:, :, :], shifts: cython.double[:, :]
) -> np.ndarray:
    """Time x channel x phase: the polarisations less their means, scaled, rolled and summed."""
    nbin = counts.shape[3]
    result = np.zeros((counts.shape[0], counts.shape[2], nbin), np.float32)
    sums: Cube = result
    for time in range(counts.shape[0]):
        for plane in range(counts.shape[1]):
            for channel in range(counts.shape[2]):
                profile: Vector = counts[time, plane, channel]
                # A whole number of counts, so that a zapped profile becomes exactly zero.
                mean: cython.float = floor(total(profile) / nbin + 0.5)
                gain, shift = gains[time, plane, channel], _wrapped(shifts[time, channel], nbin)
                for lap in range(2):
                    for phase in range((nbin - shift) * lap, nbin - shift * (1 - lap)):
                        count = profile[phase + shift - nbin * lap]
                        sums[time, channel, phase] += (count - mean) * gain
    return result


@cython.cfunc
def _wrapped(bins: float, nbin: Index) -> Index:
    """A shift within one turn, whatever number a file gave."""
    return cython.cast(Index, clip(bins - nbin * floor(bins / nbin), 0, nbin - 1))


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
    result = np.zeros((nsubint, nchan, cube.shape[2]), np.float32)
    sums: Cube = result
    for time in range(cube.shape[0]):
        row = time * nsubint // cube.shape[0]
        for channel in range(cube.shape[1]):
            column, weight = channel * nchan // cube.shape[1], weights[time, channel]
            for phase in range(cube.shape[2]):
                sums[row, column, phase] += weight * cube[time, channel, phase]
    return result
