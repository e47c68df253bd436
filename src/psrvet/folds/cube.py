"""Build a time x frequency x phase cube that sums to two given panels."""

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import SIGMA_PER_MAD
from psrvet.folds.kernels.summing import remove_baselines


def cube_from_panels(subints: FloatArray, subbands: FloatArray | None) -> FloatArray:
    """A likely aligned cube with these sums, baselines removed and zapped rows left empty.

    Both panels of one cube have the same profile. Where these two do not, as when their rows were
    stretched, the sub-integrations are kept and the sub-bands are scaled and nudged to agree.
    """
    times = np.array(subints, np.float64, order="C")
    remove_baselines(times)
    if subbands is None:
        return times[:, None, :]
    bands = np.array(subbands, np.float64, order="C")
    remove_baselines(bands)
    live_times, live_bands = times.any(axis=1), bands.any(axis=1)
    if not live_bands.any():
        live_bands = ~live_bands
    nbin = times.shape[1]
    if bands.shape[1] != nbin:
        bands = np.fft.irfft(np.fft.rfft(bands), nbin)

    band_profile = bands.sum(axis=0)
    if band_profile.any():
        bands *= np.linalg.norm(times.sum(axis=0)) / np.linalg.norm(band_profile)
    bands += np.outer(live_bands / live_bands.sum(), times.sum(axis=0) - bands.sum(axis=0))
    if not live_times.any():
        return np.zeros((len(times), len(bands), nbin))
    # Refinement cuts profiles out. So each needs noise of its own, and what is loud in one panel
    # must stay in the loud rows of the other, or cutting RFI would leave its shadow behind.
    sigma = min(
        _noise(times[live_times]) / live_bands.sum() ** 0.5,
        _noise(bands[live_bands]) / live_times.sum() ** 0.5,
    )
    cube = np.random.default_rng(0).standard_normal((len(times), len(bands), nbin))
    cube -= cube.mean(axis=2, keepdims=True)
    cube *= sigma * np.outer(live_times, live_bands)[:, :, None]
    cube += (times - cube.sum(axis=1))[:, None] * _shares(bands, live_bands)[:, None]
    cube += (bands - cube.sum(axis=0)) * _shares(times, live_times)[:, None, None]
    return cube


def _noise(rows: FloatArray) -> float:
    return SIGMA_PER_MAD * float(np.median(np.abs(rows - np.median(rows, axis=0))))


def _shares(rows: FloatArray, live: np.ndarray | np.bool) -> FloatArray:
    powers = live * np.square(rows / (np.abs(rows).max() or 1)).sum(axis=1) + live * 1e-12
    return powers / powers.sum()
