"""The paper's own settings, against libsvm and, where R is installed, against caret itself."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from feature_kit import feature_rows, feature_table, write_table
from sklearn.svm import SVC

import psrvet
from psrvet.survey.features import score_features
from psrvet.training.tabular import protocol
from psrvet.training.tabular.protocol import Plan, Search, cells_of, fit

PUBLISHED = Plan(as_published=True)
TABLE = feature_table(pulsars=100, others=300, height=2.5)
NEW = feature_rows(200, 600, seed=1, height=2.5)[0]


def libsvm(features, labels, cost, weight):
    def scaled(rows):
        return (rows - features.mean(axis=0)) / features.std(axis=0, ddof=1)

    svc = SVC(C=cost, kernel="linear", class_weight={0: weight}, tol=1e-6)
    return svc.fit(scaled(features), labels).decision_function(scaled(NEW))


def test_the_svm_is_libsvms_linear_one():
    cells = cells_of("svm", PUBLISHED)[::7]
    fits = fit(TABLE.features, TABLE.labels, "svm", cells, PUBLISHED)
    for cell, fitted in zip(cells, fits, strict=True):
        expected = libsvm(TABLE.features, TABLE.labels, **cell)
        assert fitted.decision(NEW) == pytest.approx(expected, abs=0.03)


def test_the_saved_svm_passes_what_libsvm_passes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "_FULL_FOLDS", (2, 1))
    table, path = write_table(tmp_path / "rows.csv", height=2.5), tmp_path / "svm.psrvet"
    assert cli("train", "svm", table, "-o", path, "--as-published").status == 0
    model = psrvet.load_model(path)
    expected = libsvm(*feature_rows(height=2.5), **model.training["settings"]["svm"])
    clear = abs(expected) > 0.03
    assert ((score_features(model, NEW)[0] >= 0.5) == (expected > 0))[clear].all()


def test_recall_alone_selects_and_rows_are_resampled_before_they_are_split():
    search = Search(TABLE, Plan(sampling="up", as_published=True))
    everything, half = np.ones((1, 600)), search.labels[None] * (np.arange(600) % 2)
    assert search.merit(everything) > search.merit(half)
    assert (np.bincount(search.labels).tolist(), search.plan.sampling) == ([300, 300], "none")
    assert len(search.splits) == 50


@cache
def has_r():
    check = ["Rscript", "-e", "stopifnot(length(find.package(c('caret','e1071','C50')))==3)"]
    return shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode


@pytest.fixture
def caret(tmp_path, monkeypatch):
    """Runs caret on our folds. It gives each cell's recall, the best cell, and classes of NEW."""
    if not has_r():
        pytest.skip("needs R with caret, e1071 and C50")
    monkeypatch.setattr(protocol, "_FULL_FOLDS", (5, 1))
    fold = np.zeros(len(TABLE))
    for number, (_, test) in enumerate(Search(TABLE, PUBLISHED).splits):
        fold[test] = number
    np.savetxt(tmp_path / "rows", np.column_stack([TABLE.features, TABLE.labels, fold]))
    np.savetxt(tmp_path / "new", NEW)

    def run(method, settings, grid="NULL", more=""):
        program = f"""
            library(caret); set.seed(1); rows = read.table("rows")
            class = factor(ifelse(rows$V9 == 1, "pulsar", "nonpulsar"), c("pulsar", "nonpulsar"))
            control = trainControl("cv", index=lapply(0:4, function(k) which(rows$V10 != k)),
                                   classProbs=TRUE, summaryFunction=twoClassSummary)
            fit = train(rows[1:8], class, "{method}", c("center", "scale"), metric="Sens",
                        tuneLength=6, tuneGrid={grid}, trControl=control {more})
            save = function(x, name) write.table(x, name, row.names=FALSE, col.names=FALSE)
            save(fit$results[c({settings}, "Sens")], "recalls")
            save(fit$bestTune[c({settings})], "best")
            save(1 * (predict(fit, read.table("new")) == "pulsar"), "passes")"""
        (tmp_path / "run.R").write_text(program)
        subprocess.run(["Rscript", "run.R"], cwd=tmp_path, check=True, capture_output=True)
        recalls, best, passes = (np.loadtxt(tmp_path / n) for n in ("recalls", "best", "passes"))
        return {tuple(row[:-1]): row[-1] for row in np.atleast_2d(recalls)}, best, passes

    return run


def recalls_of(learner, cells):
    search = Search(TABLE, PUBLISHED)
    return [
        search.merit(of_cell)[0] for of_cell in search.cross_validate({learner: cells})[learner]
    ]


def test_the_svm_has_carets_grid_recalls_choice_and_classes(caret):
    recalls, best, passes = caret("svmLinearWeights", '"cost", "weight"')
    cells = cells_of("svm", PUBLISHED)
    assert [tuple(cell.values()) for cell in cells] == sorted(recalls)
    expected = [recalls[key] for key in sorted(recalls)]
    assert recalls_of("svm", cells) == pytest.approx(expected, abs=0.011)
    (tuned,) = Search(TABLE, PUBLISHED).tune({"svm": cells})
    assert list(tuned.cell.values()) == best.tolist()
    assert np.mean((tuned.fitted.decision(NEW) > 0) == passes) > 0.995


NNET = ("nnet", '"size"', "data.frame(size=3, decay=0.1)", ", trace=FALSE")
C50 = ("C5.0", '"trials"', "data.frame(trials=10, model='tree', winnow=FALSE)")


@pytest.mark.parametrize(
    ("learner", "cell", "arguments"),
    [("nn", {"size": 3, "decay": 0.1}, NNET), ("c50", {"confidence": 0.25, "trials": 10}, C50)],
)
def test_the_net_and_the_trees_agree_with_nnet_and_c50(caret, learner, cell, arguments):
    recalls, _, passes = caret(*arguments)
    assert recalls_of(learner, [cell]) == pytest.approx(list(recalls.values()), abs=0.05)
    (fitted,) = fit(TABLE.features, TABLE.labels, learner, [cell], PUBLISHED)
    assert np.mean((fitted.decision(NEW) > 0) == passes) > 0.95
