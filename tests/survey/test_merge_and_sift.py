"""`psrvet merge` and `psrvet sift`, as commands and from Python."""

import shutil
from pathlib import Path

import duckdb
import numpy as np
import pytest
from catalogue_kit import write_catalogue
from scoring_kit import first_number_model, rows_of, start, write_fold
from sifting_kit import P, at, noise, rows, small_survey, tiling, written

import psrvet
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import read_tables
from psrvet.tables.writing import save

FIRST_RELEASE = """\
path,score,period,dm,snr,ra,dec,mjd,error,known,harmonic,group,rfi,unusual,base
b/half.pfd,0.9999000000,0.36706172839,120.5,17.00,150.000000,-50.000000,60000.00000000,,,,1,0,0,/gone
b/whole.pfd,0.9998000000,0.73412345678,120.1,21.00,150.000000,-50.000000,60000.00000000,,,,1,0,0,/gone
b/noise.pfd,0.0100000000,0.0123457,400,5.00,150.000000,-50.000000,60000.00000000,,,,2,0,0,/gone
b/cut.pfd,,,,,,,,truncated,,,,,,/gone
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PSRCAT_FILE", raising=False)


def read(path):
    return rows_of(Path(path).read_text())


@pytest.fixture
def score(cli, tmp_path):
    """Scores two nights, in which one pulsar comes back at half its period."""
    for night, (period, other) in enumerate([(P, 0.4321), (P / 2, 0.1234567)]):
        header = {"ra": 150, "dec": -50, "dm": 120, "mjd": 60000 + 9 * night}
        write_fold(tmp_path / f"night{night}/a.npz", 4 - night, period=period, **header)
        write_fold(tmp_path / f"night{night}/b.npz", 2 + 3 * night, seed=1, period=other, **header)
        write_fold(tmp_path / f"night{night}/c.npz", 0, seed=2 + night, **header)
    Path("night1/cut.npz").touch()
    model = first_number_model(tmp_path / "m.psrvet")
    return lambda *words: cli("score", *words, "--model", model, "--allow-errors", "-j", 1)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_merge_gives_the_table_of_one_run_with_the_folds_gone(cli, score, tmp_path, suffix):
    catalogue = ("--catalogue", write_catalogue(tmp_path))
    score("night0", "night1", "-o", "one.csv", *catalogue)
    for night in ("night0", "night1"):
        score(night, "-o", f"{night}.{suffix}")
        shutil.rmtree(night)
    done = cli("merge", f"night1.{suffix}", f"night0.{suffix}", "-o", "merged.csv", *catalogue)
    assert done.status == 0
    assert Path("merged.csv").read_text() == Path("one.csv").read_text()
    assert [row["harmonic"] for row in read("merged.csv") if row["known"]] == ["1", "1/2"]


def test_every_table_records_version_model_and_catalogue(cli, score, tmp_path):
    score("night0", "-o", "a.csv", "--catalogue", write_catalogue(tmp_path))
    cli("merge", "a.csv", "-o", "merged.csv")
    cli("sift", "a.csv", "-o", "signals.csv", "--members", "members.csv")
    origins = {
        (row["version"], row["model"], row["catalogue"])
        for name in ("a", "merged", "signals", "members")
        for row in read(f"{name}.csv")
    }
    ((version, model, catalogue),) = origins
    assert version == psrvet.__version__ and model and catalogue
    assert Path("a.csv").read_text().startswith(FIRST_RELEASE.partition("\n")[0] + ",")


def test_a_file_in_two_tables_counts_once(cli, score):
    score("night0", "-o", "a.csv")
    score(Path("night0").resolve(), "night1", "-o", "b.csv")
    assert "3 rows repeat a file" in cli("merge", "a.csv", "b.csv", "-o", "merged.csv").err
    assert len(read("merged.csv")) == 7


@pytest.mark.parametrize("command", ["merge", "sift"])
def test_tables_of_different_models_are_refused_unless_asked_for(cli, tmp_path, command):
    tables = [written(tmp_path / f"{name}.csv", rows(P, 20), model=name) for name in ("x", "y")]
    refused = cli(command, *tables, "-o", "out.csv")
    assert refused.status == 2 and "--mixed-models" in refused.err
    assert not Path("out.csv").exists()
    assert cli(command, *tables, "-o", "out.csv", "--mixed-models").status == 0


@pytest.mark.parametrize("header_repeats", [False, True])
def test_pasted_tables_get_a_message_and_groups_of_their_own(cli, score, header_repeats):
    first, second = (score(night).out for night in ("night0", "night1"))
    Path("pasted.csv").write_text(first + (second if header_repeats else second.partition("\n")[2]))
    assert "groups collide" in cli("merge", "pasted.csv", "-o", "merged.csv").err
    assert Path("merged.csv").read_text() == score("night0", "night1").out
    assert "collide" not in cli("sift", "merged.csv").err


def test_the_first_releases_table_is_merged_and_sifted(cli):
    Path("old.csv").write_text(FIRST_RELEASE)
    cli("merge", "old.csv", "-o", "merged.csv")
    for old, new in zip(read("old.csv"), read("merged.csv"), strict=True):
        assert tuple(new) == tuple(Ranked.columns) and {name: new[name] for name in old} == old
    done = cli("sift", "old.csv")
    assert [(row["path"], row["folds"]) for row in rows_of(done.out)] == [("b/whole.pfd", "2")]
    assert "1 lone fold" in done.err and "1 file had no score" in done.err


def test_a_table_needs_no_more_than_path_score_and_period(cli):
    Path("bare.csv").write_text(f"path,score,period\na,0.9,{P}\nb,0.8,0.4321987\nc,0.1,0.1234567\n")
    assert [row["path"] for row in rows_of(cli("sift", "bare.csv").out)] == ["a", "b"]


def test_a_survey_of_nothing_but_noise_gives_a_header(cli, tmp_path):
    done = cli("sift", written(tmp_path / "a.csv", noise(tiling(7, 0.5))), "-o", "signals.parquet")
    assert done.status == 0 and "0 signals" in done.err
    assert len(psrvet.sift("a.csv")) == len(duckdb.read_parquet("signals.parquet")) == 0


def test_members_are_listed_with_their_ratios(cli, tmp_path):
    written(tmp_path / "a.csv", rows([P / 2, P, P * 3 / 2, 0.4321], [25, 40, 12, 10]))
    cli("sift", "a.csv", "--members", "members.csv")
    listed = [(row["signal"], row["ratio"]) for row in read("members.csv")]
    assert listed == [("1", "1"), ("1", "1/2"), ("1", "3/2"), ("2", "1")]


def test_the_nearest_known_pulsar_is_given_even_without_a_name(tmp_path):
    written(tmp_path / "a.csv", rows(P + 0.1, 20, dm=100, ra=150, dec=-51))
    Path("known.csv").write_text(f"name,P (s),dm,ra,dec\nJ1000-5000,{P},120,150,-50\n")
    found = psrvet.sift("a.csv", catalogue="known.csv")
    assert (found.known, found.nearest) == ([""], ["J1000-5000"])
    differences = (found.nearest_separation[0], found.nearest_period[0], found.nearest_dm[0])
    assert differences == pytest.approx((1, 0.1, -20), rel=1e-3)


def test_csv_parquet_and_python_give_the_same_signals(cli):
    folds = small_survey(0)
    save([folds.take(slice(200))], "a.csv")
    save([folds.take(slice(200, None))], "b.parquet")
    for output in ("signals.csv", "signals.parquet"):
        assert cli("sift", "a.csv", "b.parquet", "-o", output).status == 0
    written = [(row["path"], int(row["folds"]), row["why"]) for row in read("signals.csv")]
    assert duckdb.read_parquet("signals.parquet").select("path, folds, why").fetchall() == written
    frame = psrvet.sift(["a.csv", "b.parquet"]).to_pandas()
    assert list(zip(frame.path, frame.folds, frame.why, strict=True)) == written
    assert psrvet.sift(read_tables(["a.csv", "b.parquet"])).path == frame.path.tolist()


def test_options_reach_the_sifting(cli, tmp_path):
    written(tmp_path / "a.csv", rows(P, 20, **at(tiling(7, 10 / 3600))))
    assert rows_of(cli("sift", "a.csv", "--beam-size", "3arcsec").out)[0]["rfi"] == "1"
    assert "outside" in cli("sift", "a.csv", "--dm-range", 20, 30, "--faint-pairs").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["notes.csv"], "no path and score"),
        (["cut.parquet"], "cut.parquet: not a readable Parquet"),
        (["a.csv", "--beam-size", "20"], "give it a unit"),
        (["a.csv", "--dm-range", "30", "20"], "lower end first"),
        (["a.csv", "-o", "a.csv"], "a.csv"),
        (["a.csv", "-o", "notes.csv"], "--overwrite"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(cli, tmp_path, words, message):
    before = written(tmp_path / "a.csv", rows(P, 20)).read_text()
    Path("cut.parquet").write_bytes(written(tmp_path / "b.parquet", rows(P, 20)).read_bytes()[:99])
    Path("notes.csv").write_text("name,note\nx,y\n")
    done = cli("sift", *words)
    assert done.status == 2 and message in done.err
    assert (Path("a.csv").read_text(), read("notes.csv")[0]["note"]) == (before, "y")


def test_a_simulated_survey_gives_each_pulsar_first_and_at_its_true_period(cli):
    assert cli("simulate", "survey", "--survey", "-n", 400, "--seed", 3).status == 0
    folds = psrvet.rank("survey", jobs=1)
    truth = {f"survey/{row['path']}": row for row in read("survey/labels.csv")}
    passing = [truth[path] for path in np.array(folds.path)[folds.score >= 0.5]]
    pulsars = {row["group"] for row in passing if row["kind"] == "pulsar"}
    assert len(pulsars) >= 3 and len(passing) > 5 * len(pulsars)
    first = [truth[path] for path in psrvet.sift(folds).path[: len(pulsars)]]
    assert {(row["group"], row["ratio"]) for row in first} == {(name, "1") for name in pulsars}


def test_riptides_ten_folds_of_one_pulsar_are_led_by_its_period(shared_data):
    found = psrvet.sift(psrvet.rank(shared_data / "cases/leader", jobs=1))
    assert found.period == pytest.approx([1.188], rel=1e-4) and found.folds[0] == 10


def test_two_programs_folds_of_an_accelerating_pulsar_are_one_signal(shared_data):
    found = psrvet.sift(psrvet.rank(sorted(shared_data.glob("cases/hard/accel.*")), jobs=1))
    assert found.folds.tolist() == [2]


def test_merge_adds_to_a_standard_output_that_is_a_file(cli):
    Path("old.csv").write_text(FIRST_RELEASE)
    cli("merge", "old.csv", "-o", "merged.csv")
    Path("log").write_text("before\n")
    with Path("log").open("a") as log, start("merge", "old.csv", "-o", "-", stdout=log) as run:
        run.communicate()
    assert Path("log").read_text() == "before\n" + Path("merged.csv").read_text()


def test_members_are_not_written_to_a_file_named_dash(cli):
    Path("old.csv").write_text(FIRST_RELEASE)
    assert cli("sift", "old.csv", "--members", "-").status == 2
    assert not Path("-").exists()
