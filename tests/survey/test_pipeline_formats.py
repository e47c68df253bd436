from pathlib import Path

import numpy as np
import pytest
from scoring_kit import rows_of, write_fold, write_tar

HEADER = "beam_id,utc_start,pics_trapum_ter5,pics_palfa,png_path,metafile_path"


@pytest.fixture
def scores(score):
    """Three folds and a damaged one, whose order differs by id, by name and by score."""
    for name, brightness in {"z/b_1.ar": 1, "z/b_10.ar": 3, "y/c_2.ar": 2}.items():
        write_fold(Path("run", name), brightness)
    Path("run/z/a_3.ar").touch()
    return {Path(row["path"]).stem: row["score"] or "-1" for row in rows_of(score("run").out)}


def test_pics_lines_load_as_its_viewer_loads_them(score, scores):
    outcome = score("run", "--format", "pics", "-o", "clfresult.txt")
    loaded = np.loadtxt("clfresult.txt", dtype=[("name", "U99"), ("score", float)], delimiter=" ")
    assert {Path(n).stem: s for n, s in loaded} == {n: float(s) for n, s in scores.items()}
    assert outcome.status == 1 and "run/z/a_3.ar: empty file" in outcome.err


def test_trapum_rows_follow_the_candidate_id_and_none_is_missing(score, scores):
    names = ["z/b_1", "y/c_2", "z/a_3", "z/b_10"]
    assert score("run", "--format", "trapum").out.splitlines() == [
        "arfile,clfl2_trapum_Ter5.pkl,clfl2_PALFA.pkl",
        *(f"run/{name}.ar,{scores[name[2:]]},{scores[name[2:]]}" for name in names),
    ]


def test_elden_ring_gets_base_names_and_the_columns_that_it_reads(score, scores):
    write_tar("run.tar", {"b_1.ar": Path("run/z/b_1.ar")})
    assert rows_of(score("run.tar", "--format", "elden-ring").out) == [
        {
            "filename": "b_1.ar",
            "clfl2_PALFA": scores["b_1"],
            "clfl2_trapum_Ter5": scores["b_1"],
            "MeerKAT_L_SBAND_COMBINED_Best_Recall": scores["b_1"],
            "PALFA_MeerKAT_L_SBAND_Best_Fscore": scores["b_1"],
        }
    ]


def test_sgan_rows_are_sorted_base_names(score, scores):
    lines = [f"{name}.ar,{scores[name]}" for name in ("a_3", "b_1", "b_10", "c_2")]
    assert score("run", "--format", "sgan").out.splitlines() == ["Filename,SGAN_score", *lines]


def test_the_user_names_the_columns(score, scores):
    outcome = score("run", "--format", "trapum", "--column", "one", "--column", "two.pkl")
    assert outcome.out.startswith("arfile,one,two.pkl\n")
    for layout, column in [("sgan", "a,b"), ("sgan", "=x"), ("pics", "x")]:
        assert score("run", "--format", layout, "--column", column).status == 2


def test_candyjar_gets_its_table_back_with_only_the_column_changed(score, scores):
    def table(first, second, third):
        return (
            f"# beam 7\r\n{HEADER}\r\n7, 2023-01-15T12:00:00,0.25,{first},plots/c_2.png,m.meta\r\n"
            f"\r\n{HEADER}\r\n8,t, 0.5,{second},plots/b_10.ar.png,None\r\n"
            f"9,t,1,{third},a_3.png,\r\n"
        ).encode()

    Path("candidates.csv").write_bytes(table(0, " 0.1", ""))
    outcome = score("run", "--format", "candyjar", "--candyjar", "candidates.csv", "-o", "new.csv")
    assert Path("new.csv").read_bytes() == table(scores["c_2"], scores["b_10"], -1)
    assert outcome.status == 1


def test_candyjar_rows_match_by_folder_and_the_unmatched_are_named(score):
    for beam in (1, 2):
        write_fold(Path(f"run/beam{beam}/c.ar"), beam)
    second, first = (row["score"] for row in rows_of(score("run").out))
    pngs = ["x/beam2/c.png", "beam1/plots/c.png", "c.png", "gone.png"]
    Path("candidates.csv").write_text("\n".join([HEADER, *(f"1,t,0,0,{png},m" for png in pngs)]))
    outcome = score("run", "--candyjar", "candidates.csv", "--column", "psrvet")
    assert [row["psrvet"] for row in rows_of(outcome.out)] == [second, first, "-1", "-1"]
    assert outcome.status == 1 and "line 4: both" in outcome.err
    assert "line 5: no file matches gone.png" in outcome.err and "shows only" in outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [("period,dm\n1,2\n", "no png_path"), (f"{HEADER}\n1,2,3\n", "line 2: 3 cells")],
)
def test_a_table_that_is_not_candyjars_is_refused(beam, score, text, cause):
    Path("candidates.csv").write_text(text)
    outcome = score("beam", "--candyjar", "candidates.csv")
    assert outcome.status == 2 and cause in outcome.err


@pytest.mark.parametrize("delimiter", [";", "\t", "|", " "])
def test_candyjar_takes_any_separator_and_gives_commas(score, scores, delimiter):
    lines = [HEADER, "7,t,0.25,0,plots/c_2.png,m", "Total,,1"]
    Path("clean.csv").write_text("\n".join(lines))
    saved = "\n".join(lines).replace(",", delimiter).replace("0.25", "0,25")
    Path("saved.csv").write_text(saved)
    outcome = score("run/y", "--candyjar", "saved.csv")
    assert (outcome.status, outcome.out) == (0, score("run/y", "--candyjar", "clean.csv").out)
    assert f"0.25,{scores['c_2']}," in outcome.out


@pytest.mark.parametrize("layout", ["trapum", "elden-ring", "sgan"])
def test_rows_that_a_pipeline_cannot_tell_apart_are_refused(score, layout):
    write_tar("two.tar", {"c_1.ar": write_fold(Path("one/c_1.ar"))})
    for paths in (["one", "./one"], ["one", "two.tar"]):
        outcome = score(*paths, "--format", layout, "-o", "out")
        assert outcome.status == 2 and "cannot tell them apart" in outcome.err
        assert not Path("out").exists()
    write_fold(Path("one/other_beam_00001.ar"))
    assert score("one", "--format", layout).status == (2 if layout == "trapum" else 0)


@pytest.mark.parametrize("layout", ["pics", "trapum", "elden-ring", "sgan"])
def test_a_name_like_a_formula_stays_text(score, layout):
    write_fold(Path("=1+1.pfd"))
    assert score(".", "--format", layout).out.splitlines()[-1].startswith("./=1+1.pfd")


@pytest.mark.parametrize(("layout", "separator"), [("pics", " "), ("sgan", ",")])
def test_a_note_at_the_end_of_a_long_list_of_scores_is_kept(beam, score, layout, separator):
    text = score("beam", "--format", layout).out + f"a.ar{separator}0.5000000000\n" * 5000
    Path("out").write_text(text + "ask about the second")
    assert score("beam", "--format", layout, "-o", "out").status == 2
    Path("out").write_text(text)
    assert score("beam", "--format", layout, "-o", "out").status == 0


def test_an_edited_copy_of_candyjars_table_is_kept(score, scores):
    Path("candidates.csv").write_text(f"{HEADER}\n7,t,0,0,plots/c_2.png,m\n")
    command = ("run/y", "--candyjar", "candidates.csv", "-o", "new.csv")
    assert [score(*command).status for _ in range(2)] == [0, 0]
    Path("new.csv").write_text(Path("new.csv").read_text().replace(",t,", ",look again,"))
    assert "was edited" in score(*command).err
