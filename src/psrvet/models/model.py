"""Scoring with a trained model of any method."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import ModelError
from psrvet.onnx_session import onnx_session

GRAPH = "model.onnx"

# Each of these modules of `psrvet.folds` has `model_inputs(candidates, settings)`.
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
        scores = [self.score_inputs(self.prepare(batch)) for batch in _batches(candidates)]
        return np.concatenate([np.empty(0), *scores])

    def assess(self, candidates: Sequence[Candidate]) -> Assessment:
        """Scores, with the other columns of the ranked table."""
        parts = [self._assess_batch(batch) for batch in _batches(candidates)]
        nothing = Assessment(
            np.empty(0),
            np.empty(0),
            np.empty(0),
            np.empty(0, bool),
            np.empty(0, object),
            np.empty(0),
        )
        return Assessment(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def prepare(self, candidates: Sequence[Candidate]) -> dict[str, np.ndarray]:
        """The graph's inputs by name, one row for each candidate."""
        module = import_module(f"psrvet.folds.{INPUT_MODULES[self.inputs['kind']]}")
        return module.model_inputs(candidates, self.inputs)

    def score_inputs(self, inputs: Mapping[str, np.ndarray]) -> FloatArray:
        """Scores of prepared inputs, such as the rows of a feature table."""
        return self._squash(self.run(inputs)["decision"])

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

    def _assess_batch(self, candidates: Sequence[Candidate]) -> Assessment:
        from psrvet.folds.evidence import flag_unusual, measure

        inputs = self.prepare(candidates)
        outputs = self.run(inputs)
        score = self._squash(outputs["decision"])
        evidence = inputs if "snr" in inputs else measure(candidates)
        unusual = flag_unusual(evidence, score, outputs.get("novelty"))
        return Assessment(
            score,
            evidence["snr"],
            evidence["duty"],
            unusual,
            inputs.get("folds", np.array(candidates, object)),
            evidence["peaks"],
        )

    def _squash(self, decision: np.ndarray) -> FloatArray:
        margin = decision.reshape(-1).astype(np.float64) - self.threshold
        # Large margins are compressed, or the brightest pulsars would all round to 1.
        excess = np.maximum(np.abs(margin) - 8, 0)
        margin = np.clip(margin, -8, 8) + np.sign(margin) * np.log1p(excess)
        return np.exp(-np.logaddexp(0, -margin))

    @cached_property
    def _session(self) -> Any:
        try:
            return onnx_session(self.members[GRAPH])
        except Exception as error:
            raise ModelError(f"{self.name}: its graph cannot be loaded ({error})") from None


def _batches(candidates: Sequence[Candidate]) -> list[Sequence[Candidate]]:
    return [candidates[start : start + _BATCH] for start in range(0, len(candidates), _BATCH)]
