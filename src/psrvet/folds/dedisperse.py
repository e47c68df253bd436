"""Dedisperse an archive's integer cube by fractions of a bin, as PSRCHIVE does."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import FloatArray
from psrvet.folds.align import Sums, blocks
from psrvet.folds.kernels.fourier import profiles_of
from psrvet.folds.kernels.summing import add_rolled, dedispersed, intensity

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
    if nbin >= _FINE_BINS and nchan >= 4 * _TERMS and nbin % 2 == 0:
        sums = Sums((nsubint, nchan, nbin), np.float32, keep_cube)
        for time in range(nsubint):
            _add_finely_binned(sums, time, counts[time], gains[time], turns[time] % 1 * nbin)
        return sums
    # The cube stays as harmonics, since refinement seldom needs its bins.
    sums = Sums((nsubint, nchan, nbin // 2 * 2), np.float32, keep_cube, nbin)
    for times in blocks(nsubint, nchan * nbin):
        for chans in blocks(nchan, nbin):
            profiles = _in_order(counts[times, :, chans], gains[times, :, chans])
            late = turns[times, chans]
            parts = dedispersed(*profiles, late.ravel())
            add_rolled(parts, np.zeros(late.shape), (times.start, chans.start), sums)
    sums.subints = np.array(profiles_of(sums.subints, nbin))
    sums.subbands = np.array(profiles_of(sums.subbands, nbin))
    return sums


def _in_order(counts: NDArray[np.number], gains: FloatArray) -> tuple[FloatArray, FloatArray]:
    """With each profile's polarisations together, in single precision."""
    values = counts.swapaxes(-2, -3).astype(np.float32, order="C")
    return values.reshape(-1, counts.shape[-1]), gains.swapaxes(-1, -2).ravel()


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
    weights = np.empty((_TERMS + 1, nchan), np.float32)
    weights[0], weights[1:] = 1, shifts - whole
    np.cumprod(weights, axis=0, out=weights)
    # The last weight undoes the roll's effect on the Nyquist term.
    weights[-1] = 1 - 2 * (whole % 2)
    moments = np.zeros((_TERMS + 1, nbin), np.float32)
    for chans in blocks(nchan, nbin):
        rolled = intensity(*_in_order(counts[:, chans], gains[:, chans]), whole[chans])
        moments += weights[:, chans] @ rolled
        add_rolled(rolled, np.zeros((1, len(rolled))), (time, chans.start), sums)
    spectra = np.fft.rfft(moments, norm="ortho")
    spectrum = (spectra[:-1] * _series(nbin)).sum(axis=0)
    spectrum[0], spectrum[-1] = 0, spectra[-1, -1]
    sums.subints[time] = np.fft.irfft(spectrum, norm="ortho")


@lru_cache(maxsize=4)
def _series(nbin: int) -> np.ndarray:
    """Order n x harmonic: (i w)^n / n!"""
    orders, radians = np.arange(_TERMS)[:, None], 2 * np.pi / nbin * np.arange(nbin // 2 + 1)
    return ((1j * radians) ** orders / np.maximum(orders, 1).cumprod(axis=0)).astype(np.complex64)
