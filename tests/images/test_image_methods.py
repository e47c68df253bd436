import json
from dataclasses import replace

import numpy as np
import pytest
from image_kit import examples, fold, plot_set, write_folds
from PIL import Image

from psrvet import load_model, metrics
from psrvet.errors import TrainingError
from psrvet.papers import guo
from psrvet.papers.guo import Experiments
from psrvet.tables.labels import UNLABELLED
from psrvet.training.images.gan import Gan
from psrvet.training.images.methods import Fitter, train
from psrvet.training.images.runtime import Run

TINY = Run(width=2, steps=1)
PARTS = [np.arange(40), np.arange(40), np.arange(40, 60), np.arange(60, 90)]
QUICK_OPTIONS = {
    "dcgan-svm": ["--width", 2, "--steps", 2],
    "cgan-svm": ["--width", 4, "--steps", 2],
    "cnn": ["--steps", 20],
    "rbf-svm": [],
    "pca-svm": ["--generated", 4, "--width", 1, "--steps", 1],
}


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_folds(tmp_path_factory.mktemp("folds"), 90)


@pytest.fixture(scope="module")
def data():
    return plot_set(examples(90))


@pytest.mark.parametrize("method", QUICK_OPTIONS)
def test_each_method_trains_into_a_model_that_finds_new_pulsars(method, labels, cli, tmp_path):
    path = tmp_path / "new.psrvet"
    outcome = cli("train", method, labels, "-o", path, *QUICK_OPTIONS[method])
    assert outcome.status == 0, outcome.err
    model = load_model(path)
    for band in (True, False):
        folds, truth, _ = zip(*examples(30, seed=1, band=band), strict=True)
        scores = model.score(folds)
        assert metrics.auc(truth, scores) > 0.95
        assert metrics.confusion(truth, scores).accuracy >= 0.9
        np.testing.assert_allclose(model.score(folds[4:5]), scores[4:5], atol=1e-5)

    outcome = cli("generate", "--model", path, "-o", tmp_path / "out", "-n", 3, "--real", labels)
    if "gan" in method:
        with np.load(tmp_path / "out" / "plots.npz") as stacks:
            assert stacks["subbands"].shape == (3, *[model.inputs["size"]] * 2)
            picture = np.asarray(Image.open(tmp_path / "out" / "subbands_00002.png"))
            np.testing.assert_allclose(picture[::-1] / 127.5 - 1, stacks["subbands"][2], atol=0.005)
        assert (tmp_path / "out" / "sheet.png").exists()
    else:
        assert (outcome.status, "has no generator" in outcome.err) == (2, True)


def test_a_frequency_model_keeps_its_stated_fpr_and_scores_folds_without_subbands():
    rng = np.random.default_rng(0)
    faint = [(fold(rng, 6 * (i % 2)), i % 2, str(i)) for i in range(160)]
    data = plot_set(faint, [48])
    model = train("pca-svm", data, Run(plots="frequency", fpr=0.2)).to_model()
    _, validation = data.divide(data.labelled, (0.75, 0.25), seed=0)
    scores = model.score([faint[row][0] for row in validation])
    assert 0.1 <= metrics.confusion(data.labels[validation], scores).fpr <= 0.2
    folds = [fold(rng, 20, band=False), fold(rng, band=False), fold(rng, 20, band_snr=0)]
    without_subbands, noise, in_time_alone = model.score(folds)
    assert without_subbands > max(0.99, noise, in_time_alone)


@pytest.mark.parametrize(
    ("gan_data", "unlabelled", "expected"),
    [
        ("pulsars", 40, [[1], [UNLABELLED]]),
        ("balanced", 40, [[0], [1], [UNLABELLED]]),
        ("balanced", 3, [[UNLABELLED, 0], [1]]),
        ("all", 40, [[UNLABELLED, 0, 1]]),
    ],
)
def test_a_gan_sees_the_chosen_classes_and_the_unlabelled(
    gan_data, unlabelled, expected, data, monkeypatch
):
    data = replace(data, labels=np.where(np.arange(90) < 90 - unlabelled, data.labels, UNLABELLED))
    monkeypatch.setattr(Gan, "train", lambda gan, *rest: gan)
    fitter = Fitter(data, replace(TINY, gan_data=gan_data), *PARTS)
    datasets = fitter.gan_for("dcgan-svm", "subints").datasets
    assert [sorted(set(data.labels[dataset.rows])) for dataset in datasets] == expected


@pytest.mark.parametrize("method", ["dcgan-svm", "cgan-svm", "cnn", "rbf-svm", "pca-svm"])
def test_nothing_is_learned_from_test_plots_unless_the_papers_pca_is_asked_for(method, data):
    altered = replace(data, stacks={key: stack.copy() for key, stack in data.stacks.items()})
    for stack in altered.stacks.values():
        stack[60:] *= -1

    def decisions(plots, **options):
        fitter = Fitter(plots, replace(TINY, generated=2), *PARTS, **options)
        return fitter.classifier(method, ["subints"]).judged(data, np.arange(6))[1].tolist()

    assert decisions(data) == decisions(altered)
    if method == "pca-svm":
        assert decisions(data, paper_split=True) != decisions(altered, paper_split=True)


@pytest.mark.parametrize("paper_split", [False, True])
def test_only_the_papers_split_puts_a_pulsar_on_both_sides(paper_split, data):
    data = replace(data, groups=np.where(data.labels, np.arange(90) // 9, 100 + np.arange(90)))
    fitter = Experiments(data, TINY, paper_split).fitter
    assert bool(set(data.groups[fitter.training]) & set(data.groups[fitter.test])) == paper_split


def test_one_class_or_a_missing_plot_is_refused(data):
    with pytest.raises(TrainingError, match="no pulsars"):
        train("pca-svm", replace(data, labels=0 * data.labels), TINY)
    without_bands = plot_set(examples(24, band=False))
    with pytest.raises(TrainingError, match="frequency-phase"):
        train("pca-svm", without_bands, Run(plots="frequency"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cnn", "--unlabelled", "x"], "are for dcgan-svm"),
        (["rbf-svm", "--width", 4], "no GAN"),
        (["cnn", "--fpr", 5], "0.01 for 1%"),
        (["dcgan-svm", "--device", "cuda:9"], "no GPU"),
    ],
)
def test_options_that_cannot_apply_are_refused(arguments, cause, labels, cli, tmp_path):
    outcome = cli("train", *arguments, labels, "-o", tmp_path / "new.psrvet")
    assert (outcome.status, cause in outcome.err) == (2, True)


def test_reproduce_gives_every_experiment_beside_the_paper(labels, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(guo, "LABEL_BUDGETS", (20, 500))
    command = ["reproduce", "guo", labels, "-o", tmp_path, "--width", 2, "--steps", 1, "--draws", 1]
    outcome = cli(*command, "--json")
    results = json.loads(outcome.out)
    assert [len(results[name]) for name in ("comparison", "scenarios", "labels")] == [10, 18, 12]
    assert {row["labels"] for row in results["labels"]} == {20, 54}
    rbf = results["comparison"][0]
    assert (rbf["tp"] + rbf["fn"], rbf["fp"] + rbf["tn"]) == (12, 24)
    assert rbf["auc"] > 0.95
    assert rbf["paper"]["medlat"] == {"f1": 0.868, "recall": 0.854, "precision": 0.882}
    small, large, _ = results["scenarios"][:3]
    assert (small["real"], large["real"], large["generated"]) == (28, 41, 13)
    assert [row["step"] for row in results["probe"]] == [0, 1]

    for name in ("comparison", "scenarios", "labels"):
        monkeypatch.setattr(Experiments, name, lambda _, name=name: results[name])
    printed = cli(*command)
    assert "0.963 0.966 0.961" in printed.out and "0.744" in printed.out
    assert "10,410.00" in printed.out
    assert "resumed at step 1" in printed.err


def test_as_published_sees_plain_plots_and_tests_on_the_papers_40_percent(labels, cli, tmp_path):
    path, options = tmp_path / "new.psrvet", ["--as-published", "--width", 4, "--steps", 2]
    assert cli("train", "dcgan-svm", labels, "-o", path, *options).status == 0
    model = load_model(path)
    assert (model.inputs["revision"], model.training["gan_data"]) == ("plain-1", "pulsars")
    test = model.figures["test"]
    assert (model.training["pulsars"], test["tp"] + test["fn"]) == (9, 12)
    folds, truth, _ = zip(*examples(30, seed=1), strict=True)
    assert metrics.auc(truth, model.assess(folds).score) > 0.8
    assert Run(as_published=True, device="cpu").channels == 64


def test_reproduce_as_published_stands_beside_ours(labels, cli, tmp_path, monkeypatch):
    options = ["--as-published", "--width", 1, "--steps", 1, "--only", "scenarios", "--json"]
    results = json.loads(cli("reproduce", "guo", labels, "-o", tmp_path, *options).out)
    ours, theirs = results["scenarios"], results["as_published"]["scenarios"]
    assert results["as_published"]["settings"]["split"] == "paper"
    assert theirs[0]["real"] == 2 * round(30 * 696 / 1196)
    monkeypatch.setattr(Experiments, "scenarios", lambda run: theirs if run.paper_split else ours)
    lines = cli("reproduce", "guo", labels, "-o", tmp_path, *options[:-1]).out.strip().splitlines()
    assert [line.split("  ")[0] for line in lines[-36:]] == ["ours", "as published"] * 18


def test_a_model_that_keeps_no_pulsar_is_not_written(cli, tmp_path):
    np.savez(tmp_path / "set.npz", subints=np.zeros((40, 8, 8)), labels=np.arange(40) % 2)
    path = tmp_path / "new.psrvet"
    outcome = cli("train", "pca-svm", tmp_path / "set.npz", "-o", path, "--fpr", 0.1)
    assert (outcome.status, "keeps none" in outcome.err, path.exists()) == (2, True, False)
