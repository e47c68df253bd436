import errno
import fcntl
import os
import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from review_kit import (
    ROWS,
    label_one_of_each,
    mine,
    open_labelling,
    ranking_of,
    save_table,
    stored_labels,
    write_first_format,
    write_survey,
)
from scoring_kit import first_number_model, rows_of, write_beam, write_fold, write_tar

from psrvet.errors import TableError
from psrvet.labels.events import LABELS, Label
from psrvet.labels.labelling import Asker, Labelling
from psrvet.labels.store import DEFAULT_NAME, LabelStore
from psrvet.tables.labels import read_labels
from psrvet.tables.store import read_ranked


def groups(table):
    return ranking_of(table).members


def judge(table, row, label, user="ann"):
    return open_labelling(table, user).label([row], label, members=groups(table))


def test_next_label_of_a_signal_replaces_the_last_but_for_a_folds_own(table):
    open_labelling(table).label([3], Label.WEAK)
    assert judge(table, 0, Label.STRONG).message == "1 signal saved as strong: a.npz"
    judge(table, 1, Label.NOISE)
    assert stored_labels(table) == {"a": "NOISE", "b": "NOISE", "d": "T2_CAND"}
    open_labelling(table).label([3], Label.NONE)
    assert stored_labels(table) == dict.fromkeys("abd", "NOISE")
    judge(table, 0, Label.NONE)
    assert stored_labels(table) == {}


def test_label_that_the_signal_showed_is_replaced_though_it_was_given_to_folds(table):
    (labelling := open_labelling(table)).label([0, 1, 2], Label.STRONG)
    labelling.label([3], Label.STRONG)
    before = stored_labels(table)
    judge(table, 0, Label.NOISE)
    assert stored_labels(table) == before | {"a": "NOISE", "b": "NOISE"}
    open_labelling(table).undo()
    assert stored_labels(table) == before


def test_exception_on_the_shown_fold_outlasts_a_new_label_of_its_signal(table):
    judge(table, 0, Label.STRONG)
    open_labelling(table).label([0], Label.RFI)
    judge(table, 0, Label.WEAK)
    assert stored_labels(table) == {"a": "RFI", "b": "T2_CAND", "d": "T2_CAND"}


def part_of(table, *rows):
    return save_table(read_ranked(table).take(np.array(rows)), table.with_name("part.csv"))


def test_label_of_a_signal_holds_as_folds_join_even_a_new_lead(table):
    judge(part_of(table, 1, 2), 0, Label.RFI)
    assert stored_labels(table) == dict.fromkeys("abd", "RFI")
    judge(table, 0, Label.STRONG, "bob")
    assert open_labelling(table).disputed().nonzero()[0].tolist() == [0, 1, 3]


def test_undo_of_a_signal_reaches_a_later_fold_that_a_colleague_has_labelled(table):
    judge(part_of(table, 0), 0, Label.RFI)
    open_labelling(table, "bob").label([3], Label.WEAK)
    (labelling := open_labelling(table)).undo()
    assert not mine(labelling).any()


def test_signal_that_is_judged_again_in_one_table_changes_in_all(table):
    judge(table, 0, Label.STRONG)
    judge(part_of(table, 1), 0, Label.NOISE)
    assert stored_labels(table) == dict.fromkeys("abd", "NOISE")
    assert stored_labels(part_of(table, 0)) == {"a": "NOISE"}


def test_two_signals_that_merge_keep_their_labels_until_they_are_judged_as_one(table):
    judge(part_of(table, 0), 0, Label.STRONG)
    judge(part_of(table, 1), 0, Label.RFI)
    assert stored_labels(table) == {"a": "T1_CAND", "b": "RFI", "d": "RFI"}
    judge(table, 0, Label.KNOWN)
    assert stored_labels(table) == dict.fromkeys("abd", "KNOWN_PSR")


def test_label_of_a_wrong_merge_spreads_only_from_the_fold_that_was_seen(table):
    open_labelling(table).label([2], Label.RFI, members=lambda row: np.array([2, 1]))
    assert stored_labels(table) == {"b": "RFI", "c": "RFI"}


def test_followup_goes_by_the_last_label_of_a_signal(cli, table):
    judge(table, 0, Label.STRONG)
    judge(table, 2, Label.STRONG)
    judge(table, 0, Label.NOISE)
    cli("followup", table, "--labelled", "strong", "-o", folder := table.with_name("follow"))
    (row,) = rows_of((folder / "shortlist.csv").read_text())
    assert row["path"].endswith("c.npz")


def test_lone_folds_are_not_one_signal(tmp_path):
    table = write_survey(tmp_path, [("a", 0.1, 0.7311, 90, 5, 0, {}), ROWS[7]])
    open_labelling(table).label([0], Label.RFI, members=groups(table))
    assert stored_labels(table) == {"a": "RFI"}


def test_undo_and_redo_retrace_every_step_even_after_a_restart(table):
    ranking = ranking_of(table)
    members = ranking.members

    def started():
        labelling = Labelling(ranking.table, LabelStore(table.with_name(DEFAULT_NAME), "ann"))
        labelling.sifted(ranking.table, ranking.signal_of)
        return labelling

    @settings(max_examples=25)
    @given(
        st.lists(st.tuples(st.integers(0, 7), st.sampled_from(Label), st.booleans()), max_size=5)
    )
    def check(presses):
        labelling, history = started(), []
        for row, label, group in presses:
            history.append(mine(labelling).tolist())
            labelling.label([row], label, members=members if group else None)
            assert group or label == Label.NONE or LABELS[mine(labelling)[row]] == label
        labelling = started()
        history.append(mine(labelling).tolist())
        for step, states in ((labelling.undo, history[-2::-1]), (labelling.redo, history[1:])):
            for state in states:
                step()
                assert mine(labelling).tolist() == state
        while labelling.undo().row is not None:
            pass
        assert not mine(labelling).any()

    check()


def test_labels_follow_their_files_into_a_table_in_another_order(table):
    expected = label_one_of_each(table)
    again = save_table(read_ranked(table), table.with_name("again.csv"))
    header, *lines = again.read_text().splitlines()
    again.write_text("\n".join([header, *reversed(lines)]))
    assert stored_labels(again) == expected


def test_labels_hold_however_the_files_are_named_when_scored(cli, tmp_path, monkeypatch):
    files = write_beam(tmp_path / "beam", 2)
    write_tar(tmp_path / "beam" / "t.tar", {"d/inside.npz": files[1]})
    (tmp_path / "link").symlink_to(tmp_path / "beam")
    options = ["-o", tmp_path / "t.csv", "--model", first_number_model(tmp_path / "m")]
    monkeypatch.chdir(tmp_path)
    cli("score", "link", *options)
    open_labelling(Path("t.csv")).label([0, 1], Label.STRONG)
    monkeypatch.chdir(tmp_path / "beam")
    cli("score", "../beam", *options)
    monkeypatch.chdir("/")
    assert stored_labels(tmp_path / "t.csv") == {"c001": "T1_CAND", "inside": "T1_CAND"}
    cli("review", tmp_path / "t.csv", "--export", tmp_path / "labels.csv")
    expected = [f"{tmp_path}/beam/c001.npz", f"{tmp_path}/beam/t.tar::d/inside.npz"]
    assert read_labels(tmp_path / "labels.csv").paths == expected
    cli("review", tmp_path / "t.csv", "--export", tmp_path / "jar.csv", "--format", "candyjar")
    assert read_labels(tmp_path / "jar.csv").paths == expected


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_labels_go_along_with_the_survey_folder(table, tmp_path, monkeypatch, carry):
    monkeypatch.chdir(table.parent)
    save_table(replace(read_ranked(table), path=[f"beam/{row[0]}.npz" for row in ROWS]), table)
    expected = label_one_of_each(table)
    monkeypatch.chdir(tmp_path)
    carry(table.parent, tmp_path / "elsewhere")
    assert stored_labels(tmp_path / "elsewhere" / "ranked.csv") == expected


def test_new_fold_under_an_old_name_does_not_inherit_its_label(table):
    open_labelling(table).label([0, 1], Label.RFI)
    write_survey(table.parent, [("a", 0.9, 0.777, *ROWS[0][3:]), ROWS[1]])
    assert stored_labels(table) == {"b": "RFI"}
    assert open_labelling(table).elsewhere() == 1


def test_two_apps_on_one_database_see_each_others_labels(table):
    one, other = open_labelling(table), open_labelling(table)
    one.label([1], Label.STRONG)
    other.label([0], Label.RFI, members=groups(table))
    assert [LABELS[n] for n in mine(one)[:4]] == ["RFI", "T1_CAND", "UNCAT", "RFI"]


def test_database_is_private(table):
    open_labelling(table)
    assert stat.S_IMODE(table.with_name(DEFAULT_NAME).stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("pragma", "cause"),
    [("user_version = 4", "upgrade psrvet"), ("application_id = 7", "another program")],
)
def test_newer_or_foreign_database_is_refused_and_left_alone(cli, table, pragma, cause):
    label_one_of_each(table)
    with closing(sqlite3.connect(database := table.with_name(DEFAULT_NAME))) as db:
        db.execute(f"PRAGMA {pragma}")
    before = database.read_bytes()
    outcome = cli("review", table, "--export", table.with_name("labels.csv"))
    assert (outcome.status, cause in outcome.err, database.read_bytes()) == (2, True, before)


@pytest.fixture
def score(cli, tmp_path, monkeypatch):
    """Score a folder's `beam/` from inside that folder."""
    model = first_number_model(tmp_path / "model")

    def run(folder):
        monkeypatch.chdir(folder)
        cli("score", "beam", "-o", "ranked.csv", "--model", model, "--allow-errors", "--overwrite")
        return folder / "ranked.csv"

    return run


def test_labels_given_in_a_copy_survive_scoring_there(score, tmp_path):
    write_beam(tmp_path / "a/beam", 3)
    score(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    open_labelling(tmp_path / "b/ranked.csv").label([0, 1], Label.STRONG)
    assert stored_labels(score(tmp_path / "b")) == dict.fromkeys(["c002", "c001"], "T1_CAND")


@pytest.mark.parametrize("fingerprints", [True, False])
@pytest.mark.parametrize("later_fingerprints", [True, False])
def test_labels_survive_renaming_and_packing(score, tmp_path, fingerprints, later_fingerprints):
    label_one_of_each(write_survey(tmp_path, fingerprints=fingerprints))
    beam = tmp_path / "beam"
    write_tar(beam / "t.tar", {"d/packed.npz": beam / "c.npz"})
    (beam / "c.npz").unlink()
    (beam / "a.npz").rename(beam / "renamed.npz")
    (beam / "e.npz").replace(beam / "h.npz")
    table = score(tmp_path)
    if not later_fingerprints:
        save_table(replace(read_ranked(table), fingerprint=None), table)
    found = open_labelling(table)
    found.read(range(len(found.table)))  # As the app does to show them.
    labels = {
        Path(path).stem: LABELS[n]
        for path, n in zip(found.table.path, mine(found), strict=True)
        if n
    }
    assert labels == {"renamed": "KNOWN_PSR", "packed": "T1_CAND", "h": "RFI", "f": "T2_CAND"}


def test_label_of_an_unreadable_file_does_not_pass_to_a_later_good_one(score, tmp_path):
    (good,) = write_beam(tmp_path / "beam", 1)
    good.with_name("late.npz").write_bytes(b"PK")
    open_labelling(table := score(tmp_path)).label([1], Label.NOISE)
    assert stored_labels(score(tmp_path)) == {"late": "NOISE"}
    write_fold(good.with_name("late.npz"), 3, seed=9)
    (stale := open_labelling(table)).read([1])
    assert not mine(stale).any()
    assert stored_labels(score(tmp_path)) == {}


@pytest.mark.parametrize("fingerprints", [True, False])
def test_label_of_a_replaced_file_is_for_what_was_shown(score, tmp_path, fingerprints):
    table = write_survey(tmp_path, fingerprints=fingerprints)
    write_fold(tmp_path / "beam/c.npz", 3, seed=99, period=0.777)
    open_labelling(table).label([2], Label.STRONG)
    assert stored_labels(table) == stored_labels(score(tmp_path)) == {"c": "T1_CAND"}


@pytest.mark.parametrize("fingerprints", [True, False])
def test_folds_that_are_offline_can_be_labelled(score, tmp_path, fingerprints):
    table = write_survey(tmp_path, fingerprints=fingerprints)
    (tmp_path / "beam").rename(tmp_path / "tape")
    expected = label_one_of_each(table)
    assert stored_labels(table) == expected
    (tmp_path / "tape").rename(tmp_path / "beam")
    assert stored_labels(score(tmp_path)) == expected


def test_refinement_may_move_the_period_of_a_labelled_fold(tmp_path):
    table = write_survey(tmp_path, fingerprints=False)
    shutil.rmtree(tmp_path / "beam")
    expected, old = label_one_of_each(table), read_ranked(table)
    assert stored_labels(save_table(replace(old, period=old.period * 1.01), table)) == expected


def test_one_persons_label_never_replaces_anothers(table):
    ann, bob = open_labelling(table), open_labelling(table, "bob")
    ann.label([0, 2], Label.STRONG, note="bright")
    bob.label([0], Label.RFI)
    bob.label([2], Label.STRONG)
    assert ann.disputed().nonzero()[0].tolist() == [0]
    assert [(each.user, each.label, each.note) for each in ann.opinions(0)] == [
        ("ann", "T1_CAND", "bright"),
        ("bob", "RFI", ""),
    ]
    bob.label([0], Label.NONE)
    assert not ann.disputed().any()
    assert stored_labels(table) == {"a": "T1_CAND", "c": "T1_CAND"}


def test_label_and_undo_are_safe_to_repeat(table):
    labelling = open_labelling(table)
    assert labelling.undo(Asker("tab", "early")).row is None
    for key, label in ("0", Label.RFI), ("1", Label.WEAK), ("2", Label.NOISE), ("0", Label.RFI):
        labelling.label([int(key)], label, Asker("tab", key))
    labelling.undo(Asker("tab", "early"))
    answers = {app.undo(Asker("tab", "u")) for app in (labelling, labelling, open_labelling(table))}
    assert answers == {(2, "1 fold undone (noise): c.npz")}
    labelling.label([2], Label.NOISE, Asker("tab", "2"))
    assert stored_labels(table) == {"a": "RFI", "b": "T2_CAND"}


def test_undo_is_for_this_tab_and_after_a_restart_for_this_person(table):
    labelling = open_labelling(table)
    labelling.label([0], Label.RFI, Asker("one"))
    open_labelling(table, "bob").label([1], Label.RFI, Asker("one"))
    assert labelling.undo(Asker("two")) == (None, "Nothing to undo in this tab")
    assert open_labelling(table).undo(Asker("three")).row == 0
    assert (stored_labels(table), stored_labels(table, "bob")) == ({}, {"b": "RFI"})


def test_undo_touches_only_the_folds_of_its_table(table):
    open_labelling(table).label(range(8), Label.NOISE)
    few = open_labelling(save_table(read_ranked(table).take(slice(3)), table.with_name("3.csv")))
    assert few.undo().message == "3 folds undone (noise): a.npz and others"
    assert sorted(stored_labels(table)) == list("defgh")


def test_new_label_ends_what_can_be_redone(table):
    labelling = open_labelling(table)
    labelling.label([0], Label.RFI)
    labelling.undo()
    labelling.label([1], Label.RFI)
    assert (labelling.redo().row, stored_labels(table)) == (None, {"b": "RFI"})


def test_undo_and_redo_own_up_to_a_later_label_from_another_tab(table):
    labelling, one, two = open_labelling(table), Asker("one"), Asker("two")
    labelling.label([0], Label.STRONG, one)
    labelling.label([0], Label.NOISE, two)
    assert labelling.undo(one).message.endswith("your later label stands on 1 fold")
    assert labelling.redo(one).message.startswith("Not redone")
    labelling.undo(two)
    assert stored_labels(table) == {}


@pytest.mark.parametrize("change", ["moved or deleted", "replaced", "overwritten"])
def test_database_that_changes_under_the_app_is_named_and_not_written(table, tmp_path, change):
    (other := open_labelling(write_survey(tmp_path / "other"))).label([1], Label.RFI)
    (labelling := open_labelling(table)).label([0], Label.RFI)
    path, content = labelling.store.path, other.store.path.read_bytes()
    if change != "overwritten":
        path.rename(tmp_path / "elsewhere")
    if change != "moved or deleted":
        path.write_bytes(content)
    with pytest.raises(TableError, match=f"was {change.replace('overwritten', 'replaced')} while"):
        labelling.label([2], Label.STRONG)
    assert not path.exists() or path.read_bytes() == content


def test_format_one_is_migrated_and_its_labels_then_follow_the_content(score, tmp_path):
    table = write_survey(tmp_path, fingerprints=False)
    database = write_first_format(
        tmp_path / DEFAULT_NAME,
        ("/old/beam/c.npz", 0.004, "RFI"),
        ("/old/beam/c.npz", 0.004, "T1_CAND"),
        ("/old/beam/a.npz", 0.5, "RFI"),
        ("/old/beam/a.npz", 0.5, "UNCAT"),
        ("/old/beam/b.npz", 0.7, "RFI"),  # Another fold has its name now.
        ("/old/beam/d.npz", None, "NOISE"),  # It could not be read then.
    )
    before = database.read_bytes()
    assert (stored_labels(table), database.read_bytes()) == ({"c": "T1_CAND"}, before)
    assert open_labelling(table).elsewhere() == 2
    (tmp_path / "beam/c.npz").rename(tmp_path / "beam/new.npz")
    assert stored_labels(score(tmp_path)) == {"new": "T1_CAND"}
    open_labelling(table).undo()
    assert stored_labels(table) == {"new": "T1_CAND", "a": "RFI"}


def test_file_system_without_locks_is_named_with_the_way_out(cli, table, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "lockf", refuse)
    message = cli("review", table).err
    assert "has no locks" in message and "--database" in message
