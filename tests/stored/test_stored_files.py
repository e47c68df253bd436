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
from psrvet.review.store import LabelStore

V1 = Path(__file__).with_name("v1")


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


def test_stored_labels_are_all_there(tmp_path):
    with closing(LabelStore(shutil.copy(V1 / "labels.sqlite", tmp_path))) as store:
        assert [tuple(entry) for entry in store.entries()] == [
            (1, "T1_CAND", "/survey/a.pfd", 0.5, "/survey"),
            (2, "RFI", "/survey/b.tar::é.ar", 0.02, "/survey"),
            (2, "RFI", "/survey/c.pfd", 0.01, "/survey"),
        ]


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
