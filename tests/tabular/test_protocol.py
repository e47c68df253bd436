from dataclasses import replace

import numpy as np
import pytest
from feature_kit import feature_rows, feature_table
from sklearn.svm import SVC

from psrvet import metrics
from psrvet.folds.lyon import FEATURE_NAMES
from psrvet.models import Model
from psrvet.papers.lyon import compare_periods, select_features
from psrvet.survey.features import score_features
from psrvet.training.splits import split
from psrvet.training.tabular import protocol
from psrvet.training.tabular.ensemble import Predictor, predictors
from psrvet.training.tabular.preparing import SAMPLINGS, resample
from psrvet.training.tabular.protocol import LEARNERS, Plan, Search, cells_of, fit

NET = {"nn": [{"size": 3, "decay": 0.1}]}
TABLE = feature_table(height=3)


@pytest.fixture(scope="module")
def members():
    grids = {learner: cells_of(learner, Plan())[1:3] for learner in LEARNERS}
    return Search(TABLE, Plan(top_features=6)).tune(grids)


def test_split_and_samplings_give_the_papers_counts():
    labels = np.repeat([1, 0], [1196, 89_996])
    labels = labels[split(labels, None)[0]]
    features = np.random.default_rng(0).normal(size=(len(labels), 2))
    counts = {name: np.bincount(resample(name, features, labels)[1]).tolist() for name in SAMPLINGS}
    rose = counts.pop("rose")
    assert sum(rose) == 68_394 and rose == pytest.approx([34_197] * 2, abs=500)
    assert counts == {
        "none": [67_497, 897],
        "down": [897, 897],
        "up": [67_497, 67_497],
        "smote": [3588, 2691],
    }


def test_rose_widens_each_class_by_silvermans_bandwidth():
    features = np.random.default_rng(0).normal(size=(20_000, 8)) * np.arange(1, 9)
    labels = (np.arange(20_000) < 100).astype(int)
    drawn, drawn_labels = resample("rose", features, labels)
    widening = drawn[drawn_labels == 1].var(axis=0) / features[:100].var(axis=0)
    assert widening == pytest.approx(1 + (4 / 1000) ** (1 / 6), rel=0.06)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_fold_learns_nothing_from_its_test_rows(sampling):
    plan = Plan(sampling=sampling, top_features=4)
    judged, *changed = Search(TABLE, plan).splits[0][1]
    features = TABLE.features.copy()
    features[changed] = 1000
    before, after = (
        Search(table, plan).cross_validate(NET)["nn"][0, 0, judged]
        for table in (TABLE, replace(TABLE, features=features))
    )
    assert before == after


def test_the_papers_plan_has_36_cells_and_50_folds():
    plan = Plan(full_grid=True)
    assert [len(cells_of(learner, plan)) for learner in LEARNERS] == [36, 36, 36]
    assert len(Search(TABLE, plan).splits) == 50
    repeats = Search(TABLE, plan).cross_validate({"c50": cells_of("c50", plan)[:1]})["c50"][0]
    assert len(np.unique(repeats, axis=0)) == 5
    assert min(metrics.auc(TABLE.labels, decisions) for decisions in repeats) > 0.75


def test_workers_give_the_same_decisions(monkeypatch):
    monkeypatch.setattr(protocol, "_WORTH_WORKERS", 0)
    searches = (Search(TABLE, Plan(sampling="smote", n_jobs=jobs)) for jobs in (1, 2))
    one, two = (search.cross_validate(NET)["nn"] for search in searches)
    assert (one == two).all()


def test_calling_everything_a_pulsar_does_not_win_the_grid():
    search = Search(TABLE, Plan())
    everything, half = np.ones((1, len(TABLE))), TABLE.labels[None] * (np.arange(len(TABLE)) % 2)
    assert search.merit(half) > search.merit(everything)


@pytest.mark.parametrize("cut, found, alarms", [("f1", 9, 0), ("recall", 10, 10)])
def test_the_threshold_is_the_best_within_the_cap(cut, found, alarms):
    labels = np.repeat([1, 0, 1, 0, 1, 0], [9, 8, 1, 20, 1, 972])
    decisions = -np.arange(len(labels), dtype=float)
    threshold = Predictor("nn", [], np.ones(1), 0, decisions[None]).threshold(labels, Plan(cut=cut))
    assert metrics.confusion(labels, decisions, threshold)[:2] == (found, alarms)


def test_the_graph_gives_the_decisions_of_training_in_any_batch(members):
    predictor = predictors(members, Search(TABLE, Plan()))["stacking"]
    model = Model("ensemble", {"kind": "features"}, {"model.onnx": predictor.to_onnx()})
    features = feature_rows(seed=1)[0]
    decisions = model.run({"features": np.float32(features)})["decision"]
    assert decisions == pytest.approx(predictor.decision(features), abs=1e-4)
    singly = [score_features(model, row[None])[0][0] for row in features]
    assert singly == score_features(model, features)[0].tolist()
    assert np.isfinite(score_features(model, np.full((1, 8), 3e38))[0]).all()


def test_stacking_sees_through_a_useless_member_and_voting_survives_it(members):
    noise = np.random.default_rng(0).normal(size=(1, len(TABLE)))
    weakened = [members[0], members[1]._replace(held_out=noise)]
    found = predictors(weakened, Search(TABLE, Plan()))
    good, useless = found["stacking"].weights
    assert abs(useless) < good / 2
    assert metrics.auc(TABLE.labels, found["voting"].held_out[0]) > 0.95


def test_the_svm_matches_an_exact_kernel_where_no_line_can():
    features = np.random.default_rng(0).normal(size=(1000, 2))
    labels = (np.hypot(*features.T) < 0.8).astype(int)
    cell = {"cost": 1, "pulsar_weight": 1}
    (ours,) = fit(features[:500], labels[:500], "svm", [cell], Plan())
    exact = SVC().fit(features[:500], labels[:500]).predict(features[500:])
    assert np.mean((ours.decision(features[500:]) > 0) == exact) > 0.96


def test_a_heavier_class_weight_passes_more_and_the_brightest_pulsars_pass():
    features, labels = feature_rows(height=1.5)
    cells = [{"cost": 0.1, "pulsar_weight": weight} for weight in (1, 6)]
    light, heavy = fit(features, labels, "svm", cells, Plan())
    assert (light.decision(features) > 0).sum() < (heavy.decision(features) > 0).sum()
    assert (light.decision(feature_rows(5, 0, height=1000)[0]) > 0).all()


def one_telling_feature(column, rows=300, seed=0):
    labels = (np.arange(rows) % 4 == 0).astype(int)
    features = np.random.default_rng(seed).normal(size=(rows, 8))
    features[:, column] += 8 * labels
    return replace(feature_table(pulsars=0, others=rows), features=features, labels=labels)


def test_ranking_puts_a_new_feature_above_a_copy_of_the_best():
    table = one_telling_feature(0, rows=2000)
    features = np.random.default_rng(1).normal(size=(2000, 4)) + np.outer(
        table.labels, [0, 2, 2, -1.5]
    )
    features[:, 2] = features[:, 1]
    (best, second, *_), _ = select_features(replace(table, features=features), Plan())
    assert [best["feature"], second["feature"]] == [FEATURE_NAMES[1], FEATURE_NAMES[3]]
    assert second["correlation"] < 0 and second["auc"] == pytest.approx(0.856, abs=0.03)


def test_selection_keeps_only_the_feature_that_tells():
    ranking, enough = select_features(one_telling_feature(5), Plan())
    assert (ranking[0]["feature"], enough) == ("dm_std", 1)


def test_separate_models_help_when_the_two_kinds_are_opposites():
    table = one_telling_feature(0)
    fast = np.arange(len(table)) < 100
    table.features[fast, 0] = 8 - table.features[fast, 0]
    millisecond, normal = compare_periods(replace(table, periods=np.where(fast, 5, 500)), Plan())
    assert (millisecond["pulsars"], normal["pulsars"]) == (25, 50)
    assert millisecond["own_model"] > 0.9 and millisecond["one_model"] < 0.3
