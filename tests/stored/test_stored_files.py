"""Files as released versions wrote them. They must open whole for ever, so never rewrite one."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from plain_folds import fold_of, plain_cube
from scoring_kit import rows_of

import psrvet
from psrvet.formats.fingerprint import fingerprint
from psrvet.formats.npz import write_npz
from psrvet.labels.history import History
from psrvet.labels.store import LabelStore

V1 = Path(__file__).with_name("v1")
V2 = V1.with_name("v2")


def fixed_fold():
    """With noise that no change in numpy's generators can alter."""
    pulse = plain_cube(12) - plain_cube(0)
    return fold_of(pulse + 1.4 * np.sin(np.arange(pulse.size) ** 2.0).reshape(pulse.shape))


@pytest.mark.parametrize(
    ("kind", "score"), [("views", 0.6184), ("panels", 0.4601), ("features", 0.3183)]
)
def test_stored_model_gives_the_score_that_it_gave(kind, score):
    """Each graph weighs every one of its inputs, so a change in any view shows."""
    found = psrvet.score([fixed_fold()], V1 / f"{kind}.psrvet")[0]
    assert found == pytest.approx(score, abs=1e-3)


def test_stored_labels_of_format_one_are_all_there(tmp_path):
    path = shutil.copy(V1 / "labels.sqlite", tmp_path)
    for user in ("ann", "bob"):  # The second finds it migrated.
        with closing(LabelStore(path, user)) as store:
            events = list(store.events().values())
        assert [(e.user, e.label, e.folder, [fold[1:3] for fold in e.folds]) for e in events] == [
            ("ann", "T1_CAND", "/survey", [("/survey/a.pfd", 0.5)]),
            ("ann", "RFI", "/survey", [("/survey/b.tar::é.ar", 0.02), ("/survey/c.pfd", 0.01)]),
        ]
        assert events[0].time == pytest.approx(1798771393.898, abs=1e-3)


def test_stored_labels_of_format_two_are_all_there(tmp_path):
    history = History()
    with closing(LabelStore(shutil.copy(V2 / "labels.sqlite", tmp_path), "cy")) as store:
        for event in store.events().values():
            history.add(event)
    found = {
        fold: [(each.user, each.label, each.note) for each in history.opinions([fold])]
        for fold in history.of_fold
    }
    assert found == {
        "0123456789abcdef": [("ann", "T1_CAND", "seen in beam 7 too"), ("bob", "RFI", "")],
        "fedcba9876543210": [("ann", "NOISE", "")],
        ("/survey/c.pfd", 0.01): [],  # Undone with the one above, which alone was redone.
    }


def test_stored_journal_resumes(cli, tmp_path):
    journal = (V1 / "run.journal").read_text().replace("/survey", str(tmp_path))
    (tmp_path / ".ranked.csv.journal").write_text(journal)
    # It is no fold, so its row can come only from the journal.
    fold = tmp_path / "a.npz"
    fold.write_bytes(bytes(35036))
    os.utime(fold, ns=(0, 10**18))
    options = ["--model", V1 / "views.psrvet", "--resume", "-o", tmp_path / "ranked.csv"]
    assert cli("score", fold, *options).status == 0
    (row,) = rows_of((tmp_path / "ranked.csv").read_text())
    assert (float(row["period"]), float(row["dm"])) == (0.4, 80)
    assert float(row["score"]) == pytest.approx(0.6184, abs=1e-3)


def test_stored_journal_of_the_old_default_model_is_scored_again_and_says_so(cli, tmp_path):
    journal = (V1 / "run.journal").read_text().replace("/survey", str(tmp_path))
    (tmp_path / ".ranked.csv.journal").write_text(journal)
    write_npz(fixed_fold(), tmp_path / "a.npz")
    done = cli("score", tmp_path / "a.npz", "--resume", "-o", tmp_path / "ranked.csv")
    assert (done.status, "scoring again" in done.err) == (0, True)
    (row,) = rows_of((tmp_path / "ranked.csv").read_text())
    assert float(row["score"]) == pytest.approx(psrvet.score([fixed_fold()])[0], abs=1e-9)


def test_stored_journal_of_format_2_resumes(cli, tmp_path):
    # It is no fold, so its row can come only from the journal.
    (fold := tmp_path / "a.npz").write_bytes(bytes(35036))
    status = fold.stat()
    stamp = f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino} {tmp_path}"
    journal = (V2 / "run.journal").read_text().replace(f"{10**18}:{10**18 + 1}:7 /survey", stamp)
    (tmp_path / ".ranked.csv.journal").write_text(journal)
    options = ["--model", V1 / "views.psrvet", "--resume", "-o", tmp_path / "ranked.csv"]
    assert cli("score", fold, *options).status == 0
    (row,) = rows_of((tmp_path / "ranked.csv").read_text())
    assert (float(row["file_period"]), float(row["file_dm"])) == (0.4, 80)
    assert float(row["score"]) == pytest.approx(0.6184, abs=1e-3)


@pytest.mark.parametrize(
    ("size", "name"),
    [(100, "e30148116b620a82"), (8192, "c650e93b4e2dccc6"), (100_000, "e6a0c1dac8ce5254")],
)
def test_fingerprints_under_which_labels_are_stored_never_change(size, name):
    assert fingerprint(bytes(n * n % 251 for n in range(size))) == name
