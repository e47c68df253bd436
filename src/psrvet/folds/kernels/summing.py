"""From a file's profiles to the two panels and a cube to refine."""

import cython
import numpy as np
from cython.cimports.libc.math import floor

from .arrays import Doubles, Matrix, Single, Vector
from .fourier import advanced, harmonics_of, in_turn
from .memory import as_parts, vector, zeros
from .sums import clip, total

Real = cython.fused_type(cython.float, cython.double)


@cython.ccall
def add_rolled(
    profiles: cython.const[Real][:, ::1], shifts: Doubles, first: tuple[int, int], sums: object
) -> None:
    """Roll each profile left by its shift, and add it to both panels of the `Sums` and its cube.

    `shifts` is time x channel, from the `first` of each. The cube gets doubles less their first
    value, since a baseline would swamp single precision. Blocks must come in order, since
    a sub-band or a cell is cleared for its first profile.
    """
    subints: Real[:, ::1] = sums.subints
    subbands: Real[:, ::1] = sums.subbands
    cube: Matrix = sums.stored.reshape(-1, subints.shape[1])
    cell_size: tuple[int, int] = sums.cell_size
    nbin, cells_a_row = subints.shape[1], (len(subbands) - 1) // cell_size[1] + 1
    rolled: Real[::1] = np.empty(nbin, np.float32 if Real is cython.float else np.float64)
    for row in range(len(shifts)):
        time: int = first[0] + row
        for column in range(shifts.shape[1]):
            channel, index = first[1] + column, row * shifts.shape[1] + column
            shift = wrapped(shifts[row, column], nbin)
            for phase in range(nbin - shift):
                rolled[phase] = profiles[index, phase + shift]
            for phase in range(shift):
                rolled[nbin - shift + phase] = profiles[index, phase]
            cell: int = time // cell_size[0] * cells_a_row + channel // cell_size[1]
            if time == 0:
                subbands[channel, :] = 0
            if time % cell_size[0] + channel % cell_size[1] == 0:
                cube[cell, :] = 0
            baseline: Real = profiles[index, 0] if Real is cython.double else 0
            for phase in range(nbin):
                value: Real = rolled[phase]
                subints[time, phase] += value
                subbands[channel, phase] += value
                cube[cell, phase] += cython.cast(Single, value - baseline)


@cython.ccall
def intensity(counts: Matrix, gains: Vector, shifts: cython.double[::1]) -> Matrix:
    """A profile for each shift: the sum of its polarisations times their gains, rolled left."""
    nbin, planes = counts.shape[1], len(counts) // len(shifts)
    profiles = zeros(len(shifts), nbin)
    for plane in range(len(counts)):
        # A whole number of counts, so that a zapped profile becomes exactly zero.
        mean: Single = floor(total(counts[plane]) / nbin + 0.5)
        index = plane // planes
        roll_onto(profiles[index], counts[plane], shifts[index], gains[plane], mean)
    return profiles


@cython.ccall
def dedispersed(counts: Matrix, gains: Vector, turns: cython.double[::1]) -> Matrix:
    """The parts of the harmonics of the `intensity`, each profile earlier by its turns."""
    rows = harmonics_of(intensity(counts, gains, np.zeros(len(turns))), counts.shape[1] // 2)
    fractions = vector(len(turns))
    for index in range(len(turns)):
        fractions[index] = in_turn(turns[index])
    result, top = advanced(rows, fractions), rows.shape[1] - 1
    for index in range(len(turns) if counts.shape[1] % 2 == 0 else 0):
        # The Nyquist term has no phase, so PSRCHIVE leaves it.
        result[index, top] = rows[index, top]
    return as_parts(result)


@cython.ccall
def remove_baselines(rows: Doubles) -> None:
    """Subtract each row's mean. A row that varies only by rounding becomes zeros."""
    for row in range(len(rows)):
        level: float = 0
        ripple: float = 0
        for phase in range(rows.shape[1]):
            level += rows[row, phase]
        mean: float = level / rows.shape[1]
        for phase in range(rows.shape[1]):
            rows[row, phase] -= mean
            ripple += abs(rows[row, phase])
        if ripple <= abs(level) * 1e-13:
            rows[row, :] = 0


@cython.exceptval(check=False)
def wrapped(bins: float, nbin: int) -> int:
    """A shift within one turn, whatever number a file gave."""
    return int(clip(bins - nbin * floor(bins / nbin), 0, nbin - 1))


def roll_onto(sums: Vector, bins: Vector, left: float, gain: Single = 1, mean: Single = 0) -> None:
    """Add a profile less its mean, rolled left by so many bins."""
    shift, nbin = wrapped(left, len(sums)), len(sums)
    for phase in range(nbin - shift):
        sums[phase] += (bins[phase + shift] - mean) * gain
    for phase in range(shift):
        sums[nbin - shift + phase] += (bins[phase] - mean) * gain
