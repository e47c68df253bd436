import numpy as np
import pytest
from feature_kit import feature_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from psrvet.training.tabular import c50
from psrvet.training.tabular.c50_grow import Grower
from psrvet.training.tabular.c50_prune import pessimistic_errors
from psrvet.training.tabular.preparing import Sample


def fit(features, labels, trials=1, confidence=0.25):
    cell = {"confidence": confidence, "trials": trials}
    return next(c50.fit_trees(Sample.of(features, labels), [cell], 0))


def grow(features, labels):
    return Grower(np.float32(features), len(labels)).grow(np.where(labels, 1j, 1), 4)


def leaves(tree):
    return sum(not node.children for node in tree.walk())


def entropy(labels):
    return len(labels) * stats.entropy(np.bincount(labels), base=2)


def test_the_top_of_the_tree_is_that_of_rs_c50():
    """R's C50 0.2.0 on these rows: its tests, and the cases that each sends to the high side."""
    root = fit(*feature_rows(150, 450, height=2)).trees[0]
    low, high = root.children
    found = [(node.feature, node.children[1].cases) for node in (root, low, high, *low.children)]
    assert found == [(0, 93), (5, 75), (5, 56), (4, 69), (5, 15)]


@given(st.integers(0, 10_000), st.sampled_from([1, 4]))
def test_the_cut_is_the_one_of_highest_gain(seed, decimals):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, 80)
    values = np.float32(rng.normal(3 * labels).round(decimals))

    def left_to_explain(cut):
        return entropy(labels[values <= cut]) + entropy(labels[values > cut])

    cuts = [cut for cut in values if 4 <= (values <= cut).sum() <= 76]
    found = grow(values[:, None], labels).threshold
    assert left_to_explain(found) == pytest.approx(min(map(left_to_explain, cuts)))


def test_gain_ratio_prefers_a_small_pure_branch_to_a_larger_gain():
    labels = np.repeat([1, 0], 100)
    even = np.repeat([1, 0, 1, 0], [79, 21, 21, 79])
    pure = np.repeat([1, 0], [42, 158])
    weak = np.repeat([1, 0, 1, 0], [55, 45, 45, 55])
    left = [entropy(labels[x == 0]) + entropy(labels[x == 1]) for x in (even, pure)]
    assert left[0] < left[1]
    assert grow(np.column_stack([even, pure, weak]), labels).feature == 1


@pytest.mark.parametrize("cases, errors", [(6, 0), (9, 0), (1, 0), (16, 1), (100, 20)])
def test_pessimistic_errors_are_the_upper_binomial_limit(cases, errors):
    exact = cases * stats.beta.ppf(0.75, errors + 1, cases - errors)
    found = pessimistic_errors(complex(cases - errors, errors), 0.25)
    assert found == pytest.approx(exact, rel=0.04)


def test_pruning_is_harder_at_lower_confidence():
    rows = feature_rows(150, 450, height=2)
    sizes = [leaves(fit(*rows, confidence=c).trees[0]) for c in (0.001, 0.25)]
    assert sizes[0] < sizes[1] < leaves(grow(*rows))


def test_boosting_beats_one_tree_on_new_rows():
    rows = feature_rows(150, 450, height=2)
    features, labels = feature_rows(500, 1500, seed=1, height=2)
    one, many = (((fit(*rows, n)(features) > 0) != labels).sum() for n in (1, 15))
    assert many < 0.9 * one


def test_boosting_stops_at_a_perfect_tree():
    assert len(fit(np.arange(20.0)[:, None], np.repeat([0, 1], 10), trials=10).trees) == 1


def test_repeated_rows_count_as_their_weights():
    features, labels = (np.repeat(x, 3, axis=0) for x in feature_rows(height=2))
    spelled_out = Sample(np.float32(features), labels, np.ones(len(labels)))
    (expected,) = c50.fit_trees(spelled_out, [{"confidence": 0.25, "trials": 3}], 0)
    assert fit(features, labels, 3)(features) == pytest.approx(expected(features))
