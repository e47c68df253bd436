"""Dedisperse an archive's integer cube by fractions of a bin, as PSRCHIVE does."""

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import FloatArray

# Working in blocks that fit a core's cache is quickest, and keeps memory flat for any file size.
_BLOCK_VALUES = 1 << 15
# Sub-integrations whose shifts differ by less than this many bins share one set of phase factors.
_SAME_SHIFT = 1e-3


def dedisperse(
    counts: NDArray[np.number], gains: FloatArray, turns: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The time-phase and frequency-phase panels, with every baseline removed.

    `counts` is time x polarisation x channel x phase, and its polarisations are summed after
    each profile is multiplied by its `gains`. Each then moves earlier by `turns[time, channel]`.
    """
    nsubint, _, nchan, nbin = counts.shape
    chan_step = min(nchan, max(1, _BLOCK_VALUES // nbin))
    time_step = max(1, _BLOCK_VALUES // (chan_step * nbin))
    steady = np.abs(turns - turns[nsubint // 2]).max() * nbin < _SAME_SHIFT
    subints = np.zeros((nsubint, nbin // 2 + 1), np.complex64)
    subbands = np.empty((nchan, nbin), np.float32)
    for first_chan in range(0, nchan, chan_step):
        chans = slice(first_chan, first_chan + chan_step)
        shared = _phase_factors(turns[nsubint // 2, chans], nbin) if steady else None
        band = None
        for first_time in range(0, nsubint, time_step):
            times = slice(first_time, first_time + time_step)
            spectra = _spectra(counts[times, :, chans], gains[times, :, chans])
            spectra *= _phase_factors(turns[times, chans], nbin) if shared is None else shared
            subints[times] += spectra.sum(axis=1)
            part = spectra[0] if len(spectra) == 1 else spectra.sum(axis=0)
            band = part if band is None else np.add(band, part, out=band)
        assert band is not None
        subbands[chans] = _profiles(band, nbin)
    return _profiles(subints, nbin), subbands


def _spectra(counts: NDArray[np.number], gains: FloatArray) -> NDArray[np.complex64]:
    intensity = _scaled(counts[:, 0], gains[:, 0])
    for plane in range(1, counts.shape[1]):
        intensity += _scaled(counts[:, plane], gains[:, plane])
    # With its default norm, NumPy would convert to double precision and back.
    spectra = np.fft.rfft(intensity, norm="ortho")
    spectra[..., 0] = 0
    return spectra


def _scaled(counts: NDArray[np.number], gains: FloatArray) -> FloatArray:
    values = counts.astype(np.float32)
    nbin = values.shape[-1]
    if nbin & (nbin - 1):
        # Only for a power of two is the transform of a constant, a zapped profile, exactly zero.
        values -= values[..., :1].copy()
    values *= gains[..., None]
    return values


def _profiles(spectra: NDArray[np.complex64], nbin: int) -> FloatArray:
    return np.fft.irfft(spectra, nbin, norm="ortho")


def _phase_factors(turns: FloatArray, nbin: int) -> NDArray[np.complex64]:
    radians = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    angles = radians[..., None] * np.arange(nbin // 2 + 1, dtype=np.float32)
    if nbin % 2 == 0:
        angles[..., -1] = 0  # PSRCHIVE leaves the Nyquist term alone.
    factors = np.empty(angles.shape, np.complex64)
    factors.real, factors.imag = np.cos(angles), np.sin(angles)
    return factors
