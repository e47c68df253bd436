"""Folds built bin by bin with numpy alone, as a check on the simulator and the views."""

import numpy as np

from psrvet import Candidate


def gaussian(nbin, duty, phase):
    offsets = (np.arange(nbin) / nbin - np.asarray(phase)[..., None] + 0.5) % 1 - 0.5
    return np.exp(-4 * np.log(2) * (offsets / duty) ** 2)


def plain_cube(snr, *, shape=(32, 32, 64), duty=0.05, phases=0.3, seed=0):
    """Time x frequency x phase: unit noise, and a pulse of this matched-filter S/N if lined up."""
    pulse = gaussian(shape[2], duty, phases)
    norm = np.linalg.norm(pulse - pulse.mean(axis=-1, keepdims=True), axis=-1, keepdims=True)
    noise = np.random.default_rng(seed).standard_normal(shape)
    return noise + pulse * snr / norm / np.sqrt(shape[0] * shape[1])


def fold_of(cube, *, period=0.4, dm=80.0, band=(1200, 1550)):
    freqs = np.linspace(*band, cube.shape[1])
    return Candidate(subints=cube.sum(1), subbands=cube.sum(0), freqs=freqs, period=period, dm=dm)


def plain_fold(snr, *, period=0.4, dm=80.0, band=(1200, 1550), true_dm=None, **cube_options):
    if true_dm is not None:
        freqs = np.linspace(*band, cube_options.get("shape", (32, 32, 64))[1])
        cube_options["phases"] = 0.3 + (true_dm - dm) / 2.41e-4 / freqs**2 / period
    return fold_of(plain_cube(snr, **cube_options), period=period, dm=dm, band=band)
