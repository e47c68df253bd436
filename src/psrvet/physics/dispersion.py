"""The cold-plasma dispersion law."""

from typing import Any

import numpy as np

from psrvet.candidate import FloatArray

# The value that PRESTO and PSRCHIVE use, not the physically exact 4148.808.
DISPERSION_CONSTANT = 1 / 2.41e-4


def dispersion_delay(dm: float | FloatArray, freqs: FloatArray) -> FloatArray:
    """Delay in seconds of each frequency (MHz, last axis) behind the highest."""
    inverse_square = 1 / (freqs * freqs)
    return DISPERSION_CONSTANT * dm * (inverse_square - inverse_square.min(axis=-1, keepdims=True))


def sweep_per_dm(low_mhz: FloatArray | float, high_mhz: FloatArray | float = np.inf) -> Any:
    """Seconds by which each unit of DM delays the lower frequency behind the higher."""
    return DISPERSION_CONSTANT * (low_mhz**-2.0 - high_mhz**-2.0)
