"""Scoring with a trained model of any method."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import ModelError
from psrvet.folds.evidence import evidence_of, flag_unusual, stacked
from psrvet.onnx_session import onnx_session

GRAPH = "model.onnx"

# Each of these modules of `psrvet.folds` has `inputs_of(fold, settings)`.
INPUT_MODULES = {"views": "views", "panels": "panels", "features": "lyon"}

_BATCH = 256


class Assessment(NamedTuple):
    """One value for each candidate in each array."""

    score: FloatArray
    """0 to 1; 0.5 and up is worth a look."""
    snr: FloatArray
    duty: FloatArray
    """The pulse's FWHM in turns."""
    unusual: np.ndarray
    """True for a significant fold that scores low, or is dispersed and unlike the training data."""
    folds: np.ndarray
    """The candidates as they were judged: refined, if the model refines."""
    peaks: FloatArray
    """How many equal peaks the profile has; NaN where it is too faint to tell."""


@dataclass(frozen=True, eq=False)
class Model:
    """A graph whose output `decision` rises with the evidence for a pulsar, and its description."""

    method: str
    inputs: Mapping[str, Any]
    """`kind` (views, panels or features) and that kind's settings."""
    members: Mapping[str, bytes] = field(repr=False)
    """`model.onnx`, and safetensors where training can continue."""
    threshold: float = 0.0
    """The decision value that scores 0.5."""
    seed: int | None = None
    training: Mapping[str, Any] = field(default_factory=dict)
    """The training data and settings."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """What was measured on held-out data."""
    name: str = "model"
    private: Mapping[str, np.ndarray] | None = field(default=None, repr=False)
    """Views of the user's own folds, which are saved beside the model's file and never in it."""

    @property
    def recipe(self) -> str | None:
        """The recipe that files must be read with. None keeps their cubes."""
        is_plain = self.inputs["kind"] != "features" and not self.refines
        return "default" if is_plain else self.inputs.get("recipe")

    @property
    def refines(self) -> bool:
        """Whether folds are refined first. Other models learnt from folds as they came."""
        return bool(self.inputs.get("refine"))

    def without_refinement(self) -> "Model":
        return replace(self, inputs={**self.inputs, "refine": False}) if self.refines else self

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two models only if they give the same scores."""
        settings = json.dumps([dict(self.inputs), self.threshold], sort_keys=True)
        return hashlib.sha256(settings.encode() + self.members[GRAPH]).hexdigest()[:16]

    def score(self, candidates: Sequence[Candidate]) -> FloatArray:
        """Scores from 0 to 1, in input order."""
        batches = (stacked(map(self.inputs_of, batch)) for batch in _batches(candidates))
        return np.concatenate([np.empty(0), *map(self.score_inputs, batches)])

    def assess(self, candidates: Sequence[Candidate]) -> Assessment:
        """Scores, with the other columns of the ranked table."""
        parts = [self.judge([*map(self.examine, batch)]) for batch in _batches(candidates)]
        nothing = [np.empty(0, dtype) for dtype in (float, float, float, bool, object, float)]
        return Assessment(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def inputs_of(self, fold: Candidate) -> dict[str, Any]:
        """The graph's inputs by name."""
        return _input_module(self.inputs["kind"]).inputs_of(fold, self.inputs)

    def examine(self, fold: Candidate) -> dict[str, Any]:
        """All that `judge` needs of a fold: the graph's inputs, the evidence, and the fold."""
        inputs = {"folds": fold} | self.inputs_of(fold)
        return inputs if "snr" in inputs else inputs | evidence_of(fold)

    def judge(self, examined: Sequence[Mapping[str, Any]]) -> Assessment:
        found = stacked(examined)
        outputs = self.run(found)
        score = self._scores(outputs)
        unusual = flag_unusual(found, score, outputs.get("novelty"))
        return Assessment(
            score, found["snr"], found["duty"], unusual, found["folds"], found["peaks"]
        )

    def score_inputs(self, inputs: Mapping[str, np.ndarray]) -> FloatArray:
        """Scores of prepared inputs, such as the rows of a feature table."""
        return self._scores(self.run(inputs))

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The graph's outputs by name."""
        session = self._session
        rows = len(next(iter(inputs.values())))
        if rows == 1:
            # A single row takes another path through the matrix products, and rounds differently.
            doubled = self.run({name: np.repeat(v, 2, axis=0) for name, v in inputs.items()})
            return {name: values[:1] for name, values in doubled.items()}
        try:
            values = session.run(None, {i.name: inputs[i.name] for i in session.get_inputs()})
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"{self.name}: its graph cannot score these data ({error})") from None
        outputs = {o.name: v for o, v in zip(session.get_outputs(), values, strict=True)}
        if np.size(outputs.get("decision", ())) != rows or np.isnan(outputs["decision"]).any():
            raise ModelError(f"{self.name}: its graph does not give each candidate a decision")
        return outputs

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in self.__dict__.items() if key not in ("_session", "private")
        }

    def _scores(self, outputs: Mapping[str, np.ndarray]) -> FloatArray:
        """From the graph's own `log_odds` if it has them, and else from its `decision`."""
        if "log_odds" in outputs:
            log_odds = outputs["log_odds"].reshape(-1).astype(np.float64)
        else:
            margin = outputs["decision"].reshape(-1).astype(np.float64) - self.threshold
            # Large margins are compressed, or the brightest pulsars would all round to 1.
            excess = np.maximum(np.abs(margin) - 8, 0)
            log_odds = np.clip(margin, -8, 8) + np.sign(margin) * np.log1p(excess)
        return np.exp(-np.logaddexp(0, -log_odds))

    @cached_property
    def _session(self) -> Any:
        try:
            return onnx_session(self.members[GRAPH])
        except Exception as error:
            raise ModelError(f"{self.name}: its graph cannot be loaded ({error})") from None


@cache
def _input_module(kind: str) -> Any:
    return import_module(f"psrvet.folds.{INPUT_MODULES[kind]}")


def _batches(candidates: Sequence[Candidate]) -> list[Sequence[Candidate]]:
    return [candidates[start : start + _BATCH] for start in range(0, len(candidates), _BATCH)]
