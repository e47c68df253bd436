"""The DM of a line of sight through the whole Galaxy, in the model of Yao, Manchester and Wang."""

from functools import cache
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
    (row, up), (column, along) = _cell(latitude, LATITUDES), _cell(longitude, LONGITUDES)
    grid = _log_grid()
    below, above = (
        (1 - along) * grid[each, column] + along * grid[each, column + 1] for each in (row, row + 1)
    )
    dm[placed] = np.exp((1 - up) * below + up * above)
    return dm


def _cell(angle: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place = np.interp(angle, edges, np.arange(len(edges)))
    cell = np.minimum(place.astype(int), len(edges) - 2)
    return cell, place - cell


@cache
def _log_grid() -> np.ndarray:
    return np.log(np.load(GRID_FILE).astype(float))
