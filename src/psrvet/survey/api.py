"""`psrvet.score` and `psrvet.refine`, for use from Python."""

import os
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import UsageError
from psrvet.files.locations import read
from psrvet.files.names import named_like_tar
from psrvet.folds.evidence import stacked
from psrvet.models import Model, load_model
from psrvet.survey.scoring import check_scores_folds
from psrvet.workers.mapping import map_candidates
from psrvet.workers.tasks import one_thread

Item = Candidate | str | os.PathLike[str]


def refine(item: Item) -> Candidate:
    """The fold with interference cut out and its pulse straightened, and its best ephemeris.

    `period` and `pdot` hold at `pepoch`, the middle of the observation. `refinement` has their
    errors, and the track that was taken out.
    """
    from psrvet.folds import refine as refining

    with one_thread():
        return refining.refine([item if isinstance(item, Candidate) else read(item)])[0]


def score(
    items: Item | Iterable[Item],
    model: str | os.PathLike[str] | Model | None = None,
    *,
    jobs: int | None = 1,
    allow_errors: bool = False,
    refine: bool = True,
) -> FloatArray:
    """One score from 0 to 1 for each candidate, file or tar member, in input order.

    A file that cannot be scored raises ReadError, or gets NaN with `allow_errors`.
    `jobs` worker processes share the files; None uses the available cores. Without `refine`,
    each fold is scored as it came.
    """
    model = load_model(model, refine=refine)
    items = [items] if isinstance(items, Candidate | str | os.PathLike) else list(items)
    is_fold = np.array([isinstance(item, Candidate) for item in items], bool)
    paths = [os.fspath(item) for item in items if not isinstance(item, Candidate)]
    scores, score_of = np.empty(len(items)), dict.fromkeys(paths, np.nan)
    with one_thread():
        scores[is_fold] = model.score([item for item in items if isinstance(item, Candidate)])
    if paths:
        check_scores_folds(model)
    batches = map_candidates(
        partial(_scores, model), [*score_of], each=model.inputs_of, jobs=jobs, recipe=model.recipe
    )
    with closing(batches):
        for batch in batches:
            for path in (failure.path for failure in batch.failures):
                if _holds_many(path):
                    remedy = "use psrvet.rank for a folder or an archive"
                    raise UsageError(f"{path}: psrvet.score takes single candidates; {remedy}")
            if batch.failures and not allow_errors:
                raise batch.failures[0]
            score_of.update(zip(batch.locations, batch.result or [], strict=True))
    scores[~is_fold] = [score_of[path] for path in paths]
    return scores


def _scores(model: Model, inputs: list[dict[str, Any]]) -> list[float]:
    return model.score_inputs(stacked(inputs)).tolist()


def _holds_many(path: str) -> bool:
    return os.path.isdir(path) or (named_like_tar(path) and os.path.isfile(path))  # noqa: PTH112, PTH113
