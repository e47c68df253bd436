import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.svm import SVC, LinearSVC

from psrvet.training.images import heads
from psrvet.training.images.data import Dataset
from psrvet.training.images.heads import FeatureStore, L2Svm, RbfDecision, principal_components


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    labels = (rng.random(300) < 0.2).astype(int)
    features = (rng.normal(size=(300, 20)) + 0.4 * labels[:, None]) * rng.uniform(1, 3, 20) + 5
    return features.astype(np.float16).astype(np.float32), labels


@pytest.mark.parametrize("c", [0.1, 10.0])
def test_the_streamed_svm_agrees_with_liblinear(table, c):
    features, labels = table
    layer = L2Svm(FeatureStore(torch.from_numpy(features).split(64)), labels).fit(c)
    own, common = features.var(axis=0), np.full(20, features.var(axis=0).mean())
    variance = np.average([own, common], axis=0, weights=[len(labels), 100])
    scaled = (features - features.mean(axis=0)) / (20 * variance) ** 0.5
    # liblinear penalises the intercept, unless that is scaled out of reach.
    oracle = LinearSVC(C=c, class_weight="balanced", intercept_scaling=100, tol=1e-8)
    expected = oracle.fit(scaled, labels).decision_function(scaled)
    np.testing.assert_allclose(layer(torch.from_numpy(features))[:, 0], expected, atol=0.01)


def test_features_past_the_memory_limit_go_to_disk_and_fit_the_same(table, monkeypatch, tmp_path):
    features, labels = table
    blocks = torch.from_numpy(features).split(64)
    in_memory = L2Svm(FeatureStore(blocks), labels).fit(1.0)
    monkeypatch.setattr(heads, "MEMORY_BYTES", 64 * 20 * 2)
    store = FeatureStore(blocks, tmp_path)
    assert len(store._held) == 1
    torch.testing.assert_close(L2Svm(store, labels).fit(1.0).weight, in_memory.weight)
    store.close()
    assert not list(tmp_path.iterdir())


def test_the_rbf_graph_is_scikit_learns_decision_function(table):
    features, labels = table
    oracle = SVC(C=10, gamma=0.01).fit(features, labels)
    ours = RbfDecision(oracle)
    found = ours(torch.from_numpy(features))
    np.testing.assert_allclose(found, oracle.decision_function(features), atol=1e-5)


def test_there_are_24_principal_components_as_an_exact_pca_finds_them():
    rng = np.random.default_rng(1)
    plots = (rng.normal(size=(200, 64)) * 0.85 ** np.arange(64) + 0.1).astype(np.float16)
    net = principal_components([Dataset(plots.reshape(-1, 8, 8), np.arange(200))], seed=0)
    found = net(torch.from_numpy(plots).float()).detach()
    expected = PCA(24, svd_solver="full").fit_transform(plots.astype(float))
    np.testing.assert_allclose(found.abs(), np.abs(expected), atol=2e-3)
