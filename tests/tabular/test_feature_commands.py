import json
from dataclasses import replace

import fold_files
import numpy as np
import pytest
from feature_kit import ONE_CELL, feature_table, table_lines, write_table
from scipy.spatial.distance import cdist
from scoring_kit import fold, rows_of, write_fold

import psrvet
from psrvet.formats.npz import write_npz
from psrvet.models import save_model
from psrvet.papers.lyon import tables
from psrvet.training.tabular import protocol
from psrvet.training.tabular.model import train
from psrvet.training.tabular.protocol import Plan


@pytest.fixture(autouse=True)
def small_grids(monkeypatch):
    monkeypatch.setattr(protocol, "GRIDS", ONE_CELL)


@pytest.fixture
def small_caret(monkeypatch):
    monkeypatch.setattr(protocol, "_FULL_FOLDS", (3, 1))
    svm = {"cost": (0.25,), "weight": (1, 2)}
    monkeypatch.setattr(protocol, "CARET_GRIDS", ONE_CELL | {"svm": svm})


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("psrvet.drawing.charts.draw_rocs", lambda *_: None)
    monkeypatch.setattr("psrvet.drawing.charts.draw_distributions", lambda *_: None)


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "table.csv")


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.psrvet"


@pytest.mark.parametrize("method", ["nn", "svm", "c50", "ensemble"])
def test_each_method_learns_a_table_and_judges_another(cli, table, model, method):
    assert cli("train", method, table, "-o", model).status == 0
    other = write_table(table.with_name("other.csv"), seed=1)
    assert json.loads(cli("evaluate", other, "--model", model, "--json").out)["f1"] > 0.85
    rows = rows_of(cli("score", other, "--model", model).out)
    assert len(rows) == 200 and rows[0]["path"].startswith("other.csv:")


def test_a_seed_gives_one_model(cli, table, model):
    def trained(seed):
        cli("train", "ensemble", table, "-o", model, "--sampling", "rose", "--rule", "stacking",
            "--seed", seed)  # fmt: skip
        return model.read_bytes()

    assert trained(1) == trained(1) != trained(2)
    assert psrvet.load_model(model).training["rule"] == "stacking"


def test_a_bare_table_scores_folds_only_once_its_recipe_is_named(cli, table, model, tmp_path):
    phcx, pfd = tmp_path / "a.phcx", tmp_path / "b.pfd"
    phcx.write_bytes(fold_files.phcx())
    pfd.write_bytes(fold_files.pfd())
    cli("train", "nn", table, "-o", model)
    refused = cli("score", phcx, "--model", model)
    assert refused.status == 2 and "only tables" in refused.err

    cli("train", "nn", table, "-o", model, "--recipe", "htru2")
    scored, failed = rows_of(cli("score", phcx, pfd, "--model", model).out)
    assert failed["score"] == "" and "htru2" in failed["error"]
    table = tmp_path / "features.csv"
    cli("features", phcx, "--recipe", "htru2", "-o", table)
    assert rows_of(cli("score", table, "--model", model).out)[0]["score"] == scored["score"]

    cli("features", phcx, "--recipe", "featurelab", "--arff", "-o", table)
    assert "needs the htru2 recipe" in cli("score", table, "--model", model).err
    with pytest.raises(psrvet.PsrvetError, match="raw contents"):
        psrvet.score([psrvet.read(phcx)], model)


def test_training_on_folds_scores_folds_that_have_a_dm_curve(cli, model, tmp_path):
    for seed in range(30):
        kind, brightness = ("pulsars", 1.5) if seed % 3 == 0 else ("nonpulsars", 0)
        write_fold(tmp_path / "set" / kind / f"{seed}.npz", brightness, seed, dm=20.0 + 10 * seed)
    (tmp_path / "set" / "pulsars" / "empty.npz").touch()
    done = cli("train", "svm", tmp_path / "set", "-o", model)
    assert done.status == 0 and "empty.npz" in done.err
    pulsar, noise = psrvet.score([fold(1.5, 100), fold(0, 101)], model)
    assert pulsar > 0.5 > noise

    series, features = tmp_path / "series.npz", tmp_path / "features.csv"
    write_npz(replace(fold(2), subbands=None), series)
    cli("features", series, "-o", features)
    for path in (series, features):
        (row,) = rows_of(cli("score", path, "--model", model).out)
        assert row["score"] == "" and "no DM curve" in row["error"]


def test_a_row_with_a_gap_gets_a_cause_and_the_rest_are_scored(cli, table, model):
    save_model(train("c50", feature_table(), Plan()).to_model(), model)
    table.write_text(table.read_text() + "\n1,2,3,4,5,,7,8,1")
    done = cli("score", table, "--model", model)
    assert done.status == 1
    assert [row["error"] for row in rows_of(done.out)[-2:]] == ["", "no finite value for dm_std"]


@pytest.mark.parametrize("method", ["nn", "svm", "c50", "ensemble"])
def test_a_model_that_keeps_no_pulsar_is_not_written(cli, table, model, method):
    table.write_text("\n".join(table_lines(np.ones((200, 8)), feature_table().labels)))
    done = cli("train", method, table, "-o", model)
    assert done.status == 2 and "keeps none of the 40" in done.err and not model.exists()


def test_no_training_row_is_stored_in_an_svm():
    table = feature_table()
    scaling, svm = train("svm", table, Plan()).predictor.members[0].fitted
    landmarks = svm.args[0]
    assert landmarks.shape == (64, 8) and cdist(landmarks, scaling(table.features)).min() > 0.1


@pytest.mark.usefixtures("undrawn")
def test_reproduce_as_published_prints_its_figures_beside_ours(cli, table, tmp_path, small_caret):
    command = ["reproduce", "lyon", table, "--as-published", "--sampling", "down", "-o", tmp_path]
    results = json.loads(cli(*command, "--json").out)
    for ours, theirs in zip(results["methods"], results["as_published"], strict=True):
        assert ours["method"] == theirs["method"] and theirs["auc"] > 0.9
    assert all(row["recall"] == row["untuned_recall"] for row in results["as_published"][:3])
    assert "As published, beside ours" in "".join(map(str, tables(results)))


@pytest.mark.parametrize(
    "rows, arguments, cause",
    [
        ({"pulsars": 0}, [], "both pulsars and non-pulsars"),
        ({"pulsars": 3}, [], "too few pulsars"),
        ({}, ["--rule", "voting"], "--rule is for"),
        ({}, ["--fpr", "1"], "fraction"),
        ({}, ["--as-published", "--cut", "recall"], "own threshold"),
    ],
)
def test_training_that_cannot_work_says_why(cli, table, model, rows, arguments, cause):
    done = cli("train", "nn", write_table(table, **rows), "-o", model, *arguments)
    assert done.status == 2 and cause in done.err and not model.exists()


def test_the_model_never_overwrites_its_table(cli, table):
    before = table.read_text()
    assert cli("train", "nn", table, "-o", table).status == 2
    assert table.read_text() == before


def test_reproduce_prints_every_method_under_every_sampling(cli, table, tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "_FOLDS", (2, 1))
    done = cli("reproduce", "lyon", table, "-o", tmp_path / "figures")
    starts = {tuple(line.split()[:2]) for line in done.out.splitlines()}
    assert starts >= {
        (method, sampling)
        for method in ("nn", "svm", "c50", "voting", "stacking")
        for sampling in ("none", "down", "up", "smote", "rose")
    }
    assert "On 10 pulsars and 40 others" in done.out
    for name in ("roc.png", "features.png"):
        assert (tmp_path / "figures" / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("undrawn")
def test_outer_folds_test_every_row_and_periods_are_compared(cli, table, tmp_path):
    rows = (f"{[5, 500][n % 2]},{line}" for n, line in enumerate(table.read_text().splitlines()))
    table.write_text("\n".join(["period,f1,f2,f3,f4,f5,f6,f7,f8,label", *rows]))
    arguments = ["--outer-folds", 2, "--sampling", "down", "--json", "-o", tmp_path]
    results = json.loads(cli("reproduce", "lyon", table, *arguments).out)
    assert results["tested"] == {"pulsars": 40, "others": 160}
    assert min(row["auc"] for row in results["methods"]) > 0.9
    assert [kind["pulsars"] + kind["others"] for kind in results["periods"]] == [100, 100]
