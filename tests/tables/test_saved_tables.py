"""Tables as people save them: rounded, reordered, annotated, or from another program."""

import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scoring_kit import rows_of

from psrvet.errors import OutputError, TableError
from psrvet.tables.engine import running
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Signals
from psrvet.tables.store import open_tables, read_as, read_ranked, read_tables
from psrvet.tables.writing import csv_text, save

PERIODS = [0.00239024564592, 0.714519612726, 0.0893859941181]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PSRCAT_FILE", raising=False)


def three(kind=Ranked, **more):
    paths = ["a.ar", "b.ar", "c.ar"]
    numbers = {
        "score": [0.9999741203, 0.8123456789, 0.7123456789], "period": PERIODS,
        "dm": [25.83118, 26.7641, 67.99123], "snr": [50, 20, 10], "tobs": [900] * 3,
        "mjd": [60103.0056264] * 3, "pepoch": [60103.0108347] * 3, "period_err": [6.5e-11] * 3,
        "pdot": [1.0436736e-10, 0, 0], "pdot_err": [2e-13] * 3,
    }  # fmt: skip
    columns = {name: np.array(values, float) for name, values in numbers.items()}
    columns |= {"fingerprint": [letter * 16 for letter in "abc"], "model": ["m"] * 3}
    return kind(**{"path": paths, "location": paths} | columns | more)


def resaved(table, path, change=lambda row: row, **dialect):
    rows = [change(row) for row in rows_of(csv_text(table))]
    with Path(path).open("w", newline="", encoding=dialect.pop("encoding", "utf-8")) as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def as_excel(row):
    specs = {"period": ".9f", "file_period": ".9f", "score": ".9f", "pepoch": ".5f", "pdot": ".2E"}
    return row | {name: format(float(row[name]), spec) for name, spec in specs.items()}


def quietly(tables, **options):
    return read_tables(tables, note=lambda message: None, **options)


@pytest.mark.parametrize(
    "saving",
    [
        {"encoding": "utf-8-sig"},
        {"delimiter": ";"},
        {"change": lambda row: {"": "7"} | row},
        {"change": lambda row: {k.upper(): v for k, v in reversed(row.items()) if k != "signal"}},
    ],
)
def test_a_signal_table_is_known_however_it_is_saved_and_keeps_its_order(saving):
    signals = three(Signals, rfi=np.array([False, True, False]), beams=np.array([1, 35, 2]))
    path = resaved(signals.take(np.array([2, 1, 0])), "signals.csv", **saving)
    read = read_tables(path, signals=True)
    assert type(read) is Signals and read.path == ["c.ar", "b.ar", "a.ar"]
    assert (read.rfi.tolist(), read.beams.tolist()) == ([False, True, False], [2, 35, 1])
    with pytest.raises(TableError, match=r"signals\.csv: holds signals.*give the fold tables"):
        read_tables(path)
    with pytest.raises(TableError, match="give it alone"):
        read_tables([path, three()], signals=True)


@pytest.mark.parametrize("kind", [Ranked, Signals])
def test_a_table_in_memory_gives_what_its_files_give(kind):
    for name in ("t.csv", "t.parquet"):
        save([three(kind)], name)
        assert csv_text(read_tables(name, signals=True)) == csv_text(three(kind))
    assert csv_text(read_tables(three(kind), signals=True)) == csv_text(three(kind))
    types = dict(
        duckdb.sql("SELECT column_name, column_type FROM (DESCRIBE 't.parquet')").fetchall()
    )
    assert (types["peaks"], types["period"], types["path"]) == ("INTEGER", "DOUBLE", "VARCHAR")


def test_a_rounded_number_is_good_only_to_its_last_digit():
    read = read_tables(resaved(three(), "excel.csv", as_excel))
    assert read.period_err == pytest.approx([5e-10 + 1.04e-10 * 0.432, 5e-10, 5e-10])
    assert read.pdot_err[0] == pytest.approx(5e-13)


@settings(max_examples=8, deadline=None)
@given(st.sampled_from([".4f", ".6f", ".8f", ".4g", ".7g", ".5e"]), st.booleans())
def test_the_true_period_lies_within_the_error_of_any_rounded_copy(spec, has_errors):
    def cut(row):
        error = row["period_err"] * has_errors
        return row | {"period": format(float(row["period"]), spec), "period_err": error}

    read = read_tables(resaved(three(), "cut.csv", cut))
    miss = np.abs(read.period - PERIODS)
    harmless = np.isnan(read.period_err) & (miss * 900 / read.period**2 < 0.03)
    assert ((miss <= read.period_err) | harmless).all()


def test_rounded_rows_are_noticed_among_exact_ones():
    exact = three(path=list("xyz"), fingerprint=None)
    pasted = Path(resaved(three(), "t.csv", as_excel))
    pasted.write_text(pasted.read_text() + csv_text(exact).partition("\n")[2])
    errors = read_tables(pasted).period_err
    assert errors == pytest.approx([5.45e-10, 5e-10, 5e-10] + [6.5e-11] * 3, rel=1e-2, abs=0)


@pytest.mark.parametrize("names", [["a.parquet"], ["a.csv"], ["a.csv", "a.parquet", "b.csv"]])
def test_a_few_rows_are_taken_in_any_order(names):
    for name in names:
        save([three(beam=["x", "y", ""])], name)
    with open_tables(names, note=lambda message: None) as store:
        some = store.take(np.array([2, 0, 2]))
        assert (some.path, some.beam) == (["c.ar", "a.ar", "c.ar"], ["", "x", ""])
        assert len(store.take(np.array([], int))) == 0


def test_tables_that_are_laid_out_alike_keep_their_own_folders_and_names():
    for night, last in {"one": "", "two": "# a remark\n", "three": ""}.items():
        Path(night).mkdir()
        Path(night, "t.csv").write_text(f"path,score,period\na.ar,0.{len(night)},1.5\n{last}")
    read = quietly(["one/t.csv", "three/t.csv"])
    assert list(read.location) == [str(Path(at, "a.ar").absolute()) for at in ("one", "three")]
    Path("three/t.csv").write_text("path,score,period\na.ar,high,1.5\n")
    with pytest.raises(TableError, match=r"three/t\.csv, line 2"):
        quietly(["one/t.csv", "two/t.csv", "three/t.csv"])


def test_a_round_period_among_exact_ones_is_exact():
    table = three(period=np.array([0.25, *PERIODS[1:]]))
    assert read_tables(table).period_err.tolist() == [6.5e-11] * 3


@pytest.mark.parametrize(
    ("cells", "ratios"),
    [
        (["1", "23-Jan", "3-Feb"], ["1", "1/23", "3/2"]),
        (["", "Jan-23", "02.03.2027"], ["", "1/23", "3/2"]),
        (["1.0", "2027-01-23 00:00:00", "46056"], ["1", "1/23", "3/2"]),
        (["", "", "3-Feb"], ["", "", ""]),
    ],
)
def test_a_ratio_that_became_a_date_is_restored_or_else_unknown(cells, ratios):
    periods = PERIODS[1] * np.array([1, 1 / 23, 3 / 2])
    save([three(period=periods, known=["B0329+54"] * 3, harmonic=cells)], "t.csv")
    assert read_ranked("t.csv").harmonic == ratios


def test_a_rounded_and_renamed_copy_counts_once_and_the_exact_row_is_kept():
    resaved(three(path=["x", "y", "z"]), "excel.csv", as_excel)
    assert quietly(["excel.csv", three()]).period.tolist() == PERIODS


def test_a_rounded_copy_counts_once_without_fingerprints_too():
    table = three(fingerprint=None)
    assert len(quietly([resaved(table, "excel.csv", as_excel), table])) == 3


def test_fingerprints_that_a_spreadsheet_took_for_numbers_are_unknown():
    assert read_tables(three(fingerprint=["1.23457E+15"] * 3)).fingerprint == [""] * 3


def test_copies_that_one_run_scored_keep_their_rows():
    assert len(read_tables(three(fingerprint=["a" * 16] * 3))) == 3


def test_failures_of_one_name_and_cause_in_different_folders_are_different_files():
    failed = Ranked(path=["cut.ar"], location=["cut.ar"], error=["truncated"])
    tables = [replace(failed, base=[folder]) for folder in ("/night1", "/night2", "/night1")]
    assert quietly(tables).base == ["/night1", "/night2"]


def test_merge_keeps_users_columns_even_from_a_row_that_repeats(cli):
    notes = {"a.ar": 'bright, "odd"', "b.ar": "-1.5", "c.ar": ""}
    resaved(
        three(), "mine.csv", lambda row: {"": 0} | as_excel(row) | {"My notes": notes[row["path"]]}
    )
    save([three().take(slice(2))], "fresh.csv")
    for _ in range(2):
        assert cli("merge", "mine.csv", "fresh.csv", "-o", "all.csv", "--overwrite").status == 0
    rows = rows_of(Path("all.csv").read_text())
    assert list(rows[0]) == [*Ranked.columns, "My notes"]
    assert {row["path"]: row["My notes"] for row in rows} == notes
    assert float(rows[0]["period"]) == PERIODS[0]
    assert cli("merge", "fresh.csv", "-o", "all.csv").status == 2


def test_rs_empty_cells_are_empty_and_a_frame_may_be_typed_in_any_case():
    def as_r(row):
        return {name: cell or "NA" for name, cell in row.items()} | {"frame": "Barycentric"}

    read = read_tables(resaved(three(), "r.csv", as_r))
    assert (read.known[0], read.frame[0], np.isnan(read.ra[0])) == ("", "barycentric", True)


def test_rs_empty_cell_names_no_pulsar_where_every_number_is_given():
    Path("r.csv").write_text('"path","score","period","known"\n"a.ar",0.9,0.5,NA\n')
    assert read_tables("r.csv").known == [""]


def test_a_passing_row_without_a_period_is_named():
    Path("t.csv").write_text("path,score,period\na,0.9,0.5\nlost,0.9,\nnoise,0.1,\n")
    read_tables("t.csv", note=(notes := []).append)
    assert len(notes) == 1 and notes[0].startswith("lost: passes, but has no period")


CANDYJAR = """\
beam_name,ra,dec,mjd_start,f0_opt,f1_opt,dm_opt,sn_fold,pepoch,pics_trapum_ter5,pics_palfa,png_path
beam3,17:40:00,-53:30:00,59158.4, 250.000000000,-0.000000625, 71.8, 16.4,59158.5,0.9,{},plots/a.png
beam4,17:40:00,-53:30:00,59158.4,   2.000000000, 0.000000000, 12.0,  5.1,59158.5,0.1,{},plots/b.png
"""


@pytest.mark.parametrize(
    ("palfa", "scores"), [(("0.2", "0.3"), [0.9, 0.3]), (("0.2000000000", "-1"), [0.2, np.nan])]
)
def test_candyjars_table_is_a_fold_table_with_our_score_or_else_the_best(tmp_path, palfa, scores):
    (path := tmp_path / "bundle/candidates.csv").parent.mkdir()
    path.write_text(CANDYJAR.format(*palfa))
    read = quietly(path)
    np.testing.assert_equal(read.score, scores)
    first = (read.period[0], read.pdot[0], read.dm[0], read.snr[0], read.ra[0], read.dec[0])
    assert first == pytest.approx((0.004, 1e-11, 71.8, 16.4, 265, -53.5), abs=0)
    assert (read.location[0], read.beam[0]) == (f"{tmp_path}/bundle/plots/a.png", "beam3")


def test_a_number_of_candyjars_that_cannot_be_read_is_named():
    Path("candidates.csv").write_text(CANDYJAR.format(0, 0).replace("59158.4", "59 158.4"))
    with pytest.raises(TableError, match=r"line 2: '59 158\.4' is not a number"):
        quietly("candidates.csv")


def test_a_frame_is_one_of_the_two_or_unknown():
    read = read_tables(three(frame=["Topo", "barycentric.", "sky"]))
    assert read.frame == ["topocentric", "barycentric", ""]


def test_candyjars_pieces_get_their_lengths_from_their_epochs_or_names():
    Path("candidates.csv").write_text(
        "mjd_start,pepoch,f0_opt,pics_palfa,metafile_path,png_path\n"
        "60000,60000.005,2,0.1,a.meta,pulsarx.png\n"
        "60001,60001,3,0.1,b.meta,x_full_ck00_1.pfd.png\n"
        "60001.025,60001.025,4,0.1,b.meta,x_36m_ck02_1.pfd.png\n"
    )
    assert quietly("candidates.csv").tobs == pytest.approx([864, 4320, 2160])


def test_any_declared_table_is_read_back():
    save([three(Signals, name=["=x", "y", "z"])], "t.csv")
    assert read_as(Signals, "t.csv", ["name"]).name == ["=x", "y", "z"]


@pytest.mark.parametrize("name", ["it's", "a=b", "a b;c#d%20{e}", "é~"])
def test_an_oddly_named_temporary_folder_works(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    save([three()], "t.parquet")
    assert len(quietly(["t.parquet", three()])) == 3


@pytest.mark.parametrize("name", ["a[1]", "caf\udce9", "what?"])
def test_a_temporary_folder_that_cannot_work_is_named(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    with pytest.raises(OutputError, match=r"in its name; set \$TMPDIR"):
        read_tables(three())


def test_the_memory_limit_is_not_blamed_on_the_disk():
    with pytest.raises(TableError, match="DuckDB's memory limit") as refusal, running() as engine:
        engine.sql.execute("SET memory_limit = '1MB'; SELECT list(range) FROM range(9999999)")
    assert "TMPDIR" not in str(refusal.value)


def test_a_lone_parquet_file_is_mended_or_named_like_any_other():
    resaved(three(harmonic=["2-Jan"] * 3), "excel.csv", as_excel)
    duckdb.sql("COPY (FROM 'excel.csv') TO 'excel.parquet'")
    read = read_tables("excel.parquet")
    assert (read.period_err[1], read.harmonic[0]) == (5e-10, "1/2")
    duckdb.sql("COPY (SELECT 'a' AS path, 0.5 AS score, 'long' AS tobs) TO 'bad.parquet'")
    with pytest.raises(TableError, match=r"bad\.parquet: not a readable Parquet"):
        quietly("bad.parquet")
