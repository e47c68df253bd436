"""What the estimators share: two classes, one of them pulsars, and a model file to save."""

import os
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import UsageError
from psrvet.files.locations import load
from psrvet.models import Model, save_model
from psrvet.models.file import MODEL_FILE
from psrvet.output import check_outputs
from psrvet.tables.labels import parse_label
from psrvet.training.checks import Trained


class PulsarClassifier(ClassifierMixin, BaseEstimator):
    """The pulsars are the later of the two classes, unless their names say otherwise."""

    method: ClassVar[str]
    random_state: Any
    trained_: Trained

    def decision_function(self, X: Any) -> FloatArray:
        """Log-odds of `classes_[1]`, measured from the tuned threshold."""
        check_is_fitted(self)
        margins = self._decisions(X) - self.trained_.description.threshold
        return margins if self.pulsar_class_ == self.classes_[1] else -margins

    def predict_proba(self, X: Any) -> FloatArray:
        """The pulsars' column is the score that the saved model gives."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        is_later = self.decision_function(X) > 0
        return self.classes_[is_later.astype(int)]

    def to_model(self) -> Model:
        """What `psrvet.score` and the rest take as `model`."""
        check_is_fitted(self)
        return self.trained_.to_model()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a model file. Without `overwrite`, it can replace only another model."""
        check_outputs((path, MODEL_FILE), overwrite=overwrite)
        save_model(self.to_model(), path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _decisions(self, X: Any) -> FloatArray:
        raise NotImplementedError

    def _pulsar_labels(self, y: ArrayLike) -> np.ndarray:
        """Learn the classes, and return 1 for each pulsar and 0 for the rest."""
        given = column_or_1d(y)
        check_classification_targets(given)
        self.classes_ = np.unique(given)
        if (count := len(self.classes_)) != 2:
            raise UsageError(
                "Only binary classification is supported: y needs pulsars and non-pulsars, "
                f"but has {count} class{'es' * (count != 1)}"
            )
        self.pulsar_class_ = self.classes_[1]
        with suppress(ValueError):
            if [parse_label(str(name)) for name in self.classes_] == [1, 0]:
                self.pulsar_class_ = self.classes_[0]
        return (given == self.pulsar_class_).astype(int)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def folds_of(items: Iterable[Any], recipe: str | None = None) -> Iterable[Candidate]:
    """Each Candidate, or the fold in each file or tar member, read one at a time."""
    if isinstance(items, str | os.PathLike):
        raise UsageError(f"{items}: give a list of folds or of their files")
    for item in np.ravel(items) if getattr(items, "ndim", 1) == 2 else items:  # type: ignore[call-overload]
        if not isinstance(item, Candidate | str | os.PathLike):
            raise UsageError(f"expected folds or their files, not {type(item).__name__} values")
        yield item if isinstance(item, Candidate) else load(item, recipe=recipe)
