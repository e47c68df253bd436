"""Estimators on the time-phase and frequency-phase plots. Only fitting one imports torch.

X is a list of folds or of their files, or an array of panels: (N, rows, bins) of time-phase alone,
or (N, 2, rows, bins) of time-phase and frequency-phase.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_consistent_length

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import UsageError
from psrvet.estimators.base import PulsarClassifier, folds_of
from psrvet.formats.images import fold_of_panels
from psrvet.tables.labels import UNLABELLED
from psrvet.training.images.data import PlotSet
from psrvet.training.images.options import PLOT_SIZES, Plan
from psrvet.training.splits import same_pulsar


class _ImageClassifier(Plan, PulsarClassifier):
    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Each of `groups` stays on one side of the validation split. By default those are the
        folds of one pulsar, known by period and DM."""
        return self._fit(X, y, groups, ())

    def _fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None, unlabelled: Any) -> Self:
        from psrvet.training.images.methods import train
        from psrvet.training.images.runtime import Run

        run = Run(**self.get_params() | {"random_state": self._seed()})
        check_consistent_length(X, y, groups)
        labels, spins = self._pulsar_labels(y), np.full((len(X), 2), np.nan)
        data = self._plots(chain(_folds(X, spins), _folds(unlabelled)), labels, run.as_published)
        codes = np.arange(len(data.labels))
        if groups is not None:
            codes[: len(X)] = np.unique(np.asarray(groups), return_inverse=True)[1]
        elif len(pulsars := np.flatnonzero((labels == 1) & (spins[:, 0] > 0))):
            codes[pulsars] = pulsars[same_pulsar(*spins[pulsars].T)]
        self.trained_ = train(self.method, replace(data, groups=codes), run)
        self.settings_ = self.trained_.description.training["plots"]
        return self

    def _decisions(self, X: Any) -> FloatArray:
        classifier = self.trained_.predictor
        data = self._plots(_folds(X), [], classifier.run.as_published)
        return classifier.judged(data, data.unlabelled)[1]

    def _plots(self, folds: Iterable[Candidate], labels: Iterable[int], plain: bool) -> PlotSet:
        """The folds that outlast the labels have none."""
        examples = zip(folds, chain(labels, repeat(UNLABELLED)), repeat(""))
        return PlotSet.of(examples, [PLOT_SIZES[self.method]], plain)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class _GanClassifier(_ImageClassifier):
    gan_data: str | None = None

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, unlabelled: Any = None
    ) -> Self:
        """`unlabelled` is more folds or panels for the GAN to learn from."""
        return self._fit(X, y, groups, () if unlabelled is None else unlabelled)


class DcganSvmClassifier(_GanClassifier):
    """`psrvet train dcgan-svm`."""

    method = "dcgan-svm"


class CganSvmClassifier(_GanClassifier):
    """`psrvet train cgan-svm`."""

    method = "cgan-svm"


class CnnClassifier(_ImageClassifier):
    """`psrvet train cnn`."""

    method = "cnn"


class RbfSvmClassifier(_ImageClassifier):
    """`psrvet train rbf-svm`."""

    method = "rbf-svm"


class PcaSvmClassifier(_ImageClassifier):
    """`psrvet train pca-svm`."""

    method = "pca-svm"


def _folds(items: Iterable[Any], spins: FloatArray | None = None) -> Iterator[Candidate]:
    """The folds, one at a time. The period and DM of those that have them go into `spins`."""
    if all(np.ndim(item) > 1 for item in items):
        for panels in map(np.asarray, items):
            if panels.ndim > 2 and (panels.ndim > 3 or len(panels) > 2):
                raise UsageError(f"panels must be [2 x] rows x phase bins, not {panels.shape}")
            yield fold_of_panels(*panels.reshape(-1, *panels.shape[-2:]))
        return
    for row, fold in enumerate(folds_of(items)):
        if spins is not None:
            spins[row] = fold.period, fold.dm
        yield fold
