import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import calibration as sk_calibration
from sklearn import metrics as sk

from psrvet import metrics


@st.composite
def tied_scores(draw):
    rows = draw(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 10)), max_size=60))
    labels, steps = np.array([(0, 3), (1, 6), *rows]).T
    return labels, steps / 10


@given(tied_scores())
def test_figures_equal_scikit_learns_even_with_ties(data):
    labels, scores = data
    found, passes = metrics.summary(labels, scores), scores >= 0.5
    assert found["auc"] == pytest.approx(sk.roc_auc_score(labels, scores))
    assert found["average_precision"] == pytest.approx(sk.average_precision_score(labels, scores))
    assert found["f1"] == pytest.approx(sk.f1_score(labels, passes))
    assert found["recall"] == pytest.approx(sk.recall_score(labels, passes))
    assert found["precision"] == pytest.approx(sk.precision_score(labels, passes))
    assert found["specificity"] == pytest.approx(sk.recall_score(labels, passes, pos_label=0))
    counts = [found[name] for name in ("tn", "fp", "fn", "tp")]
    assert counts == sk.confusion_matrix(labels, passes).ravel().tolist()


@given(tied_scores(), st.sampled_from([0, 0.01, 0.25, 0.5, 1]))
def test_the_threshold_for_an_fpr_gives_the_best_recall_within_it(data, limit):
    labels, scores = data
    fpr, recall, _ = sk.roc_curve(labels, scores, drop_intermediate=False)
    reached = metrics.confusion(labels, scores, metrics.threshold_at_fpr(labels, scores, limit))
    assert reached.fpr <= limit
    assert reached.recall == metrics.recall_at_fpr(labels, scores, limit)
    assert reached.recall == pytest.approx(recall[fpr <= limit].max())


@given(tied_scores())
def test_calibration_equals_scikit_learns(data):
    fraction, mean_score = sk_calibration.calibration_curve(*data, n_bins=10)
    np.testing.assert_allclose(metrics.calibration(*data)[:2], [mean_score, fraction])


def test_a_model_that_scores_everything_alike_keeps_no_pulsar_at_one_percent():
    assert metrics.recall_at_fpr([1] * 50 + [0] * 200, np.ones(250), 0.01) == 0


def test_figures_that_need_both_classes_are_nan_with_one():
    found = metrics.summary([1, 1], [0.9, 0.1])
    assert found["recall"] == 0.5
    assert all(math.isnan(found[name]) for name in ("auc", "fpr", "recall_at_1pct_fpr"))


def test_an_unscored_candidate_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        metrics.auc([0, 1], [0.1, math.nan])


def test_intervals_are_binomial_in_groups_however_many_folds_each_has():
    labels, scores = np.ones(2000), np.repeat(np.arange(100) < 70, 20)
    low, high = metrics.bootstrap(labels, scores, np.arange(2000) // 20)["recall"]
    half_width = 1.96 * math.sqrt(0.7 * 0.3 / 100)
    assert (low, high) == pytest.approx((0.7 - half_width, 0.7 + half_width), abs=0.015)
