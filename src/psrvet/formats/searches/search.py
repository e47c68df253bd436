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

    @classmethod
    def of(cls, path: str, beam: Beam, **columns: Any) -> "Search":
        """From spins that hold at the middle of the beam's `span`, where it has one."""
        rows = np.zeros(len(columns["f0"]), CANDIDATE)
        spin = Spin(0, columns["f0"], columns["f1"], columns.get("f2", 0.0))
        spin = spin.after((beam.tobs - beam.span) / 2 if beam.tobs + beam.span > 0 else 0)
        for name, values in (columns | {"f0": spin.f0, "f1": spin.f1}).items():
            rows[name] = values
        return cls(path, beam, rows)


def duty_of(harmonics: np.ndarray) -> np.ndarray:
    """The width of the pulse for which summing that many harmonics is best."""
    return 0.5 / harmonics
