"""Build a time x frequency x phase cube that sums to two given panels."""

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.align import remove_baselines


def cube_from_panels(subints: FloatArray, subbands: FloatArray | None) -> FloatArray:
    """The smallest aligned cube with these sums, baselines removed and zapped rows left empty.

    Both panels of one cube have the same profile. Where these two do not, as when their rows were
    stretched, the sub-integrations are kept and the sub-bands are scaled and nudged to agree.
    """
    times = np.array(subints, np.float64)
    remove_baselines(times)
    if subbands is None:
        return times[:, None, :]
    bands = np.array(subbands, np.float64)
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
    bands -= bands.sum(axis=0) / live_bands.sum()
    cube = times[:, None] / live_bands.sum() + bands / max(live_times.sum(), 1)
    return cube * np.outer(live_times, live_bands)[:, :, None]
