"""The DM of a line of sight through the whole Galaxy, in the model of Yao, Manchester and Wang."""

from pathlib import Path

import erfa
import numpy as np

GRID_FILE = Path(__file__).with_name("galaxy_dm.npy")
"""Latitudes x longitudes, from tools/build_galaxy_dm.py."""
LONGITUDES = np.arange(361.0)
LATITUDES = 90 * np.sinh(np.linspace(-4, 4, 121)) / np.sinh(4)
"""Degrees. The steps are 0.2 in the thin disc, and 6 at the poles."""


def galaxy_dm(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """For J2000 degrees; NaN where either is NaN."""
    dm, placed = np.full(len(ra), np.nan), np.isfinite(ra + dec)
    longitude, latitude = np.degrees(erfa.icrs2g(*np.radians([ra[placed], dec[placed]])))
    row = np.interp(latitude, LATITUDES, np.arange(len(LATITUDES)))
    below, west = np.minimum(row.astype(int), len(LATITUDES) - 2), longitude.astype(int) % 360
    log_dm = np.log(np.load(GRID_FILE), dtype=float)
    corners = log_dm[below + np.array([[[0]], [[1]]]), west + np.array([[0], [1]])]
    lower, upper = corners[:, 0] + (longitude % 1) * (corners[:, 1] - corners[:, 0])
    dm[placed] = np.exp(lower + (row - below) * (upper - lower))
    return dm
