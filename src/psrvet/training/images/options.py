"""What can be chosen about the image methods. Importing this does not import torch."""

from dataclasses import dataclass
from enum import StrEnum

PLOT_SIZES = {"dcgan-svm": 64, "cgan-svm": 48, "cnn": 48, "rbf-svm": 64, "pca-svm": 48}
GAN_METHODS = ("dcgan-svm", "cgan-svm")

PAPER_WIDTH = 64
CPU_WIDTH = 8
DEFAULT_STEPS = 1000


class Plots(StrEnum):
    TIME = "time"
    FREQUENCY = "frequency"
    BOTH = "both"


class GanData(StrEnum):
    """What a GAN takes for real."""

    PULSARS = "pulsars"
    BALANCED = "balanced"
    ALL = "all"
    """Every training plot alike, which needs no labels."""


class Experiment(StrEnum):
    COMPARISON = "comparison"
    SCENARIOS = "scenarios"
    PROBE = "probe"
    LABELS = "labels"
    OPERATIONS = "operations"


DEFAULT_GAN_DATA = {"dcgan-svm": GanData.BALANCED, "cgan-svm": GanData.PULSARS}


@dataclass(frozen=True)
class Schedule:
    """How large the nets are and how long each is trained."""

    width: int | None = None
    """None is the paper's width on a GPU, and a narrow one on a CPU."""
    steps: int = DEFAULT_STEPS
    seed: int = 0

    def width_on(self, device_type: str) -> int:
        return self.width or (CPU_WIDTH if device_type == "cpu" else PAPER_WIDTH)
