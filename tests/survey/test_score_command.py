import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scoring_kit import first_number_model, fold, link_many, rows_of, start, write_fold, write_tar

import psrvet
from psrvet.errors import ReadError, TableError
from psrvet.files.locations import load
from psrvet.survey import ranking
from psrvet.tables.store import read_ranked

ODD_NAMES = [
    "a,b.npz", "12:30::x.npz", "pulsär é.npz", "=1+1.npz", "-x.npz", "@x.npz", "#1.npz",
    ' lead "q".npz', "two\nlines.npz", "cr\r.npz", "nancay/inf.npz", "back\\xe9.npz",
    os.fsdecode(b"latin\xe9.npz"),
]  # fmt: skip


def test_the_table_is_best_first_with_the_headers_values(beam, score):
    write_fold(Path("beam/x.npz"), 30, period=0.0893, dm=68.0, ra=128.8, dec=-45.2, mjd=60000.5)
    outcome = score("beam")
    rows = rows_of(outcome.out)
    assert outcome.out.startswith("path,score,period,dm,snr,ra,dec,mjd,error,known,harmonic,group,")
    assert [row["path"] for row in rows] == ["beam/x.npz", *map(str, reversed(beam))]
    values = [float(rows[0][name]) for name in ("period", "dm", "ra", "dec", "mjd")]
    assert values == [0.0893, 68.0, 128.8, -45.2, 60000.5] and rows[1]["ra"] == ""
    assert outcome.status == 0 and outcome.err.count("\n") == 1 and "6 scored" in outcome.err


def test_exit_status_tells_success_from_failures_and_misuse(beam, score):
    Path("empty").mkdir()
    write_tar("empty.tar", {"notes.txt": b"x"})
    assert score("beam", "gone.pfd").status == 1
    assert score("beam", "gone.pfd", "--allow-errors").status == 0
    for arguments in (
        ["empty"], ["empty.tar"], ["gone"], [], ["beam", "-j", 0], ["beam", "--resume"],
        ["beam", "--column", "x"], ["beam", "--format", "candyjar"], ["beam", "--format", "x"],
        ["beam", "--catalogue", "gone.db"], ["beam", "-j", 2, "--scheduler", "x"],
    ):  # fmt: skip
        outcome = score(*arguments)
        assert (outcome.status, outcome.out) == (2, ""), arguments


def test_the_table_does_not_depend_on_order_or_jobs(beam, score):
    paths = sorted(link_many(Path("many"), beam, 150).iterdir())
    assert score(*paths[::-1], "-j", 3).out == score("many", "-j", 1).out


@pytest.mark.parametrize("output", ["no/t.csv", "beam", "new/", "beam/c000.npz/t.csv"])
def test_a_bad_output_fails_before_any_scoring(beam, score, monkeypatch, output):
    monkeypatch.setattr(ranking, "map_rows", None)
    outcome = score("beam", "-o", output)
    assert outcome.status == 2 and output in outcome.err


def test_a_note_that_is_typed_during_a_run_is_kept(beam, score, monkeypatch):
    score("beam", "-o", table := Path("t.csv"))
    edited, map_rows = table.read_text().replace(",,", ",look again,", 1), ranking.map_rows

    def while_editing(*arguments, **options):
        table.write_text(edited)
        return map_rows(*arguments, **options)

    monkeypatch.setattr(ranking, "map_rows", while_editing)
    assert "was edited" in score("beam", "-o", table).err
    assert table.read_text() == edited


def test_the_output_never_overwrites_an_input(beam, cli, model):
    shutil.copy(model, "m.psrvet")
    Path("list.txt").write_text("beam\nnotes.txt\n")
    Path("notes.txt").write_text("x")
    Path("known.csv").write_text("name,period,dm\nJ0000+0000,1.0,10\n")
    Path("alias.csv").symlink_to(beam[0])
    write_fold(Path("first.npz"))
    for output in (beam[0], "alias.csv", "list.txt", "notes.txt", "m.psrvet", "known.csv",
                   "first.npz"):  # fmt: skip
        before = Path(output).read_bytes()
        options = ["--model", "m.psrvet", "--catalogue", "known.csv", "-o", output]
        outcome = cli("score", "@list.txt", *options)
        assert outcome.status == 2 and "overwritten" in outcome.err
        assert Path(output).read_bytes() == before


def test_an_output_inside_the_scanned_folder_is_rewritten_and_leaves_no_litter(beam, score):
    for _ in range(2):
        assert score("beam", "-o", "beam/ranked.csv").out == ""
    assert Path("beam/ranked.csv").read_text() == score("beam").out
    written = {Path("beam/ranked.csv"), Path("beam/.ranked.csv.sha256")}
    assert set(Path("beam").iterdir()) == {*beam, *written}


def test_odd_names_stay_text_and_are_found_again(score, monkeypatch):
    for seed, name in enumerate(ODD_NAMES):
        write_fold(Path(name), 1 + seed, period=1.0 + seed)
    Path("ranked.csv").write_bytes(score(".").out.encode())
    written = [row["path"] for row in rows_of(Path("ranked.csv").read_bytes().decode())]
    assert {"./=1+1.npz", "a,b.npz", "nancay/inf.npz", "pulsär é.npz"} <= set(written)
    assert not [path for path in written if path[0] in "=+-@"]
    ranked = Path("ranked.csv").resolve()
    monkeypatch.chdir("nancay")
    table = read_ranked(ranked)
    assert len(table) == len(ODD_NAMES)
    assert [load(location).period for location in table.location] == table.period.tolist()


def test_files_are_found_from_anywhere_even_after_a_move(beam, score, monkeypatch, tmp_path):
    write_tar("beam/b.tgz", {"in.npz": beam[0]}, "w:gz")
    Path("tables").mkdir()
    Path("tables/piped.csv").write_text(score("beam").out)
    score("beam", "-o", "ranked.csv")
    monkeypatch.chdir("tables")
    assert all(load(location) for location in read_ranked("piped.csv").location)
    Path("../moved").mkdir()
    for name in ("beam", "ranked.csv"):
        Path("..", name).rename(f"../moved/{name}")
    table = read_ranked("../moved/ranked.csv")
    assert list(table.location) == [f"{tmp_path}/moved/{path}" for path in table.path]


def test_a_table_saved_by_a_spreadsheet_is_read_and_another_is_refused():
    Path("t.csv").write_text("Tonight\n\nScore;Path;RFI\n0,75;/x/a.pfd;TRUE\n;/x/b.pfd;\n")
    table = read_ranked("t.csv")
    assert (table.location[:], table.rfi.tolist()) == (["/x/a.pfd", "/x/b.pfd"], [True, False])
    np.testing.assert_equal(table.score, [0.75, np.nan])
    Path("t.csv").write_text("path,label\na.pfd,1\n")
    with pytest.raises(TableError, match="no path and score"):
        read_ranked("t.csv")


def test_known_sources_and_groups_are_filled_without_changing_scores(score, monkeypatch):
    place = {"dm": 68.0, "ra": 128.836, "dec": -45.176, "mjd": 60000.0}
    write_fold(Path("b/vela.npz"), 9, period=0.0893, **place)
    write_fold(Path("b/half.npz"), 3, period=0.0893 / 2, **place)
    write_fold(Path("b/new.npz"), 2, period=0.7312, **place | {"dm": 300.0})
    Path("psrcat.db").write_text(
        "PSRJ J0835-4510\nRAJ 08:35:20.6\nDECJ -45:10:34.9\nP0 0.0893\nDM 68\n@-----\n"
    )
    plain, named = score("b"), score("b", "--catalogue", "psrcat.db")
    assert [(row["known"], row["harmonic"], row["group"]) for row in rows_of(named.out)] == [
        ("J0835-4510", "1", "1"), ("J0835-4510", "1/2", "1"), ("", "", "2"),
    ]  # fmt: skip
    assert [r["score"] for r in rows_of(named.out)] == [r["score"] for r in rows_of(plain.out)]
    monkeypatch.setenv("PSRCAT_FILE", "psrcat.db")
    assert score("b").out == named.out
    monkeypatch.setenv("PSRCAT_FILE", "gone.db")
    assert "unset $PSRCAT_FILE" in score("b").err


def test_a_significant_fold_that_scores_low_is_flagged_unusual(cli):
    write_fold(Path("b/bright.npz"), 5, period=0.05)
    write_fold(Path("b/noise.npz"))
    outcome = cli("score", "b", "--model", first_number_model("blind.psrvet", threshold=50))
    assert [row["unusual"] for row in rows_of(outcome.out)] == ["1", "0"]


def test_a_feature_table_is_scored_by_a_feature_model_only(beam, cli, score):
    first_number_model("bare.psrvet", 0, {"kind": "features", "recipe": None}, "features")
    Path("t.csv").write_text("".join(f"{x},1,0,0,1,1,0,0,0\n" for x in (-1, 0, 2, "nan")))
    outcome = cli("score", "t.csv", "--model", "bare.psrvet")
    rows = rows_of(outcome.out)
    assert [row["path"] for row in rows] == ["t.csv:3", "t.csv:2", "t.csv:1", "t.csv:4"]
    assert float(rows[0]["score"]) == pytest.approx(1 / (1 + np.exp(-2)))
    assert outcome.status == 1 and rows[3]["error"]
    on_folds, on_table = cli("score", "beam", "--model", "bare.psrvet"), score("t.csv")
    assert on_folds.status == 2 and "only tables" in on_folds.err
    assert on_table.status == 2 and "not feature tables" in on_table.err


def test_a_file_that_cannot_supply_the_recipe_gets_an_error_row(beam, cli):
    first_number_model("m.psrvet", 0, {"kind": "features", "recipe": "htru2"}, "features")
    outcome = cli("score", beam[0], "--model", "m.psrvet")
    assert outcome.status == 1 and "htru2" in rows_of(outcome.out)[0]["error"]


def test_a_small_job_needs_no_network_and_imports_nothing_heavy(beam, model):
    program = (
        "import atexit, sys; from psrvet.cli import main;"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and print('NETWORK'));"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    command = [sys.executable, "-c", program, "score", "beam", "--model", model, "-o", "t.csv"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    unwanted = {"rich", "sqlite3", "multiprocessing", "tarfile", "torch", "sklearn", "matplotlib",
                "distributed", "NETWORK"}  # fmt: skip
    assert "numpy" in words and not unwanted & set(words)


def test_a_reader_that_leaves_early_is_no_error(beam, model):
    process = start("score", "beam", "--model", model)
    process.stdout.close()
    assert "Error" not in process.stderr.read() and process.wait() == 0


def test_python_scores_match_the_command_in_input_order(beam, score, model):
    by_path = {row["path"]: float(row["score"]) for row in rows_of(score("beam").out)}
    write_tar("b.tar", {"c.npz": beam[1]})
    items = [beam[3], psrvet.read(beam[0]), str(beam[3]), "b.tar::c.npz"]
    expected = [by_path[str(beam[n])] for n in (3, 0, 3, 1)]
    for jobs in (1, 2):
        np.testing.assert_allclose(psrvet.score(items, model, jobs=jobs), expected, atol=1e-6)
    assert psrvet.score([], model).shape == (0,) and psrvet.score(beam[0], model).shape == (1,)


def test_python_raises_for_a_bad_file_unless_errors_are_allowed(beam, model):
    with pytest.raises(ReadError, match=r"gone\.pfd"):
        psrvet.score([beam[0], "gone.pfd"], model)
    scores = psrvet.score(["gone.pfd", beam[0]], model, allow_errors=True)
    assert np.isnan(scores).tolist() == [True, False]


@given(st.lists(st.integers(0, 5), max_size=80))
def test_a_score_does_not_depend_on_its_neighbours(model, picks):
    loaded, folds = psrvet.load_model(model), [fold(n, seed=n) for n in range(6)]
    alone = np.concatenate([psrvet.score(one, loaded) for one in folds])
    together = psrvet.score([folds[n] for n in picks], loaded)
    np.testing.assert_allclose(together, alone[picks], atol=1e-6)


def test_the_summary_counts_the_pictures_without_a_fold_that_were_passed_over(beam, score):
    for name in ("c000.png", "orphan.png"):
        Image.new("RGB", (800, 600)).save(Path("beam", name))
    assert "passed over 1 picture with no fold (add --plots)" in score("beam").err
