import shutil
from pathlib import Path

import pytest
from review_kit import (
    ROWS,
    label_one_of_each,
    open_labelling,
    ranking_of,
    stored_labels,
    write_first_format,
    write_survey,
)
from scoring_kit import rows_of, write_fold

from psrvet.labels.events import Label
from psrvet.labels.store import DEFAULT_NAME
from psrvet.tables.labels import read_labels
from psrvet.tables.store import read_ranked


@pytest.mark.parametrize("layout", ["csv", "candyjar"])
@pytest.mark.parametrize("where", ["survey", "."])
def test_export_reads_back_with_weak_candidates_left_undecided(cli, table, tmp_path, layout, where):
    label_one_of_each(table)
    path = tmp_path / where / "labels.csv"
    assert cli("review", table, "--export", path, "--format", layout).status == 0
    labelled = read_labels(path)
    assert labelled.paths == [str(table.parent / "beam" / f"{name}.npz") for name in "aceh"]
    assert labelled.labels.tolist() == [1, 1, 0, 0]


def test_folds_of_one_signal_are_exported_as_one_group(cli, table):
    labelling = open_labelling(table)
    labelling.label([0, 2], Label.STRONG, members=ranking_of(table).members)
    groups = [row["group"] for row in rows_of(cli("review", table, "--export", "-").out)]
    assert groups == ["J0000+0001", "J0000+0001", f"{table.parent}/beam/c.npz", "J0000+0001"]


def test_candyjar_export_lists_every_candidate(cli, table):
    label_one_of_each(table)
    cli("review", table, "--export", path := table.with_name("jar.csv"), "--format", "candyjar")
    lines = path.read_text().splitlines()
    assert len(lines) == 9
    assert lines[:3] == [
        "beamid,utc,png,classification",
        "0,2023-02-25T12:00:00,beam/a.npz.png,KNOWN_PSR",
        "0,2023-02-25T12:00:00,beam/b.npz.png,UNCAT",
    ]


def test_candyjar_export_takes_its_rows_from_the_users_candidates_csv(cli, table):
    open_labelling(table).label([2], Label.STRONG)
    header = "beam_id,utc_start,png_path\n"
    (jar := table.with_name("candidates.csv")).write_text(header + " 7,T,plots/c.png\n8,U,z.png\n")
    arguments = ["review", table, "--export", path := table.with_name("jar.csv"), "--candyjar", jar]
    assert cli(*arguments).status == 0
    assert path.read_text().splitlines()[1:] == ["7,T,plots/c.png,T1_CAND", "8,U,z.png,UNCAT"]
    jar.write_text(header + "8,U,z.png\n")
    assert "has no row for 1 labelled" in cli(*arguments).err


def test_exported_names_stay_text_in_a_spreadsheet(cli, tmp_path):
    table = write_survey(tmp_path, [("=1+1,x", *ROWS[0][1:6], {"known": "@SUM(1)"})])
    open_labelling(table, "=ann").label([0], Label.RFI, note="+1")
    cli("review", table, "--export", path := tmp_path / "beam" / "labels.csv")
    assert path.read_text().splitlines()[1].startswith(""""'=1+1,x.npz",0,'@SUM(1),RFI,'=ann,""")
    assert rows_of(path.read_text())[0]["note"] == "'+1"
    assert read_labels(path).paths == [f"{tmp_path}/beam/=1+1,x.npz"]
    assert "CandyJar cannot read" in cli("review", table, "--export", path, "--format=candyjar").err


@pytest.mark.parametrize("name", ["ranked.csv", DEFAULT_NAME, "beam/a.npz"])
def test_export_never_replaces_an_input(cli, table, name):
    label_one_of_each(table)
    before = (table.parent / name).read_bytes()
    assert cli("review", table, "--export", table.parent / name).status == 2
    assert (table.parent / name).read_bytes() == before


def test_export_without_labels_leaves_an_earlier_export_alone(cli, table):
    (path := table.with_name("labels.csv")).write_text("earlier")
    assert "no labels" in cli("review", table, "--export", path).err
    open_labelling(table)
    assert "no labels" in cli("review", table, "--export", path).err
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("layout", ["csv", "candyjar"])
def test_export_replaces_an_earlier_one_only_if_no_label_is_lost(cli, table, layout):
    arguments = ["review", table, "--export", path := table.with_name("l.csv"), "--format", layout]
    for rows, label in (([0, 2], Label.STRONG), ([2, 4], Label.RFI), ([4], Label.NONE)):
        open_labelling(table).label(rows, label)
        assert cli(*arguments).status == 0
    ours = path.read_text()
    for theirs in (
        ours.replace("beam/c.npz", "other/c.npz").replace(read_ranked(table).fingerprint[2], ""),
        ours.replace("RFI", "NOISE"),
        ours.replace("classification", "classification,notes"),
        "path,label\nbeam/h.npz,1\n",
    ):
        path.write_text(theirs)
        assert "--overwrite" in cli(*arguments).err and path.read_text() == theirs
    assert cli(*arguments, "--overwrite").status == 0 and path.read_text() == ours


def test_export_shows_a_disagreement_and_training_leaves_it_out(cli, table):
    open_labelling(table).label([0, 2], Label.STRONG, note="two peaks")
    open_labelling(table, "bob").label([2], Label.RFI)
    open_labelling(table, "bob").label([0], Label.STRONG)
    assert "1 fold disputed" in cli("review", table, "-o", path := table.with_name("l.csv")).err
    columns = ("path", "label", "classification", "user", "note", "disagreement", "period", "dm")
    assert [tuple(row[name] for name in columns) for row in rows_of(path.read_text())[2:]] == [
        ("beam/c.npz", "", "T1_CAND", "ann", "two peaks", "ann: strong; bob: RFI", "0.004", "30"),
        ("beam/c.npz", "", "RFI", "bob", "", "ann: strong; bob: RFI", "0.004", "30"),
    ]
    cli("review", table, "-o", jar := table.with_name("jar.csv"), "--format", "candyjar")
    assert read_labels(path).paths == read_labels(jar).paths == [f"{table.parent}/beam/a.npz"]


def test_label_is_not_exported_under_the_name_of_a_fold_that_replaced_it(cli, table):
    open_labelling(table).label([0, 2], Label.RFI)
    write_fold(table.parent / "beam/a.npz", 3, seed=99, period=0.5)
    exported = rows_of(cli("review", table, "-o", "-").out)
    assert [Path(row["path"]).name for row in exported] == ["c.npz"]


@pytest.mark.parametrize("sent", ["database", "csv", "candyjar"])
def test_colleagues_labels_are_brought_in_beside_ours(cli, table, tmp_path, sent):
    theirs = write_survey(tmp_path / "theirs")
    open_labelling(theirs, "bob").label([0, 1], Label.RFI, note="mains")
    file, name = theirs.with_name(DEFAULT_NAME), "bob"
    if sent != "database":
        cli("review", theirs, "-o", file := theirs.with_name("l.csv"), "--format", sent)
    if sent == "candyjar":
        name = "theirs/l.csv"
    else:
        shutil.rmtree(theirs.with_name("beam"))
    open_labelling(table).label([0], Label.STRONG)
    assert (
        f"2 new labels brought in from {file}, by {name}"
        in cli("review", table, "--import", file).err
    )
    assert "0 new labels" in cli("review", table, "--import", file).err
    assert stored_labels(table) == {"a": "T1_CAND"}
    assert stored_labels(table, name) == {"a": "RFI", "b": "RFI"}
    assert open_labelling(table).opinions(1)[0].note == ("" if sent == "candyjar" else "mains")


def test_later_import_brings_the_colleagues_undo_but_no_older_label_of_ours(cli, table, tmp_path):
    theirs = write_survey(tmp_path / "theirs")
    open_labelling(theirs).label([0], Label.WEAK)
    open_labelling(table).label([0], Label.STRONG)
    (bob := open_labelling(theirs, "bob")).label([1], Label.RFI)
    cli("review", table, "--import", bob.store.path)
    bob.undo()
    cli("review", table, "--import", bob.store.path)
    assert (stored_labels(table), stored_labels(table, "bob")) == ({"a": "T1_CAND"}, {})


def test_database_that_names_nobody_is_not_taken_for_ours(cli, table):
    open_labelling(table).label([2], Label.STRONG)
    old = write_first_format(table.with_name("old.sqlite"), ("/old/beam/c.npz", 0.004, "RFI"))
    before = old.read_bytes()
    assert cli("review", table, "--import", old, "--import-as", "bob", "--user", "ann").status == 0
    assert (stored_labels(table), stored_labels(table, "bob")) == ({"c": "T1_CAND"}, {"c": "RFI"})
    assert old.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,classification\nbeam/a.npz,RFI\nbeam/b.npz,PLANET\n", "line 3: unknown class"),
        ("path,classification\nbeam/a.npz,RFI\nbeam/z.npz,RFI\n", "z.npz does not exist"),
        ("path,score\nbeam/a.npz,1\n", "neither a label database nor an export"),
    ],
)
def test_import_with_a_mistake_brings_in_nothing(cli, table, text, cause):
    (path := table.with_name("l.csv")).write_text(text)
    assert cause in cli("review", table, "--import", path, "--import-as", "ann").err
    assert stored_labels(table) == {}


def test_own_export_brings_in_only_what_was_edited_in_it(cli, table):
    (labelling := open_labelling(table)).label([0, 2, 4], Label.RFI)
    cli("review", table, "-o", path := table.with_name("l.csv"))
    labelling.label([4], Label.WEAK)
    path.write_text(path.read_text().replace(",RFI,", ",T1_CAND,", 1))
    assert "1 new label brought in" in cli("review", table, "--import", path).err
    assert stored_labels(table) == {"a": "T1_CAND", "c": "RFI", "e": "T2_CAND"}


def test_own_export_adds_nothing_to_a_database_of_format_one(cli, table):
    write_first_format(table.with_name(DEFAULT_NAME), ("/old/beam/c.npz", 0.004, "RFI"))
    cli("review", table, "-o", path := table.with_name("l.csv"))
    assert "0 new labels" in cli("review", table, "--import", path).err
