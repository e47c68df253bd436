"""Find the pulsars among the folded candidates of a radio survey.

`rank` turns folders and archives into a table, best first, and `sift` turns such tables into
signals, for which `followup` writes ephemerides. `read` turns a file into a `Candidate`, `score`
rates candidates or files from 0 to 1, and `plot` draws one. `evaluate` measures a `Model` on
labelled folds, and `load_model` opens one other than the default.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psrvet.candidate import Candidate
    from psrvet.drawing.plot import plot
    from psrvet.errors import PsrvetError
    from psrvet.files.locations import read
    from psrvet.models import Model, load_model
    from psrvet.observing.following import followup
    from psrvet.sifting.driver import sift
    from psrvet.survey.api import refine, score
    from psrvet.survey.evaluation import evaluate
    from psrvet.survey.ranking import rank

# ONNX Runtime reads this as it is imported. Without it, it keeps a device id under the home folder
# and reports to its maker. Workers inherit it, and Dask's set it when they import psrvet.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

__version__ = "0.2.0"
__all__ = [
    "Candidate",
    "Model",
    "PsrvetError",
    "evaluate",
    "followup",
    "load_model",
    "plot",
    "rank",
    "read",
    "refine",
    "score",
    "sift",
]

# Imported on first use, so that the command can limit numpy's threads before numpy loads.
_HOMES = {
    "Candidate": "candidate",
    "Model": "models",
    "PsrvetError": "errors",
    "evaluate": "survey.evaluation",
    "followup": "observing.following",
    "load_model": "models",
    "plot": "drawing.plot",
    "rank": "survey.ranking",
    "read": "files.locations",
    "refine": "survey.api",
    "score": "survey.api",
    "sift": "sifting.driver",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'psrvet' has no attribute {name!r}")
    return getattr(import_module(f"psrvet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
