"""From candidates to their rows of the ranked table."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from psrvet.candidate import Candidate
from psrvet.errors import CandidateError
from psrvet.models import Model
from psrvet.survey.rows import blank_rows

_NUMBERS = ("period", "pdot", "pddot", "pepoch", "period_bary", "dm", "ra", "dec", "mjd", "tobs")
_TEXTS = ("frame", "telescope", "beam", "fingerprint")


def measure(model: Model, candidates: Sequence[Candidate]) -> np.ndarray:
    """A `ROW` for each candidate; NaN where the file does not say."""
    rows = blank_rows(len(candidates))
    for name in ("period", "dm", "snr"):
        rows[f"file_{name}"] = [getattr(fold, name) for fold in candidates]
    rows["low_mhz"] = [None if fold.freqs is None else fold.freqs[0] for fold in candidates]
    rows["high_mhz"] = [f.top_mhz if f.freqs is None else f.freqs[-1] for f in candidates]
    found = model.assess(candidates)._asdict()
    candidates = found.pop("folds").tolist()
    for name in found.keys() & rows.dtype.names:
        rows[name] = found[name]
    for name in _NUMBERS:
        rows[name] = [getattr(fold, name) for fold in candidates]
    for name in _TEXTS:
        rows[name] = [getattr(fold, name).encode(errors="replace") for fold in candidates]
    for name in ("period_err", "pdot_err", "dm_err"):
        rows[name] = [getattr(fold.refinement, name, None) for fold in candidates]
    rows["plot"] = [fold.from_plot for fold in candidates]
    return rows


@lru_cache(maxsize=1)
def check_scores_folds(model: Model) -> None:
    """Raise ModelError once for a model that can score no fold, rather than once for each file.

    It also loads the graph before workers are forked, so that they share it.
    """
    panel = np.sin(np.arange(128.0) ** 2).reshape(4, 32)
    vectors = {model.recipe: (panel[0], panel[1])} if model.recipe else {}
    freqs = np.linspace(1200, 1500, len(panel))
    trial = Candidate(
        subints=panel, subbands=panel, freqs=freqs, period=0.1, dm=50, recipe_vectors=vectors
    )
    with suppress(CandidateError):
        model.score([trial])
