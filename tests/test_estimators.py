import pickle
import subprocess
import sys

import numpy as np
import pytest
from feature_kit import ONE_CELL, feature_rows
from image_kit import examples
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import psrvet
from psrvet import estimators
from psrvet.errors import PsrvetError, TrainingError
from psrvet.survey.features import score_features
from psrvet.training.images import gan, heads
from psrvet.training.tabular import protocol

FOLDS, LABELS, _ = map(list, zip(*examples(36), strict=True))
ON_FEATURES = [
    estimators.NeuralNetClassifier(),
    estimators.SvmClassifier(),
    estimators.C50Classifier(),
    estimators.EnsembleClassifier(),
]
ON_IMAGES = [
    estimators.DcganSvmClassifier(width=2, steps=1),
    estimators.CganSvmClassifier(width=2, steps=1),
    estimators.CnnClassifier(steps=3, plots="time"),
    estimators.RbfSvmClassifier(),
    estimators.PcaSvmClassifier(),
]


@pytest.fixture(autouse=True)
def small_searches(monkeypatch):
    monkeypatch.setattr(protocol, "GRIDS", ONE_CELL)
    monkeypatch.setattr(protocol, "_FOLDS", (2, 1))
    monkeypatch.setattr(heads, "CNN_BATCH", 16)
    monkeypatch.setattr(gan, "_BATCH_NORM_SAMPLE", 32)


@pytest.mark.parametrize("estimator", ON_FEATURES, ids=repr)
def test_scikit_learns_checks_pass(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("estimator", [*ON_IMAGES, estimators.LyonFeatures()], ids=repr)
@pytest.mark.parametrize(
    "check",
    ["estimator_cloneable", "estimator_repr", "no_attributes_set_in_init", "set_params",
     "parameters_default_constructible", "get_params_invariance", "valid_tag_types",
     "do_not_raise_errors_in_init_or_set_params", "mixin_order"],
)  # fmt: skip
def test_the_checks_that_need_no_table_pass(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ON_FEATURES, ids=repr)
def test_a_saved_feature_estimator_gives_its_probabilities_as_scores(estimator, tmp_path):
    fitted, new = clone(estimator).fit(*feature_rows(height=3)), feature_rows(seed=1, height=3)[0]
    fitted.save(tmp_path / "m.psrvet")
    scores = score_features(psrvet.load_model(tmp_path / "m.psrvet"), new)[0]
    assert scores == pytest.approx(fitted.predict_proba(new)[:, 1], abs=1e-3)


@pytest.mark.parametrize("estimator", ON_IMAGES, ids=repr)
def test_an_image_estimator_learns_and_ignores_order_batch_and_pickling(estimator):
    fitted = clone(estimator).fit(FOLDS[:24], LABELS[:24])
    decisions = fitted.decision_function(FOLDS[24:])
    assert np.mean(decisions[::3]) > np.mean(decisions[1::3])
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.decision_function(FOLDS[:32:-1]) == pytest.approx(decisions[:8:-1], abs=1e-3)


def test_panels_work_as_folds_do_and_a_saved_gan_has_a_companion(tmp_path):
    panels = np.array([[fold.subints, fold.subbands] for fold in FOLDS])
    fitted = clone(ON_IMAGES[0]).fit(panels[:30], LABELS[:30], unlabelled=FOLDS[30:])
    fitted.save(tmp_path / "m.psrvet")
    scores = psrvet.score(FOLDS, tmp_path / "m.psrvet")
    assert scores == pytest.approx(fitted.predict_proba(panels)[:, 1], abs=1e-3)
    assert psrvet.load_model(tmp_path / "m.psrvet").training["unlabelled"] == 6
    assert (tmp_path / "m.psrvet.private").exists()
    assert cross_val_score(ON_IMAGES[-1], panels[:, 0], LABELS, cv=2).min() > 0.8


def test_a_grid_search_reaches_the_learner_through_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), estimators.SvmClassifier())
    grid = {"svmclassifier__cost": [0.3, 3.0], "svmclassifier__pulsar_weight": [2]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc").fit(*feature_rows())
    cost = search.best_params_["svmclassifier__cost"]
    assert search.best_estimator_[-1].settings_ == {"svm": {"cost": cost, "pulsar_weight": 2}}
    assert search.best_score_ > 0.95


def test_pulsars_are_known_by_name_even_where_they_sort_first():
    features, labels = feature_rows()
    fitted = estimators.SvmClassifier().fit(features, np.where(labels, "pulsar", "rfi"))
    assert fitted.score(features, np.where(labels, "pulsar", "rfi")) > 0.95
    assert np.mean((score_features(fitted.to_model(), features)[0] >= 0.5) == labels) > 0.95


def test_what_cannot_be_a_model_is_not_saved(tmp_path):
    (features, labels), path = feature_rows(), tmp_path / "labels.csv"
    with pytest.raises(PsrvetError, match="not 3 columns"):
        estimators.SvmClassifier().fit(features[:, :3], labels).save(path)
    with pytest.raises(TrainingError, match="keeps none"):
        estimators.SvmClassifier().fit(0 * features, labels).save(path)
    path.write_text("path,label")
    with pytest.raises(PsrvetError, match="is not a model"):
        estimators.SvmClassifier().fit(features, labels).save(path)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (estimators.SvmClassifier(sampling="smoke"), "sampling must be one of"),
        (estimators.SvmClassifier(weight=2), "cost and pulsar_weight to set"),
        (estimators.EnsembleClassifier(fpr=5), "0.01 for 1%"),
        (estimators.SvmClassifier(top_features=-1), "top_features must be 1 or more"),
        (estimators.PcaSvmClassifier(), "expected folds"),
    ],
)
def test_a_wrong_argument_is_named(estimator, cause):
    with pytest.raises(PsrvetError, match=cause):
        estimator.fit(*feature_rows())


def test_feature_estimators_need_no_torch():
    program = "import sys, psrvet.estimators; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
