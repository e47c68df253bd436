"""Instruments, and the periods and DMs that their searches fold."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from psrvet.candidate import FloatArray
from psrvet.simulate.draws import chance, log_normal, log_uniform, pick

# No known pulsar has a lower DM.
NEAREST_DM = 2.3
# Where it takes more DM than this to move a pulse by its width, DM 0 may be a nearby pulsar's.
UNMEASURABLE_DM = 6.0
HIGHEST_DM = 3000

_LARGEST_CUBE = 1 << 16
_BINS = {8: 1, 12: 1, 16: 2, 24: 3, 32: 5, 50: 6, 64: 32, 100: 7, 128: 20, 200: 2, 256: 3,
         512: 0.7, 1024: 0.5}  # fmt: skip
_SUBINTS = {1: 2, 2: 1, 4: 2, 8: 3, 12: 2, 16: 6, 20: 6, 32: 20, 40: 10, 50: 10, 64: 26, 128: 5,
            256: 0.5, 512: 0.2}  # fmt: skip
_SUBBANDS = {1: 11, 4: 1.5, 8: 3, 16: 22, 32: 28, 48: 4, 64: 22, 128: 5, 256: 2, 512: 0.3}


@dataclass(frozen=True)
class Telescope:
    """A band, and the shape of the folds made of it. One sub-band means a folded time series."""

    low_mhz: float = 1200.0
    high_mhz: float = 1550.0
    nbin: int = 64
    nsubint: int = 32
    nsubband: int = 32
    tobs: float = 600.0
    stretched: bool = False
    """Each row is stretched to 0..255, as in PHCX files."""
    has_cube: bool = False
    """Folds keep their time x frequency x phase cube, as .pfd files and archives do."""

    @property
    def freqs(self) -> FloatArray:
        step = (self.high_mhz - self.low_mhz) / self.nsubband
        return self.low_mhz + step * (np.arange(self.nsubband) + 0.5)


def random_telescope(rng: Generator, cubes: float) -> Telescope:
    """100 MHz to 4 GHz, 8 to 1,024 bins, 1 to 512 rows; of the small, `cubes` keep a cube."""
    low = log_uniform(rng, 500, 1500) if chance(rng, 0.45) else log_uniform(rng, 100, 3600)
    nbin, nsubint, nsubband = pick(rng, _BINS), pick(rng, _SUBINTS), pick(rng, _SUBBANDS)
    return Telescope(
        low_mhz=low,
        high_mhz=min(low * (1 + log_uniform(rng, 0.07, 1.1)), 4000),
        nbin=nbin,
        nsubint=nsubint,
        nsubband=nsubband,
        tobs=log_uniform(rng, 100, 7200),
        stretched=chance(rng, 0.2),
        has_cube=chance(rng, cubes) and nbin * nsubint * nsubband <= _LARGEST_CUBE,
    )


def random_period(rng: Generator) -> float:
    """Seconds. Pulsars and false alarms draw alike, so that no period gives a class away."""
    spans = {(1.4e-3, 8e-3): 30, (8e-3, 0.15): 22, (0.15, 2.5): 41, (2.5, 25): 7}
    return log_uniform(rng, *pick(rng, spans))


def random_dm(rng: Generator, low_mhz: float) -> float:
    """Scattering hides high DMs from low frequencies."""
    if chance(rng, 0.07):
        return log_uniform(rng, NEAREST_DM, 12)
    return min(max(log_normal(rng, 90 * (low_mhz / 1000) ** 0.55, 1.0), 5), HIGHEST_DM)
