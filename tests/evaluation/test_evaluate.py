import json
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.stats import binomtest
from scoring_kit import first_number_model, rows_of, write_fold
from sklearn.metrics import roc_auc_score

from psrvet.models import load_model
from psrvet.survey.evaluation import score_labelled

# name: brightness, period, label, survey. The model passes whatever is bright.
FOLDS = {
    "slow": (1.1, 0.7, 1, "north"),
    "fast": (4, 0.00317, 1, "north"),
    "other": (5, 0.41, 1, "south"),
    "missed": (0, 0.00443, 1, "south"),
    "alarm": (1.8, 0.02, 0, "north"),
    **{f"noise{n}": (0, 0.1 + n, 0, "north") for n in range(4)},
}


@pytest.fixture
def model(tmp_path):
    return first_number_model(tmp_path / "bright.psrvet")


@pytest.fixture
def labels(tmp_path):
    lines = ["path,label,survey"]
    for seed, (name, (brightness, period, label, survey)) in enumerate(FOLDS.items()):
        write_fold(tmp_path / f"folds/{name}.npz", brightness, seed, period=period)
        lines.append(f"folds/{name}.npz,{label},{survey}")
    (tmp_path / "labels.csv").write_text("\n".join(lines) + "\n")
    return tmp_path / "labels.csv"


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_json_agrees_with_the_ranked_table_and_breaks_it_down(cli, labels, model):
    outcome = cli("evaluate", labels, "--model", model, "--json")
    found = strict_json(outcome.out)
    rows = rows_of(cli("score", labels.parent / "folds", "--model", model).out)
    truth = [FOLDS[row["path"].rpartition("/")[2][:-4]][2] for row in rows]
    assert outcome.status == 0
    for ranking, column in ((found, "score"), (found["snr_alone"], "snr")):
        assert ranking["auc"] == pytest.approx(
            roc_auc_score(truth, [float(r[column]) for r in rows])
        )
    assert [found[name] for name in ("recall", "precision", "f1", "fpr")] == [0.75, 0.75, 0.75, 0.2]
    assert found["recall_at_1pct_fpr"] == 0.5
    assert found["intervals"]["recall"][0] < 0.75 < found["intervals"]["recall"][1]
    south = found["by_survey"]["south"]
    assert (south["recall"], south["auc"], south["recall_at_overall_1pct_fpr"]) == (0.5, None, 0.5)
    assert [part["recall"] for part in found["by_period"].values()] == [0.5, 1]
    two_of_two = binomtest(2, 2).proportion_ci()
    assert found["by_survey"]["north"]["intervals"]["recall"] == pytest.approx(two_of_two)


def test_text_and_pictures_come_from_one_run(cli, labels, model, tmp_path):
    curves, sheet = tmp_path / "curves.png", tmp_path / "mistakes.png"
    outcome = cli("evaluate", labels, "--model", model, "--curves", curves, "--mistakes", sheet)
    lines = [" ".join(line.split()) for line in outcome.out.splitlines()]
    assert "score >= 0.5 3 1 1 4" in lines
    assert "south: 2 pulsars and 0 others" in lines
    assert any(line.startswith("specificity 0.8") and line.count("[") == 2 for line in lines)
    assert imread(curves).std() > 0.02
    assert imread(sheet).std() > 0.02


def test_the_worst_mistakes_are_the_missed_pulsars_then_the_false_alarms(labels, model):
    scored = score_labelled(labels, load_model(model), jobs=1)
    names = [scored.labelled.paths[row].rpartition("/")[2] for row in scored.worst_mistakes(36)]
    assert names == ["missed.npz", "alarm.npz"]


def test_ungrouped_folds_of_one_pulsar_count_as_one_group(labels, model):
    write_fold(labels.parent / "again.npz", 3, 77, period=0.7)
    labels.write_text(labels.read_text() + "again.npz,1,north\n")
    assert len(set(score_labelled(labels, load_model(model)).labelled.groups)) == len(FOLDS)


def test_an_unreadable_fold_is_named_and_counts_as_neither_class(cli, labels, model):
    (labels.parent / "folds/missed.npz").write_bytes(b"PK\x03\x04 cut short")
    outcome = cli("evaluate", labels, "--model", model, "--json")
    found = strict_json(outcome.out)
    assert (outcome.status, found["pulsars"], len(found["errors"])) == (1, 3, 1)
    assert "missed.npz" in outcome.err


def test_a_feature_model_is_measured_on_a_feature_table(cli, tmp_path, model):
    rows = np.random.default_rng(0).normal(size=(40, 9))
    rows[:, 0], rows[:, 8] = np.arange(40), np.arange(40) >= 20
    table = tmp_path / "features.csv"
    np.savetxt(table, rows, fmt="%g", delimiter=",")
    first = first_number_model(tmp_path / "f.psrvet", 24.5, {"kind": "features"}, "features")
    found = strict_json(cli("evaluate", table, "--model", first, "--json").out)
    assert (found["auc"], found["recall"], found["fpr"], found["snr_alone"]) == (1, 0.75, 0, None)
    refused = cli("evaluate", table, "--model", model)
    assert (refused.status, "scores folds" in refused.err) == (2, True)


def test_evaluating_needs_no_training_library(labels, model):
    code = (
        "import atexit, sys; from psrvet.cli import main;"
        "atexit.register(lambda: print({'sklearn', 'scipy', 'torch'} & set(sys.modules))); main()"
    )
    command = [sys.executable, "-c", code, "evaluate", labels, "--model", model]
    assert subprocess.check_output(command, text=True).endswith("\nset()\n")
