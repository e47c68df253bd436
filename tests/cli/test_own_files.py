"""No command harms a user's files, or passes over a slip of the hand."""

from pathlib import Path

import pytest

QUICK = "--examples 100 --epochs 1 -j 1"


@pytest.fixture(autouse=True)
def folds(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("simulate", "folds", "-n", 12, "--bins", 32)
    Path("list.txt").write_text("folds\n")
    Path("bad").mkdir()
    Path("bad/cut.npz").write_bytes(Path("folds/sim_00.npz").read_bytes()[:500])
    Path("mine/simulated-beam").mkdir(parents=True)
    Path("mine/simulated-beam/a.pfd").write_text("mine")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train pca-svm folds -o folds/labels.csv", "not a model"),
        ("train nn folds -o folds/sim_00.npz", "not a model"),
        ("adapt folds -o list.txt --unlabelled @list.txt", "not a model"),
        ("score folds -o folds/labels.csv", "is an input"),
        ("features folds -o folds/labels.csv", "is an input"),
        ("completeness folds -o folds/labels.csv", "is an input"),
        ("completeness folds -o .", "is a folder"),
        ("completeness folds --snr nan", "finite"),
        ("completeness folds --threshold nan", "finite"),
        ("simulate new --pulsar-fraction nan", "finite"),
        ("train multiview folds -o m --epochs inf", "finite"),
        ("generate -o folds", "not empty"),
        ("demo -o mine", "not the demo's"),
        (f"train multiview folds -o m {QUICK} --unlabelled folds typo", "typo: no such file"),
        (f"train multiview folds -o m {QUICK} --unlabelled bad", "cut.npz"),
    ],
)
def test_slip_is_refused_and_changes_no_file(cli, line, cause):
    before = contents()
    done = cli(*line.split())
    assert (done.status, cause in done.err) == (2, True), done.err
    assert contents() == before


def test_unreadable_unlabelled_fold_is_named_and_a_model_may_replace_a_model(cli):
    cli("simulate", "bad/more", "-n", 2, "--bins", 32)
    for _ in range(2):
        done = cli(*f"train multiview folds -o m {QUICK} --unlabelled bad".split())
        assert (done.status, "left out bad/cut.npz" in done.err) == (0, True)


def test_injecting_nothing_keeps_nothing(cli):
    cli("simulate", "noise", "-n", 12, "--bins", 32, "--pulsar-fraction", 0)
    done = cli("completeness", "noise", "--snr", 0, "--period", 0.1, "--duty", 0.1)
    assert done.out.splitlines()[1] == "0,0.1,0.1,20,0,0"
