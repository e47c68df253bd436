"""The one description of a search's candidates that every reader produces."""

from typing import Any, NamedTuple

import numpy as np

from psrvet.physics.beam import Beam
from psrvet.physics.spin import Spin

CANDIDATE = np.dtype([(name, float) for name in ("f0", "f1", "f2", "dm", "snr", "duty")])
"""The spin (Hz) at mid-observation, the S/N of one trial, and the pulse's width in turns."""


class Search(NamedTuple):
    """One file's candidates in one beam."""

    path: str
    beam: Beam
    candidates: np.ndarray


def candidates_of(seconds_to_middle: float = 0.0, **columns: Any) -> np.ndarray:
    """Candidates whose spin holds so many seconds before the middle of the observation."""
    rows = np.zeros(len(columns["f0"]), CANDIDATE)
    spin = Spin(0, columns["f0"], columns["f1"], columns.get("f2", 0.0)).after(seconds_to_middle)
    for name, values in (columns | {"f0": spin.f0, "f1": spin.f1}).items():
        rows[name] = values
    return rows


def duty_of(harmonics: np.ndarray) -> np.ndarray:
    """The width of the pulse for which summing that many harmonics is best."""
    return 0.5 / harmonics
