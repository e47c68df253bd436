import csv
import re
import shutil
import subprocess
from dataclasses import replace

import fold_files as files
import numpy as np
import pytest
from fold_files import DM, MJD, PERIOD, TOBS
from hypothesis import given
from hypothesis import strategies as st
from plain_folds import fold_of, plain_cube, plain_fold
from pytest import approx
from refinement_kit import SHAPE, Truth, archive_of, in_errors, misfolded_archive, raw_cube

import psrvet
from psrvet.folds.evidence import describe, measure
from psrvet.folds.refine import refine
from psrvet.formats import parse
from psrvet.formats.pfd import write_pfd


def snr_of(fold):
    return measure([fold])["snr"][0]


@given(st.floats(-2, 2), st.floats(-1, 1), st.floats(-0.5, 0.5))
def test_any_track_within_reach_is_found(slope, curve, sweep):
    truth = Truth.off_by(slope, curve, sweep)
    fold = psrvet.refine(misfolded_archive(truth, 25, duty=0.07))
    assert np.abs(in_errors(fold, truth)).max() < 4
    assert snr_of(fold) > 19
    assert fold.pepoch == approx(MJD + TOBS / 2 / 86400, abs=1e-9)


def test_two_thirds_of_the_truths_lie_within_one_error():
    rng = np.random.default_rng(0)
    truths = [Truth.off_by(*rng.uniform(-1, 1, 3) * [1, 0.5, 0.3]) for _ in range(150)]
    folds = [misfolded_archive(t, rng.uniform(12, 50), seed=n) for n, t in enumerate(truths)]
    misses = np.abs([in_errors(*pair) for pair in zip(refine(folds), truths, strict=True)])
    assert (misses < 1).mean(axis=0) == approx([0.68] * 3, abs=0.1)


def test_a_tight_binary_gets_a_second_derivative():
    truth = Truth.off_by(3, -1.2, 0, jerk=0.5)
    fold = psrvet.refine(misfolded_archive(truth, 60, duty=0.12, shape=(48, 16, 64)))
    assert np.abs(in_errors(fold, truth)).max() < 4
    assert fold.pddot == approx(-truth.fddot * PERIOD**2, rel=0.1)
    assert any(words.startswith("curved track") for words in describe(fold))


def test_a_fold_at_a_multiple_of_the_period_is_straightened():
    times = np.linspace(-1, 1, 32)[:, None]
    peaks = [
        plain_cube(14, duty=0.05, phases=n / 7 + 0.2 * times) - plain_cube(0) for n in range(7)
    ]
    fold = psrvet.refine(fold_of(sum(peaks) + plain_cube(0)))
    assert fold.refinement.slope == approx(0.4, abs=0.03)


def test_noise_and_well_made_folds_keep_their_numbers():
    folds = [misfolded_archive(Truth(), snr, seed=n) for snr in (0, 15) for n in range(40)]
    kept = [(fold.period, fold.dm) == (PERIOD, DM) for fold in refine(folds)]
    assert all(kept[:40]) and sum(kept[40:]) >= 38


def test_panels_alone_are_refined_too():
    truth = Truth.off_by(1.5, -0.6)
    fold = psrvet.refine(replace(misfolded_archive(truth, 25)))
    assert not fold.refinement.on_cube and snr_of(fold) > 19
    assert np.abs(in_errors(fold, truth)[:2]).max() < 4
    assert psrvet.refine(plain_fold(30, dm=200, true_dm=260)).dm == approx(260, abs=8)


def test_a_pfd_period_moves_from_the_start_to_the_middle(tmp_path):
    fold = replace(plain_fold(20), tobs=600.0, mjd=MJD, pdot=1e-8)
    write_pfd(fold, tmp_path / "a.pfd")
    read, refined = psrvet.read(tmp_path / "a.pfd"), psrvet.refine(tmp_path / "a.pfd")
    assert (read.period, read.pepoch) == approx((0.4 - 3e-6, MJD), abs=1e-10)
    assert (refined.period, refined.pepoch) == approx((0.4, MJD + 300 / 86400), abs=1e-9)
    assert refined.refinement.file_period == read.period


def test_prestos_rounded_shifts_do_not_move_a_bright_pulsar():
    fold = psrvet.refine(parse(files.pfd(), "a.pfd"))
    drift = (1 / fold.period - 1 / PERIOD) * TOBS
    assert abs(drift) < 1 / fold.subints.shape[1] and fold.dm == approx(DM, rel=0.02)


@pytest.mark.parametrize("fault", ["bad channel", "narrowband bursts", "broadband bursts"])
def test_interference_is_cut_out_of_the_cube(fault):
    rng = np.random.default_rng(1)
    cube = raw_cube(Truth(), 14)
    clean = snr_of(archive_of(cube))
    if fault == "bad channel":
        cube[:, 5] += 12 * rng.standard_normal(cube[:, 5].shape)
    for row in rng.choice(SHAPE[0], 0 if fault == "bad channel" else 14, replace=False):
        channels = rng.integers(SHAPE[1]) if fault.startswith("narrow") else slice(None)
        cube[row, channels, rng.integers(60)] += 150 if fault.startswith("narrow") else 40
    fold = archive_of(cube)
    assert snr_of(fold) < 0.75 * clean
    assert snr_of(psrvet.refine(fold)) > 0.85 * clean


@pytest.mark.parametrize("lit", ["everywhere", "three rows", "one row", "one scintle"])
def test_a_bright_or_sporadic_pulsar_is_not_clipped(lit):
    flux = np.zeros(SHAPE[:2])
    flux[
        {"three rows": np.s_[[2, 9, 20]], "one row": 4, "one scintle": np.s_[5:14, 3:5]}.get(
            lit, ...
        )
    ] = 1
    fold = misfolded_archive(Truth(), 600, flux=flux)
    refined = psrvet.refine(fold)
    assert np.ptp(refined.profile) == approx(np.ptp(fold.profile), rel=0.05)


def test_a_sporadic_pulsar_is_significant_and_called_intermittent():
    flux = np.isin(np.arange(SHAPE[0]), [2, 9, 20])[:, None] * np.ones(SHAPE[1])
    fold = psrvet.refine(misfolded_archive(Truth(), 130, flux=flux))
    assert snr_of(fold) > 10
    assert any(words.startswith("intermittent") for words in describe(fold))


def test_nothing_is_said_of_noise_and_a_narrow_signal_is_not_called_dispersed():
    assert {len(describe(plain_fold(0, seed=seed))) for seed in range(30)} == {1}
    flux = np.ones(SHAPE[0])[:, None] * (np.arange(SHAPE[1]) // 2 == 3)
    words = describe(psrvet.refine(misfolded_archive(Truth(), 60, flux=flux)))
    assert "fills 12% of the band" in words and not words[-1].startswith("dispersed")


@pytest.mark.filterwarnings("error")
@given(
    st.tuples(st.integers(1, 70), st.integers(1, 20), st.integers(2, 40)),
    st.sampled_from(["noise", "zero", "noiseless", "one cell", "one loud row"]),
    st.booleans(),
)
def test_any_fold_can_be_refined(shape, content, has_cube):
    cube = np.random.default_rng(0).standard_normal(shape) * (content in ("noise", "one loud row"))
    cube[..., 0] += content == "noiseless"
    cube[0, 0, 0] += content == "one cell"
    cube[0] *= 1e6 if content == "one loud row" else 1
    cube[0, 0, 1] += 1e-3
    fold = parse(files.psrfits(cube[:, None]), "a.ar")
    refined = psrvet.refine(fold if has_cube else replace(fold))
    assert np.isfinite(refined.subints).all() and refined.period > 0
    assert 0 <= psrvet.score(refined)[0] <= 1


def test_refining_depends_on_no_other_fold_and_is_done_once():
    folds = [misfolded_archive(Truth.off_by(n / 9, 0.1), n * 4, seed=n) for n in range(9)]
    together = refine(folds)
    assert [f.refinement for f in together] == [psrvet.refine(f).refinement for f in folds]
    assert refine(together) == together


def test_misfolded_archives_of_another_folder_get_their_true_ephemeris(shared_data):
    folder = shared_data / "cases/misfolded"
    for row in csv.DictReader((folder / "truth.csv").read_text().splitlines()):
        fold = psrvet.refine(folder / row["path"])
        earlier = (fold.pepoch - float(row["pepoch"])) * 86400
        period = float(row["period"]) + float(row["pdot"]) * earlier
        truth = Truth(period, float(row["pdot"]), float(row["dm"]))
        assert np.abs(in_errors(fold, truth)).max() < 3.5, row["path"]
    assert snr_of(psrvet.refine(folder / "J1327-6222.ar")) == approx(20, abs=2)


def test_hard_real_cases_are_described_truly(shared_data):
    def words(name):
        return "; ".join(describe(psrvet.refine(shared_data / "cases/hard" / name)))

    assert "strong" in words("binary.ar") and "curved track" in words("binary.ar")
    assert "strong" in words("sporadic.pfd") and "intermittent" in words("sporadic.pfd")
    for name in ("radar.pfd", "satellite.ar"):
        assert int(re.search(r"fills (\d+)%", words(name))[1]) <= 20
        assert "dispersed" not in words(name)
    for name in ("accel.pfd", "accel.ar"):
        assert psrvet.refine(shared_data / "cases/hard" / name).period == approx(
            5.7713e-3, rel=1e-5
        )


@pytest.mark.skipif(not shutil.which("pdmp"), reason="needs PSRCHIVE")
def test_pdmp_finds_the_same_period_and_pam_the_same_dm(shared_data, tmp_path):
    shutil.copy(shared_data / "cases/misfolded/J1327-6222.ar", tmp_path / "a.ar")
    fold = psrvet.refine(tmp_path / "a.ar")
    search = ["pdmp", "-g", "/null", "-pr", "100", "-dr", "1", "a.ar"]
    printed = subprocess.check_output(search, cwd=tmp_path, text=True)
    period = float(re.search(r"Best TC Period \(ms\) = +(\S+)", printed)[1]) / 1000
    assert abs(1 / period - 1 / fold.period) * fold.tobs < 0.02
    shutil.copy(shared_data / "cases/old-psrfits/control.ar", tmp_path / "b.ar")
    subprocess.check_output(["pam", "-d", "248", "-m", "b.ar"], cwd=tmp_path)
    assert psrvet.refine(tmp_path / "b.ar").dm == approx(242.34, abs=0.3)


@pytest.mark.parametrize(("from_plot", "curve"), [(False, 0), (True, 0), (True, 0.5)])
def test_an_unread_derivative_stays_unknown(from_plot, curve):
    fold = misfolded_archive(Truth.off_by(0.5, curve))
    fold = psrvet.refine(replace(fold, pdot=None, pddot=None, from_plot=from_plot))
    assert (fold.pdot, fold.pddot, fold.refinement.pdot_err) == (None, None, None)
    assert fold.refinement.slope == approx(0.5, abs=0.05)


def test_errors_hold_for_a_pulsar_that_is_on_for_a_few_rows():
    rng = np.random.default_rng(3)
    misses, moved = [], []
    for seed in range(100):
        rows = rng.choice(24, 3, replace=False) if seed % 2 else rng.integers(22) + np.arange(3)
        truth = Truth.off_by(*rng.uniform(-0.5, 0.5, 2) * (seed >= 50))
        flux = np.isin(np.arange(24), rows)[:, None] * np.ones(16)
        fold = misfolded_archive(truth, rng.uniform(50, 150), seed=seed, flux=flux)
        fold = psrvet.refine(fold if seed % 3 else replace(fold))
        misses.append(np.abs(in_errors(fold, truth)).max())
        moved.append(any(fold.refinement[:3]))
    assert np.count_nonzero(np.array(misses) > 4) <= 2
    assert sum(moved[:50]) <= 1


def test_the_hard_cases_get_their_true_numbers(shared_data):
    fold = psrvet.refine(shared_data / "cases/hard/intermittent.npz")
    assert (fold.period, fold.pdot) == (0.3, 0)
    for name in ("snr26_e0.ar", "snr26_e1.ar"):
        assert snr_of(psrvet.refine(shared_data / "cases/hard" / name)) == approx(27, abs=2)


def test_a_period_without_its_derivative_stays_at_its_own_epoch():
    truth = Truth.off_by(0.5, 0.3)
    fold = replace(misfolded_archive(truth, 40), pdot=None, from_plot=True, epoch_fraction=0.0)
    fold = psrvet.refine(fold)
    assert fold.pepoch == approx(MJD, abs=1e-9)
    assert (
        abs(fold.period - (truth.period - truth.pdot * TOBS / 2)) < 4 * fold.refinement.period_err
    )
