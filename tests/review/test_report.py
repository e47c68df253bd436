import base64
import io
import re
from dataclasses import replace

import fold_files
import numpy as np
import pytest
from catalogue_kit import write_catalogue
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from refinement_kit import Truth, raw_cube
from report_kit import articles, plotted, words_of, write_epochs, write_rows
from review_kit import MARKUP, ROWS, label_one_of_each, save_table, write_survey
from scoring_kit import first_number_model, rows_of, write_beam, write_fold, write_tar

import psrvet
from psrvet.observing.following import followup
from psrvet.review.report import write_report
from psrvet.tables.followups import Confirmations
from psrvet.tables.ranked import NUMBER_FORMATS, Ranked
from psrvet.tables.store import read_ranked
from psrvet.tables.writing import csv_text, save

# In `ROWS`, a, b and d are one pulsar; here c, e, f and g are signals too, and h is a lone fold.
UNRELATED = [0.5, 0.25, 0.00437, 0.125, 0.0213, 2.113, 3.0717, 0.00311]


@pytest.fixture
def table(tmp_path):
    rows = [(*row[:2], period, *row[3:]) for row, period in zip(ROWS, UNRELATED, strict=True)]
    rows[4] = (*rows[4][:-1], {"known": "mains", "harmonic": "1", "rfi": True, "unusual": True})
    return write_survey(tmp_path / "survey", rows)


@pytest.fixture
def shown(cli, table):
    """The stems that a report with these options plots."""

    def report(*options):
        outcome = cli("report", table, *options)
        assert outcome.status == 0, outcome.err
        return "".join(name.rpartition("/")[2][0] for name in plotted(table.with_suffix(".html")))

    return report


def test_report_plots_signals_as_sift_orders_them_and_then_lone_folds(cli, table):
    outcome = cli("report", table)
    report = table.with_suffix(".html")
    assert (outcome.status, outcome.out) == (0, f"{report}\n")
    leads = [row["path"].rpartition("/")[2] for row in rows_of(cli("sift", table).out)]
    assert [path.rpartition("/")[2] for path in plotted(report)] == [*leads, "h.npz"]
    assert (leads[0], leads[-1]) == ("a.npz", "e.npz")
    first = words_of(articles(report)[0])
    for words in ("Signal 1", "2 other folds", "b.npz", "250 ms 1/2", "J0000+0001", "odds +4.595"):
        assert words in first


def test_unusual_fold_gets_a_place_that_listed_rfi_does_not_take(shown, table):
    assert shown("--top", 2) == "acg"
    text = words_of(table.with_suffix(".html").read_text())
    assert "1 known source 2 unusual folds" in text
    assert shown("--top", 1, "--hide-known") == "cg"
    assert "the first 1 of 3 signals" in words_of(table.with_suffix(".html").read_text())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--min-score 0.5", "ace"),
        ("--max-score 0.3", "gh"),
        ("--min-snr 15 --max-snr 45", "eg"),
        ("--max-period 30ms", "ceh"),
        ("--min-period 400ms --max-period 2.5s", "af"),
        ("--min-dm 20 --max-dm 300", "acf"),
        ("--hide-rfi", "acfgh"),
        ("--hide-known", "cfgh"),
        ("--labelled strong --labelled RFI", "ce"),
        ("--labelled none", "g"),
        ("--labelled none --labelled known", "ag"),
        ("--min-dm 5000", ""),
    ],
)
def test_filters_leave_just_what_they_name(shown, table, options, expected):
    if "--labelled" in options:
        label_one_of_each(table)
    assert "".join(sorted(shown(*options.split()))) == expected
    assert "Only with" in table.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--min-period 30", "give it a unit"),
        ("--min-dm 9 --max-dm 3", "least DM"),
        ("--min-snr nan", "finite"),
        ("--labelled strong", "psrvet-labels.sqlite: does not exist"),
    ],
)
def test_filter_that_cannot_be_meant_is_refused(cli, table, options, words):
    outcome = cli("report", table, *options.split())
    assert outcome.status == 2 and words in outcome.err
    assert not table.with_suffix(".html").exists()


def test_order_of_the_rows_does_not_matter(shown, table):
    before = shown()
    save_table(read_ranked(table).take(np.arange(len(ROWS))[::-1]), table)
    assert shown() == before


def test_table_of_paths_and_scores_alone_is_plotted_best_first(shown, table):
    table.write_text("path,score\nbeam/h.npz,0.1\nbeam/a.npz,0.9\nbeam/c.npz,0.6\n")
    assert shown() == "ach"


def test_signal_of_several_tables_has_its_beams_its_epochs_and_a_name_of_its_own(cli, tmp_path):
    tables = write_epochs(tmp_path)
    report = tmp_path / "night0" / "report.html"
    assert cli("report", *tables, "--top", 60).out == f"{report}\n"
    names, pulsar = plotted(report), articles(report)[0]
    assert names[0] == "night0/beam12/cand.npz" and "night1/beam00/cand.npz" in names
    assert len(set(names)) == len(names)
    assert re.findall(r"<title>S/N (\d+)", pulsar) == ["14", "20", "40"]
    assert pulsar.count("<circle") == 25
    for words in (
        "6 folds, 3 beams, 2 epochs",
        "2023-02-25 12:00 60000.5000 12.29907(43) ms ? 1 70.0 40.0 3 3",
        "2023-03-27 06:00 60030.2500 12.29888(43) ms ? 1 70.0 36.0 3 3",
        "night1/beam12/cand.npz",
    ):
        assert words in words_of(pulsar)


def test_an_epoch_gives_its_acceleration_with_its_error(cli, tmp_path):
    fold = {"path": "a.npz", "score": 0.9, "period": 0.003, "dm": 9, "snr": 20}
    cli("report", write_rows(tmp_path / "t.csv", [fold | {"pdot": 1e-9, "pdot_err": 2e-11}]))
    assert "99.93 ± 2 m/s²" in words_of((tmp_path / "t.html").read_text())


def test_every_failure_is_named_and_one_of_anything_is_singular(cli, tmp_path):
    failures = [{"path": f"bad{n}.pfd", "error": f"cause {n}"} for n in range(300)]
    good = {"path": "good.npz", "score": 0.9, "period": 0.1, "dm": 9, "snr": 20}
    cli("report", write_rows(tmp_path / "t.csv", [good, *failures]))
    text = words_of((tmp_path / "t.html").read_text())
    assert all(f"bad{n}.pfd: cause {n} " in text for n in range(300))
    assert "1 signal " in text and "1 fold, 1 beam, 1 epoch" in text
    assert not re.search(r"\b1 (signal|fold|beam|epoch|group|candidate)s", text)
    assert cli("report", write_rows(tmp_path / "t.csv", failures)).status == 0
    assert "bad299.pfd" in (tmp_path / "t.html").read_text()


def test_report_refers_to_no_other_file_and_keeps_names_as_text(cli, tmp_path):
    rows = [(MARKUP, *ROWS[0][1:6], {"known": MARKUP}), (MARKUP * 2, *ROWS[1][1:])]
    cli("report", write_survey(tmp_path, rows, source=MARKUP))
    text = (tmp_path / "ranked.html").read_text()
    assert "&lt;img src=x onerror=alert(1)&gt;&amp;amp;" in text
    assert not re.search(r"<img|<script|<link|url\(|@import", text)
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'href="([^"]*)', text))


def test_missing_file_is_named_and_has_its_numbers_from_the_table(cli, table):
    (table.parent / "beam" / "a.npz").unlink()
    outcome = cli("report", table)
    assert outcome.status == 1 and "a.npz" in outcome.err
    missing, *others = articles(table.with_suffix(".html"))
    assert all("<image" in other for other in others)
    for words in ("from the table", "S/N 50.0", "Period 500 ms", "DM 100.00", "MJD 60000.50000"):
        assert words in words_of(missing)


@pytest.mark.parametrize(
    ("fingerprints", "change"), [(True, {}), (False, {"period": 0.777}), (False, {"dm": 31})]
)
def test_file_that_was_folded_anew_is_flagged(cli, tmp_path, fingerprints, change):
    table = write_survey(tmp_path, [ROWS[0], ROWS[2]], fingerprints=fingerprints)
    write_fold(tmp_path / "beam" / "c.npz", 2, **{"period": 0.004, "dm": 30} | change)
    cli("report", table)
    flagged = ["changed since it was scored" in text for text in articles(tmp_path / "ranked.html")]
    assert flagged == [False, True]


@pytest.mark.parametrize("refine", [True, False])
def test_fold_is_shown_as_it_was_scored(cli, tmp_path, refine):
    file = tmp_path / "cand.ar"
    file.write_bytes(fold_files.timer(raw_cube(Truth.off_by(slope=1.2), 25)[:, None]))
    cli("score", file, "-o", tmp_path / "t.csv", *["--no-refine"] * (not refine))
    cli("report", tmp_path / "t.csv")
    (text,) = map(words_of, articles(tmp_path / "t.html"))
    assert ("as in the file" in text) == ("Period in file" in text) == refine
    assert f"Evidence S/N {read_ranked(tmp_path / 't.csv').snr[0]:.1f}" in text
    assert "changed" not in text
    followup(tmp_path / "t.csv", tmp_path / "next", folds=file, note=print)
    assert ("as in the file" in (tmp_path / "next" / "shortlist.html").read_text()) == refine


def test_crowded_signal_lists_its_brightest_folds_and_counts_the_rest(cli, tmp_path):
    fold = {"score": 0.99, "period": 0.0123, "dm": 70, "mjd": 60000.5, "ra": 100, "dec": 5}
    rows = [{"path": f"c{snr}.npz", "snr": snr, **fold} for snr in range(10, 45)]
    cli("report", write_rows(tmp_path / "t.csv", rows))
    (text,) = map(words_of, articles(tmp_path / "t.html"))
    assert "34 other folds; the brightest 30" in text
    assert re.findall(r"c(\d+)\.npz", text) == [str(snr) for snr in range(44, 13, -1)]


def test_original_picture_is_embedded_beside_ours(shown, table):
    Image.new("RGB", (40, 30), "red").save(picture := table.parent / "beam" / "a.png")
    shown()
    with_it, *others = articles(table.with_suffix(".html"))
    assert base64.b64encode(picture.read_bytes()).decode() in with_it
    assert "The original: a.png" in with_it and "<img" not in "".join(others)
    shown("--no-originals")
    assert "<img" not in table.with_suffix(".html").read_text()


def test_large_original_is_made_small_enough_to_send(shown, table):
    noise = np.random.default_rng(0).integers(0, 255, (150, 200), np.uint8)
    picture = Image.fromarray(noise).resize((3000, 2250), Image.Resampling.BICUBIC)
    picture.save(file := table.parent / "beam" / "a.png", compress_level=1)
    shown("--top", 1)
    (encoded,) = re.findall(r'<img src="[^,]*,([^"]*)', table.with_suffix(".html").read_text())
    assert len(encoded) < file.stat().st_size / 4
    assert Image.open(io.BytesIO(base64.b64decode(encoded))).size == (1400, 1050)


def test_scored_tar_is_reported_from_another_directory(cli, tmp_path, monkeypatch):
    files = write_beam(tmp_path / "loose", 2)
    write_tar(tmp_path / "beam.tgz", {f"d/{f.name}": f for f in files} | {"x.pfd": b"?"}, "w:gz")
    monkeypatch.chdir(tmp_path)
    cli("score", "beam.tgz", "-o", "loose/t.csv", "--model", first_number_model(tmp_path / "m"))
    monkeypatch.chdir("/")
    assert cli("report", tmp_path / "loose" / "t.csv").status == 0
    text = (tmp_path / "loose" / "t.html").read_text()
    assert text.count("<image") == 4
    assert "<li>beam.tgz::x.pfd: " in text


def test_score_just_under_the_threshold_does_not_read_as_reaching_it(shown, table):
    ranked = read_ranked(table)
    save_table(replace(ranked, score=ranked.score * 0 + 0.49999), table)
    shown("--top", 1)
    assert '<span class="score">0.499<' in table.with_suffix(".html").read_text()


def test_report_never_replaces_the_table(cli, table):
    before = table.read_bytes()
    assert cli("report", table, "-o", table).status == 2
    assert table.read_bytes() == before


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32 - 1))
def test_any_numbers_in_a_table_give_a_report_without_nan(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("odd")
    usual = dict.fromkeys(NUMBER_FORMATS, 0.9) | {"snr": 20, "mjd": 60000, "dm": 50}
    odd = [np.nan, 0, -1, 1e-300, 1e-7, 1, 90, 1e9, -1e30, 1e300]
    columns = {
        name: np.where(rng.random(24) < 0.25, rng.choice(odd, 24), usual[name]) for name in usual
    }
    paths = [f"gone{row}.pfd" for row in range(24)]
    table = save_table(Ranked(path=paths, location=paths, **columns), folder / "t.csv")
    write_report(table, folder / "t.html", note=print)
    assert not re.search(r"\b(nan|None)\b", words_of((folder / "t.html").read_text()))


def test_a_signal_table_is_shown_in_its_own_order_with_its_flags_and_counts(cli, table):
    signals = psrvet.sift(table)
    signals = replace(signals, beams=signals.beams + 34).take(np.arange(len(signals))[::-1])
    (saved := table.with_name("mine.csv")).write_text("\ufeff" + csv_text(signals))
    assert cli("report", saved).status == 0
    report = saved.with_suffix(".html")
    assert plotted(report) == signals.path
    rfi = words_of(articles(report)[0])
    assert "listed RFI" in rfi and "35 beams" in rfi and signals.name[0] in rfi
    cli("report", saved, "--hide-rfi")
    assert plotted(report) == signals.path[1:]
    assert "is sifted already" in cli("report", saved, "--faint-pairs").err


def test_the_page_names_the_catalogue_that_was_really_used(cli, table, tmp_path):
    save_table(replace(read_ranked(table), catalogue=["old.db@1234"] * len(ROWS)), table)
    cli("report", table)
    assert "named from old.db@1234" in table.with_suffix(".html").read_text()
    cli("report", table, "--catalogue", write_catalogue(tmp_path, name="new.db"))
    text = table.with_suffix(".html").read_text()
    assert "named from new.db@" in text and "old.db" not in text


def test_without_a_catalogue_hiding_known_sources_hides_nothing_and_says_so(cli, shown, table):
    save_table(replace(read_ranked(table), known=None, harmonic=None), table)
    assert shown() == shown("--hide-known")
    text = table.with_suffix(".html").read_text()
    assert "known sources are not hidden" in text and "no known sources" not in text


def test_only_what_is_new_is_shown_from_folds_or_from_their_signals(cli, shown, table):
    folds, earlier = read_ranked(table), table.with_name("earlier.csv")
    psrvet.sift(folds.take(np.flatnonzero(["/c.npz" not in path for path in folds.path])), earlier)
    assert shown("--previous", earlier, "--only-new") == "c"
    assert 'class="tag new"' in table.with_suffix(".html").read_text()
    psrvet.sift(table, later := table.with_name("later.csv"), previous=earlier)
    cli("report", later, "--only-new")
    assert plotted(later.with_suffix(".html")) == [folds.path[2]]
    assert "needs --previous" in cli("report", table, "--only-new").err


def test_confirmations_beside_the_table_stand_under_their_signals(shown, table):
    verdicts = ["confirmed", "not detected"]
    numbers = dict.fromkeys(("snr", "chance", "snr_limit"), np.array([9.1, 6.5]))
    found = Confirmations(
        name=psrvet.sift(table).name[:2], path=["x", "y"], verdict=verdicts, **numbers
    )
    save([found], table.with_name("confirmed.csv"))
    shown("--top", 3)
    first, second, third, *_ = map(words_of, articles(table.with_suffix(".html")))
    assert "confirmed: S/N 9.1" in first and "not detected: S/N 6.5 is excluded" in second
    assert "confirmed" not in second + third
