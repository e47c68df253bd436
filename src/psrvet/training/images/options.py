"""What can be chosen about the image methods. Importing this does not import torch."""

from dataclasses import dataclass
from typing import Any, Literal

PLOT_SIZES = {"dcgan-svm": 64, "cgan-svm": 48, "cnn": 48, "rbf-svm": 64, "pca-svm": 48}
GAN_METHODS = ("dcgan-svm", "cgan-svm")

PAPER_WIDTH = 64
CPU_WIDTH = 8
DEFAULT_STEPS = 1000
PAPER_SPLIT = (0.3, 0.3, 0.4)
"""Training, validation and test."""

Plots = Literal["time", "frequency", "both"]
GanData = Literal["pulsars", "balanced", "all"]
"""What a GAN takes for real. `all` is every training plot alike, which needs no labels."""


@dataclass(eq=False, repr=False, kw_only=True)
class Plan:
    """How to train: the options of the command, and the arguments of the estimators."""

    plots: Plots = "both"
    fpr: float | None = None
    generated: int = 0
    """How many generated pulsars join the training rows."""
    width: int | None = None
    """None is the paper's width on a GPU or as published, and otherwise a narrow one."""
    steps: int = DEFAULT_STEPS
    as_published: bool = False
    """Without any of our departures from the paper. The plots must be the plain ones."""
    device: str = "auto"
    random_state: Any = 0
