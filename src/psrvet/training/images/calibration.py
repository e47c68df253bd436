"""From each plot's decision value to one logit for the candidate."""

from collections.abc import Mapping

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from psrvet.training.export import to_onnx
from psrvet.training.images.data import Dataset, PlotSet
from psrvet.training.images.heads import Head
from psrvet.training.images.runtime import Run

_LEAST_SLOPE = 0.05


class CalibratedClassifier(nn.Module):
    """The whole graph of an image model. At 0, a miss and a false alarm are weighed alike.

    With two heads, the weaker and the stronger logit have a weight each. A pulsar must show in
    both plots, while interference often passes in one.
    """

    def __init__(self, heads: Mapping[str, Head], size: int, run: Run) -> None:
        super().__init__()
        self.heads = nn.ModuleDict({plot: head.net for plot, head in heads.items()})
        self.chosen = {plot: head.chosen for plot, head in heads.items()}
        self.size, self.run = size, run
        self.lines = {plot: [1.0, 0.0] for plot in heads}
        self.combination = [0.5, 0.5, 0.0]

    def forward(self, subints: Tensor, subbands: Tensor, has_subbands: Tensor) -> Tensor:
        plots = {"subints": subints, "subbands": subbands}
        raw = {plot: head(plots[plot][:, None]) for plot, head in self.heads.items()}
        return self._combined(raw, has_subbands)

    def to_onnx(self) -> bytes:
        blank = torch.zeros(1, self.size, self.size)
        example = {"subints": blank, "subbands": blank, "has_subbands": torch.tensor([True])}
        return to_onnx(self, example, ["decision"])

    def judged(self, data: PlotSet, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' labels, and their logits."""
        has_subbands = torch.from_numpy(data.shown["subbands"][rows])
        return data.labels[rows], self._combined(self._raw(data, rows), has_subbands).numpy()

    def calibrate(self, data: PlotSet, rows: np.ndarray) -> None:
        """Fit the logits to held-out rows."""
        raw, labels = self._raw(data, rows), data.labels[rows]
        for plot, values in raw.items():
            shown = data.shown[plot][rows]
            self.lines[plot] = _logistic(values.numpy()[shown, None], labels[shown])
        both = data.shown["subints"][rows] & data.shown["subbands"][rows]
        if len(raw) == 2 and len(set(labels[both])) == 2:
            ranked = np.sort(np.column_stack(self._logits(raw)), axis=1)
            self.combination = _logistic(ranked[both], labels[both])

    def _raw(self, data: PlotSet, rows: np.ndarray) -> dict[str, Tensor]:
        raw = {}
        for plot, head in self.heads.items():
            values = self.run.values(head, [Dataset(data.stacks[plot, self.size], rows)])
            raw[plot] = torch.from_numpy(values).double()
        return raw

    def _logits(self, raw: Mapping[str, Tensor]) -> list[Tensor]:
        return [raw[plot] * slope + offset for plot, (slope, offset) in self.lines.items()]

    def _combined(self, raw: Mapping[str, Tensor], has_subbands: Tensor) -> Tensor:
        logits = self._logits(raw)
        if len(logits) == 1:
            return logits[0]
        weaker, stronger, offset = self.combination
        both = weaker * torch.minimum(*logits) + stronger * torch.maximum(*logits) + offset
        return torch.where(has_subbands, both, logits[list(self.lines).index("subints")])


def _logistic(values: np.ndarray, labels: np.ndarray) -> list[float]:
    """A slope for each column, then an offset. Slopes stay positive: a few unlucky validation
    rows must not turn the ranking upside down."""
    centre, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
    standard = (values - centre) / spread
    regression = LogisticRegression(C=10, class_weight="balanced")
    slopes = np.maximum(regression.fit(standard, labels).coef_[0], _LEAST_SLOPE)
    regression.fit((standard @ slopes)[:, None], labels)
    slopes = slopes * max(regression.coef_[0, 0], _LEAST_SLOPE) / spread
    return [*map(float, slopes), float(regression.intercept_[0] - slopes @ centre)]
