"""Find the pulsars among the folded candidates of a radio survey.

`pick` chooses which of a search's candidates to fold, and `rank` scores the folds. `sift` joins
them into signals, `followup` writes their ephemerides, and `confirm` looks for them in new folds.
`read`, `refine`, `score` and `plot` take single folds, and `evaluate` measures a `Model`.

Arguments are as the commands' options. `model` is a built-in model's name, a file or a `Model`.
`catalogue` is a file or a list of them; `$PSRCAT_FILE` is not read. `jobs=None` uses as many cores
as the work repays.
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
    from psrvet.observing.confirming import confirm
    from psrvet.observing.following import followup
    from psrvet.observing.picking.driver import pick
    from psrvet.sifting.driver import sift
    from psrvet.survey.api import refine, score
    from psrvet.survey.evaluation import evaluate
    from psrvet.survey.ranking import rank

# ONNX Runtime reads this as it is imported. Without it, it keeps a device id under the home folder
# and reports to its maker. Workers inherit it, and Dask's set it when they import psrvet.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

__version__ = "0.3.0"

# Imported on first use, so that the command can limit numpy's threads before numpy loads.
_HOMES = {
    "Candidate": "candidate",
    "Model": "models",
    "PsrvetError": "errors",
    "confirm": "observing.confirming",
    "evaluate": "survey.evaluation",
    "followup": "observing.following",
    "load_model": "models",
    "pick": "observing.picking.driver",
    "plot": "drawing.plot",
    "rank": "survey.ranking",
    "read": "files.locations",
    "refine": "survey.api",
    "score": "survey.api",
    "sift": "sifting.driver",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'psrvet' has no attribute {name!r}")
    return getattr(import_module(f"psrvet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
