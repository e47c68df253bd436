"""Which plots a run scores, and where their numbers and pictures come from."""

import csv
import gzip
import io
import sys
import tarfile
from pathlib import Path

import numpy as np
import plot_kit as kit
import pytest
from PIL import Image

import psrvet
from psrvet.candidate import Candidate
from psrvet.files.originals import original_picture
from psrvet.formats import npz
from psrvet.formats.plots import extra
from psrvet.tables.labels import read_labels

PANELS = kit.panels()
PLOT = kit.png(kit.prepfold(*PANELS))
LOGO = kit.saved(Image.new("RGB", (40, 30), "red"))
JAR = (
    "beam_name,f0_opt,dm_opt,sn_fold,png_path\ncfbf00007, 25.77920212 ,157.0243,41.5,plots/a.png\n"
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PSRCAT_FILE", raising=False)


def put(*names, data=PLOT):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npz":
            npz.write_npz(Candidate(subints=PANELS[0], period=0.1), path)
        else:
            path.write_bytes(data)


def packed(folder, name):
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as tar:
        tar.add(folder)
    return name


def rows(*paths, **options):
    """Each row's path, with True for a plot, False for a fold, or the error."""
    table = psrvet.rank(paths, jobs=1, **options)
    kinds = zip(table.path, table.plot.tolist(), table.error, strict=True)
    return {path: error or plot for path, plot, error in kinds}


def test_plots_are_scored_when_the_run_has_no_fold(cli):
    put("beam/a.png", "beam/no_suffix", "beam/.hidden.png")
    outcome = cli("score", "beam")
    table = list(csv.DictReader(io.StringIO(outcome.out)))
    assert [(row["path"], row["plot"]) for row in table] == [
        ("beam/a.png", "1"),
        ("beam/no_suffix", "1"),
    ]
    assert outcome.status == 0 and "2 read from plots" in outcome.err


def test_one_fold_anywhere_keeps_plots_out_unless_they_are_asked_for():
    put("run/archives/a.npz", "run/plots/a.png", "run/ps/a.npz.ps.gz", "run/plots/b.png")
    assert rows("run") == {"run/archives/a.npz": False}
    assert rows("run", plots=True) == {"run/archives/a.npz": False, "run/plots/b.png": True}
    assert list(rows("run/plots", packed("run/archives", "folds.tgz"))) == [
        "folds.tgz::run/archives/a.npz"
    ]


@pytest.mark.parametrize("packing", [None, "run.tar", "run.tgz"])
def test_plots_without_a_fold_that_are_passed_over_are_counted(cli, packing):
    put("run/beam1/a.npz", "run/beam1/a.png", "run/beam1/b.png", "run/beam2/a.png")
    arguments = "score", packed("run", packing) if packing else "run", "-o", "t.csv", "--resume"
    for _ in range(2):
        assert "passed over 2 pictures with no fold" in cli(*arguments).err


def test_another_beams_fold_of_the_same_name_does_not_hide_a_plot():
    put("run/beam1/a.npz", "run/beam1/a.png", "run/beam2/a.png")
    assert rows("run", plots=True) == {"run/beam1/a.npz": False, "run/beam2/a.png": True}


def test_a_damaged_fold_is_not_replaced_by_its_plot():
    put("beam/a.pfd", data=b"")
    put("beam/a.pfd.png")
    assert rows("beam", plots=True) == {"beam/a.pfd": "empty file"}


def test_a_named_plot_beside_folds_gets_a_row_that_says_why_it_has_no_score():
    put("a.npz", "a.png", "b.png")
    found = rows("a.npz", "a.png", "b.png")
    assert "fold is scored instead" in found["a.png"] and "add --plots" in found["b.png"]
    assert rows("a.npz", "a.png", "b.png", plots=True) == {"a.npz": False, "b.png": True}


def test_other_pictures_get_errors_but_alone_are_no_candidates(cli):
    put("beam/logo.png", data=LOGO)
    outcome = cli("score", "beam")
    assert outcome.status == 2 and "no candidates found" in outcome.err
    assert "not a fold's plot" in rows("beam", plots=True)["beam/logo.png"]


def test_a_plot_that_was_never_written_gets_a_row():
    put("beam/a.png")
    put("beam/b.png", data=b"")
    assert rows("beam") == {"beam/a.png": True, "beam/b.png": "empty file"}


def test_a_labelled_plot_is_not_taken_for_a_namesake_elsewhere():
    put("ours/1.png", "theirs/1.npz")
    Path("labels.csv").write_text("path,label\nours/1.png,1\n")
    assert read_labels("labels.csv").paths[0].endswith("ours/1.png")


def test_our_own_pictures_are_passed_over(cli):
    put("a.npz", "beam/b.png")
    assert cli("plot", "a.npz", "-o", "beam/ours.png").status == 0
    assert rows("beam") == {"beam/b.png": True}
    assert "not a fold's plot" in rows("beam/ours.png")["beam/ours.png"]


@pytest.mark.parametrize("form", ["folder", "bundle.tar", "bundle.tar.gz", "semicolons"])
def test_a_candyjar_bundle_gives_its_tables_numbers(form):
    put("bundle/plots/a.png")
    text = JAR.replace(",", ";").replace("7.0", "7,0") if form == "semicolons" else JAR
    Path("bundle/candidates.csv").write_text("\ufeff" + text.replace("\n", "\r\n"))
    table = psrvet.rank(packed("bundle", form) if "tar" in form else "bundle")
    fold = psrvet.read(table.path[0])
    assert (fold.period, fold.dm, fold.snr) == (1 / 25.77920212, 157.0243, 41.5)
    assert table.file_snr.tolist() == [41.5]


def test_candyjars_table_may_be_named_and_gets_the_plots_scores(cli):
    put("bundle/plots/a.png", data=kit.png(kit.prepfold(*PANELS, topo="", bary="")))
    Path("jar.csv").write_text(JAR)
    assert "no period" in rows("bundle")["bundle/plots/a.png"]
    outcome = cli("score", "bundle", "--candyjar", "jar.csv")
    assert outcome.status == 0 and float(outcome.out.split(",")[-1]) > 0.9


def test_a_resumed_run_reads_no_plot_again(cli):
    put("beam/a.png", "tarred/b.png")
    arguments = ["score", "beam", packed("tarred", "b.tar"), "-o", "t.csv", "--resume"]
    cli(*arguments)
    assert "(2 earlier, 0 now)" in cli(*arguments).err


def test_two_plots_of_a_fold_make_one_signal_in_the_report(cli):
    put("beam/a.pfd.png")
    put("beam/a.pfd.ps", data=kit.postscript(kit.prepfold(*PANELS)))
    cli("score", "beam", "-o", "t.csv")
    (signal,) = csv.DictReader(io.StringIO(cli("sift", "t.csv").out))
    assert float(signal["period"]) == pytest.approx(0.03879, rel=1e-3)
    assert cli("report", "t.csv").status == 0


def test_labels_may_be_of_plots(cli):
    put("set/pulsars/a.png")
    put("set/rfi/b.png", data=kit.png(kit.prepfold(*kit.panels(0))))
    Path("jar.csv").write_text("png,classification\nset/pulsars/a.png,T1_CAND\nset/rfi/b.png,RFI\n")
    for labels in ("set", "jar.csv", packed("set", "set.tgz")):
        found = read_labels(labels)
        assert [path[-5:] for path in found.paths] == ["a.png", "b.png"]
        assert found.labels.tolist() == [1, 0]
    assert cli("evaluate", "set").status == 0


def test_without_the_extra_the_run_says_how_to_get_it(cli, monkeypatch):
    put("beam/a.png", "folds/b.npz", "folds/c.png")
    monkeypatch.setitem(sys.modules, "pyspng", None)
    extra.can_read_plots.cache_clear()
    outcomes = cli("score", "beam"), cli("score", "folds", "--plots"), cli("score", "folds")
    extra.can_read_plots.cache_clear()
    assert [outcome.status for outcome in outcomes] == [2, 2, 0]
    assert all('pip install ".[plots]"' in outcome.err for outcome in outcomes[:2])


@pytest.mark.parametrize("name", ["run/a/x.npz.png", "run/a/x.png", "run/plots/x.png"])
def test_the_original_of_a_fold_is_found_beside_it(name):
    put("run/a/x.npz", "run/a/y.npz", name)
    assert original_picture("run/a/x.npz")[1:] == (PLOT, "image/png", *kit.PREPFOLD_SIZE)
    assert original_picture(name).data == PLOT
    assert original_picture(packed("run", "r.tgz") + "::run/a/x.npz").location == f"r.tgz::{name}"
    assert original_picture("run/a/y.npz") is None


def test_an_original_is_drawn_or_shrunk_to_be_shown():
    put("x.pfd.ps.gz", data=gzip.compress(kit.postscript(kit.prepfold(*PANELS))))
    put("x.pfd.png", data=PLOT[:5000])
    original = original_picture("x.pfd", longest_side=700)
    image = Image.open(io.BytesIO(original.data))
    assert (image.format, image.width, original.width) == ("PNG", 700, 700)
    assert 0.5 < np.mean(np.asarray(image) == 255) < 0.9
