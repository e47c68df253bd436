"""The paper's baselines: SVMs on 24 principal components, and the PICS-style CNN."""

import copy
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from psrvet.training.checkpoint import Part
from psrvet.training.images.data import Dataset, draw, thinned
from psrvet.training.images.nets import PicsCnn
from psrvet.training.images.runtime import History, Run, adam, descend
from psrvet.training.images.svm import Head, validation_score

COMPONENTS = 24
CNN_BATCH = 100

# Rows of each class. A kernel SVM's time grows with the square of their number.
_PCA_ROWS, _RBF_SEARCH_ROWS, _RBF_ROWS, _CNN_VALIDATION_ROWS = 5_000, 1_500, 10_000, 1_000
_RBF_C_VALUES = (1.0, 10.0, 100.0)
_RBF_GAMMAS = (0.1, 0.5, 2.5)
"""In units of one over the components' total variance."""


def principal_components(datasets: Sequence[Dataset], seed: int) -> nn.Module:
    """A net from plots to their first principal components."""
    plots = np.concatenate([stack[rows] for stack, rows, _ in thinned(datasets, _PCA_ROWS, seed)])
    pixels = torch.from_numpy(plots).flatten(1).float().numpy()
    count = min(COMPONENTS, len(pixels))
    pca = PCA(count, copy=False, svd_solver="randomized", random_state=seed % 2**32)
    with np.errstate(invalid="ignore"):  # Blank plots have no variance to share out.
        pca.fit(pixels)
    layer = nn.Linear(pixels.shape[1], count)
    weight = torch.from_numpy(pca.components_)
    layer.load_state_dict({"weight": weight, "bias": -weight @ torch.from_numpy(pca.mean_)})
    return nn.Sequential(nn.Flatten(), layer)


class RbfDecision(nn.Module):
    """The decision function of a fitted scikit-learn `SVC`, in a form that can be exported."""

    def __init__(self, svc: SVC) -> None:
        super().__init__()
        # The terms are large and nearly cancel; in single precision the batch size would show.
        self.support = nn.Buffer(torch.tensor(svc.support_vectors_, dtype=torch.float64))
        self.duals = nn.Buffer(torch.tensor(svc.dual_coef_[0], dtype=torch.float64))
        self.bias, self.gamma = float(svc.intercept_[0]), svc.gamma

    def forward(self, components: Tensor) -> Tensor:
        points = components.double()
        lengths = (points * points).sum(1, keepdim=True) + (self.support * self.support).sum(1)
        kernel = torch.exp(self.gamma * (2 * points @ self.support.T - lengths))
        return ((kernel * self.duals).sum(1) + self.bias).float()


def fit_rbf_head(
    pca: nn.Module, training: Sequence[Dataset], validation: Sequence[Dataset], run: Run
) -> Head:
    """An RBF SVM on the components, with the C and gamma that do best on validation data."""

    def fit(table: Sequence[np.ndarray], c: float, gamma: float) -> SVC:
        weights = None if run.as_published else "balanced"
        return SVC(C=c, gamma=gamma, class_weight=weights).fit(*table)

    def merit(settings: tuple[float, float]) -> float:
        return validation_score(labels, fit(searched, *settings).decision_function(held_out), run)

    searched = run.table(pca, training, _RBF_SEARCH_ROWS)
    held_out, labels = run.table(pca, validation, _RBF_SEARCH_ROWS)
    variance = float(searched[0].var(axis=0).sum()) or 1.0
    c, gamma = max(product(_RBF_C_VALUES, [gamma / variance for gamma in _RBF_GAMMAS]), key=merit)
    svc = fit(run.table(pca, training, _RBF_ROWS), c, gamma)
    return Head(nn.Sequential(pca, RbfDecision(svc)), {"C": c, "gamma": gamma})


def fit_cnn_head(
    name: str, training: Sequence[Dataset], validation: Sequence[Dataset], run: Run
) -> Head:
    """The CNN, trained on balanced batches, as it was at its best checkpoint on validation data."""
    with torch.random.fork_rng([]):
        torch.manual_seed(run.random_state)
        net = PicsCnn()
    run.install(net)
    best, optimiser = copy.deepcopy(net), adam(net, momentum=0.9)
    rng = np.random.default_rng(run.random_state)
    classes = [[dataset for dataset in training if dataset.label == label] for label in (0, 1)]

    def step() -> dict[str, Tensor]:
        halves = [draw(datasets, CNN_BATCH // 2, rng, by_size=True) for datasets in classes]
        plots, labels = map(np.concatenate, zip(*halves, strict=True))
        with run.mixed_precision():
            logits = net(run.tensor(plots)).float()
        loss = binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(logits))
        return {"loss": descend(optimiser, loss)}

    def inspect(history: History, _: str | None) -> dict[str, float]:
        decisions, labels = run.table(net, validation, _CNN_VALIDATION_ROWS)
        score = validation_score(labels, decisions, run)
        if all(score >= record["validation"] for record in history):
            best.load_state_dict(net.state_dict())
        return {"validation": score}

    parts: dict[str, Part] = {"net": net, "best": best, "adam": optimiser, "rng": rng}
    history = run.train(name, [*training, *validation], parts, step, inspect)
    chosen = max(history[::-1], key=lambda record: record["validation"], default={"step": 0})
    return Head(best, {"step": chosen["step"]})
