from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_folds import fold_of, plain_cube, plain_fold

from psrvet import Candidate
from psrvet.folds.evidence import describe, dm_curve, flag_unusual, measure
from psrvet.folds.views import model_inputs, shapes


def one(fold, name):
    return measure([fold])[name][0]


@pytest.mark.parametrize("shape", [(32, 16, 64), (200, 4, 100), (1, 64, 128), (1, 1, 256)])
@pytest.mark.parametrize("duty", [0.035, 0.16])
def test_snr_is_the_injected_one(shape, duty):
    folds = [plain_fold(12, shape=shape, duty=duty, seed=seed) for seed in range(30)]
    assert measure(folds)["snr"].mean() == pytest.approx(12, rel=0.1)


def test_noise_stays_low_when_bins_share_samples_or_the_baseline_wanders():
    cubes = [plain_cube(0, seed=seed) for seed in range(40)]
    shared = [sum(np.roll(cube, shift, axis=-1) for shift in range(5)) for cube in cubes]
    red = np.fft.irfft(np.fft.rfft(cubes) * (1 + 30 / np.arange(1, 34) ** 2))
    assert measure([fold_of(cube) for cube in [*cubes, *shared, *red]])["snr"].max() < 5.5


def test_width_persistence_and_bandwidth_are_recovered():
    signal = plain_cube(120, duty=0.1) - plain_cube(0)
    signal[16:] = 0
    signal[:, 8:] = 0
    found = measure([fold_of(signal + plain_cube(0)), plain_fold(30, duty=0.1)])
    assert found["persistence"] == pytest.approx([0.5, 1], abs=0.1)
    assert found["bandwidth"] == pytest.approx([0.25, 1], abs=0.1)
    assert found["duty"][1] == pytest.approx(0.1, rel=0.1)


def test_dm_curve_peaks_at_the_true_dm():
    dms, snr = dm_curve(plain_fold(60, dm=200, true_dm=215))
    assert dms[snr.argmax()] == pytest.approx(215, abs=5)


def test_undispersed_signal_is_strongest_at_dm_zero():
    rfi, pulsar = plain_fold(40, dm=60, true_dm=0), plain_fold(40, dm=60)
    assert one(rfi, "snr_dm0") > 1.2 * one(rfi, "snr")
    assert measure([rfi, pulsar])["dispersed"].tolist() == [False, True]
    assert describe(rfi)[-1].startswith("not dispersed")


def test_what_a_fold_cannot_tell_is_left_unknown():
    fold = plain_fold(20)
    for lacking in (replace(fold, subbands=None), replace(fold, dm=None)):
        assert np.isnan(one(lacking, "snr_dm0"))
        assert dm_curve(lacking) is None


def test_significant_folds_are_unusual_if_they_score_low_or_are_dispersed_and_unfamiliar():
    snr, dispersed = np.array([20, 20, 20, 5, 20, 20]), np.array([1, 1, 1, 1, 0, 0], bool)
    score, novelty = np.array([0.1, 0.9, 0.9, 0.1, 0.1, 0.9]), np.array([0, 2, 0.5, 2, 0, 2])
    found = flag_unusual({"patch_snr": snr, "dispersed": dispersed}, score, novelty)
    assert found.tolist() == [True, True, False, False, True, False]


@given(st.integers(0, 63), st.integers(-200, 200), st.floats(-1e6, 1e6))
def test_views_ignore_phase_scale_and_offset(roll, exponent, offset):
    cube = plain_cube(15)
    moved = (np.roll(cube, roll, axis=-1) + offset) * 10.0**exponent
    views = model_inputs([fold_of(cube), fold_of(moved)])
    for name in shapes():
        np.testing.assert_allclose(*views[name], atol=0.01)


@pytest.mark.filterwarnings("error")
@given(
    st.tuples(st.integers(1, 140), st.integers(1, 70), st.integers(2, 40)),
    st.sampled_from(["noise", "zero", "noiseless", "one cell", "one loud row", "huge"]),
    st.sampled_from([1e-300, 1e-3, 1, 1e300]),
    st.sampled_from([None, 0, -5, 100, 1e300]),
    st.sampled_from([(1400, 1400), (10, 1e6), (300, 340)]),
)
def test_views_are_finite_for_any_fold(shape, content, period, dm, band):
    rng = np.random.default_rng(0)
    panels = [rng.standard_normal((rows, shape[2])) for rows in shape[:2]]
    for panel in panels:
        if content in ("zero", "noiseless", "one cell"):
            panel[:] = 0
        panel[:, 0] += content == "noiseless"
        panel[0, 0] += content == "one cell"
        panel[0] *= 1e25 if content == "one loud row" else 1
        panel *= 2e307 if content == "huge" else 1
    freqs = np.linspace(*band, shape[1])
    fold = Candidate(subints=panels[0], subbands=panels[1], freqs=freqs, period=period, dm=dm)
    views = model_inputs([fold])
    assert all(np.isfinite(views[name]).all() for name in [*shapes(), "snr"])
    assert describe(fold)
    curve = dm_curve(fold)
    assert curve is None or np.isfinite(curve).all()


@pytest.mark.parametrize(
    ("heights", "snr", "peaks"),
    [([1], 12, 1), ([1, 1], 20, 2), ([1, 0.6], 40, 1), ([1] * 5, 20, 5), ([1, 0.5] * 2, 60, 2)],
)
def test_equal_peaks_are_counted_and_an_unequal_interpulse_is_not(heights, snr, peaks):
    heights = np.array(heights) * snr / np.linalg.norm(heights)
    options = {"duty": 0.1 / len(heights), "shape": (32, 8, 128)}
    noise = plain_cube(0, **options)
    pulses = [
        plain_cube(height, phases=n / len(heights), **options) - noise
        for n, height in enumerate(heights)
    ]
    assert one(fold_of(noise + sum(pulses)), "peaks") == peaks
    assert np.isnan(one(fold_of(noise), "peaks"))


@pytest.mark.parametrize("duty", [0.023, 0.045, 0.075, 0.13, 0.21])
def test_the_duty_is_fitted_between_its_trial_values(duty):
    options = {"duty": duty, "shape": (16, 8, 128)}
    folds = [plain_fold(40, phases=seed / 37, seed=seed, **options) for seed in range(20)]
    assert np.median(np.abs(measure(folds)["duty"] / duty - 1)) < 0.05


def test_snr_holds_where_bins_are_narrower_than_a_sample():
    cubes = [plain_cube(26, duty=0.14, shape=(27, 16, 64), seed=seed) for seed in range(150)]
    shared = [sum(np.roll(cube, shift, axis=-1) for shift in range(4)) for cube in cubes]
    snrs = measure([fold_of(cube) for cube in shared])["snr"]
    assert np.median(snrs) == pytest.approx(26, rel=0.1)
    assert snrs.max() < 1.22 * 26
