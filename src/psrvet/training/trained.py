"""What training one of the papers' methods gives."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from psrvet.models.model import GRAPH, Model
from psrvet.training.checks import check_keeps_pulsars


class Trained(NamedTuple):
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
