"""Folds are drawn as they were scored: refined, unless the model or the user said otherwise."""

import re

from psrvet.candidate import Candidate, same_period
from psrvet.folds.refine import refine
from psrvet.models import load_model
from psrvet.tables.ranked import REFINED

# Anything else has been through a spreadsheet, which takes some fingerprints for numbers.
FINGERPRINT = re.compile(r"[0-9a-f]{16}")


def judged(fold: Candidate, refining: bool) -> tuple[Candidate, float]:
    """A fold that has no row in any table, and the default model's score."""
    found = load_model(refine=refining).assess([fold])
    return found.folds[0], float(found.score[0])


def as_scored(fold: Candidate, model: str) -> Candidate:
    """`model` is the row's cell, which says whether the fold was refined."""
    return refine([fold])[0] if model.endswith(REFINED) else fold


def has_changed(fold: Candidate, fingerprint: str, file_period: float, file_dm: float) -> bool:
    """Whether a fold, as just read, is not the one of which a table has these cells."""
    if FINGERPRINT.fullmatch(fingerprint):
        return fold.fingerprint != fingerprint
    other_dm = fold.dm is not None and abs(fold.dm - file_dm) > 0.06 + 1e-3 * abs(fold.dm)
    return other_dm or not same_period(fold.period, file_period)
