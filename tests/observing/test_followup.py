import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from followup_kit import (
    SETTING,
    commands,
    option,
    par_values,
    turns_of_par,
    turns_of_period,
    write_table,
)
from review_kit import open_labelling
from scoring_kit import rows_of

import psrvet
from psrvet.catalogue.reading import read_catalogue
from psrvet.formats import npz
from psrvet.labels.events import Label
from psrvet.physics.frames import earth_doppler
from psrvet.physics.sky import unit_vectors
from psrvet.sifting.detections import Detections
from psrvet.sifting.odds import compare
from psrvet.sifting.parameters import MERGE
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import read_ranked

MJD, TOBS, P, PDOT = 57000.25, 600, 0.00500000123456, 2.0000123e-10
BINARY = {"period": P, "pdot": PDOT, "dm": 55}
ROWS = {
    "binary.npz": BINARY | {"snr": 40},
    "binary_beside.npz": BINARY | {"snr": 15, "dec": -40.005, "beam": "2"},
    "binary_half.npz": BINARY | {"period": P / 2, "pdot": PDOT / 2, "snr": 20},
    "binary_later.npz": {"period": P / 2, "dm": 55, "snr": 18, "mjd": MJD + 1,
                         "pepoch": MJD + 1.003},
    "<b>=slow.npz": {"period": 0.7312345, "dm": 210, "snr": 12},
    "faint.npz": {"period": 0.0371234, "dm": 99, "snr": 4, "score": 0.1},
    "mains.npz": {"period": 0.02, "dm": 0.1, "snr": 30, "known": "mains", "harmonic": 1, "rfi": 1,
                  "ra": 30, "mjd": MJD + 2},
}  # fmt: skip


def write_fold(path, period, **more):
    pulse = np.exp(-0.5 * (np.arange(32.0) - 9) ** 2) * 3
    panel = np.random.default_rng(0).normal(pulse, 1, (16, 32))
    header = {name: SETTING[name] for name in ("mjd", "tobs", "frame", "ra", "dec", "telescope")}
    npz.write_npz(psrvet.Candidate(subints=panel, period=period, dm=55, **header | more), path)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.delenv("PSRCAT_FILE", raising=False)
    write_fold(tmp_path / "binary.npz", P, pdot=PDOT)
    return write_table(tmp_path / "ranked.csv", ROWS)


def listed(folder):
    return rows_of((folder / "shortlist.csv").read_text())


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path.read_text()


def test_the_shortlist_rounds_positions_and_scores_as_the_report_does(cli, tmp_path):
    row = {"period": 0.7312345, "dm": 210, "snr": 12, "ra": 281.883333, "dec": 5.731944}
    table = write_table(tmp_path / "ranked.csv", {"slow.npz": row | {"score": 0.99997}})
    cli("followup", table, "-o", tmp_path / "out")
    page = (tmp_path / "out/shortlist.html").read_text()
    assert "18:47:32.00 +05:43:55.0" in page and "0.999" in page and "1.000" not in page


def test_the_top_signals_get_files_for_every_beam_and_epoch(cli, table, tmp_path):
    out = tmp_path / "out"
    done = cli("followup", table, "-o", out)
    assert (done.status, done.out) == (0, f"{out}/shortlist.html\n")
    assert [(row["path"], row["beams"], row["epochs"]) for row in listed(out)] == [
        ("binary.npz", "2", "2"),
        ("<b>=slow.npz", "1", "1"),
    ]
    seconds = np.linspace(0, TOBS, 7)
    turns = turns_of_par(only(out, "*_[45].*ms_57000.*.par"), MJD, seconds)
    assert np.ptp(turns - turns_of_period(seconds - 300, P, PDOT)) < 1e-3
    refolds = rows_of((out / "refolds.csv").read_text())
    lines = {
        path.stem: [line.split()[3] for line in path.read_text().splitlines() if line[0].isdigit()]
        for path in out.glob("beams/*.cands")
    }
    assert set(lines) == {"57000.2500_1", "57000.2500_2", "57001.2500_1"}
    for name, frequencies in lines.items():
        periods = [float(row["period"]) for row in refolds if name in row["script"]]
        assert [1 / float(f0) for f0 in frequencies] == pytest.approx(periods)
        assert periods[0] == pytest.approx(P, 1e-4)
    page = (out / "shortlist.html").read_text()
    assert "<svg" in page and "&lt;b&gt;=slow" in page and "<b>=slow" not in page
    assert "the 2 signals ranked highest" in page
    catalogued = read_catalogue(out).sources
    assert [source.period_derivative for source in catalogued] == [0, 0]


def test_labelled_signals_are_followed_even_if_faint_or_taken_for_rfi(cli, table, tmp_path):
    command = ("followup", table, "-o", tmp_path / "out", "--labelled", "strong")
    assert "label folds in psrvet review" in cli(*command).err
    labelling = open_labelling(table)
    labelling.label([4], Label.WEAK)
    assert "labels none of these tables' folds strong" in cli(*command).err
    labelling.label([2, 5, 6], Label.STRONG)
    assert cli(*command).status == 0
    paths = [row["path"] for row in listed(tmp_path / "out")]
    assert paths == ["binary.npz", "mains.npz", "faint.npz"]


def test_python_takes_several_tables_and_chosen_folds(table, tmp_path):
    rows = list(ROWS.items())
    parts = [write_table(tmp_path / f"{n}.csv", dict(rows[n::2])) for n in (0, 1)]
    (top,) = psrvet.followup(parts, tmp_path / "a", top=1)
    (chosen,) = psrvet.followup(table, tmp_path / "b", folds=tmp_path / "binary_half.npz")
    assert (top.par_files, top.beams, top.notes) == (chosen.par_files, chosen.beams, [])
    for name in top.par_files + top.beams:
        assert (tmp_path / "a" / name).read_text() == (tmp_path / "b" / name).read_text()
    with pytest.raises(psrvet.PsrvetError, match=r"other\.npz: is not among"):
        psrvet.followup(table, tmp_path / "c", folds="other.npz")


def test_a_table_of_signals_is_taken_in_its_own_order(cli, table, tmp_path):
    cli("sift", table, "-o", signals := tmp_path / "signals.csv")
    header, *rows = signals.read_text().splitlines()
    signals.write_text("\n".join([header, *reversed(rows)]))
    done = cli("followup", signals, "-o", tmp_path / "out")
    assert [row["path"] for row in listed(tmp_path / "out")] == ["<b>=slow.npz", "binary.npz"]
    assert "only each signal's lead fold" in done.err
    assert "sifted already" in cli("followup", signals, table, "-o", tmp_path / "out").err


@pytest.mark.parametrize("saved", ["\ufeff{}", "semicolons", "index"])
def test_a_table_of_signals_keeps_its_order_and_flags_however_it_was_saved(table, tmp_path, saved):
    frame = psrvet.sift(table).to_pandas()[::-1]
    text = frame.to_csv(sep=";" if saved == "semicolons" else ",", index=saved == "index")
    (tmp_path / "saved.csv").write_text(saved.format(text) if "{" in saved else text)
    entries = psrvet.followup(tmp_path / "saved.csv", tmp_path / "out", note=print)
    assert [entry.name for entry in entries] == list(frame["name"][~frame["rfi"]])


def test_python_takes_what_rank_and_sift_return(table, tmp_path):
    signals = psrvet.sift(table)
    for given in (read_ranked(table), signals):
        entries = psrvet.followup(given, tmp_path / "out", note=print)
        assert [entry.name for entry in entries] == list(signals.name[:2])


def test_a_barycentred_fold_in_a_rounded_table_asks_for_the_telescopes_start(tmp_path):
    row = {"period": 0.089329603, "dm": 100, "snr": 20, "frame": "barycentric", "dec": -29.75}
    row |= {"mjd": 60020.12671, "pepoch": 60020.12768, "tobs": 167.7722}
    psrvet.followup(write_table(tmp_path / "t.csv", {"a.pfd": row}), tmp_path / "out", note=print)
    assert "start at MJD 60020.12500" in only(tmp_path, "out/beams/60020.1250_*.sh")


def test_a_signal_keeps_its_name_from_an_earlier_table(cli, table, tmp_path):
    cli("sift", table, "-o", signals := tmp_path / "signals.csv")
    name = rows_of(signals.read_text())[0]["name"]
    signals.write_text(signals.read_text().replace(name, "J1700-4001_5ms"))
    cli("followup", table, "-o", tmp_path / "out", "--previous", signals)
    assert only(tmp_path, "out/J1700-4001_5ms.observe.par")


def test_beams_and_epochs_that_cover_a_signal_fold_it_too(table, tmp_path):
    later = {"period": 0.091, "dm": 9, "snr": 4, "score": 0, "mjd": MJD + 91, "pepoch": ""}
    rows = ROWS | {"later.npz": later, "far.npz": later | {"dec": -50, "beam": "2"}}
    slow = psrvet.followup(write_table(table, rows), tmp_path / "out")[1]
    refolds = rows_of((tmp_path / "out/refolds.csv").read_text())
    covering = [row for row in refolds if (row["name"], row["why"]) == (slow.name, "covers it")]
    assert [row["script"][6:-3] for row in covering] == [
        "57000.2500_2", "57001.2500_1", "57091.2500_1",
    ]  # fmt: skip
    script = only(tmp_path / "out", covering[-1]["script"])
    (prepfold,) = (words for words in commands(script, "prepfold") if slow.name in words[-2])
    seconds = np.linspace(0, TOBS, 7)
    turns = turns_of_par(only(tmp_path / "out", slow.par_files[0]), MJD + 91, seconds)
    assert np.ptp(turns - turns_of_period(seconds, option(prepfold, "-p"), 0)) < 1e-3
    assert "-topo" in prepfold and "-nosearch" not in prepfold


def test_a_known_pulsar_is_given_the_catalogues_position_too(table, tmp_path):
    catalogue = tmp_path / "known.csv"
    catalogue.write_text("name,period,dm,ra,dec,s1400\nJ1700-4030,0.731234,210,255,-40.5,100\n")
    entry = psrvet.followup(table, tmp_path / "out", catalogue=catalogue, note=print)[-1]
    row = listed(tmp_path / "out")[-1]
    assert (row["known_dec"], row["known_separation"]) == ("-40.500000", "0.5")
    assert "0.5 degrees away" in entry.notes[0]
    assert "-40:30:00" in only(tmp_path, "out/*.html").replace("\N{MINUS SIGN}", "-")


@pytest.mark.parametrize(("period", "widest"), [(0.0227000001, 2e-3), (0.7000000001, 2e-4)])
def test_the_range_holds_every_period_that_sifting_links(tmp_path, period, widest):
    first = {"period": period, "dm": 49, "snr": 30}
    psrvet.followup(write_table(tmp_path / "a.csv", {"a.ar": first}), tmp_path / "out")
    shifts = np.linspace(-3, 3, 601) * widest
    one, other = (
        Detections.of(vars(read_ranked(tmp_path / "a.csv").take(np.zeros(601, int))) | changes)
        for changes in ({}, {"period": period * (1 + shifts), "mjd": MJD + 91, "pepoch": np.nan})
    )
    linked = compare(one, other)[0] > MERGE
    at_barycentre = other.period * np.exp(
        earth_doppler(other.mjd, unit_vectors(other.ra, other.dec))
    )
    (row,) = listed(tmp_path / "out")
    shortest, longest = float(row["period_min"]), float(row["period_max"])
    assert shifts[linked].max() >= widest
    assert shortest < at_barycentre[linked].min() < at_barycentre[linked].max() < longest


def test_a_rerun_leaves_one_run_and_its_binary_names_its_next_epoch(shared_data, tmp_path):
    first, second = (shared_data / f"cases/refolding/e{epoch}.csv" for epoch in (0, 1))
    run = partial(psrvet.followup, output=tmp_path, top=4, telescope="MeerKAT", note=print)
    run(first)
    signals = psrvet.sift(second, catalogue=tmp_path)
    assert signals.known[np.abs(signals.period - 0.00577).argmin()]
    entries = run([first, second])
    assert {path.name for path in tmp_path.glob("*.par")} == {
        name for entry in entries for name in entry.par_files
    }


def test_a_time_series_at_152_mhz_gets_the_epoch_that_dspsr_needs(shared_data, tmp_path):
    ranked = psrvet.rank(shared_data / "cases/refolding/low_band.pfd", jobs=1)
    for table in (ranked, replace(ranked, high_mhz=None)):
        psrvet.followup(table, tmp_path, note=print)
        epoch = float(par_values(only(tmp_path, "*_60020.1250.refold.par"))["PEPOCH"])
        assert epoch == pytest.approx(60020.1275529, abs=2e-7)


def test_a_first_release_table_is_completed_from_its_folds_if_they_are_there(cli, tmp_path):
    write_fold(tmp_path / "binary.npz", P, pdot=PDOT)
    old = write_table(
        tmp_path / "old.csv", {"binary.npz": ROWS["binary.npz"]}, tuple(Ranked.columns)[:15]
    )
    assert cli("followup", old, "-o", tmp_path / "online").status == 0
    prepfold, *_ = commands(only(tmp_path, "online/beams/*.sh"), "prepfold")
    assert option(prepfold, "-p") == pytest.approx(P - 300 * PDOT, 1e-9)
    assert "F1" in par_values(only(tmp_path, "online/*.refold.par"))

    write_fold(tmp_path / "binary.npz", 2 * P, pdot=PDOT)
    done = cli("followup", old, "-o", tmp_path / "offline")
    assert "no ephemeris to refold, because the telescope and frame are not known" in done.err
    topocentric, barycentric, *_ = commands(only(tmp_path, "offline/beams/*.sh"), "prepfold")
    assert ("-topo" in topocentric, "-topo" in barycentric) == (True, False)
    assert "changed since it was scored" in only(tmp_path, "offline/*.html")


def test_the_telescope_can_be_named_for_folds_that_lack_it(cli, tmp_path):
    rows = {"a.ar": ROWS["binary.npz"] | {"telescope": ""}}
    command = ("followup", write_table(tmp_path / "t.csv", rows), "-o", tmp_path / "out")
    assert "--telescope" in cli(*command).err
    assert "--telescope" in listed(tmp_path / "out")[0]["notes"]
    assert not list(tmp_path.glob("out/*.refold.par"))
    assert "MeerKAT" in cli(*command, "--telescope", "Mount Doom").err
    assert cli(*command, "--telescope", "meerkat").err == "psrvet: 1 signal to follow up\n"
    assert only(tmp_path, "out/*.refold.par")


def test_only_our_own_files_are_replaced(cli, table, tmp_path):
    command = ("followup", table, "-o", tmp_path / "out")
    assert (cli(*command).status, cli(*command).status) == (0, 0)
    par = next(tmp_path.glob("out/*.observe.par"))
    par.write_text("F0 200.0001 1\n")
    (tmp_path / "out/shortlist.html").unlink()
    assert (cli(*command).status, par.read_text()) == (2, "F0 200.0001 1\n")
    assert not (tmp_path / "out/shortlist.html").exists()
    assert cli(*command, "--overwrite").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--top", 0], "--top must be from 1"),
        (["--top", 1, "--labelled", "strong"], "not by both"),
        (["--database", "x"], "goes with --labelled"),
    ],
)
def test_options_that_make_no_sense_are_refused(cli, table, tmp_path, options, message):
    open_labelling(table)
    done = cli("followup", table, "-o", tmp_path / "out", *options)
    assert (done.status, message in done.err, (tmp_path / "out").exists()) == (2, True, False)


def test_it_needs_no_extra_and_leaves_the_home_folder_empty(table, tmp_path):
    (home := tmp_path / "home").mkdir()
    blocked = ["astropy", "scipy", "fastapi", "torch", "pint"]
    program = f"import sys; sys.modules.update(dict.fromkeys({blocked}))\n"
    program += "from psrvet.cli import main; main()"
    kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    open_labelling(table).label([0], Label.STRONG)
    arguments = ["followup", table, "-o", tmp_path / "out", "--labelled", "strong"]
    subprocess.run(
        [sys.executable, "-c", program, *arguments], env=kept | {"HOME": home}, check=True
    )
    assert (len(listed(tmp_path / "out")), list(home.iterdir())) == (1, [])


def test_a_real_beam_gives_the_catalogues_period(cli, shared_data, tmp_path):
    cli("score", shared_data / "candidates/effelsberg", "-j", 1, "-o", tmp_path / "t.csv")
    cli("followup", tmp_path / "t.csv", "-o", tmp_path / "out", "--top", 1)
    (row,) = listed(tmp_path / "out")
    assert float(row["period_min"]) < 0.6594321 < float(row["period_max"]) < 0.6594321 * 1.001
    assert float(row["dm_min"]) < 159.5 < float(row["dm_max"])
