"""From one kind of plot to a decision value: a linear SVM on any net's features, an RBF SVM on 24
principal components, and the PICS-style CNN.
"""

import copy
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.decomposition import PCA
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from psrvet import metrics
from psrvet.output import cannot_write
from psrvet.progress import progress_bar
from psrvet.training.checkpoint import Part
from psrvet.training.images.data import Dataset, draw, labels_of, thinned
from psrvet.training.images.nets import PicsCnn
from psrvet.training.images.runtime import History, Run, adam, descend

C_VALUES = (0.01, 0.1, 1.0, 10.0, 100.0)
"""For standardised features, divided by the root of their number so that width does not matter."""

MEMORY_BYTES = 3 << 29
MAX_ITERATIONS = 200
# Fewer rows than this say little of a feature's own scale, so it leans towards the common one.
_ROWS_FOR_A_SCALE = 100

COMPONENTS = 24
CNN_BATCH = 100

# Rows of each class. A kernel SVM's time grows with the square of their number.
_PCA_ROWS, _RBF_SEARCH_ROWS, _RBF_ROWS, _CNN_VALIDATION_ROWS = 5_000, 1_500, 10_000, 1_000
_RBF_C_VALUES = (1.0, 10.0, 100.0)
_RBF_GAMMAS = (0.1, 0.5, 2.5)
"""In units of one over the components' total variance."""


class Head(NamedTuple):
    """A net from one kind of plot to a decision value, and what validation chose for it."""

    net: nn.Module
    chosen: dict[str, float]


def validation_score(labels: np.ndarray, decisions: np.ndarray, run: Run) -> float:
    """What settings are chosen by. The paper's accuracy says little where pulsars are rare."""
    if run.as_published:
        return metrics.confusion(labels, decisions, 0).accuracy
    return metrics.average_precision(labels, decisions)


class FeatureStore:
    """Blocks of features in half precision: in memory up to MEMORY_BYTES, then on disk."""

    def __init__(self, blocks: Iterable[Tensor], folder: Path | None = None) -> None:
        self._held: list[Tensor] = []
        self._spilled: list[int] = []
        # A spooled file is made only when it is written to.
        self._file: Any = tempfile.SpooledTemporaryFile(1, dir=str(folder) if folder else None)  # noqa: SIM115
        size = 0
        try:
            for half in map(Tensor.half, blocks):
                self.device, self.columns = half.device, half.shape[1]
                size += half.nbytes
                if size <= MEMORY_BYTES:
                    self._held.append(half)
                else:
                    self._file.write(half.cpu().contiguous().numpy().data)
                    self._spilled.append(len(half))
        except OSError as error:
            raise cannot_write(folder or tempfile.gettempdir(), error) from None

    def __iter__(self) -> Iterator[Tensor]:
        """Blocks in single precision. Each is overwritten by the next."""
        longest = max([*map(len, self._held), *self._spilled])
        single = torch.empty(longest, self.columns, device=self.device)
        for block in self._held:
            yield single[: len(block)].copy_(block)
        # Read, not mapped: mapped pages would count against a batch job's memory limit.
        self._file.seek(0)
        half = torch.empty(longest, self.columns, dtype=torch.half)
        for rows in self._spilled:
            self._file.readinto(half[:rows].numpy())
            yield single[:rows].copy_(half[:rows])

    def close(self) -> None:
        self._file.close()


class L2Svm:
    """Minimises |w|^2 / 2 + C sum(weight * max(0, 1 - y f(x))^2), both classes weighing the same.

    The features are streamed: liblinear would need them all in memory, at 16 bytes each.
    Each `fit` starts from the last solution, so a rising series of C is cheap. A `plain` one
    weighs every row alike, and gives all the features one scale.
    """

    def __init__(self, features: FeatureStore, labels: np.ndarray, plain: bool = False) -> None:
        self.features = features
        self.signs = self._tensor(2 * labels - 1)
        class_weights = np.ones(2) if plain else len(labels) / 2 / np.bincount(labels)
        self.row_weights = self._tensor(class_weights[labels])
        self.mean = torch.stack([block.sum(0) for block in features]).sum(0) / len(labels)
        squares = torch.stack([block.sub_(self.mean).square_().sum(0) for block in features])
        variance = squares.sum(0) / len(labels)
        own_share = 0 if plain else len(labels) / (len(labels) + _ROWS_FOR_A_SCALE)
        deviation = (own_share * variance + (1 - own_share) * variance.mean()).sqrt()
        # A feature that barely varies in training must not be blown up.
        floor = max(0.1 * float(deviation.mean()), 1e-6)
        self.scale = deviation.clamp(min=floor) * features.columns**0.5
        self.solution = np.zeros(features.columns + 1)

    def fit(self, c: float) -> nn.Linear:
        """The decision function, on features as they are stored."""
        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-5, "gtol": 0}
        # SciPy's idle BLAS threads would spin against torch's.
        with threadpool_limits({"libscipy_openblas": 1, "libopenblas": 1}):
            found = minimize(self._loss, self.solution, (c,), "L-BFGS-B", jac=True, options=options)
        self.solution = found.x
        weight, bias = self._plane(self.solution)
        layer = nn.Linear(len(weight), 1, device=weight.device).requires_grad_(False)
        layer.load_state_dict({"weight": weight[None], "bias": bias[None]})
        return layer

    def _plane(self, solution: np.ndarray) -> tuple[Tensor, Tensor]:
        weight = self._tensor(solution[:-1]) / self.scale
        return weight, solution[-1] - self.mean @ weight

    def _loss(self, solution: np.ndarray, c: float) -> tuple[float, np.ndarray]:
        weight, bias = self._plane(solution)
        pull, shortfalls, rows = torch.zeros_like(weight), [], slice(0, 0)
        for block in self.features:
            rows = slice(rows.stop, rows.stop + len(block))
            shortfall = (1 - self.signs[rows] * (block @ weight + bias)).relu()
            pull.addmv_(block.T, shortfall * self.signs[rows] * self.row_weights[rows])
            shortfalls.append(shortfall)
        shortfall = torch.cat(shortfalls).double()
        total = (shortfall * self.signs * self.row_weights).sum()
        hinge_slope = torch.cat([(pull - total * self.mean) / self.scale, total[None]])
        penalised = np.append(solution[:-1], 0)
        loss = penalised @ penalised / 2 + c * float((self.row_weights * shortfall**2).sum())
        return loss, penalised - 2 * c * hinge_slope.cpu().numpy()

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.features.device)


def fit_svm_head(
    extractor: nn.Module, training: Sequence[Dataset], validation: Sequence[Dataset], run: Run
) -> Head:
    """An SVM on the extractor's features, with the C that does best on validation data."""
    with (
        progress_bar("SVM", len(C_VALUES)) as advance,
        closing(FeatureStore(run.outputs(extractor, training), run.folder)) as features,
        closing(FeatureStore(run.outputs(extractor, validation), run.folder)) as held_out,
    ):
        svm, labels = L2Svm(features, labels_of(training), run.as_published), labels_of(validation)
        tried: list[tuple[float, float, nn.Linear]] = []
        for c in C_VALUES:
            layer = svm.fit(c)
            decisions = torch.cat([layer(block)[:, 0] for block in held_out]).cpu().numpy()
            tried.append((validation_score(labels, decisions, run), c, layer))
            best = max(tried, key=lambda attempt: attempt[0])
            advance(1)
            # A larger C takes longest to fit, and only overfits further.
            if len(tried) > 2 and best[1] < c:
                break
    return Head(nn.Sequential(extractor, best[2], nn.Flatten(0)), {"C": best[1]})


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
