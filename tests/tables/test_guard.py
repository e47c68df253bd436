"""A rerun replaces what psrvet wrote, and never what a user added."""

import re
from pathlib import Path

import numpy as np
import pytest

from psrvet.errors import UsageError
from psrvet.files.run_folder import refresh, write_folder
from psrvet.output import check_outputs
from psrvet.tables.pipelines import SCORE_TABLE
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import MEMBER_TABLE, SIGNAL_TABLE, Members, Signals
from psrvet.tables.writing import csv_text, save

KINDS = {Ranked: SCORE_TABLE, Signals: SIGNAL_TABLE, Members: MEMBER_TABLE}
EDITS = {
    "a column": lambda text: text.replace("\n", ",note\n"),
    "a last cell": lambda text: text[:-1] + ",look again\n",
    "a last line": lambda text: text + "# ask about the second\n",
    "words for a number": lambda text: text.replace("0.25", "0.25 (double it)"),
    "saved on Windows": lambda text: text.replace("\n", "\r\n"),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def two(kind):
    paths = ["a.ar", 'odd, "name"\n.ar']
    return kind(path=paths, location=paths, score=np.ones(2), period=np.array([0.5, 0.25]))


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_table_of_an_earlier_release_is_replaced_until_something_is_added(kind, edit):
    """It has no checksum, and lacks the last columns."""
    (path := Path("t.csv")).write_text(re.sub(r",\w*\n(?!\.ar)", "\n", csv_text(two(kind))))
    check_outputs((path, KINDS[kind]))
    path.write_bytes(EDITS[edit](path.read_text()).encode())
    with pytest.raises(UsageError, match="--overwrite"):
        check_outputs((path, KINDS[kind]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_is_kept_since_a_changed_word_in_it_cannot_be_seen(kind):
    Path("copy.csv").write_text(csv_text(two(kind)).replace("a.ar", "mine"))
    with pytest.raises(UsageError, match="--overwrite"):
        check_outputs(("copy.csv", KINDS[kind]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_changed_word_is_noticed(kind):
    save([two(kind)], path := Path("t.csv"))
    check_outputs((path, KINDS[kind]))
    path.unlink()  # As some editors do.
    path.write_text(csv_text(two(kind)).replace("a.ar", "mine"))
    with pytest.raises(UsageError, match=r"t\.csv: was edited"):
        check_outputs((path, KINDS[kind]))
    check_outputs((path, KINDS[kind]), overwrite=True)


def test_a_fold_table_leaves_only_its_checksum_beside_it_and_parquet_is_known_again():
    save([two(Ranked)], "t.parquet")
    assert {path.name for path in Path().iterdir()} == {"t.parquet", ".t.parquet.sha256"}
    check_outputs(("t.parquet", SCORE_TABLE))
    with pytest.raises(UsageError, match="not a table of signals"):
        check_outputs(("t.parquet", SIGNAL_TABLE))


def run(texts, **options):
    write_folder(Path("out"), texts, "followup", note=(notes := []).append, **options)
    return notes


def contents():
    files = [path for path in Path("out").rglob("[!.]*") if path.is_file()]
    return {str(path.relative_to("out")): path.read_text() for path in files}


def test_a_folder_holds_one_run_and_the_users_own_files():
    run({"rfi.par": "1", "beams/old.sh": "1", "list.csv": "1"})
    Path("out/copy.par").write_text("1")
    assert run({"beams/new.sh": "2", "list.csv": "2"}) == []
    assert contents() == {"beams/new.sh": "2", "list.csv": "2", "copy.par": "1"}


def test_an_edited_file_is_neither_replaced_nor_removed():
    run({"a.par": "1", "b.par": "1"})
    Path("out/a.par").write_text("mine")
    with pytest.raises(UsageError, match=r"a\.par.*--overwrite"):
        run({"a.par": "2"})
    assert contents() == {"a.par": "mine", "b.par": "1"}
    assert "a.par: is from an earlier run" in run({"c.par": "2"}, overwrite=True)[0]
    assert contents() == {"a.par": "mine", "c.par": "2"}
    run({"a.par": "3"}, overwrite=True)
    assert contents() == {"a.par": "3"}


def test_an_input_is_never_removed():
    run({"a.par": "1"})
    run({"b.par": "2"}, inputs=["out/a.par"])
    assert contents() == {"a.par": "1", "b.par": "2"}


def test_a_folder_without_a_record_loses_only_what_its_command_knows_for_its_own():
    Path("out").mkdir()
    for name in ("old.par", "mine.par"):
        Path("out", name).write_text("0")
    run({"new.par": "1"}, unrecorded=lambda folder: [folder / "old.par"])
    assert contents() == {"mine.par": "0", "new.par": "1"}


def test_a_file_is_refreshed_only_while_it_is_unedited():
    run({"page.html": "1"})
    assert refresh(Path("out"), "page.html", "followup", lambda: "2")
    run({"page.html": "3"})
    Path("out/page.html").write_text("mine")
    assert not refresh(Path("out"), "page.html", "followup", lambda: "4")
    assert contents() == {"page.html": "mine"}
