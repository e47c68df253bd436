import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from search_kit import accel_text, overview_text, row, write_rows

import psrvet
from psrvet.catalogue.birdies import read_birdies
from psrvet.formats.searches.search import Search
from psrvet.observing.picking.trials import best_trials
from psrvet.physics.beam import Beam

C = 299_792_458
LATER = 60000.25 + 365.25
"""A year on, the Earth moves as it did."""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(beams=6, dates=(60000.25,)):
    rng = np.random.default_rng(1)
    return [
        row(rng.uniform(1, 700), rng.uniform(5, 300), 5 + rng.exponential(0.2), beam, mjd)
        for beam in range(beams)
        for mjd in dates
        for _ in range(40)
    ]


def pulsar(frequency, dm, snr, beam=0, **more):
    """Its trials at nine DMs, each step smearing the pulse by half its width."""
    step = 0.05 / frequency / 1.26e-3
    trials = [(dm + k * step, snr / (1 + k * k / 4) ** 0.25) for k in range(-4, 5)]
    return [row(frequency, *trial, beam, **more) for trial in trials if trial[0] >= 0]


def rfi(frequency, snr=40, beams=6):
    return [row(frequency, 20 + 37 * beam, snr - beam, beam) for beam in range(beams)]


def picked(rows, **options):
    return psrvet.pick(write_rows(Path("found.csv"), rows), "out", **options)


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_signal_is_folded_once_in_each_epoch_at_its_best_dm_in_its_best_beam():
    close = {"dec": -20.005}
    rows = pulsar(31.7, 80, 20) + pulsar(31.7, 80, 12, 1, **close) + pulsar(63.4, 80, 11)
    rows += pulsar(31.7, 80, 9, mjd=LATER) + pulsar(31.7, 80, 14, 1, mjd=LATER, **close)
    folds = picked(rows + noise(1, [60000.25, LATER]), total=10)
    assert len(folds) == 10 and folds.signal.tolist()[:3] == [1, 1, 2]
    assert list(zip(folds.beam, folds.snr, folds.dm, strict=True))[:2] == [
        ("beam0", 20, 80),
        ("beam1", 14, 80),
    ]
    assert not np.isclose(1 / folds.period[2:, None], [31.7, 63.4], atol=0.01).any()


def test_a_slow_pulsar_that_shows_only_as_harmonics_is_folded_at_its_period():
    rows = [each for k in (3, 4, 5, 7) for each in pulsar(0.4137 * k, 120, 25 - k, f1=-1e-7 * k)]
    folds = picked(rows + noise(), total=3)
    assert (folds.period[0], folds.pdot[0]) == pytest.approx((1 / 0.4137, 1e-7 / 0.4137**2))


def test_a_faint_slow_signal_seen_once_is_also_folded_at_twice_and_three_times_its_period():
    folds = picked(pulsar(6.6, 70, 8) + pulsar(7.3, 120, 20) + noise(), total=5)
    assert 1 / folds.period[:4] == pytest.approx([7.3, 6.6, 3.3, 2.2])
    assert folds.signal.tolist() == [1, 2, 2, 2, 3] and len(set(folds.name)) == 5


def test_rfi_goes_last_after_even_the_noise_and_gets_one_fold():
    folds = picked(rfi(17.3) + rfi(34.6, 25) + pulsar(211.1, 55, 8.5) + noise(), total=1000)
    assert 1 / folds.period[[0, -1]] == pytest.approx([211.1, 17.3])
    assert folds.rfi.sum() == 1 and "RFI" in folds.why[-1]


def test_a_known_pulsar_gets_one_fold_whatever_its_epochs_and_harmonics():
    Path("known.csv").write_text("name,ra,dec,period,dm\nJ1800-2000,270,-20,0.25,60\n")
    rows = pulsar(4, 60, 50) + pulsar(8, 60, 30) + pulsar(4, 60, 70, mjd=LATER)
    folds = picked(rows + noise(), total=20, catalogue="known.csv")
    (at,) = np.flatnonzero(np.array(folds.known) == "J1800-2000")
    assert (folds.period[at], folds.snr[at]) == (0.25, 70)


@pytest.mark.parametrize(
    "support",
    [
        [row(143.2, 70, 6.4, 1, dec=-20.003)],
        [row(143.2, 70, 6.4, mjd=LATER)],
        pulsar(143.2, 70, 6.5),
    ],
    ids=["another beam", "another epoch", "its shape against DM"],
)
def test_a_faint_candidate_with_support_rises_above_a_brighter_one_without(support):
    rows = [row(143.2, 70, 6.5), row(151.9, 90, 6.7), *support, *noise()]
    assert 1 / picked(rows, total=5).period[0] == pytest.approx(143.2)


def test_a_pulse_that_smears_with_dm_comes_before_a_brighter_line_that_does_not():
    flat = [row(97.3, dm, 15 - abs(dm - 100) / 500) for dm in range(10, 200, 10)]
    assert 1 / picked(flat + pulsar(143.2, 70, 11), total=5).period[0] == pytest.approx(143.2)


def test_a_dispersed_pulsar_on_the_mains_is_folded_and_not_zapped():
    mains = [row(50.0, 0, 30, beam) for beam in range(6)]
    folds = picked(mains + pulsar(50.0004, 150, 15, 2) + noise(), total=3)
    assert (folds.dm[0], folds.beam[0], folds.rfi[0]) == (150, "beam2", False)
    assert not read_birdies("out/birdies.txt")


def test_the_budget_of_each_beam_is_its_own_and_a_dm_range_comes_first():
    rows = pulsar(31.7, 20, 30) + pulsar(77.7, 200, 12) + noise()
    folds = picked(rows, per_beam=3, dm_range=(150, 250))
    assert sorted(folds.beam) == [f"beam{beam}" for beam in range(6) for _ in range(3)]
    assert folds.dm[0] == 200


def test_birdies_cover_the_rfi_for_both_programs_and_never_a_picked_signal():
    beside = 17.3 + 4 / 600
    picked(rfi(17.3) + rfi(34.6, 25) + pulsar(beside, 300, 20, 3) + noise(), total=5)
    birdies = read_birdies("out/birdies.zaplist")
    assert np.allclose(birdies, read_birdies("out/birdies.txt"), rtol=0, atol=1e-8)
    covered = [any(abs(f - at) < half for at, half, _ in birdies) for f in (17.3, 34.6, beside)]
    assert covered == [True, True, False]


def test_sift_with_the_folder_keeps_what_the_search_saw_in_beams_that_were_not_folded():
    seen = pulsar(31.7, 80, 20) + pulsar(31.7, 80, 12, 1, dec=-20.005)
    picked(seen + pulsar(31.7, 80, 9, mjd=LATER) + rfi(17.3), total=10)
    Path("folds.csv").write_text(
        "path,score,period,dm,snr,ra,dec,mjd,tobs\n"
        f"pulsar.ar,0.99,{1 / 31.7},80,22,270,-20,60000.25,600\n"
        f"rfi.ar,0.9,{1 / 17.3},20,35,270,-20,60000.25,600\n"
    )
    assert not psrvet.sift("folds.csv").rfi.any()
    signals = psrvet.sift(["folds.csv", "out"])
    assert [*signals.path] == ["pulsar.ar", "rfi.ar"] and signals.rfi.tolist() == [False, True]
    assert (signals.folds[0], signals.beams[0], signals.epochs[0]) == (1, 2, 2)


def test_each_program_gets_the_spin_at_its_own_epoch(cli):
    Path("overview.xml").write_text(overview_text([(0.01, 30, 50, 12)], size=1_000_000))
    assert cli("pick", "overview.xml", "-o", "out", "--raw", "/raw/{beam}.fil").status == 0
    (fold,), f1 = table("out/picked.csv"), -50 * 100 / C
    assert (fold["path"], fold["beam"], fold["period"]) == ("overview.xml", "cfbf00007", "0.01")
    assert float(fold["pdot"]) == pytest.approx(-f1 * 1e-4)
    script = Path("out", fold["script"])
    words = shlex.split(script.read_text(), comments=True)
    assert float(words[words.index("-p") + 1]) == pytest.approx(1 / (100 - 500 * f1), rel=1e-12)
    assert float(words[words.index("--pepoch") + 1]) == pytest.approx(60000.25 + 500 / 86400, 1e-13)
    assert {"dspsr", "-topo", "/raw/cfbf00007.fil"} <= set(words) and "-nosearch" not in words
    line = script.with_suffix(".cands").read_text().splitlines()[-1]
    assert list(map(float, line.split())) == pytest.approx([1, 30, 0, 100, f1, 12], rel=1e-9)


def test_a_damaged_file_is_named_and_the_rest_are_picked_with_status_1(cli):
    Path("a_ACCEL_0").write_text(text := accel_text([(90.0, 4, "7000.50(13)", "0.00(50)")]))
    Path("b_ACCEL_0").write_text(text[:300])
    done = cli("pick", ".", "-o", "out")
    assert done.status == 1 and "b_ACCEL_0: truncated" in done.err
    Path("b_ACCEL_0").unlink()
    assert cli("pick", ".", "-o", "out").status == 0
    assert [fold["path"] for fold in table("out/picked.csv")] == ["a_ACCEL_0"]


def test_options_say_what_a_table_does_not_and_the_command_says_so(cli):
    Path("found.csv").write_text("period,dm,snr\n0.5,30,12\n")
    done = cli(
        "pick", "found.csv", "-o", "out", "--position", "18:00:00", "-00:30:00", "--tobs", 90
    )
    assert "position is taken from --position" in done.err and "date is not known" in done.err
    (fold,) = table("out/picked.csv")
    assert [float(fold[name]) for name in ("ra", "dec", "tobs")] == [270, -0.5, 90]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--total", 1, "--per-beam", 1], "not as both"),
        (["--band", 1600, 1200], "--band"),
        (["--position", 10, 100], "--position"),
        (["--position", "25:00:00", 10], "--position"),
        (["--mjd", 2460000.5], "--mjd"),
        ([], "no search candidates found"),
    ],
)
def test_wrong_usage_writes_nothing(cli, options, message):
    done = cli("pick", ".", "-o", "out", *options)
    assert done.status == 2 and message in done.err and not Path("out").exists()


@given(st.lists(st.tuples(st.floats(1, 1.02), st.floats(0, 99), st.floats(5, 50)), min_size=1))
def test_no_candidate_is_dropped_without_a_brighter_one_beside_it(rows):
    f0, dm, snr = np.array(rows).T
    *_, candidates = Search.of("", Beam(), f0=f0, f1=0, dm=dm, snr=snr, duty=0.1)
    files = [Search(row, Beam(tobs=600), candidates[[row]]) for row in range(len(f0))]
    kept = best_trials(files)["path"]
    assert len(set(kept)) == len(kept)
    for dropped in set(range(len(f0))) - set(kept):
        is_beside = abs(f0 - f0[dropped]) < 1 / 600
        assert (snr[is_beside] >= snr[dropped]).sum() > 1


def test_most_of_terzan_5s_pulsars_come_before_its_brighter_rfi(shared_data):
    folder = shared_data / "searches"
    folds = psrvet.pick(folder / "terzan5.csv", "out", total=50, note=lambda _: None)
    truth = {each["name"]: float(each["period"]) for each in table(folder / "terzan5-truth.csv")}
    found = {name for name, period in truth.items() if np.isclose(folds.period, period, 1e-4).any()}
    assert len(found) >= 12 and "J1748-2446A" in found


def test_the_pulsar_of_an_old_peasoup_file_comes_before_its_fractions(shared_data):
    folds = psrvet.pick(shared_data / "searches/peasoup/old_overview.xml", "out", note=print)
    assert folds.period[0] == pytest.approx(0.25, 1e-3)
