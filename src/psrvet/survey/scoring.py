"""From candidates to their rows of the ranked table."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np

from psrvet.candidate import Candidate
from psrvet.errors import CandidateError
from psrvet.models import Model
from psrvet.survey.rows import blank_rows
from psrvet.workers.mapping import map_candidates
from psrvet.workers.tasks import Batch

_AS_READ = ["file_period", "file_dm", "file_snr", "low_mhz", "high_mhz"]
_NUMBERS = ("period", "pdot", "pddot", "pepoch", "period_bary", "dm", "ra", "dec", "mjd", "tobs")
_TEXTS = ("frame", "telescope", "beam", "fingerprint")


def map_rows(
    model: Model, locations: Iterable[str], **options: Any
) -> Generator[Batch, None, None]:
    """`map_candidates` that gives a `ROW` for each fold; NaN where the file does not say."""
    rows, examine = partial(_rows, model), partial(_examine, model)
    return map_candidates(rows, locations, each=examine, recipe=model.recipe, **options)


def _examine(model: Model, fold: Candidate) -> tuple[tuple[Any, ...], dict[str, Any]]:
    band = (None, fold.top_mhz) if fold.freqs is None else (fold.freqs[0], fold.freqs[-1])
    return (fold.period, fold.dm, fold.snr, *band), model.examine(fold)


def _rows(model: Model, examined: Sequence[tuple[tuple[Any, ...], dict[str, Any]]]) -> np.ndarray:
    rows = blank_rows(len(examined))
    rows[_AS_READ] = [as_read for as_read, _ in examined]
    found = model.judge([inputs for _, inputs in examined])._asdict()
    candidates = found.pop("folds").tolist()
    for name, values in found.items():
        rows[name] = values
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
