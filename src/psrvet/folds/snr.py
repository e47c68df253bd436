"""Gaussian matched filters."""

from functools import lru_cache

import numpy as np

from psrvet.candidate import FloatArray

FWHM_PER_SIGMA = 2.3548
TRIAL_DUTIES = 0.45 * 0.6 ** np.arange(10)

_MIN_TRIAL_PHASES = 96


def gaussian_harmonics(duty: float | FloatArray, harmonics: FloatArray) -> FloatArray:
    """Harmonics of a Gaussian pulse of unit area and this FWHM in turns."""
    return np.exp(-np.minimum(2 * np.square(np.pi / FWHM_PER_SIGMA * duty * harmonics), 30))


@lru_cache(maxsize=64)
def resolved_duties(nbin: int) -> FloatArray:
    """The trial widths, none much narrower than a bin."""
    return np.maximum(TRIAL_DUTIES, 0.6 / nbin).astype(np.float32)


@lru_cache(maxsize=64)
def templates(nbin: int, harmonics: int) -> FloatArray:
    """Trial width x harmonic."""
    numbers = np.arange(1, harmonics + 1, dtype=np.float32)
    return gaussian_harmonics(resolved_duties(nbin)[:, None], numbers)


def trial_phases(nbin: int) -> int:
    """The size of a grid that holds every bin, so that rolls do not matter."""
    return nbin * -(-_MIN_TRIAL_PHASES // nbin)


def snr_by_phase(weighted: np.ndarray, nbin: int) -> FloatArray:
    """Slide a filter round the turn."""
    phases, harmonics = trial_phases(nbin), weighted.shape[-1]
    padded = np.zeros((*weighted.shape[:-1], phases // 2 + 1), np.complex64)
    padded[..., 1 : harmonics + 1] = weighted * np.float32(phases**0.5 / 2)
    return np.fft.irfft(padded, phases, norm="ortho")
