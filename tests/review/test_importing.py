"""An import replaces a label only if it is surely the same person's, and later."""

import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from review_kit import (
    ROWS,
    mine,
    open_labelling,
    press,
    ranking_of,
    save_table,
    stored_labels,
    talking_to,
    write_first_format,
    write_survey,
)
from scoring_kit import rows_of, start

from psrvet.labels.events import LABELS, Label
from psrvet.labels.exporting import labels_csv
from psrvet.labels.importing import bring_in, withdraw
from psrvet.labels.store import DEFAULT_NAME
from psrvet.tables.store import read_ranked


@pytest.fixture
def theirs(tmp_path):
    """The same folds, in a colleague's folder."""
    return write_survey(tmp_path / "theirs")


@pytest.fixture
def send(cli):
    def run(table, layout="csv", name="l.csv"):
        if layout == "database":
            return table.with_name(DEFAULT_NAME)
        assert cli("review", table, "-o", table.with_name(name), "--format", layout).status == 0
        return table.with_name(name)

    return run


@pytest.fixture
def take(cli, table):
    return lambda file, *more: cli("review", table, "--user", "ann", "--import", file, *more).err


def said(table):
    """Each labelled fold's labels, by person."""
    labelling = open_labelling(table)
    found = {name: labelling.opinions(row) for row, name in enumerate("abcdefgh")}
    return {name: {e.user: e.label for e in each} for name, each in found.items() if each}


def edit(path, old, new):
    path.write_text(re.sub(old, new, path.read_text(), count=1))


def respell_dates(path):
    path.write_text(re.sub(r"\d{4}-\d\d-\d\dT[^,]*", "02/01/2027 08:18", path.read_text()))


@pytest.mark.parametrize("layout", ["database", "csv", "candyjar"])
def test_colleagues_labels_are_brought_in_beside_ours(table, theirs, send, take, layout):
    open_labelling(theirs, "bob").label([0, 1], Label.RFI, note="mains")
    file, name = send(theirs, layout), "unnamed" if layout == "candyjar" else "bob"
    shutil.rmtree(theirs.with_name("beam"))
    open_labelling(table).label([0], Label.STRONG)
    assert f"{file}: 2 new labels ({name})" in take(file)
    assert f"{file}: nothing changed" in take(file)
    assert said(table) == {"a": {"ann": "T1_CAND", name: "RFI"}, "b": {name: "RFI"}}
    assert open_labelling(table).opinions(1)[0].note == ("" if layout == "candyjar" else "mains")


@pytest.mark.parametrize("layout", ["database", "csv"])
@pytest.mark.parametrize("ours_is_later", [True, False])
def test_shared_login_gives_a_disagreement_and_can_be_named_afterwards(
    table, theirs, send, take, layout, ours_is_later
):
    presses = [(table, [0], Label.STRONG), (theirs, [0, 1], Label.RFI)]
    for where, *action in presses[:: -1 if ours_is_later else 1]:
        open_labelling(where).label(*action)
    file = send(theirs, layout)
    assert "1 fold disputed" in take(file)
    other = f"ann (theirs/{file.name})"
    assert said(table) == {"a": {"ann": "T1_CAND", other: "RFI"}, "b": {other: "RFI"}}
    take(file, "--import-as", "bob")
    assert said(table) == {"a": {"ann": "T1_CAND", "bob": "RFI"}, "b": {"bob": "RFI"}}


@pytest.mark.parametrize("layout", ["database", "csv"])
def test_labels_under_our_login_pass_for_ours_only_in_a_database_without_any(
    table, theirs, send, take, layout
):
    open_labelling(theirs).label([1], Label.RFI)
    take(file := send(theirs, layout))
    assert said(table) == {"b": {"ann": "RFI"}}
    table.with_name(DEFAULT_NAME).unlink()
    open_labelling(table).label([0], Label.STRONG)
    assert "--import-as" in take(file)
    assert said(table)["b"] == {f"ann (theirs/{file.name})": "RFI"}


def test_colleague_with_a_copy_of_our_database_can_neither_undo_nor_replace(table, theirs, take):
    (ours := open_labelling(table)).label([0], Label.STRONG)
    ours.label([2], Label.STRONG)
    file = shutil.copy(ours.store.path, theirs.parent)
    (colleague := open_labelling(theirs)).undo()
    colleague.label([0], Label.RFI)
    take(file)
    assert stored_labels(table) == {"a": "T1_CAND", "c": "T1_CAND"}
    assert open_labelling(table).disputed().sum() == 1


def test_own_later_work_on_a_copy_replaces_once_it_is_said_to_be_ours(table, theirs, take):
    (ours := open_labelling(table)).label([0], Label.STRONG)
    file = shutil.copy(ours.store.path, theirs.parent)
    open_labelling(theirs).label([0], Label.RFI)
    take(file)
    assert "1 replaced label (ann)" in take(file, "--import-as", "ann")
    assert said(table) == {"a": {"ann": "RFI"}}


@pytest.mark.parametrize("first", ["database", "csv"])
@pytest.mark.parametrize("second", ["database", "csv"])
def test_colleagues_second_file_is_the_same_person(table, theirs, send, take, first, second):
    (bob := open_labelling(theirs, "bob")).label([0, 1], Label.RFI)
    take(send(theirs, first))
    bob.label([0, 2], Label.WEAK)
    assert "1 replaced label (bob); 1 new label (bob)" in take(send(theirs, second, "2.csv"))
    assert said(table) == {"a": {"bob": "T2_CAND"}, "b": {"bob": "RFI"}, "c": {"bob": "T2_CAND"}}


def test_later_import_brings_the_colleagues_undo(table, theirs, take):
    (bob := open_labelling(theirs, "bob")).label([1], Label.RFI)
    take(bob.store.path)
    bob.undo()
    assert "1 removed label (bob)" in take(bob.store.path)
    assert said(table) == {}


@pytest.mark.parametrize("name", [None, "bob"])
def test_second_candyjar_file_replaces_only_under_a_given_name(table, theirs, send, take, name):
    naming = ["--import-as", name] if name else []
    (bob := open_labelling(theirs, "bob")).label([0, 1], Label.RFI)
    take(send(theirs, "candyjar"), *naming)
    bob.label([0, 2], Label.WEAK)
    take(send(theirs, "candyjar", "2.csv"), *naming)
    changed = (
        {"bob": "T2_CAND"} if name else {"unnamed": "RFI", "unnamed (theirs/2.csv)": "T2_CAND"}
    )
    name = name or "unnamed"
    assert said(table) == {"a": changed, "b": {name: "RFI"}, "c": {name: "T2_CAND"}}


@pytest.mark.parametrize("layout", ["csv", "respelled", "candyjar"])
def test_old_export_of_our_own_changes_nothing(table, send, take, layout):
    ours = open_labelling(table)
    ours.label([0], Label.STRONG, members=ranking_of(table).members)
    ours.label([2, 4], Label.RFI, note="mains")
    ours.label([5], Label.NOISE)
    file = send(table, layout.replace("respelled", "csv"))
    if layout == "respelled":
        respell_dates(file)
    ours.undo()
    ours.label([0, 4], Label.WEAK, members=ranking_of(table).members)
    before = said(table)
    assert "nothing changed" in take(file)
    assert said(table) == before


@pytest.mark.parametrize("respelled", [True, False])
def test_colleagues_copy_of_a_label_that_we_undid_stays_undone(
    cli, table, theirs, send, take, respelled
):
    (ours := open_labelling(table)).label([0, 2], Label.STRONG)
    file = send(table)
    if respelled:
        respell_dates(file)
    ours.undo()
    ours.label([0], Label.RFI)
    cli("review", theirs, "--user", "bob", "--import", file)
    take(theirs.with_name(DEFAULT_NAME))
    assert said(table) == {"a": {"ann": "RFI"}}


@pytest.mark.parametrize(("old", "new"), [(",RFI,", ",T1_CAND,"), ("npz,0,", "npz,1,")])
def test_edit_of_either_column_of_our_export_is_taken(table, send, take, old, new):
    (ours := open_labelling(table)).label([0], Label.RFI, members=ranking_of(table).members)
    ours.label([4], Label.RFI)
    edit(file := send(table), old, new)
    ours.label([4], Label.WEAK)
    assert "1 replaced label (ann)" in take(file)
    assert stored_labels(table) == {"a": "T1_CAND", "b": "RFI", "d": "RFI", "e": "T2_CAND"}


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("old", "new"), [(",RFI,", ",UNCAT,"), ("npz,0,", "npz,,")])
def test_label_that_is_taken_out_of_our_export_is_removed(table, send, take, old, new, whole):
    members = ranking_of(table).members if whole else None
    (ours := open_labelling(table)).label([0], Label.RFI, members=members)
    ours.label([4], Label.NOISE)
    edit(file := send(table), old, new)
    assert f"{3 if whole else 1} removed label" in take(file)
    assert stored_labels(table) == {"e": "NOISE"}
    assert "nothing changed" in take(file)


def test_cells_that_an_export_leaves_empty_remove_nothing(cli, tmp_path):
    table = write_survey(
        tmp_path, [ROWS[0], ("faint", 0.3, 0.5, 100, 6.5, 1, ROWS[0][6]), *ROWS[4:]]
    )
    ann, bob = open_labelling(table), open_labelling(table, "bob")
    ann.label([0], Label.STRONG, members=ranking_of(table).members)
    ann.label([2], Label.WEAK)
    ann.label([3, 4], Label.RFI)
    bob.label([3], Label.NOISE)
    bob.label([4], None, note="seen before")
    cli("review", table, "-o", file := tmp_path / "l.csv")
    assert "nothing changed" in cli("review", table, "--user", "ann", "--import", file).err
    file.write_text(re.sub(r"npz,[01],", "npz,,", file.read_text()))
    assert "nothing changed" in cli("review", table, "--user", "ann", "--import", file).err


def test_edit_of_a_label_that_we_have_changed_since_is_a_disagreement(table, send, take):
    (ours := open_labelling(table)).label([0], Label.RFI)
    edit(file := send(table), "npz,0,", "npz,1,")
    ours.label([0], Label.WEAK)
    take(file)
    assert said(table) == {"a": {"ann": "T2_CAND", "ann (survey/l.csv)": "T1_CAND"}}


@pytest.mark.parametrize("layout", ["database", "csv"])
def test_label_of_a_signal_stays_one_through_an_import(table, theirs, send, take, layout):
    part = save_table(read_ranked(theirs).take(slice(2)), theirs.with_name("part.csv"))
    open_labelling(part, "bob").label([0], Label.RFI, members=ranking_of(part).members)
    take(send(part, layout))
    assert stored_labels(table, "bob") == dict.fromkeys("abd", "RFI")


def test_imports_are_undone_one_by_one_also_in_a_running_app(cli, table, theirs, send, take):
    (running := open_labelling(table)).label([0], Label.STRONG)
    open_labelling(theirs).label([0], Label.RFI)
    states = [said(table)]
    for naming in ([], ["--import-as", "bob"]):
        take(send(theirs, "database"), *naming)
        states.append(said(table))
    assert running.disputed().any()
    for state in states[-2::-1]:
        assert "1 removed label" in cli("review", table, "--undo-import").err
        assert said(table) == state
    assert not running.disputed().any()
    assert "no import to undo" in cli("review", table, "--undo-import").err
    assert "1 new label" in take(send(theirs, "database"))


def test_database_that_names_nobody_is_not_taken_for_ours(table, take):
    open_labelling(table).label([2], Label.STRONG)
    old = write_first_format(table.with_name("old.sqlite"), ("/old/beam/c.npz", 0.004, "RFI"))
    before = old.read_bytes()
    take(old, "--import-as", "bob")
    assert (said(table), old.read_bytes()) == ({"c": {"ann": "T1_CAND", "bob": "RFI"}}, before)


def test_own_export_adds_nothing_to_a_database_of_format_one(table, send, take):
    write_first_format(table.with_name(DEFAULT_NAME), ("/old/beam/c.npz", 0.004, "RFI"))
    assert "nothing changed" in take(send(table))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,classification\nbeam/a.npz,RFI\nbeam/b.npz,PLANET\n", "line 3: unknown class"),
        ("path,classification\nbeam/a.npz,RFI\nbeam/z.npz,RFI\n", "z.npz does not exist"),
        ("path,label,classification\nbeam/a.npz,1,RFI\n", "line 2: label 1 and classification"),
        ("path,score\nbeam/a.npz,1\n", "neither a label database nor an export"),
    ],
)
def test_import_with_a_mistake_brings_in_nothing(table, take, text, cause):
    (path := table.with_name("l.csv")).write_text(text)
    assert cause in take(path, "--import-as", "ann")
    assert said(table) == {}


PRESSES = st.tuples(st.booleans(), st.integers(0, 3), st.sampled_from(LABELS[1:]), st.booleans())


def test_no_judgement_is_lost_under_a_shared_login_whatever_was_pressed(table, theirs):
    members = ranking_of(table).members

    @settings(max_examples=15)
    @given(st.lists(PRESSES, max_size=6), st.booleans())
    def check(presses, by_export):
        for where in (table, theirs):
            where.with_name(DEFAULT_NAME).unlink(missing_ok=True)
        ours, colleague = open_labelling(table), open_labelling(theirs)
        for is_ours, row, label, whole in presses:
            (ours if is_ours else colleague).label([row], label, members=members if whole else None)
        (file := theirs.with_name("l.csv")).write_bytes(labels_csv(colleague))
        before = mine(ours)
        bring_in(ours, file if by_export else colleague.store.path)
        for row, pair in enumerate(zip(before, mine(colleague), strict=True)):
            labels = {each.label for each in ours.opinions(row)}
            assert labels == {LABELS[number] for number in pair if number}
        assert (mine(ours) == before)[before > 0].all()
        if mine(colleague).any():
            withdraw(ours)
        assert (mine(ours) == before).all()

    check()


@pytest.mark.parametrize("second_has_its_own", [True, False])
def test_labels_given_with_two_tables_are_found_from_either_and_from_their_merge(
    cli, table, tmp_path, second_has_its_own
):
    second = write_survey(tmp_path / "second", [ROWS[7], ("z", *ROWS[2][1:])], mjd=60003.5)
    if second_has_its_own:
        open_labelling(second)
    cli("merge", second, table, "-o", earlier := tmp_path / "earlier.csv")
    with start("review", table, second, "--port", 0) as app, talking_to(app) as client:
        press(client, 2, "T1_CAND", group=True)
    (tmp_path / "later").mkdir()
    cli("merge", table, second, "-o", merged := tmp_path / "later/merged.csv")
    for each, names in ((table, "c"), (second, "z"), (earlier, "zc"), (merged, "zc")):
        assert [row["path"][-5] for row in rows_of(cli("review", each, "-o", "-").out)] == [*names]


def test_a_colleagues_label_a_millisecond_after_ours_is_not_taken_for_a_copy(
    table, theirs, monkeypatch
):
    ours, colleague = open_labelling(table), open_labelling(theirs)
    monkeypatch.setattr("time.time", lambda: 1.7e9 + 0.000123)
    ours.label([2], LABELS[1])
    monkeypatch.setattr("time.time", lambda: 1.7e9 + 0.001123)
    colleague.label([2], LABELS[2])
    (file := theirs.with_name("l.csv")).write_bytes(labels_csv(colleague))
    bring_in(ours, file)
    assert {each.label for each in ours.opinions(2)} == {LABELS[1], LABELS[2]}
