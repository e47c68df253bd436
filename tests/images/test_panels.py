import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_kit import fold, panel
from plain_folds import plain_fold
from scipy import ndimage

from psrvet import Candidate
from psrvet.errors import ModelError
from psrvet.folds.evidence import stacked
from psrvet.folds.panels import inputs_of, settings_for

SETTINGS = settings_for(64)


def model_inputs(folds, settings):
    return stacked(inputs_of(fold, settings) for fold in folds)


def sigmas(plots):
    return 2 * np.sinh(3 * plots)


@pytest.mark.parametrize(("rows", "bins"), [(8, 32), (64, 64), (200, 256)])
def test_a_pulse_makes_a_central_stripe_of_its_snr_whatever_the_shape_of_the_fold(rows, bins):
    rng = np.random.default_rng(0)
    folds = [fold(rng, 20, rows=rows, bins=bins) for _ in range(16)]
    plots = model_inputs(folds, SETTINGS)
    for name in ("subints", "subbands"):
        profiles = sigmas(plots[name]).sum(axis=1) / 8
        assert np.all(np.abs(profiles.argmax(axis=1) - 32) <= 1)
        assert profiles[:, 32].mean() == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize("duty", [0.005, 0.01, 0.02])
def test_a_narrow_pulse_keeps_its_snr_and_fills_several_columns(duty):
    folds = [plain_fold(20, duty=duty, shape=(32, 32, 512), seed=seed) for seed in range(8)]
    profile = sigmas(model_inputs(folds, SETTINGS)["subints"]).sum(axis=1).mean(axis=0) / 8
    assert profile[32] == pytest.approx(20, rel=0.15)
    assert (profile > 10).sum() >= 3


def test_noise_has_unit_variance_in_a_fold_of_as_many_rows():
    rng = np.random.default_rng(1)
    plots = model_inputs([fold(rng, rows=64, bins=128) for _ in range(16)], SETTINGS)
    assert sigmas(plots["subbands"]).std() == pytest.approx(1, rel=0.1)


@given(st.integers(0, 31), st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_phase_gain_and_offset_change_nothing(shift, gain, offset):
    subints = panel(np.random.default_rng(2), 15)
    changed = gain * (np.roll(subints, shift, axis=1) + offset)
    folds = [Candidate(subints=array, period=1) for array in (subints, changed)]
    first, second = model_inputs(folds, SETTINGS)["subints"]
    np.testing.assert_allclose(first, second, atol=1e-3)


@given(st.integers(1, 70), st.integers(2, 70), st.sampled_from([0.0, 1.0, 1e200]), st.booleans())
def test_any_fold_gives_plots_within_the_range_of_tanh(rows, bins, scale, plain):
    subints = scale * np.random.default_rng(3).normal(size=(rows, bins))
    plots = model_inputs([Candidate(subints=subints, period=1)], settings_for(48, plain))
    assert plots["subints"].shape == (1, 48, 48)
    assert plots["subints"].dtype == np.float32
    assert np.all(np.abs(plots["subints"]) <= 1)
    assert not plots["has_subbands"][0]


@pytest.mark.parametrize("change", [{"revision": 2}, {"size": 10**6}, {"size": None}])
def test_plots_of_an_unknown_kind_are_refused(change):
    with pytest.raises(ModelError, match="upgrade"):
        model_inputs([Candidate(subints=np.eye(4), period=1)], SETTINGS | change)


def test_a_plain_plot_is_the_panel_resized_with_its_pulse_where_it_was():
    subints = panel(np.random.default_rng(4), 40, phase=0.25) + 1e4 * np.arange(16)[:, None]
    (plot,) = model_inputs([Candidate(subints=subints, period=1)], settings_for(64, True))[
        "subints"
    ]
    rows = subints - subints.mean(axis=1, keepdims=True)
    expected = ndimage.zoom(rows, (4, 2), order=1, grid_mode=True, mode="nearest")
    expected = 2 * (expected - expected.min()) / np.ptp(expected) - 1
    np.testing.assert_allclose(plot, expected, atol=1e-5)
