"""An honest S/N: the best Gaussian matched filter, each harmonic whitened by its own scatter.

Noise taken from bin-to-bin differences is too low wherever bins share samples or the baseline
wanders. The scatter of a harmonic between rows includes both.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import Spectra

FWHM_PER_SIGMA = 2.3548
TRIAL_DUTIES = 0.45 * 0.6 ** np.arange(10)

_MIN_TRIAL_PHASES = 96


@dataclass(frozen=True)
class Peak:
    """The strongest pulse of each fold."""

    snr: FloatArray
    phase: FloatArray
    """Turns."""
    trial: np.ndarray
    """Index of its width in TRIAL_DUTIES."""
    snr_by_duty: FloatArray
    """Fold x trial width."""


def gaussian_harmonics(duty: float | FloatArray, harmonics: FloatArray) -> FloatArray:
    """Harmonics of a Gaussian pulse of unit area and this FWHM in turns."""
    return np.exp(-np.minimum(2 * np.square(np.pi / FWHM_PER_SIGMA * duty * harmonics), 30))


def resolved_duties(nbin: int) -> FloatArray:
    """The trial widths, none much narrower than a bin."""
    return np.maximum(TRIAL_DUTIES, 0.6 / nbin).astype(np.float32)


@lru_cache(maxsize=64)
def templates(nbin: int, harmonics: int) -> FloatArray:
    """Trial width x harmonic."""
    numbers = np.arange(1, harmonics + 1, dtype=np.float32)
    return gaussian_harmonics(resolved_duties(nbin)[:, None], numbers)


def matched_weights(shapes: FloatArray, noise: FloatArray) -> FloatArray:
    """Weights w for which Re(sum(w * harmonics)) is the S/N of a pulse at phase 0."""
    # Whatever makes a harmonic quieter than most has weakened the pulse there too.
    whitened = shapes / np.maximum(noise, 1)
    return whitened * np.sqrt(2 / np.square(whitened).sum(axis=-1, keepdims=True)) / noise


def snr_by_phase(weighted: np.ndarray, nbin: int) -> FloatArray:
    """Slide a filter round the turn, on a grid that holds every bin so that rolls do not matter."""
    phases = nbin * -(-_MIN_TRIAL_PHASES // nbin)
    padded = np.zeros((*weighted.shape[:-1], phases // 2 + 1), np.complex64)
    padded[..., 1 : weighted.shape[-1] + 1] = weighted * np.float32(phases**0.5 / 2)
    return np.fft.irfft(padded, phases, norm="ortho")


def find_peak(spectra: Spectra) -> Peak:
    shapes = templates(spectra.nbin, spectra.profile.shape[-1])
    weights = matched_weights(shapes, spectra.noise[:, None])
    plane = snr_by_phase(weights * spectra.profile[:, None], spectra.nbin)
    by_duty = plane.max(axis=-1)
    trial = by_duty.argmax(axis=-1)
    folds = np.arange(len(trial))
    phase = (plane[folds, trial].argmax(axis=-1) / plane.shape[-1]).astype(np.float32)
    return Peak(by_duty[folds, trial], phase, trial, by_duty)
