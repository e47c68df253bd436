"""Gaussian matched filters, and the bins in which a pulse is pictured."""

from functools import lru_cache

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import profiles_by_fft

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
    return profiles_by_fft(weighted.astype(np.complex64).view(np.float32), trial_phases(nbin))


def close_up(nbin: int, harmonics: int, trial: int, bins: int, widths: int) -> FloatArray:
    """A `phase_basis` over this many of a trial width, or the turn."""
    return phase_basis(harmonics, bins, min(widths * resolved_duties(nbin).item(trial), 1))


def phase_basis(harmonics: int, bins: int, span: float) -> FloatArray:
    """From interleaved real and imaginary parts to bins of unit noise, with flux conserved."""
    orders = np.arange(1, harmonics + 1)[:, None]
    step = span / bins
    window = np.sinc(orders * step)
    angles = 2 * np.pi * orders * step * (np.arange(bins) - bins // 2)
    basis = np.stack([np.cos(angles), -np.sin(angles)], axis=1) * window[:, None]
    return basis.reshape(-1, bins) * np.sqrt(2 / np.square(window).sum())
