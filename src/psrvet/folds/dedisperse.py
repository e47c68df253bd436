"""Dedisperse an archive's integer cube by fractions of a bin, as PSRCHIVE does."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import FloatArray
from psrvet.folds.align import BLOCK_VALUES, Sums, roll_left
from psrvet.folds.kernels.cubes import remove_baselines
from psrvet.folds.tracks import advanced

# With this many bins, a sub-band that is out by half of one is as good as aligned.
_FINE_BINS = 512
_TERMS = 7


def dedisperse(
    counts: NDArray[np.number], gains: FloatArray, turns: FloatArray, *, keep_cube: bool = False
) -> Sums:
    """The panels, with every baseline removed.

    `counts` is time x polarisation x channel x phase, and its polarisations are summed after
    each profile is multiplied by its `gains`. Each then moves earlier by `turns[time, channel]`.
    """
    nsubint, _, nchan, nbin = counts.shape
    sums = Sums((nsubint, nchan, nbin), np.float32, keep_cube=keep_cube)
    if nbin >= _FINE_BINS and nchan >= 4 * _TERMS and nbin % 2 == 0:
        for time in range(nsubint):
            _add_finely_binned(sums, time, counts[time], gains[time], turns[time] % 1 * nbin)
        return sums
    for times in _blocks(nsubint, nchan * nbin):
        for chans in _blocks(nchan, nbin):
            intensity = _intensity(counts[times, :, chans], gains[times, :, chans])
            moved = advanced(intensity, turns[times, chans], keep_nyquist=True)
            sums.add(moved, times.start, chans.start)
    return sums


def _add_finely_binned(
    sums: Sums, time: int, counts: NDArray[np.number], gains: FloatArray, shifts: FloatArray
) -> None:
    """One sub-integration, several times quicker for transforming no single profile.

    Each is rolled by whole bins, which is all that the sub-bands get. For the sub-integration, the
    remaining fraction f enters as the series exp(i w f) = sum of f^n (i w)^n / n!, so only the sums
    over channels, weighted by each power of f, go through the Fourier transform.
    """
    _, nchan, nbin = counts.shape
    whole = np.rint(shifts)
    weights = np.vander(shifts - whole, _TERMS + 1, increasing=True).T.astype(np.float32)
    # The last weight undoes the roll's effect on the Nyquist term.
    weights[-1] = 1 - 2 * (whole % 2)
    moments = np.zeros((_TERMS + 1, nbin), np.float32)
    for chans in _blocks(nchan, nbin // 2):
        rolled = roll_left(_intensity(counts[:, chans], gains[:, chans]), whole[chans])
        moments += weights[:, chans] @ rolled
        sums.add(rolled[None], time, chans.start)
    spectra = np.fft.rfft(moments)
    radians = 2 * np.pi / nbin * np.arange(nbin // 2 + 1)
    spectrum = np.zeros_like(spectra[0])
    for order in range(_TERMS, 0, -1):
        spectrum = spectra[order - 1] + spectrum * (1j / order) * radians
    spectrum[0], spectrum[-1] = 0, spectra[-1, -1]
    sums.subints[time] = np.fft.irfft(spectrum)


def _blocks(count: int, values_each: int) -> Iterator[slice]:
    step = max(1, BLOCK_VALUES // values_each)
    return (slice(start, start + step) for start in range(0, count, step))


def _intensity(counts: NDArray[np.number], gains: FloatArray) -> FloatArray:
    """From ... x polarisation x channel x phase to ... x channel x phase."""
    values = counts.astype(np.float32, order="C")
    # Without its baseline, a zapped profile is exactly zero and swamps no fainter one.
    remove_baselines(values.reshape(-1, values.shape[-1]))
    values *= gains[..., None]
    return values[..., 0, :, :] if values.shape[-3] == 1 else values.sum(axis=-3)
