"""The net and the two SVMs. Each is fitted with every cell of a grid of settings."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.kernel_approximation import Nystroem
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from psrvet.candidate import FloatArray
from psrvet.training.tabular.preparing import Sample

Cell = dict[str, Any]
"""One combination of a learner's two settings."""
Decision = Callable[[Any], Any]
"""From rows of features, real or `Traced`, to the evidence for a pulsar. Above 0 is a pass."""

_LANDMARKS_OF_A_CLASS = 32
# The hinge's corner is rounded over this much of the margin, so that it has a gradient.
_ROUNDING = 1e-3


def fit_nets(sample: Sample, cells: Sequence[Cell], seed: int) -> Iterator[Decision]:
    """One hidden layer of logistic units, fitted by a quasi-Newton method as R's nnet is."""
    for cell in cells:
        net = MLPClassifier(
            (int(cell["size"]),),
            activation="logistic",
            solver="lbfgs",
            alpha=2 * cell["decay"],  # scikit-learn halves the sum of squared weights; nnet not.
            max_iter=100,
            tol=1e-5,
            random_state=seed,
        )
        net.fit(sample.features.astype(np.float64), sample.labels, sample_weight=sample.counts)
        yield partial(_net, net.coefs_, net.intercepts_)


def _net(weights: list[FloatArray], biases: list[FloatArray], rows: Any) -> Any:
    hidden = expit(rows @ weights[0] + biases[0])
    return hidden @ weights[1][:, 0] + biases[1]


def fit_svms(sample: Sample, cells: Sequence[Cell], seed: int) -> Iterator[Decision]:
    """A class-weighted SVM, whose kernel is the sum of a linear and a Gaussian one.

    The Gaussian kernel is spanned by a few landmarks (Nystroem's method), so time grows in step
    with the table and the whole grid shares one kernel matrix. The linear part keeps a pulsar that
    is brighter than any in training on the right side, where a Gaussian would fade to nothing.
    """
    features = sample.features.astype(np.float64)
    columns = features.shape[1]
    rng = np.random.default_rng(seed)
    points = np.concatenate([_landmarks(features[sample.labels == k], rng) for k in (0, 1)])
    kernel = Nystroem(gamma=1 / columns, n_components=len(points), random_state=seed).fit(points)
    mapped = np.hstack([features, kernel.transform(features)])
    for cell in cells:
        weights = {1: cell["pulsar_weight"]}
        solver = LinearSVC(C=cell["cost"], class_weight=weights, dual=False, tol=1e-3)
        solver.fit(mapped, sample.labels, sample_weight=sample.counts)
        linear, spanned = np.split(solver.coef_[0], [columns])
        line = partial(_line, linear, solver.intercept_)
        yield partial(_svm, kernel.components_, kernel.normalization_.T @ spanned, line)


def _landmarks(rows: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Points spread like a class. They go into the model file, which no training row may."""
    spread = np.atleast_2d(np.cov(rows.T, ddof=0))
    return rng.multivariate_normal(rows.mean(axis=0), spread, _LANDMARKS_OF_A_CLASS, method="eigh")


def _svm(landmarks: FloatArray, weights: FloatArray, line: Decision, rows: Any) -> Any:
    columns = landmarks.shape[1]
    lengths = (rows * rows) @ np.ones((columns, 1)) + np.square(landmarks).sum(axis=1)
    squared_distances = lengths - rows @ (2 * landmarks.T)
    return line(rows) + np.exp(squared_distances * (-1 / columns)) @ weights


def _line(weights: FloatArray, bias: FloatArray, rows: Any) -> Any:
    return rows @ weights + bias


def fit_linear_svms(sample: Sample, cells: Sequence[Cell], seed: int) -> Iterator[Decision]:
    """The paper's, caret's `svmLinearWeights`: a linear kernel, hinge loss and a free intercept.

    libsvm's time grows with the square of the rows, and the grid takes 1,800 fits; liblinear
    penalises the intercept. With eight features the primal problem is quick to solve as it stands.
    """
    signs = 2.0 * sample.labels - 1
    signed = np.vstack([sample.features.T * signs, signs])
    solution = np.zeros(len(signed))
    options = {"maxcor": 30, "ftol": 1e-11, "gtol": 0}
    for cell in cells:
        # caret gives the weight to the second class, and in the paper that is the non-pulsars.
        costs = cell["cost"] * sample.counts * np.where(sample.labels, 1, cell["weight"])
        found = minimize(_loss, solution, (signed, costs), "L-BFGS-B", jac=True, options=options)
        solution = found.x
        yield partial(_line, solution[:-1], solution[-1])


def _loss(solution: FloatArray, signed: FloatArray, costs: FloatArray) -> tuple[float, FloatArray]:
    shortfall = 1 - solution @ signed
    slope = np.clip(shortfall / _ROUNDING + 0.5, 0, 1)
    pull = costs * slope
    weights = np.append(solution[:-1], 0)
    hinge = pull @ (shortfall + _ROUNDING * (1 - slope) / 2)
    return weights @ weights / 2 + hinge, weights - signed @ pull
