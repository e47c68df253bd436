"""Estimators on a table of features: Lyon's eight, if they are to be saved."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import validate_data

from psrvet.candidate import FloatArray
from psrvet.errors import UsageError
from psrvet.estimators.base import PulsarClassifier, folds_of
from psrvet.folds import lyon
from psrvet.models import Model
from psrvet.tables.feature_tables import FeatureTable
from psrvet.training.checks import check_choices, check_fpr
from psrvet.training.tabular.model import train
from psrvet.training.tabular.preparing import SAMPLINGS
from psrvet.training.tabular.protocol import Plan


@dataclass(eq=False, repr=False)
class LyonFeatures(TransformerMixin, BaseEstimator):
    """Folds, or their files, to Lyon's eight features. It learns nothing."""

    recipe: str = lyon.DEFAULT_RECIPE

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> FloatArray:
        check_choices(self, recipe=lyon.RECIPES)
        return lyon.features(folds_of(X, self.recipe), self.recipe)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(lyon.FEATURE_NAMES, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class _FeatureClassifier(Plan, PulsarClassifier):
    recipe: str | None = None
    """The recipe that made the features. With it, the saved model scores folds too."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows of one of `groups`, such as a pulsar, stay together while settings are tuned."""
        check_fpr(self.fpr)
        check_choices(self, sampling=SAMPLINGS, cut=("f1", "recall"))
        check_choices(self, recipe=lyon.RECIPES, rule=("voting", "stacking"))
        if self.top_features is not None and self.top_features < 1:
            raise UsageError(f"top_features must be 1 or more, not {self.top_features}")
        features, y = validate_data(self, X, y, dtype=np.float64)
        check_consistent_length(features, groups)
        labels = self._pulsar_labels(y)
        groups = None if groups is None else np.asarray(groups)
        table = FeatureTable("X", features, labels, np.arange(len(labels)), self.recipe, groups)
        plan = replace(self, random_state=self._seed(), n_jobs=effective_n_jobs(self.n_jobs))
        # A subclass's own fields, the settings of its grid, are the only positional ones.
        own = {field.name: getattr(self, field.name) for field in fields(self) if not field.kw_only}
        method = own.pop("rule", None) or self.method
        self.trained_ = train(method, table, plan, may_shrink=True, **own)
        self.settings_ = self.trained_.description.training["settings"]
        return self

    def to_model(self) -> Model:
        model = super().to_model()
        if (columns := self.n_features_in_) != len(lyon.FEATURE_NAMES):
            raise UsageError(f"a model takes Lyon's eight features, not {columns} columns")
        return model

    def _decisions(self, X: Any) -> FloatArray:
        features = validate_data(self, X, dtype=np.float64, reset=False)
        return self.trained_.predictor.decision(features)


@dataclass(eq=False, repr=False)
class NeuralNetClassifier(_FeatureClassifier):
    """`psrvet train nn`. A setting of None is tuned."""

    method = "nn"
    size: int | None = None
    decay: float | None = None


@dataclass(eq=False, repr=False)
class SvmClassifier(_FeatureClassifier):
    """`psrvet train svm`. A setting of None is tuned."""

    method = "svm"
    cost: float | None = None
    pulsar_weight: float | None = None
    weight: float | None = None
    """As published, in place of `pulsar_weight`: caret's weight, on the non-pulsars."""


@dataclass(eq=False, repr=False)
class C50Classifier(_FeatureClassifier):
    """`psrvet train c50`. A setting of None is tuned."""

    method = "c50"
    trials: int | None = None
    confidence: float | None = None


@dataclass(eq=False, repr=False)
class EnsembleClassifier(_FeatureClassifier):
    """`psrvet train ensemble`: the other three, by `voting`, `stacking` or the better of them."""

    method = "ensemble"
    rule: str | None = None
