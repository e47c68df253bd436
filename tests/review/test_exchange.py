from pathlib import Path

import pytest
from review_kit import (
    ROWS,
    label_one_of_each,
    open_labelling,
    ranking_of,
    save_table,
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
    assert path.read_text().splitlines()[1].startswith(""""./=1+1,x.npz",0,'@SUM(1),RFI,'=ann,""")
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


def test_export_does_not_replace_that_of_another_table_in_the_same_database(cli, table):
    open_labelling(table).label([0, 2], Label.RFI)
    cli("review", table, "-o", path := table.with_name("l.csv"))
    part = save_table(read_ranked(table).take(slice(1)), table.with_name("part.csv"))
    assert "--overwrite" in cli("review", part, "-o", path).err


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


def test_training_takes_a_signals_label_only_from_folds_that_show_it(cli, tmp_path):
    table = write_survey(tmp_path, [*ROWS[:2], ("faint", 0.3, 0.5, 100, 6.5, 1, ROWS[0][6])])
    open_labelling(table).label([0], Label.STRONG, members=ranking_of(table).members)
    for layout in ("candyjar", "csv"):
        cli("review", table, "-o", path := tmp_path / f"{layout}.csv", "--format", layout)
        assert [Path(each).stem for each in read_labels(path).paths] == ["a", "b"]
    faint = rows_of(path.read_text())[-1]
    assert (faint["label"], faint["classification"], faint["signal_label"]) == (
        "",
        *["T1_CAND"] * 2,
    )


def test_bright_fold_that_joins_a_signal_taken_for_noise_is_not_taught_as_noise(cli, table):
    first = save_table(read_ranked(table).take(slice(1, 2)), table.with_name("first.csv"))
    open_labelling(first).label([0], Label.NOISE, members=ranking_of(first).members)
    assert [row["label"] for row in rows_of(cli("review", table, "-o", "-").out)] == ["", "0", ""]


def test_note_without_a_label_is_exported(cli, table):
    open_labelling(table).label([2], None, note="ask Parkes")
    (row,) = rows_of(cli("review", table, "-o", "-").out)
    assert (row["label"], row["classification"], row["note"]) == ("", "UNCAT", "ask Parkes")
