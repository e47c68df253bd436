"""What the options of a training, and the model that comes of it, must pass."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from psrvet.errors import TrainingError, UsageError
from psrvet.models.model import GRAPH, Model


def check_choices(options: object, **choices: Collection[Any]) -> None:
    """Each named attribute must be one of its choices, or None."""
    for name, allowed in choices.items():
        if (value := getattr(options, name, None)) is not None and value not in allowed:
            raise UsageError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")


def check_fpr(fpr: float | None) -> None:
    if fpr is not None and not 0 <= fpr < 1:
        raise UsageError(f"fpr must be a fraction below 1, such as 0.01 for 1%, not {fpr:g}")


def check_keeps_pulsars(passed: ArrayLike) -> None:
    """Refuse a model that passes none of its labelled pulsars. `passed` has a flag for each."""
    if np.size(passed) and not np.any(passed):
        raise TrainingError(
            f"the trained model keeps none of the {np.size(passed):,} labelled pulsars that it was "
            "tried on, so it is not written; check the labels, and that the data tell them apart"
        )


class Trained(NamedTuple):
    """One of the papers' methods, fitted. It becomes a model only if it keeps pulsars."""

    predictor: Any
    """Its `to_onnx()` can take seconds, and so waits until a model is wanted."""
    description: Model
    """The model, but for its graph."""
    pulsars_passed: list[np.ndarray]
    """For each trial of it, a flag for each labelled pulsar."""

    def to_model(self) -> Model:
        for passed in self.pulsars_passed:
            check_keeps_pulsars(passed)
        members = {GRAPH: self.predictor.to_onnx(), **self.description.members}
        return replace(self.description, members=members)
